"""Bounds the weights that constructors may make, while their arguments come from a file."""

import contextlib
import math
from collections.abc import Iterator
from contextvars import ContextVar

_weights_left: ContextVar[float] = ContextVar("weights_left", default=math.inf)


@contextlib.contextmanager
def allowing_weights(count: int) -> Iterator[None]:
    token = _weights_left.set(count)
    try:
        yield
    finally:
        _weights_left.reset(token)


def take_weights(count: int) -> None:
    """To be called before `count` values of parameters or saved buffers are allocated."""
    left = _weights_left.get()
    if left == math.inf:
        return
    if not 0 <= count <= left:
        raise ValueError("a model's arguments call for more weights than the file holds")
    _weights_left.set(left - count)
