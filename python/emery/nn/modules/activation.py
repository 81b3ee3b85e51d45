"""Nonlinearities."""

from __future__ import annotations

from emery._core import Tensor, log_softmax, relu, relu_, softmax
from emery.nn.modules.module import Module

__all__ = ["LogSoftmax", "ReLU", "Softmax"]


class ReLU(Module):
    """max(input, 0).

    >>> emery.nn.ReLU()(emery.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return relu_(input) if self.inplace else relu(input)

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class _AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return self._settings("dim")


class Softmax(_AlongDim):
    """exp(input), scaled to sum to 1 along `dim`. A score of -inf gets the probability 0.

    >>> emery.nn.Softmax(0)(emery.tensor([3.0, 3.0, -emery.inf]))
    tensor([0.5000, 0.5000, 0.0000])
    """

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """The logarithm of `Softmax`, accurate even where that underflows.

    >>> emery.nn.LogSoftmax(0)(emery.tensor([0.0, 500.0]))
    tensor([-500.,    0.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return log_softmax(input, self.dim)
