"""Changing the resolution of signals and images."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._types import Ints, dtype
from emery.nn._arguments import per_axis
from emery.nn.functional._pooling import adaptive_avg_pool1d, adaptive_avg_pool2d

__all__ = ["interpolate", "pixel_shuffle"]

# The rule along each axis, and the numbers of axes that the mode serves.
_MODES = {
    "nearest": ("nearest", (1, 2)),
    "nearest-exact": ("nearest-exact", (1, 2)),
    "linear": ("linear", (1,)),
    "bilinear": ("linear", (2,)),
    "bicubic": ("cubic", (2,)),
    "area": ("area", (1, 2)),
}
# An antialiasing matrix is banded. Blocks of this many rows skip most of its zeros.
_BAND_ROWS = 48


def interpolate(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resizes an (N, C, L) or (N, C, H, W) input to `size`, or by `scale_factor`.

    `mode` is 'nearest', 'nearest-exact', 'linear', 'bilinear', 'bicubic' or 'area'. With
    `align_corners` the centres of the corner pixels stay in place, rather than their outer edges.
    `antialias` widens the bilinear or bicubic filter as an image shrinks, as Pillow does.

    >>> emery.nn.functional.interpolate(emery.tensor([[[0.0, 4.0]]]), 4, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    axes = input.ndim - 2
    rule, served = _MODES.get(mode, (mode, ()))
    if rule in ("nearest", "nearest-exact", "area") and align_corners is not None:
        raise ValueError(f"interpolate: the mode {mode!r} does not take align_corners")
    if antialias and (mode not in ("bilinear", "bicubic") or align_corners):
        raise ValueError(
            "interpolate: antialias needs 'bilinear' or 'bicubic' without align_corners, "
            f"but got {mode!r} and {align_corners=}"
        )
    if axes not in served:
        raise NotImplementedError(
            "interpolate: supports 'nearest', 'nearest-exact', 'area', 'linear' for (N, C, L) and "
            "'bilinear' and 'bicubic' for (N, C, H, W); "
            f"got {mode!r} and the shape {tuple(input.shape)}"
        )
    sizes, factors = _new_sizes(input.shape[2:], size, scale_factor)
    if rule == "area":
        return (adaptive_avg_pool1d if axes == 1 else adaptive_avg_pool2d)(input, sizes)
    if recompute_scale_factor or factors is None:
        factors = (0, 0)
    if antialias:
        if not input.is_floating_point():
            raise TypeError(f"interpolate: antialias needs a real tensor, but got {input.dtype}")
        shorter = _antialiased(input, -2, sizes[0], factors[0], rule == "cubic")
        return _antialiased(shorter, -1, sizes[1], factors[1], rule == "cubic")
    if rule.startswith("nearest") and input.dtype is dtype.uint8:
        return interpolate(input.float(), size, scale_factor, mode, None, factors[0] == 0).byte()
    aligns = bool(align_corners)
    if axes == 1:
        planes = input.unsqueeze(2)
        return _core.interpolate(planes, rule, aligns, 1, 0, sizes[0], factors[0]).squeeze(2)
    return _core.interpolate(input, rule, aligns, sizes[0], factors[0], sizes[1], factors[1])


def _antialiased(values: Tensor, axis: int, length: int, factor: float, cubic: bool) -> Tensor:
    if length == values.size(axis):
        factor = 0  # As in PyTorch, an axis that keeps its length stays put.
    parts = []
    for first, weights in _bands(values.size(axis), length, factor, cubic, values.dtype):
        band = values.narrow(axis, first, weights.shape[1])
        parts.append(weights @ band if axis == -2 else band @ weights.T)
    return _core.cat(parts, axis) if len(parts) > 1 else parts[0]


@functools.lru_cache(maxsize=64)
def _bands(
    inputs: int, outputs: int, factor: float, cubic: bool, real: dtype
) -> list[tuple[int, Tensor]]:
    """Blocks of the resizing matrix's rows, each cut to the inputs that it reads from the first."""
    bands = []
    for block in _core.resizing_matrix(inputs, outputs, factor, cubic).split(_BAND_ROWS):
        first, last = np.flatnonzero(block.numpy().any(0))[[0, -1]].tolist()
        bands.append((first, block[:, first : last + 1].to(real, copy=True)))
    return bands


def _new_sizes(
    old: tuple[int, ...], size: Ints | None, factor: float | Sequence[float] | None
) -> tuple[Sequence[int], Sequence[float] | None]:
    if size is not None and factor is None:
        return per_axis("interpolate", "size", size, len(old)), None
    if size is not None or factor is None:
        raise ValueError("interpolate: needs either size or scale_factor, but not both")
    factors = factor if isinstance(factor, Sequence) else (factor,) * len(old)
    if len(factors) != len(old):
        raise ValueError(f"interpolate: needs 1 or {len(old)} scale factors, but got {factor}")
    return [math.floor(n * times) for n, times in zip(old, factors, strict=True)], factors


def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Moves channels into space: (..., C r^2, H, W) becomes (..., C, H r, W r).

    >>> emery.nn.functional.pixel_shuffle(emery.arange(4).view(4, 1, 1), 2)
    tensor([[[0, 1],
             [2, 3]]])
    """
    r = upscale_factor
    if input.ndim < 3 or r <= 0 or input.size(-3) % (r * r):
        raise RuntimeError(
            f"pixel_shuffle: needs a positive factor r and the shape (..., C r^2, H, W), "
            f"but got {r} and {tuple(input.shape)}"
        )
    *batch, channels, height, width = input.shape
    channels //= r * r
    blocks = input.reshape(math.prod(batch) * channels, r, r, height, width)
    return blocks.permute(0, 3, 1, 4, 2).reshape(*batch, channels, height * r, width * r)
