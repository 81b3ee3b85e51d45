"""Bounds the weights that constructors may make, while their arguments come from a file."""

import contextlib
import math
from collections.abc import Collection, Iterator
from contextvars import ContextVar

from emery._core import Tensor

# A constructor may make weights that it then drops, as when it ties one to another.
_MADE_PER_SAVED = 2
# Making a tensor and its layer takes about as long as drawing this many weights.
_WEIGHTS_PER_TENSOR = 2000

_weights_left: ContextVar[float] = ContextVar("weights_left", default=math.inf)


@contextlib.contextmanager
def allowing_weights(saved: Collection[Tensor]) -> Iterator[None]:
    count = sum(tensor.numel() + _WEIGHTS_PER_TENSOR for tensor in saved)
    token = _weights_left.set(_MADE_PER_SAVED * count)
    try:
        yield
    finally:
        _weights_left.reset(token)


def take_weights(count: int, tensors: int = 1) -> None:
    """To be called before `count` values of parameters or saved buffers are allocated."""
    left = _weights_left.get()
    if left == math.inf:
        return
    left -= count + tensors * _WEIGHTS_PER_TENSOR
    if count < 0 or left < 0:
        raise ValueError("a model's arguments call for more weights than the file holds")
    _weights_left.set(left)
