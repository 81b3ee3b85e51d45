"""Nonlinearities."""

from __future__ import annotations

from emery._core import Tensor, relu, relu_
from emery.nn.modules.module import Module

__all__ = ["ReLU"]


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
