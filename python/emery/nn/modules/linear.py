"""Dense layers."""

from __future__ import annotations

from typing import Any

from emery._core import Tensor, linear
from emery.nn import init
from emery.nn._arguments import Device, DType, blank_parameter
from emery.nn.functional._linear import bilinear
from emery.nn.modules.module import Module
from emery.nn.parameter import Parameter

__all__ = ["Bilinear", "Identity", "Linear"]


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


class Bilinear(Module):
    """x1 @ weight[o] @ x2 + bias[o], for each of `out_features` outputs.

    >>> emery.nn.Bilinear(2, 3, 5)(emery.ones(4, 2), emery.ones(4, 3)).shape
    emery.Size([4, 5])
    """

    bias: Parameter | None

    def __init__(
        self,
        in1_features: int,
        in2_features: int,
        out_features: int,
        bias: bool = True,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.out_features, self.in1_features, self.in2_features = shape = (
            out_features,
            in1_features,
            in2_features,
        )
        self.weight = blank_parameter(*shape, device=device, dtype=dtype)
        self.register_parameter(
            "bias", blank_parameter(out_features, device=device, dtype=dtype) if bias else None
        )
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = max(self.in1_features, 1) ** -0.5
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def forward(self, input1: Tensor, input2: Tensor) -> Tensor:
        return bilinear(input1, input2, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = self._settings("in1_features", "in2_features", "out_features")
        return f"{sizes}, bias={self.bias is not None}"
