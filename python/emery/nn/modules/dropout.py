"""Layers that mask at random in training."""

from __future__ import annotations

from emery._core import Tensor
from emery.nn.functional._dropout import check_probability, dropout, dropout1d, dropout2d
from emery.nn.modules.module import Module

__all__ = ["Dropout", "Dropout1d", "Dropout2d"]


class _Dropout(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        check_probability(type(self).__name__, p)
        self.p, self.inplace = p, inplace

    def extra_repr(self) -> str:
        return self._settings("p", "inplace")


class Dropout(_Dropout):
    """In training, zeroes each element with probability `p` and divides the others by 1 - p.

    >>> emery.nn.Dropout(0.5).eval()(emery.ones(2))
    tensor([1., 1.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout1d(_Dropout):
    """`Dropout` of whole channels of an (N, C, L) or (C, L) input."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout1d(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """`Dropout` of whole channels of an (N, C, H, W) input."""

    def forward(self, input: Tensor) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)
