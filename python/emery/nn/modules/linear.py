"""Dense layers."""

from __future__ import annotations

from typing import Any

from emery._core import Tensor, linear
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["Identity", "Linear"]


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for another layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Tensor) -> Tensor:
        return input


class Linear(Module):
    """input @ weight.T + bias, from (..., in_features) to (..., out_features).

    >>> emery.nn.Linear(3, 5)(emery.ones(4, 3)).shape
    emery.Size([4, 5])
    """

    bias: Parameter | None

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.in_features, self.out_features = in_features, out_features
        self.weight = blank_parameter(out_features, in_features, device=device, dtype=dtype)
        self.register_parameter(
            "bias", blank_parameter(out_features, device=device, dtype=dtype) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        init._reset_affine(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        return f"{self._settings('in_features', 'out_features')}, bias={self.bias is not None}"
