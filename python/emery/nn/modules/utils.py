"""PyTorch's helpers for sizes, which hand-written layers import."""

from functools import partial

from emery.nn._arguments import per_axis

_single, _pair, _triple = (partial(per_axis, "a layer", "a size", axes=n) for n in (1, 2, 3))
