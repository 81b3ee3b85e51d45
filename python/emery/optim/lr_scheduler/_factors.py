"""Schedules that multiply the learning rate by a factor."""

import types
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from emery.optim.lr_scheduler._base import LRScheduler
from emery.optim.optimizer import Optimizer


class _FactorLR(LRScheduler):
    """Scales the present rates, so that schedulers combine and a rate set by hand is kept."""

    def _factor(self, epoch: int) -> float:
        """The rate at `epoch` over the initial rate."""
        raise NotImplementedError

    def _change(self, epoch: int) -> float:
        """The rate at `epoch` over the one before."""
        factor, before = self._factor(epoch), self._factor(epoch - 1) if epoch else 1
        return 1 if factor == before else factor / before

    def get_lr(self) -> list[float]:
        change = self._change(self.last_epoch)
        return [rate * change for rate in self._rates()]

    def _get_closed_form_lr(self) -> list[float]:
        return [rate * self._factor(self.last_epoch) for rate in self.base_lrs]


class StepLR(_FactorLR):
    """Multiplies the rate by `gamma` every `step_size` epochs.

    >>> scheduler = emery.optim.lr_scheduler.StepLR(emery.optim.SGD([emery.ones(1)], 1.0), 2)
    >>> [scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[1.0], [0.1], [0.1]]
    """

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self._require(step_size > 0, "step_size", "positive", step_size)
        self.step_size = step_size
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** (epoch // self.step_size)

    def _change(self, epoch: int) -> float:
        return self.gamma if epoch and epoch % self.step_size == 0 else 1


class MultiStepLR(_FactorLR):
    """Multiplies the rate by `gamma` at each of the epochs in `milestones`."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        self.milestones = dict(Counter(milestones))
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma ** sum(count for at, count in self.milestones.items() if at <= epoch)

    def _change(self, epoch: int) -> float:
        return self.gamma ** self.milestones.get(epoch, 0)


class ExponentialLR(_FactorLR):
    """Multiplies the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.gamma**epoch

    def _change(self, epoch: int) -> float:
        return 1 if self._is_initial else self.gamma


class ConstantLR(_FactorLR):
    """Holds the rate at `factor` times its value for the first `total_iters` epochs."""

    def __init__(
        self,
        optimizer: Optimizer,
        factor: float = 1 / 3,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 <= factor <= 1, "factor", "in [0, 1]", factor)
        self.factor = factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        return self.factor if epoch < self.total_iters else 1


class LinearLR(_FactorLR):
    """Takes the rate's factor from `start_factor` to `end_factor` in `total_iters` equal steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor", "in (0, 1]", start_factor)
        self._require(0 <= end_factor <= 1, "end_factor", "in [0, 1]", end_factor)
        self.start_factor = start_factor
        self.end_factor = end_factor
        self.total_iters = total_iters
        super().__init__(optimizer, last_epoch)

    def _factor(self, epoch: int) -> float:
        done = epoch / self.total_iters if epoch < self.total_iters else 1
        return (1 - done) * self.start_factor + done * self.end_factor

    def _change(self, epoch: int) -> float:
        return 1 if self._is_initial and epoch else super()._change(epoch)


class LambdaLR(LRScheduler):
    """Sets the rate to its initial value times `lr_lambda(epoch)`; a list gives one per group.

    The state dict holds the attributes of a callable object, and nothing of a function.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        self.lr_lambdas = self._per_group("lr_lambda", lr_lambda)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [rate * factor(self.last_epoch) for rate, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        states = [
            None
            if isinstance(factor, types.FunctionType)
            else dict(getattr(factor, "__dict__", {}))
            for factor in self.lr_lambdas
        ]
        return {**super().state_dict(), "lr_lambdas": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        for factor, state in zip(self.lr_lambdas, own.pop("lr_lambdas"), strict=True):
            if state:
                vars(factor).update(state)
        super().load_state_dict(own)
