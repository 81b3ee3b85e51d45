"""The tensors that a module learns."""

from __future__ import annotations

from typing import Self, cast

from emery import _core
from emery._core import Tensor


class Parameter(Tensor):
    """A leaf on the memory of `data`. A module that is given one lists it in `parameters()`.

    >>> emery.nn.Parameter(emery.ones(2))
    Parameter containing:
    tensor([1., 1.], requires_grad=True)
    """

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if not isinstance(data, Tensor | None):
            raise TypeError(f"Parameter: needs a Tensor, but got {type(data).__name__}")
        data = _core.empty(0) if data is None else data
        return cast(Self, _core.make_subclass(cls, data, requires_grad))

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that a module registers as a buffer when it is assigned."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        data = _core.empty(0) if data is None else data
        buffer = cast(Self, _core.make_subclass(cls, data, data.requires_grad))
        buffer.persistent = persistent
        return buffer
