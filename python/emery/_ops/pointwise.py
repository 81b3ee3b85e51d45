"""Elementwise ops and comparisons that are composed from native ones."""

from __future__ import annotations

from typing import Any

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method, method_named

__all__ = ["allclose", "equal", "isclose", "nonzero", "where"]


@method
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The coordinates of the non-zero elements: a row for each, or a tensor for each dimension."""
    if as_tuple:
        return _core.nonzero(input if input.ndim else input[None]).unbind(1)
    return _core.nonzero(input)


def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where `condition` holds and `other` elsewhere; alone, the coordinates where it does.

    >>> x = emery.tensor([-1.0, 2.0])
    >>> emery.where(x > 0, x, 0)
    tensor([0., 2.])
    """
    if input is None and other is None:
        return nonzero(condition, as_tuple=True)
    return _core.where(condition, input, other)


@method_named("where")
def _where(self: Tensor, condition: Tensor, other: Tensor | float) -> Tensor:
    return _core.where(condition, self, other)


@method
def isclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where |input - other| <= atol + rtol |other|."""
    if input.dtype is not other.dtype:
        raise RuntimeError(f"isclose: the dtypes {input.dtype} and {other.dtype} do not match")
    close = _core.isclose(input, other, rtol, atol)
    return close | (input.isnan() & other.isnan()) if equal_nan else close


@method
def allclose(
    input: Tensor, other: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(input, other, rtol, atol, equal_nan).all())


@method
def equal(input: Tensor, other: Tensor) -> bool:
    """Whether the shapes and all the elements are equal."""
    return input.shape == other.shape and bool(_core.eq(input, other).all())
