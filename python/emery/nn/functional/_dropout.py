"""Random masks."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor

__all__ = ["dropout", "dropout1d", "dropout2d"]


def check_probability(who: str, p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"{who}: the probability must be from 0 to 1, but is {p}")


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zeroes each element with probability `p` and divides the others by 1 - p.

    >>> emery.nn.functional.dropout(emery.ones(2), p=1.0)
    tensor([0., 0.])
    """
    if not training or p == 0:
        check_probability("dropout", p)
        return input
    dropped = _core.dropout(input, p)
    return input.copy_(dropped) if inplace else dropped


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an (N, C, L) or (C, L) input."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: needs (N, C, L) or (C, L), but got {tuple(input.shape)}")
    return _drop_channels("dropout1d", input, input.ndim - 1, p, training, inplace)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of an (N, C, ...) input."""
    if input.ndim < 2:
        raise RuntimeError(f"dropout2d: needs (N, C, ...), but got {tuple(input.shape)}")
    return _drop_channels("dropout2d", input, 2, p, training, inplace)


def _drop_channels(
    who: str, input: Tensor, leading: int, p: float, training: bool, inplace: bool
) -> Tensor:
    check_probability(who, p)
    if not training or p == 0:
        return input
    shape = (*input.shape[:leading], *[1] * (input.ndim - leading))
    mask = _core.dropout(_core.ones(shape, dtype=input.dtype), p)
    return input.mul_(mask) if inplace else input * mask
