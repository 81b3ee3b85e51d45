"""Layers that standardise each sample by its own statistics."""

from __future__ import annotations

from collections.abc import Iterable

from emery._core import Tensor
from emery.nn import functional as F
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["GroupNorm", "LayerNorm", "RMSNorm"]


class _Affine(Module):
    """A norm that ends with an optional scale and shift, which start as the identity."""

    weight: Parameter | None
    bias: Parameter | None

    def __init__(
        self, shape: tuple[int, ...], device: Device, dtype: DType, **wanted: bool
    ) -> None:
        super().__init__()
        for name, present in wanted.items():
            parameter = blank_parameter(*shape, device=device, dtype=dtype) if present else None
            self.register_parameter(name, parameter)

    def reset_parameters(self) -> None:
        for name, value in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, value)

    def _settings_and_bias(self, *names: str) -> str:
        return f"{self._settings(*names)}, bias={self.bias is not None}"


def _as_shape(sizes: int | Iterable[int]) -> tuple[int, ...]:
    return tuple(sizes) if isinstance(sizes, Iterable) else (sizes,)


class LayerNorm(_Affine):
    """Standardises over the last dimensions, then scales and shifts each element of them.

    >>> emery.nn.LayerNorm(2)(emery.tensor([[2000.0, 2004.0]])).detach()
    tensor([[-1.0000,  1.0000]])
    """

    def __init__(
        self,
        normalized_shape: int | Iterable[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(
            shape, device, dtype, weight=elementwise_affine, bias=elementwise_affine and bias
        )
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings_and_bias('eps', 'elementwise_affine')}"


class RMSNorm(_Affine):
    """Divides by the root mean square over the last dimensions, then scales each element of them.

    `eps` defaults to the resolution of the input's dtype.

    >>> emery.nn.RMSNorm(2)(emery.tensor([1.0, 7.0])).detach()
    tensor([0.2000, 1.4000])
    """

    def __init__(
        self,
        normalized_shape: int | Iterable[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        shape = _as_shape(normalized_shape)
        super().__init__(shape, device, dtype, weight=elementwise_affine)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.rms_norm(input, self.normalized_shape, self.weight, self.eps)

    def extra_repr(self) -> str:
        return f"{self.normalized_shape}, {self._settings('eps', 'elementwise_affine')}"


class GroupNorm(_Affine):
    """Standardises each sample's groups of channels, then scales and shifts each channel.

    The input is (N, `num_channels`, ...).

    >>> emery.nn.GroupNorm(2, 4)(emery.tensor([[0.0, 4.0, 90.0, 10.0]])).detach()
    tensor([[-1.0000,  1.0000,  1.0000, -1.0000]])
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        if num_channels % num_groups:
            raise ValueError(f"GroupNorm: {num_groups} groups cannot share {num_channels} channels")
        super().__init__((num_channels,), device, dtype, weight=affine, bias=affine and bias)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, {self._settings_and_bias('eps', 'affine')}"
