"""Splitting a dimension."""

from __future__ import annotations

import math
from collections.abc import Sequence

from emery._core import Tensor
from emery._tensor.attach import method

__all__ = ["unflatten"]


@method
def unflatten(input: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """A view in which the dimension `dim` is split into `sizes`, of which one may be -1.

    >>> emery.ones(2, 6).unflatten(1, (3, -1)).shape
    emery.Size([2, 3, 2])
    """
    length, known = input.size(dim), math.prod(size for size in sizes if size != -1)
    parts = [length // known if size == -1 and known else size for size in sizes]
    if not parts or math.prod(parts) != length or list(sizes).count(-1) > 1 or min(parts) < 0:
        raise RuntimeError(f"unflatten: a dimension of size {length} cannot be split into {sizes}")
    dim %= input.ndim
    return input.view((*input.shape[:dim], *parts, *input.shape[dim + 1 :]))
