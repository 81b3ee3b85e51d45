"""Reductions whose arguments choose among several native ops."""

from __future__ import annotations

from typing import Any, NamedTuple

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method, numpy_keywords
from emery._types import Ints

__all__ = ["max", "min", "std", "var"]


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


_pair = tuple.__new__  # Skips the named tuple's slower constructor.


@method
@numpy_keywords
def max(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False) -> Any:
    """The largest element; with a `dim`, the values and indices along it; or `maximum(a, b)`.

    >>> values, indices = emery.tensor([[1, 5], [7, 2]]).max(1)
    >>> values, indices
    (tensor([5, 7]), tensor([1, 0]))
    """
    if dim is None:
        return _core.amax(input)
    if isinstance(dim, Tensor):
        return _core.maximum(input, dim)
    return _pair(ValuesAndIndices, _core.locate_max(input, dim, keepdim))


@method
@numpy_keywords
def min(input: Tensor, dim: int | Tensor | None = None, keepdim: bool = False) -> Any:
    """The smallest element; with a `dim`, the values and indices along it; or `minimum(a, b)`."""
    if dim is None:
        return _core.amin(input)
    if isinstance(dim, Tensor):
        return _core.minimum(input, dim)
    return _pair(ValuesAndIndices, _core.locate_min(input, dim, keepdim))


@method
@numpy_keywords
def var(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The sum of squares about the mean, over n - `correction` (1, or 0 if not `unbiased`).

    >>> emery.tensor([1.0, 2.0, 6.0]).var()
    tensor(7.)
    """
    if dim is True or dim is False:
        return var(input, None, dim, keepdim, correction=correction)
    return _core.variance(input, dim, unbiased if correction is None else correction, keepdim)


@method
@numpy_keywords
def std(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The square root of `var`. Its gradient is zero where all the values are equal."""
    variance = var(input, dim, unbiased, keepdim, correction=correction)
    if variance.requires_grad:
        constant = variance == 0
        return variance.masked_fill(constant, 1).sqrt().masked_fill(constant, 0)
    return variance.sqrt_()
