"""Schedules that move the learning rate along cosines."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from emery.optim.lr_scheduler._base import LRScheduler
from emery.optim.optimizer import Optimizer


def _cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) / 2 * (1 + math.cos(math.pi * done))


def _line(start: float, end: float, done: float) -> float:
    return start + (end - start) * done


_CURVES = {"cos": _cosine, "linear": _line}


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine of `T_max` epochs; then it rises again.

    >>> sgd = emery.optim.SGD([emery.ones(1)], lr=1.0)
    >>> scheduler = emery.optim.lr_scheduler.CosineAnnealingLR(sgd, T_max=2)
    >>> [scheduler.step() or scheduler.get_last_lr() for _ in range(2)]
    [[0.5], [0.0]]
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._is_initial:
            return self._rates()
        # Scaling the present rates lets schedulers combine, but cannot leave the lowest point.
        before, now = self._height(self.last_epoch - 1), self._height(self.last_epoch)
        if before == 0:
            pairs = zip(self._rates(), self.base_lrs, strict=False)
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * (now / before) for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [_cosine(base, self.eta_min, self.last_epoch / self.T_max) for base in self.base_lrs]

    def _height(self, epoch: int) -> float:
        return _cosine(1, 0, epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine, again and again (SGDR).

    The first descent takes `T_0` epochs, and each later one `T_mult` times as long as the last.
    `step` takes a fractional epoch, for calls after every batch.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        for name, value in ("T_0", T_0), ("T_mult", T_mult):
            self._require(value >= 1 and value == int(value), name, "a positive integer", value)
        self.T_0 = self.T_i = T_0
        self.T_mult = T_mult
        self.eta_min = eta_min
        self.T_cur: float = last_epoch
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        return [_cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]

    def step(self, epoch: Any = None) -> None:
        if epoch is None:
            epoch = self.last_epoch + 1
            self.T_cur = self.T_cur + 1 if epoch else 0
        else:
            self._require(epoch >= 0, "epoch", "at least 0", epoch)
            self.T_i = self.T_0
            self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur -= self.T_i
            self.T_i *= self.T_mult
        self.last_epoch = math.floor(epoch)
        self._set_rates(self.get_lr())


class OneCycleLR(LRScheduler):
    """Raises the rate to `max_lr`, then lowers it far below its start. Step it after every batch.

    The rate starts at max_lr / div_factor, peaks after the share `pct_start` of the steps, and ends
    at its start over `final_div_factor`. The momentum (Adam's first beta) moves the opposite way.
    The run lasts `total_steps`, or `epochs` times `steps_per_epoch`.

    >>> sgd = emery.optim.SGD([emery.ones(1)])
    >>> scheduler = emery.optim.lr_scheduler.OneCycleLR(sgd, max_lr=1.0, total_steps=10)
    >>> [scheduler.step() or round(scheduler.get_last_lr()[0], 2) for _ in range(4)]
    [0.52, 1.0, 0.95, 0.81]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self._require(0 <= pct_start <= 1, "pct_start", "in [0, 1]", pct_start)
        self._require(
            anneal_strategy in _CURVES, "anneal_strategy", "'cos' or 'linear'", anneal_strategy
        )
        self.total_steps = self._count_steps(total_steps, epochs, steps_per_epoch)
        self._schedule_phases = _phases(self.total_steps, pct_start, three_phase)
        self._anneal_func_type = anneal_strategy
        self.cycle_momentum = cycle_momentum
        self.use_beta1 = "betas" in optimizer.defaults

        peaks = self._per_group("max_lr", max_lr)
        starts = [peak / div_factor for peak in peaks]
        ends = [start / final_div_factor for start in starts]
        levels = {"initial_lr": starts, "max_lr": peaks, "min_lr": ends}
        if cycle_momentum:
            has_momentum = self.use_beta1 or "momentum" in optimizer.defaults
            self._require(
                has_momentum, "cycle_momentum", "False for an optimizer without momentum", True
            )
            levels["max_momentum"] = self._per_group("max_momentum", max_momentum)
            levels["base_momentum"] = self._per_group("base_momentum", base_momentum)
        if last_epoch == -1:
            for number, group in enumerate(optimizer.param_groups):
                group.update({name: float(values[number]) for name, values in levels.items()})
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        step = self.last_epoch
        self._require(
            step <= self.total_steps, "the step", f"at most total_steps={self.total_steps}", step
        )
        start = 0.0
        for phase in self._schedule_phases:
            if step <= phase["end_step"] or phase is self._schedule_phases[-1]:
                break
            start = phase["end_step"]
        length = phase["end_step"] - start
        done = (step - start) / length if length else 1.0
        curve, groups = _CURVES[self._anneal_func_type], self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            momentum = curve(group[phase["start_momentum"]], group[phase["end_momentum"]], done)
            if self.use_beta1:
                group["betas"] = (momentum, *group["betas"][1:])
            else:
                group["momentum"] = momentum
        return [curve(group[phase["start_lr"]], group[phase["end_lr"]], done) for group in groups]

    def _count_steps(self, total: int | None, epochs: int | None, per_epoch: int | None) -> int:
        factors = (epochs or 0, per_epoch or 0) if total is None else (total,)
        self._require(
            all(factor > 0 and factor == int(factor) for factor in factors),
            "total_steps, or both epochs and steps_per_epoch,",
            "positive and whole",
            (epochs, per_epoch) if total is None else total,
        )
        return int(math.prod(factors))


def _phases(total_steps: int, pct_start: float, three_phase: bool) -> list[dict[str, Any]]:
    """Each phase's last step, and the keys in a group of the values that it starts and ends at."""
    peak = float(pct_start * total_steps) - 1
    corners = [
        (0, "initial_lr", "max_momentum"),
        (peak, "max_lr", "base_momentum"),
        *([(2 * peak, "initial_lr", "max_momentum")] if three_phase else []),
        (total_steps - 1, "min_lr", "max_momentum"),
    ]
    return [
        {
            "end_step": step,
            "start_lr": lr,
            "end_lr": end_lr,
            "start_momentum": momentum,
            "end_momentum": end_momentum,
        }
        for (_, lr, momentum), (step, end_lr, end_momentum) in itertools.pairwise(corners)
    ]
