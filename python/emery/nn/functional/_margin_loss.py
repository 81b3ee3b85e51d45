"""Losses that vanish beyond a margin. The layers of the same names give the formulas."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor, reduce_losses
from emery.nn.functional._distance import pairwise_distance
from emery.nn.functional._element_loss import check_same_shape

__all__ = [
    "cosine_embedding_loss",
    "hinge_embedding_loss",
    "margin_ranking_loss",
    "multi_margin_loss",
    "triplet_margin_loss",
]


def _check_one_per_row(who: str, input: Tensor, target: Tensor) -> None:
    lone = input.ndim == 1 and target.shape in ((), (1,))
    if not lone and (input.ndim != 2 or target.shape != input.shape[:1]):
        raise RuntimeError(
            f"{who}: needs an input (N, D) and a target (N,), or (D,) and one target, "
            f"but got {tuple(input.shape)} and {tuple(target.shape)}"
        )


def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The hinge loss of class scores against class numbers."""
    who = "multi_margin_loss"
    if p not in (1, 2):
        raise ValueError(f"{who}: p must be 1 or 2, but is {p}")
    _check_one_per_row(who, input, target)
    if weight is not None and weight.shape != input.shape[-1:]:
        raise RuntimeError(
            f"{who}: the input {tuple(input.shape)} needs a weight for each class, "
            f"but got the shape {tuple(weight.shape)}"
        )
    right = target.unsqueeze(-1) if target.ndim < input.ndim else target
    excess = (input - (input.gather(-1, right) - margin)).scatter_(-1, right, 0).relu_()
    losses = (excess if p == 1 else excess.square()).mean(-1).reshape(target.shape)
    if weight is not None:
        losses = losses * weight[target]
    return reduce_losses(who, losses, reduction, size_average, reduce)


def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Asks that the first input be the larger where the target is 1, and the smaller at -1."""
    check_same_shape("margin_ranking_loss", input1, input2, "second input")
    check_same_shape("margin_ranking_loss", input1, target)
    losses = (target * (input2 - input1) + margin).clamp_min(0)
    return reduce_losses("margin_ranking_loss", losses, reduction, size_average, reduce)


def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Asks that each anchor be nearer to its positive than to its negative."""
    who = "triplet_margin_loss"
    if not margin > 0:
        raise ValueError(f"{who}: the margin must be positive, but is {margin}")
    check_same_shape(who, anchor, positive, "positive")
    check_same_shape(who, anchor, negative, "negative")
    far = pairwise_distance(anchor, negative, p, eps)
    if swap:
        far = _core.minimum(far, pairwise_distance(positive, negative, p, eps))
    losses = (pairwise_distance(anchor, positive, p, eps) - far + margin).clamp_min(0)
    return reduce_losses(who, losses, reduction, size_average, reduce)


def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Asks that rows point the same way where the target is 1, and apart where it is -1."""
    who = "cosine_embedding_loss"
    check_same_shape(who, input1, input2, "second input")
    _check_one_per_row(who, input1, target)
    first, second = (x.square().sum(-1) + 1e-12 for x in (input1, input2))
    cosines = (input1 * input2).sum(-1) / (first.sqrt() * second.sqrt())
    apart = _core.where(target == -1, (cosines - margin).clamp_min(0), 0)
    losses = _core.where(target == 1, 1 - cosines, apart)
    return reduce_losses(who, losses, reduction, size_average, reduce)


def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Asks that distances be small where the target is 1, and beyond the margin where it is -1."""
    check_same_shape("hinge_embedding_loss", input, target)
    apart = (margin - input).clamp_min(0).masked_fill(target == 1, 0)
    losses = apart + input.masked_fill(target == -1, 0)
    return reduce_losses("hinge_embedding_loss", losses, reduction, size_average, reduce)
