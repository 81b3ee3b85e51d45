"""Elementwise nonlinearities other than ReLU."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor, logsigmoid, sigmoid, softplus, tanh

__all__ = [
    "elu",
    "elu_",
    "gelu",
    "glu",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "logsigmoid",
    "mish",
    "prelu",
    "relu6",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softplus",
    "tanh",
]

# The alpha and scale that map a standard normal variable to one of mean 0 and variance 1.
_SELU = 1.6732632423543772, 1.0507009873554805


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and `negative_slope` x elsewhere.

    >>> emery.nn.functional.leaky_relu(emery.tensor([-1.0, 2.0]), 0.5)
    tensor([-0.5000,  2.0000])
    """
    return (leaky_relu_ if inplace else _core.leaky_relu)(input, negative_slope)


def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu` in place."""
    apply = _core.rising_leaky_relu_ if negative_slope >= 0 else _core.leaky_relu_
    return apply(input, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with one learned slope, or one for each channel of an (N, C, ...) input."""
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.numel() not in (1, channels):
        raise RuntimeError(
            f"prelu: the input {tuple(input.shape)} needs a weight of 1 or {channels} elements, "
            f"but got the shape {tuple(weight.shape)}"
        )
    if weight.dtype is not input.dtype:
        raise RuntimeError(f"prelu: the input is {input.dtype}, but the weight is {weight.dtype}")
    shape = (-1, *[1] * (input.ndim - 2)) if weight.numel() != 1 else ()
    return _core.leaky_relu(input, weight.reshape(shape))


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and `alpha` (exp(x) - 1) elsewhere."""
    return (elu_ if inplace else _core.elu)(input, alpha)


def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`elu` in place."""
    return (_core.rising_elu_ if alpha >= 0 else _core.elu_)(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """1.0507 `elu(x, 1.6733)`, which keeps activations near mean 0 and variance 1."""
    return selu_(input) if inplace else _core.elu(input, *_SELU)


def selu_(input: Tensor) -> Tensor:
    """`selu` in place."""
    return _core.rising_elu_(input, *_SELU)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution function of x, or its approximation by 'tanh'.

    >>> emery.nn.functional.gelu(emery.tensor([-1.0, 1.0]))
    tensor([-0.1587,  0.8413])
    """
    if approximate == "none":
        return _core.gelu(input)
    if approximate == "tanh":
        return _core.gelu_tanh(input)
    raise RuntimeError(f"gelu: approximate must be 'none' or 'tanh', but is {approximate!r}")


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x sigmoid(x)."""
    return _core.silu_(input) if inplace else _core.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x tanh(softplus(x))."""
    return _core.mish_(input) if inplace else _core.mish(input)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x clamped to a range. Unlike `clamp`'s, its gradient is zero at the two ends."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val {min_val} is greater than max_val {max_val}")
    if not input.is_floating_point():
        min_val, max_val = int(min_val), int(max_val)
    return (_core.rising_hardtanh_ if inplace else _core.hardtanh)(input, min_val, max_val)


def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """`hardtanh` in place."""
    return hardtanh(input, min_val, max_val, inplace=True)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x clamped to the range from 0 to 6."""
    return (_core.rising_hardtanh_ if inplace else _core.hardtanh)(input, 0, 6)


def glu(input: Tensor, dim: int = -1) -> Tensor:
    """The first half of `input` along `dim`, times the sigmoid of the second half."""
    if input.ndim == 0 or input.size(dim) % 2:
        raise RuntimeError(f"glu: dimension {dim} of {tuple(input.shape)} must have an even size")
    values, gates = input.split([input.size(dim) // 2] * 2, dim)
    return values * sigmoid(gates)
