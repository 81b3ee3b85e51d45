"""Layers that extend a tensor past its edges. `padding` is `functional.pad`'s, or one amount."""

from __future__ import annotations

from emery._core import Tensor
from emery._types import Ints
from emery.nn import functional as F
from emery.nn._arguments import per_axis
from emery.nn.modules.module import Module

__all__ = ["ConstantPad1d", "ConstantPad2d", "ReflectionPad2d", "ReplicationPad2d", "ZeroPad2d"]


class _Pad(Module):
    _axes, _mode = 2, "constant"
    value: float = 0.0

    def __init__(self, padding: Ints) -> None:
        super().__init__()
        self.padding = per_axis(type(self).__name__, "padding", padding, 2 * self._axes)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad):
    """Adds zeros to the left, right, top and bottom.

    >>> emery.nn.ZeroPad2d((1, 2, 0, 0))(emery.ones(1, 1))
    tensor([[0., 1., 0., 0.]])
    """


class ReflectionPad2d(_Pad):
    """Mirrors the last two dimensions about their first and last elements."""

    _mode = "reflect"


class ReplicationPad2d(_Pad):
    """Repeats the first and last elements of the last two dimensions."""

    _mode = "replicate"


class _ConstantPad(_Pad):
    def __init__(self, padding: Ints, value: float) -> None:
        super().__init__(padding)
        self.value = value

    def extra_repr(self) -> str:
        return self._settings("padding", "value")


class ConstantPad1d(_ConstantPad):
    """Adds `value` before and after the last dimension."""

    _axes = 1


class ConstantPad2d(_ConstantPad):
    """Adds `value` to the left, right, top and bottom."""
