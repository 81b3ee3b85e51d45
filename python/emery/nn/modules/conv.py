"""Convolutional layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from emery import _core
from emery._core import Tensor
from emery._types import Ints
from emery.nn import functional as F
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter, per_axis
from emery.nn.functional._linear import named_padding
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d"]


class _ConvNd(Module):
    _axes: ClassVar[int]
    _op: ClassVar[Any]
    transposed: ClassVar[bool] = False
    bias: Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints | str = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        who, axes = type(self).__name__, self._axes
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(
                f"{who}: groups must be positive and divide {in_channels} input and "
                f"{out_channels} output channels, but is {groups}"
            )
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        if padding_mode not in modes:
            raise ValueError(f"{who}: padding_mode must be one of {modes}, but is {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size = per_axis(who, "kernel_size", kernel_size, axes)
        self.stride = per_axis(who, "stride", stride, axes)
        self.dilation = per_axis(who, "dilation", dilation, axes)
        named = isinstance(padding, str) and not self.transposed
        self.padding: Any = padding if named else per_axis(who, "padding", padding, axes)
        self.output_padding = (0,) * axes
        self.padding_mode = padding_mode
        self._uneven_padding()  # Refuses a bad name now rather than at the first call.

        first, second = (
            (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        )
        self.weight = blank_parameter(
            first, second // groups, *self.kernel_size, device=device, dtype=dtype
        )
        self.register_parameter(
            "bias", blank_parameter(out_channels, device=device, dtype=dtype) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init._reset_affine(self.weight, self.bias)

    def _uneven_padding(self) -> tuple[int, ...]:
        """Each axis's leading amount, then each one's trailing."""
        who = type(self).__name__
        if isinstance(self.padding, str):
            return named_padding(who, self.padding, self.kernel_size, self.stride, self.dilation)
        return per_axis(who, "padding", self.padding, self._axes) * 2

    def extra_repr(self) -> str:
        usual = {
            "padding": (0,) * self._axes,
            "dilation": (1,) * self._axes,
            "output_padding": (0,) * self._axes,
            "groups": 1,
        }
        changed = [name for name, value in usual.items() if getattr(self, name) != value]
        settings = self._settings("kernel_size", "stride", *changed)
        bias = ", bias=False" if self.bias is None else ""
        mode = "" if self.padding_mode == "zeros" else f", padding_mode={self.padding_mode}"
        return f"{self.in_channels}, {self.out_channels}, {settings}{bias}{mode}"


class _Conv(_ConvNd):
    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            amounts, axes = self._uneven_padding(), self._axes
            pairs = [amount for axis in reversed(range(axes)) for amount in amounts[axis::axes]]
            input, padding = F.pad(input, pairs, self.padding_mode), 0
        output: Tensor = self._op(
            input, weight, bias, self.stride, padding, self.dilation, self.groups
        )
        return output


class Conv1d(_Conv):
    """Slides filters along (N, in_channels, L) or (in_channels, L).

    >>> emery.nn.Conv1d(2, 4, 3, stride=2)(emery.ones(1, 2, 9)).shape
    emery.Size([1, 4, 4])
    """

    _axes, _op = 1, staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Slides filters over (N, in_channels, H, W) or (in_channels, H, W).

    >>> emery.nn.Conv2d(3, 8, 3, padding="same")(emery.ones(1, 3, 6, 6)).shape
    emery.Size([1, 8, 6, 6])
    """

    _axes, _op = 2, staticmethod(F.conv2d)


class _ConvTranspose(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )
        who = type(self).__name__
        self.output_padding = per_axis(who, "output_padding", output_padding, self._axes)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        extra = self.output_padding if output_size is None else self._reach(input, output_size)
        window = self.stride, self.padding, extra
        output: Tensor = self._op(
            input, self.weight, self.bias, *window, self.groups, self.dilation
        )
        return output

    def _reach(self, input: Tensor, output_size: Sequence[int]) -> tuple[int, ...]:
        """The output padding that gives `output_size`."""
        who, axes = type(self).__name__, self._axes
        if len(output_size) not in (axes, input.ndim):
            raise ValueError(
                f"{who}: output_size must have {axes} or {input.ndim} sizes, but is {output_size}"
            )
        extra = []
        for axis in range(-axes, 0):
            span = self.dilation[axis] * (self.kernel_size[axis] - 1) + 1
            least = (input.shape[axis] - 1) * self.stride[axis] - 2 * self.padding[axis] + span
            if not least <= output_size[axis] < least + self.stride[axis]:
                raise ValueError(
                    f"{who}: the input {tuple(input.shape)} gives sizes from {least} to "
                    f"{least + self.stride[axis] - 1} in dimension {axis}, not {output_size[axis]}"
                )
            extra.append(output_size[axis] - least)
        return tuple(extra)


class ConvTranspose1d(_ConvTranspose):
    """The transpose of `Conv1d`, whose stride lengthens the input.

    >>> emery.nn.ConvTranspose1d(4, 2, 3, stride=2)(emery.ones(1, 4, 4)).shape
    emery.Size([1, 2, 9])
    """

    _axes, _op = 1, staticmethod(_core.conv_transpose1d)


class ConvTranspose2d(_ConvTranspose):
    """The transpose of `Conv2d`, whose stride enlarges the input.

    >>> emery.nn.ConvTranspose2d(8, 3, 4, stride=2, padding=1)(emery.ones(1, 8, 5, 5)).shape
    emery.Size([1, 3, 10, 10])
    """

    _axes, _op = 2, staticmethod(_core.conv_transpose2d)
