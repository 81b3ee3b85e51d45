"""Elementwise ops and comparisons that are composed from native ones."""

from __future__ import annotations

import math
from typing import Any

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method, method_named
from emery._types import dtype, finfo

__all__ = [
    "allclose",
    "atan",
    "clone",
    "deg2rad",
    "isclose",
    "logit",
    "nan_to_num",
    "nonzero",
    "rad2deg",
    "round",
    "true_divide",
    "where",
]

_LARGEST = {type: finfo(type).max for type in dtype if type.is_floating_point}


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
    """This tensor's elements where `condition` is true, and those of `other` elsewhere."""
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


def clone(input: Any, **options: Any) -> Any:
    """A copy of a tensor, or an unfitted copy of an estimator."""
    if isinstance(input, Tensor):
        return _core.clone(input, **options)
    from emery import base

    return base.clone(input, **options)


@method
def true_divide(input: Tensor, other: Tensor | float) -> Tensor:
    """input / other."""
    return input / other


@method
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Rounds halves to even."""
    if not decimals:
        return _core.round_half_even(input)
    if decimals > 0:
        return _core.round_to_fraction(input, 10.0**decimals)
    return _core.round_half_even(input / 10.0**-decimals) * 10.0**-decimals


@method
def round_(self: Tensor, *, decimals: int = 0) -> Tensor:
    """`round` in place."""
    return self.copy_(round(self, decimals=decimals)) if decimals else _core.round_half_even_(self)


@method
def atan(input: Tensor) -> Tensor:
    """The inverse tangent."""
    return _core.atan2(input, 1)


@method
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """log(x / (1 - x)), with x first clamped to [eps, 1 - eps]."""
    low = -math.inf if eps is None else eps
    return _core.clamped_logit(input, low, 1 - low)


@method
def nan_to_num(
    input: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replaces NaN, and infinities by the largest finite numbers unless told otherwise."""
    if not input.is_floating_point():
        return input.clone()
    largest = _LARGEST[input.dtype]
    return _core.replace_non_finite(
        input, nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    )


@method
def nan_to_num_(
    self: Tensor, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """`nan_to_num` in place."""
    return self.copy_(nan_to_num(self.clone(), nan, posinf, neginf))


@method
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return input * (math.pi / 180)


@method
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return input * (180 / math.pi)
