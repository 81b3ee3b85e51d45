"""Layers that take the maximum or average of each window. The batch dimension may be absent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, TypeAlias

from emery._core import Tensor
from emery._types import Ints
from emery.nn import functional as F
from emery.nn._arguments import per_axis
from emery.nn.modules.module import Module

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AvgPool1d",
    "AvgPool2d",
    "MaxPool1d",
    "MaxPool2d",
]

OutputSize: TypeAlias = int | Sequence[int | None]


class _SlidingPool(Module):
    def __init__(
        self, kernel_size: Ints, stride: Ints | None, padding: Ints, ceil_mode: bool
    ) -> None:
        super().__init__()
        self.kernel_size, self.stride = kernel_size, kernel_size if stride is None else stride
        self.padding, self.ceil_mode = padding, ceil_mode

    def extra_repr(self) -> str:
        return self._settings("kernel_size", "stride", "padding")


class _MaxPool(_SlidingPool):
    _op: ClassVar[Any]

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        dilation: Ints = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.dilation, self.return_indices = dilation, return_indices

    def forward(self, input: Tensor) -> Any:
        window = self.kernel_size, self.stride, self.padding, self.dilation
        return self._op(input, *window, self.ceil_mode, self.return_indices)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, {self._settings('dilation', 'ceil_mode')}"


class MaxPool1d(_MaxPool):
    """The maximum of each window along (N, C, L). The stride defaults to the kernel size.

    >>> emery.nn.MaxPool1d(2)(emery.tensor([[1.0, 4.0, 3.0, 2.0]]))
    tensor([[4., 3.]])
    """

    _op = staticmethod(F.max_pool1d)


class MaxPool2d(_MaxPool):
    """The maximum of each window of (N, C, H, W). Indices count along a flattened plane.

    >>> emery.nn.MaxPool2d(2, return_indices=True)(emery.tensor([[[1.0, 2.0], [4.0, 3.0]]]))
    (tensor([[[4.]]]), tensor([[[2]]]))
    """

    _op = staticmethod(F.max_pool2d)


class AvgPool1d(_SlidingPool):
    """The mean of each window along (N, C, L). The stride defaults to the kernel size.

    >>> emery.nn.AvgPool1d(2)(emery.tensor([[1.0, 3.0, 4.0, 6.0]]))
    tensor([[2., 5.]])
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        for name in ("kernel_size", "stride", "padding"):
            setattr(self, name, per_axis("AvgPool1d", name, getattr(self, name), 1))
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding
        return F.avg_pool1d(input, *window, self.ceil_mode, self.count_include_pad)


class AvgPool2d(_SlidingPool):
    """The mean of each window of (N, C, H, W), or its sum over `divisor_override`.

    >>> emery.nn.AvgPool2d(2)(emery.tensor([[[1.0, 2.0], [4.0, 5.0]]]))
    tensor([[[3.]]])
    """

    def __init__(
        self,
        kernel_size: Ints,
        stride: Ints | None = None,
        padding: Ints = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode)
        self.count_include_pad, self.divisor_override = count_include_pad, divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = self.kernel_size, self.stride, self.padding, self.ceil_mode
        return F.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)


class _AdaptivePool(Module):
    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return self._settings("output_size")


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """The maxima of windows that cover (N, C, L) evenly, `output_size` of them.

    >>> emery.nn.AdaptiveMaxPool1d(3)(emery.ones(1, 2, 8)).shape
    emery.Size([1, 2, 3])
    """

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """The maxima of windows that cover (N, C, H, W) evenly. A size of None is the input's.

    >>> emery.nn.AdaptiveMaxPool2d((3, None))(emery.ones(1, 2, 8, 5)).shape
    emery.Size([1, 2, 3, 5])
    """

    def forward(self, input: Tensor) -> Any:
        return F.adaptive_max_pool2d(input, self.output_size, self.return_indices)


class AdaptiveAvgPool1d(_AdaptivePool):
    """The means of windows that cover (N, C, L) evenly, `output_size` of them.

    >>> emery.nn.AdaptiveAvgPool1d(3)(emery.ones(1, 2, 8)).shape
    emery.Size([1, 2, 3])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """The means of windows that cover (N, C, H, W) evenly. A size of None is the input's.

    >>> emery.nn.AdaptiveAvgPool2d((3, None))(emery.ones(1, 2, 8, 5)).shape
    emery.Size([1, 2, 3, 5])
    """

    def forward(self, input: Tensor) -> Tensor:
        return F.adaptive_avg_pool2d(input, self.output_size)
