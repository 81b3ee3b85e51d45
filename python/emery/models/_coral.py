"""Ordinal regression by consistent rank logits (CORAL), after Cao, Mirjalili and Raschka.

K ordered classes become K - 1 questions, "is the class above k?". All are answered from one score,
each with a bias of its own, so the answers agree with each other if the biases fall.
"""

from __future__ import annotations

from typing import Any

import emery
from emery import Tensor, nn
from emery._parameters import check_argument, integer, one_of
from emery.nn import functional


class CoralLayer(nn.Module):
    """A last layer for ordered classes: (..., in_features) to logits (..., num_classes - 1).

    Logit k is the log-odds that the class is above k. `coral_loss` is least with falling biases.

    >>> CoralLayer(8, num_classes=5)(emery.zeros(3, 8)).shape
    emery.Size([3, 4])
    """

    def __init__(self, in_features: int, num_classes: int) -> None:
        super().__init__()
        check_argument("CoralLayer", "num_classes", num_classes, integer(2))
        self.score = nn.Linear(in_features, 1, bias=False)
        shares_above = emery.arange(num_classes - 1, 0, -1) / num_classes  # Of equal classes.
        self.bias = nn.Parameter((shares_above / (1 - shares_above)).log())

    def forward(self, input: Tensor) -> Tensor:
        logits: Tensor = self.score(input) + self.bias
        return logits


def coral_loss(
    logits: Tensor, labels: Tensor, importance_weights: Any = None, reduction: str = "mean"
) -> Tensor:
    """The binary cross-entropy of "is the class above k?", summed over k.

    Args:
        logits: (..., classes - 1).
        labels: (...), integers from 0 to classes - 1.
        importance_weights: (classes - 1,), a factor for each question.
        reduction: The "mean" or "sum" over the examples, or "none".

    >>> coral_loss(emery.tensor([[1000.0, 1000.0]]), emery.tensor([1])).item()
    1000.0
    """
    check_argument("coral_loss", "reduction", reduction, one_of("mean", "sum", "none"))
    _check_labels(logits, labels)
    is_above = labels.unsqueeze(-1) > emery.arange(logits.shape[-1])
    losses = functional.binary_cross_entropy_with_logits(
        logits, is_above.to(logits.dtype), reduction="none"
    )
    if importance_weights is not None:
        weights = emery.as_tensor(importance_weights, dtype=logits.dtype)
        if weights.shape != logits.shape[-1:] or not (weights >= 0).all():
            raise ValueError(
                f"coral_loss: importance_weights must be {logits.shape[-1]} numbers, one for each "
                f"logit and none negative, but is {weights.tolist()}"
            )
        losses = losses * weights
    losses = losses.sum(-1)
    if reduction == "none":
        return losses
    return losses.mean() if reduction == "mean" else losses.sum()


def coral_labels(logits: Tensor) -> Tensor:
    """The median class, which has the least expected absolute error: (..., classes - 1) to (...).

    >>> coral_labels(emery.tensor([[3.0, 1.0, -2.0]])).tolist()
    [2]
    """
    return (logits > 0).sum(-1)


def coral_probabilities(logits: Tensor) -> Tensor:
    """Each class's probability: (..., classes - 1) to (..., classes).

    The logits are sorted first, so that none is negative even if training left two biases crossed.

    >>> coral_probabilities(emery.zeros(2)).tolist()
    [0.5, 0.0, 0.5]
    """
    falling = logits.sort(-1, descending=True).values
    endless = emery.full_like(falling[..., :1], emery.inf)
    upper, lower = emery.cat([endless, falling], -1), emery.cat([falling, -endless], -1)
    # Rounding would wipe out a difference of numbers near 1, so those are mirrored to near 0.
    probabilities: Tensor = emery.where(
        lower > 0, (-lower).sigmoid() - (-upper).sigmoid(), upper.sigmoid() - lower.sigmoid()
    )
    return probabilities


def _check_labels(logits: Tensor, labels: Tensor) -> None:
    if logits.ndim == 0 or labels.shape != logits.shape[:-1] or labels.is_floating_point():
        raise ValueError(
            f"coral_loss: logits {tuple(logits.shape)} need integer labels of shape "
            f"{tuple(logits.shape[:-1])}, but they are {labels.dtype} of shape "
            f"{tuple(labels.shape)}"
        )
    highest = logits.shape[-1]
    if labels.numel() and not 0 <= labels.min().item() <= labels.max().item() <= highest:
        raise ValueError(
            f"coral_loss: {highest} logits need labels from 0 to {highest}, but they run from "
            f"{labels.min().item()} to {labels.max().item()}"
        )
