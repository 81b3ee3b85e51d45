"""Losses with a term for each element. The layers of the same names give the formulas."""

from __future__ import annotations

import math

from emery import _core
from emery._core import Tensor, reduce_losses

__all__ = [
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "gaussian_nll_loss",
    "huber_loss",
    "kl_div",
    "l1_loss",
    "poisson_nll_loss",
    "smooth_l1_loss",
]


def check_same_shape(
    who: str,
    input: Tensor,
    other: Tensor,
    name: str = "target",
    error: type[Exception] = RuntimeError,
) -> None:
    if input.shape != other.shape:
        raise error(
            f"{who}: the input {tuple(input.shape)} and the {name} {tuple(other.shape)} "
            "must have the same shape"
        )


def _fitting(who: str, name: str, factor: Tensor, input: Tensor) -> Tensor:
    """`factor`, if it broadcasts to the input's shape."""
    sizes = zip(factor.shape[::-1], input.shape[::-1], strict=False)
    if factor.ndim > input.ndim or any(size not in (1, full) for size, full in sizes):
        raise RuntimeError(
            f"{who}: the {name} {tuple(factor.shape)} must broadcast to the input's shape "
            f"{tuple(input.shape)}"
        )
    return factor.to(input.dtype)


def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute differences. With a `weight`, the mean divides by its sum."""
    check_same_shape("l1_loss", input, target)
    losses = (input - target).abs()
    if weight is not None:
        check_same_shape("l1_loss", input, weight, "weight", ValueError)
        losses = losses * weight
    result = reduce_losses("l1_loss", losses, reduction, size_average, reduce)
    if size_average is not None or reduce is not None:
        reduction = "sum" if False in (size_average, reduce) else "mean"
    return result / weight.mean() if weight is not None and reduction == "mean" else result


def huber_loss(
    input: Tensor,
    target: Tensor,
    reduction: str = "mean",
    delta: float = 1.0,
    weight: Tensor | None = None,
) -> Tensor:
    """Half the squared differences up to `delta`, continued as straight lines."""
    check_same_shape("huber_loss", input, target)
    if not delta > 0:
        raise RuntimeError(f"huber_loss: delta must be positive, but is {delta}")
    losses = _core.huber(input, target, delta)
    if weight is not None:
        check_same_shape("huber_loss", input, weight, "weight", ValueError)
        losses = losses * weight
    return reduce_losses("huber_loss", losses, reduction)


def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """`huber_loss` divided by `beta`, which tends to `l1_loss` as that goes to 0."""
    check_same_shape("smooth_l1_loss", input, target)
    if not beta >= 0:
        raise RuntimeError(f"smooth_l1_loss: beta cannot be negative, but is {beta}")
    losses = _core.huber(input, target, beta) if beta else (input - target).abs()
    result = reduce_losses("smooth_l1_loss", losses, reduction, size_average, reduce)
    return result if beta in (0, 1) else result / beta


def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross-entropy of probabilities."""
    who = "binary_cross_entropy"
    check_same_shape(who, input, target, error=ValueError)
    losses = _core.bce(input, target)
    weighted = losses if weight is None else losses * _fitting(who, "weight", weight, input)
    result = reduce_losses(who, weighted, reduction, size_average, reduce)
    # The kernel marks bad operands with NaN, so the usual case needs no pass of its own.
    if (
        math.isnan((result.detach().sum() if result.ndim else result).item())
        and losses.isnan().any()
    ):
        raise RuntimeError(
            f"{who}: the input and the target must be from 0 to 1; for logits, "
            f"use {who}_with_logits"
        )
    return result


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of sigmoid(input), accurate for logits of any size."""
    who = "binary_cross_entropy_with_logits"
    check_same_shape(who, input, target, error=ValueError)
    positives = 1 if pos_weight is None else _fitting(who, "pos_weight", pos_weight, input)
    losses = _core.logit_bce(input, target, positives)
    if weight is not None:
        losses = losses * _fitting(who, "weight", weight, input)
    return reduce_losses(who, losses, reduction, size_average, reduce)


def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The terms of the Kullback-Leibler divergence, for an input of log-probabilities."""
    check_same_shape("kl_div", input, target)
    losses = target.exp() * (target - input) if log_target else _core.divergence(input, target)
    if reduction == "batchmean" and size_average is None and reduce is None:
        return losses.sum() / (len(input) if input.ndim else 1)
    return reduce_losses("kl_div", losses, reduction, size_average, reduce)


def gaussian_nll_loss(
    input: Tensor,
    target: Tensor,
    var: Tensor | float,
    full: bool = False,
    eps: float = 1e-6,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of the target under a normal distribution about the input."""
    who = "gaussian_nll_loss"
    check_same_shape(who, input, target)
    if not isinstance(var, Tensor):
        var = _core.full((1,) * input.ndim, var, dtype=input.dtype)
    elif var.shape != input.shape:
        given = tuple(var.shape)
        var = var.unsqueeze(-1) if given == input.shape[:-1] else var
        sizes = zip(var.shape, input.shape, strict=False)
        if var.ndim != input.ndim or [size for size, whole in sizes if size != whole] not in (
            [],
            [1],
        ):
            raise ValueError(
                f"{who}: var must have the input's shape {tuple(input.shape)}, but for a missing "
                f"last size or one size of 1; got {given}"
            )
    smallest = _core.amin(var.detach()).item() if var.numel() else eps
    if smallest < 0:
        raise ValueError(f"{who}: var cannot be negative, but holds {smallest}")
    if not smallest >= eps:  # The floor is hidden from the gradient, so that var can leave it.
        var = var.detach().clamp_min(eps) + (var - var.detach())
    losses = var.log() + (input - target).square() / var
    return reduce_losses(who, losses + math.log(2 * math.pi) if full else losses, reduction) / 2


def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The negative log-likelihood of counts, given the rates or their logarithms."""
    check_same_shape("poisson_nll_loss", input, target)
    rate, log_rate = (input.exp(), input) if log_input else (input, (input + eps).log())
    losses = rate - target * log_rate
    if full:
        count = target.clamp_min(1)
        stirling = (count + 0.5) * count.log() - count + math.log(2 * math.pi) / 2
        losses = losses + stirling.masked_fill(target <= 1, 0)
    return reduce_losses("poisson_nll_loss", losses, reduction, size_average, reduce)
