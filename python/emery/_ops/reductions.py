"""Reductions whose arguments choose among several native ops."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method, numpy_keywords
from emery._types import Ints, dtype

__all__ = [
    "count_nonzero",
    "max",
    "min",
    "nanmean",
    "norm",
    "std",
    "std_mean",
    "var",
    "var_mean",
]


class ValuesAndIndices(NamedTuple):
    values: Tensor
    indices: Tensor


_pair = tuple.__new__  # Skips the named tuple's slower constructor.


@method
@numpy_keywords
def max(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The largest element; with a `dim`, the values and indices along it; or `maximum(a, b)`.

    >>> values, indices = emery.tensor([[1, 5], [7, 2]]).max(1)
    >>> values, indices
    (tensor([5, 7]), tensor([1, 0]))
    """
    if dim is None:
        return _core.amax(input) if other is None else _core.maximum(input, other)
    if isinstance(dim, Tensor):
        return _core.maximum(input, dim)
    return _pair(ValuesAndIndices, _core.locate_max(input, dim, keepdim))


@method
@numpy_keywords
def min(
    input: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The smallest element; with a `dim`, the values and indices along it; or `minimum(a, b)`."""
    if dim is None:
        return _core.amin(input) if other is None else _core.minimum(input, other)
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
    if dim is True or dim is False:
        return std(input, None, dim, keepdim, correction=correction)
    return root_with_zero_slope(
        _core.variance(input, dim, unbiased if correction is None else correction, keepdim), 2
    )


@numpy_keywords
def var_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The variance, as `var` gives it, and the mean."""
    return var(input, dim, unbiased, keepdim, correction=correction), input.mean(dim, keepdim)


@numpy_keywords
def std_mean(
    input: Tensor,
    dim: Ints | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The standard deviation, as `std` gives it, and the mean."""
    return std(input, dim, unbiased, keepdim, correction=correction), input.mean(dim, keepdim)


@method
@numpy_keywords
def count_nonzero(input: Tensor, dim: Ints | None = None) -> Tensor:
    """How many elements are not zero, along `dim` or in all."""
    return input.bool().sum(dim)


@method
@numpy_keywords
def nanmean(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Tensor:
    """The mean of the elements that are not NaN."""
    return _core.nansum(input, dim, keepdim) / (input == input).sum(dim, keepdim)


@method
@numpy_keywords
def norm(
    input: Tensor,
    p: float | str | None = "fro",
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
) -> Tensor:
    """The p-norm of the elements along `dim`, taken as one vector.

    >>> emery.tensor([3.0, -4.0]).norm()
    tensor(5.)
    """
    x = input if dtype is None else input.to(dtype)
    if p is None or p == 2 or p == "fro":
        return _core.euclidean_norm(x, dim, keepdim)
    if isinstance(p, str):
        raise RuntimeError(f"norm: p must be a number or 'fro', but is {p!r}")
    if not x.is_floating_point():
        raise RuntimeError(f"norm: needs a floating-point tensor, but got {x.dtype}")
    if p == 0:
        return (x != 0).sum(dim, keepdim, dtype=x.dtype)
    if p == 1:
        return x.abs().sum(dim, keepdim)
    if math.isinf(p):
        return (_core.amax if p > 0 else _core.amin)(x.abs(), dim, keepdim)
    powers = root_with_zero_slope(x.abs(), 1 / p) if 0 < p < 1 else x.abs() ** p
    return root_with_zero_slope(powers.sum(dim, keepdim), p)


def root_with_zero_slope(power: Tensor, degree: float) -> Tensor:
    """power ** (1 / degree), with a gradient of zero rather than infinity at zero."""
    if not power.requires_grad:
        return power.pow_(1 / degree)
    vanishes = power == 0
    return power.masked_fill(vanishes, 1).pow(1 / degree).masked_fill(vanishes, 0)
