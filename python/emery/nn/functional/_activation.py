"""Nonlinearities."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor, log_softmax, relu_, softmax

__all__ = ["log_softmax", "relu", "relu_", "softmax"]


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(input, 0).

    >>> emery.nn.functional.relu(emery.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return relu_(input) if inplace else _core.relu(input)
