"""Layers that only change a shape."""

from __future__ import annotations

from collections.abc import Sequence

from emery._core import Tensor
from emery.nn.modules.module import Module

__all__ = ["Flatten", "Unflatten"]


class Flatten(Module):
    """Merges the dimensions from `start_dim` to `end_dim`: by default, all but the batch.

    >>> emery.nn.Flatten()(emery.ones(2, 3, 4)).shape
    emery.Size([2, 12])
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return input.flatten(self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return self._settings("start_dim", "end_dim")


class Unflatten(Module):
    """Splits one dimension into several, of which one may be -1.

    >>> emery.nn.Unflatten(1, (3, -1))(emery.ones(2, 12)).shape
    emery.Size([2, 3, 4])
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return self._settings("dim", "unflattened_size")
