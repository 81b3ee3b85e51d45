"""Lowering the learning rate when a metric stops improving."""

import math
from collections.abc import Sequence
from typing import SupportsFloat

from emery.optim.lr_scheduler._base import LRScheduler
from emery.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiplies the rate by `factor` after more than `patience` epochs without improvement.

    An improvement beats the best metric so far by `threshold`, which is relative ("rel") or
    absolute ("abs"). The `cooldown` epochs after a reduction are not counted. No rate falls below
    `min_lr`, and a reduction of at most `eps` is skipped.

    >>> sgd = emery.optim.SGD([emery.ones(1)], lr=1.0)
    >>> scheduler = emery.optim.lr_scheduler.ReduceLROnPlateau(sgd, patience=1)
    >>> [scheduler.step(loss) or scheduler.get_last_lr() for loss in (3, 4, 4)]
    [[1.0], [1.0], [0.1]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        self._attach(optimizer)
        self._require(factor < 1, "factor", "below 1", factor)
        self._require(mode in ("min", "max"), "mode", "'min' or 'max'", mode)
        self._require(
            threshold_mode in ("rel", "abs"), "threshold_mode", "'rel' or 'abs'", threshold_mode
        )
        self.mode = mode
        self.factor = factor
        self.patience = patience
        self.threshold = threshold
        self.threshold_mode = threshold_mode
        self.cooldown = cooldown
        self.min_lrs = self._per_group("min_lr", min_lr)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.eps = eps
        self.best = self.mode_worse = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def step(self, metrics: SupportsFloat, epoch: int | None = None) -> None:  # type: ignore[override]
        """Records one epoch's metric."""
        value = float(metrics)
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self.num_bad_epochs += 1
        if self._improves(value):
            self.best, self.num_bad_epochs = value, 0
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        self._last_lr = self._rates()
        if self.num_bad_epochs > self.patience:
            self._set_rates(self._reduced(self._last_lr))
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0

    def _improves(self, value: float) -> bool:
        margin = -self.threshold if self.mode == "min" else self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return value < bar if self.mode == "min" else value > bar

    def _reduced(self, rates: list[float]) -> list[float]:
        if len(self.min_lrs) != len(rates):  # A group was added.
            given = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = self._per_group("min_lr", given)
        lowered = (
            max(rate * self.factor, floor) for rate, floor in zip(rates, self.min_lrs, strict=True)
        )
        return [
            new if old - new > self.eps else old for old, new in zip(rates, lowered, strict=True)
        ]
