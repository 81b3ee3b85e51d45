"""The base class of schedulers, and running several in turn."""

import bisect
import copy
from collections.abc import Sequence
from typing import Any

from emery.optim.optimizer import Optimizer


class LRScheduler:
    """Sets each group's "lr" to what a subclass's `get_lr` returns for `last_epoch`.

    Making one takes the step to epoch 0. To resume, load the optimizer's state and the scheduler's
    after making both.

    >>> class Harmonic(emery.optim.lr_scheduler.LRScheduler):
    ...     def get_lr(self):
    ...         return [lr / (1 + self.last_epoch) for lr in self.base_lrs]
    >>> scheduler = Harmonic(emery.optim.SGD([emery.ones(1)], lr=1.0))
    >>> scheduler.step()
    >>> scheduler.get_last_lr()
    [0.5]
    """

    _is_initial = False  # True during the step that the constructor takes.

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        self._attach(optimizer)
        for group in optimizer.param_groups:
            if last_epoch == -1:
                group.setdefault("initial_lr", float(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"{type(self).__name__}: resuming at last_epoch={last_epoch} needs "
                    "'initial_lr' in every parameter group; load the optimizer's state first"
                )
        self.base_lrs: list[float] = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def get_lr(self) -> list[float]:
        """Computes the rates for `last_epoch`. To read the present ones, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr()")

    def get_last_lr(self) -> list[float]:
        """The rate that was last set for each group."""
        return self._last_lr

    def step(self, epoch: Any = None) -> None:
        """Moves on by one epoch, or jumps to the given one."""
        self._step_count += 1
        if epoch is None:
            self.last_epoch += 1
            self._set_rates(self.get_lr())
        else:
            self.last_epoch = epoch
            self._set_rates(self._get_closed_form_lr())

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer, whose own state holds the present rates."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        vars(self).update({name: copy.copy(value) for name, value in state_dict.items()})

    def _get_closed_form_lr(self) -> list[float]:
        """For a jump. Overridden where `get_lr` builds on the present rates."""
        return self.get_lr()

    def _attach(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                f"{type(self).__name__}: needs an Optimizer, but got {type(optimizer).__name__}"
            )
        self.optimizer = optimizer

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        self.step()
        self._is_initial = False

    def _undo_initial_step(self) -> None:
        self.last_epoch -= 1

    def _rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        # A group that was added after the scheduler was made may have no scheduled rate.
        for group, rate in zip(self.optimizer.param_groups, rates, strict=False):
            group["lr"] = float(rate)
        self._last_lr = self._rates()

    def _per_group(self, name: str, value: Any) -> list[Any]:
        count = len(self.optimizer.param_groups)
        values = list(value) if isinstance(value, list | tuple) else [value] * count
        self._require(
            len(values) == count, name, f"one value, or one for each of {count} groups", value
        )
        return values

    def _require(self, holds: object, name: str, needed: str, value: object) -> None:
        if not holds:
            raise ValueError(f"{type(self).__name__}: {name} must be {needed}, but is {value!r}")


class SequentialLR(LRScheduler):
    """Follows each of `schedulers` from its own epoch 0, changing to the next at each milestone.

    >>> from emery.optim.lr_scheduler import ExponentialLR, LinearLR, SequentialLR
    >>> sgd = emery.optim.SGD([emery.ones(1)], lr=1.0)
    >>> scheduler = SequentialLR(sgd, [LinearLR(sgd, 0.5, 1, 2), ExponentialLR(sgd, 0.1)], [2])
    >>> [scheduler.step() or scheduler.get_last_lr() for _ in range(3)]
    [[0.75], [1.0], [0.1]]
    """

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        self._attach(optimizer)
        fits = len(milestones) == len(schedulers) - 1
        self._require(
            fits, "milestones", f"one fewer than {len(schedulers)} schedulers", milestones
        )
        for scheduler in schedulers:
            kind = type(scheduler).__name__
            self._require(
                scheduler.optimizer is optimizer, "each scheduler", "of the same optimizer", kind
            )
            self._require(
                hasattr(scheduler, "base_lrs"), "each scheduler", "one that needs no metric", kind
            )
        self._schedulers = list(schedulers)
        self._milestones = list(milestones)
        self.base_lrs = [group["initial_lr"] for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        # Each scheduler took a step as it was made; only the first one's should count.
        self._set_rates(self.base_lrs)
        for scheduler in schedulers:
            scheduler._undo_initial_step()
        self._initial_step()

    def step(self, epoch: Any = None) -> None:
        self._require(epoch in (None, 0), "epoch", "left out", epoch)
        self.last_epoch = self.last_epoch + 1 if epoch is None else 0
        turn = bisect.bisect_right(self._milestones, self.last_epoch)
        starts = self.last_epoch == (self._milestones[turn - 1] if turn else epoch)
        if starts:
            self._schedulers[turn].step(0)
        else:
            self._schedulers[turn].step()
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        states = [scheduler.state_dict() for scheduler in self._schedulers]
        return {**super().state_dict(), "_schedulers": states}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        own = dict(state_dict)
        for scheduler, state in zip(self._schedulers, own.pop("_schedulers"), strict=True):
            scheduler.load_state_dict(state)
        super().load_state_dict(own)

    def _initial_step(self) -> None:
        self.last_epoch += 1
        self._schedulers[0]._initial_step()
        self._last_lr = self._rates()

    def _undo_initial_step(self) -> None:
        super()._undo_initial_step()
        self._schedulers[0]._undo_initial_step()
