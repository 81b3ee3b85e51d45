"""Random masks."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor

__all__ = ["dropout"]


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
