"""Linear maps: dense, convolutional and transposed."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor, conv_transpose1d, conv_transpose2d, linear
from emery._types import Ints
from emery.nn._arguments import per_axis

__all__ = ["bilinear", "conv1d", "conv2d", "conv_transpose1d", "conv_transpose2d", "linear"]


def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x1 @ weight[o] @ x2 + bias[o], from (..., I) and (..., J) to (..., O).

    >>> emery.nn.functional.bilinear(emery.ones(2), emery.ones(3), emery.ones(1, 2, 3))
    tensor([6.])
    """
    features = (*input1.shape[-1:], *input2.shape[-1:])
    if weight.ndim != 3 or weight.shape[1:] != features or input1.shape[:-1] != input2.shape[:-1]:
        raise RuntimeError(
            "bilinear: needs inputs (..., I) and (..., J) and a weight (O, I, J), but got "
            f"{tuple(input1.shape)}, {tuple(input2.shape)} and {tuple(weight.shape)}"
        )
    halves = linear(input2, weight.flatten(0, 1)).unflatten(-1, weight.shape[:2])
    result = (halves @ input1.unsqueeze(-1)).squeeze(-1)
    return result if bias is None else result + bias


def named_padding(
    who: str, name: str, kernel_size: tuple[int, ...], stride: Ints, dilation: Ints
) -> tuple[int, ...]:
    """What 'same' or 'valid' stands for: each axis's leading amount, then each one's trailing."""
    axes = len(kernel_size)
    if name not in ("same", "valid"):
        raise ValueError(f"{who}: padding must be 'same', 'valid' or integers, but is {name!r}")
    if name == "valid":
        return (0, 0) * axes
    if set(per_axis(who, "stride", stride, axes)) != {1}:
        raise ValueError(f"{who}: padding='same' needs a stride of 1, but got {stride}")
    gaps = per_axis(who, "dilation", dilation, axes)
    totals = [gap * (size - 1) for gap, size in zip(gaps, kernel_size, strict=True)]
    return (*(total // 2 for total in totals), *(total - total // 2 for total in totals))


def _padding_for(axes: int, name: str, weight: Tensor, stride: Ints, dilation: Ints) -> Ints:
    if weight.ndim != axes + 2:
        return 0  # The convolution refuses this weight.
    try:
        return named_padding(f"conv{axes}d", name, weight.shape[2:], stride, dilation)
    except ValueError as error:  # A layer's constructor raises ValueError, but a call does not.
        raise RuntimeError(*error.args) from None


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Correlates an (N, C, L) or (C, L) input with a weight of shape (O, C / groups, K).

    >>> emery.nn.functional.conv1d(emery.ones(1, 3), emery.ones(1, 1, 2), padding="same")
    tensor([[2., 2., 1.]])
    """
    if isinstance(padding, str):
        padding = _padding_for(1, padding, weight, stride, dilation)
    return _core.conv1d(input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Correlates an (N, C, H, W) or (C, H, W) input with a weight of shape (O, C / groups, KH, KW).

    >>> emery.nn.functional.conv2d(emery.ones(1, 3, 4), emery.ones(1, 1, 3, 3))
    tensor([[[9., 9.]]])
    """
    if isinstance(padding, str):
        padding = _padding_for(2, padding, weight, stride, dilation)
    return _core.conv2d(input, weight, bias, stride, padding, dilation, groups)
