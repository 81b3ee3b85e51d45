from __future__ import annotations

import contextlib
import copy
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

import emery
from emery import Tensor, _core, nn, optim
from emery._launch import own_place
from emery._modes import evaluating
from emery._parameters import (
    BOOLEAN,
    NONE,
    Rule,
    above,
    check_argument,
    check_parameters,
    instance_of,
    integer,
    one_of,
    real,
)
from emery.training._batches import (
    Batch,
    as_batches,
    input_batches,
    join,
    sharing_sampler,
    split_batch,
)
from emery.training._checkpoint import Checkpoint
from emery.training._diagnosis import not_finite
from emery.training._progress import Progress
from emery.training._settings import Settings, describe_parts

if TYPE_CHECKING:
    from emery.training._team import Team

T = TypeVar("T")

_NO_BATCHES = "Trainer: the data gave no batches"
_MINIMISED = re.compile(r"loss|error|perplexity|(?<![a-z])(mae|r?mse)(?![a-z])", re.IGNORECASE)
_LOSS = Rule(
    "a function or a module, such as nn.MSELoss()",
    lambda value: callable(value) and not isinstance(value, type),
)
_METRICS = Rule(
    "a dict of functions, by names other than 'loss'",
    lambda v: isinstance(v, Mapping) and "loss" not in v and all(map(callable, v.values())),
)


class History(dict[str, list[float]]):
    """Each score's value after every epoch, by name.

    The names are "loss", the mean over the epoch's training batches, and with validation data
    "val_loss" and "val_" before each metric's name. `best_epoch` counts from 1, and is None
    without validation data.
    """

    best_epoch: int | None = None


class Trainer:
    """Trains a model by gradient descent, with validation after each epoch.

    Data is a tuple of arrays or tensors `(*inputs, target)`, a Dataset of such tuples, or a
    collection of such batches, like a DataLoader. Shuffling draws on the default generator.

    Args:
        model: Called as `model(*inputs)`.
        loss: Called as `loss(output, target)`; gives the batch's mean.
        optimizer: By default, Adam.
        epochs: The number of passes over the training data.
        batch_size: Unused for data that is already in batches.
        scheduler: A learning-rate scheduler. ReduceLROnPlateau is given the monitored score.
        schedule_by: Whether the scheduler steps after each "epoch" or each "step".
        max_grad_norm: If given, the gradients are scaled down to this norm before each step.
        metrics: Functions of `(targets, outputs)`, both NumPy arrays, by name. If the model
            returns a tuple, `outputs` is a tuple of arrays.
        monitor: The validation score that decides the best epoch: "loss" or a metric's name.
        mode: Whether the best score is the "min" or the "max". By default it is the least if its
            name has "loss", "error", "perplexity", "mae", "mse" or "rmse", and else the greatest.
        patience: Training stops after this many epochs in a row in which the monitored score, or
            without validation data the training loss, has not beaten its best by `min_delta`.
        keep_best: Whether the model ends with the best epoch's weights, and not the last's.
        checkpoint: A file in which `fit` keeps its state. If it exists, `fit` resumes from it, and
            ends with the bits of a run that was never interrupted. Another run's file is refused.
        checkpoint_every: Whether it is written after each "epoch", or every so many steps.
        progress: Whether to show a bar, or off a terminal a line per epoch, on standard error.
        distributed: Whether the ranks that `mpiexec` started share each batch of `fit`, which all
            must then call with the same data. If False, each rank's fit is its own.

    >>> x = emery.randn(64, 2)
    >>> model = emery.nn.Linear(2, 1)
    >>> sgd = emery.optim.SGD(model.parameters(), lr=0.1)
    >>> trainer = Trainer(model, emery.nn.MSELoss(), sgd, epochs=20, batch_size=16, progress=False)
    >>> trainer.fit((x, x.sum(1, keepdim=True)))["loss"][-1] < 1e-4
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "loss": _LOSS,
        "optimizer": instance_of("an optimizer, such as optim.SGD(weights)", optim.Optimizer),
        "epochs": integer(1),
        "batch_size": integer(1),
        "schedule_by": one_of("epoch", "step"),
        "max_grad_norm": NONE | above(0),
        "mode": one_of("min", "max"),
        "patience": NONE | integer(1),
        "min_delta": real(0),
        "checkpoint": NONE | instance_of("a path", str, os.PathLike),
        "checkpoint_every": one_of("epoch") | integer(1),
        "distributed": BOOLEAN,
    }

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[Any, Any], Tensor],
        optimizer: optim.Optimizer | None = None,
        *,
        epochs: int = 10,
        batch_size: int = 64,
        scheduler: Any = None,
        schedule_by: Literal["epoch", "step"] = "epoch",
        max_grad_norm: float | None = None,
        metrics: Mapping[str, Callable[[Any, Any], float]] | None = None,
        monitor: str = "loss",
        mode: Literal["min", "max"] | None = None,
        patience: int | None = None,
        min_delta: float = 0.0,
        keep_best: bool = True,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_every: Literal["epoch"] | int = "epoch",
        progress: bool = True,
        distributed: bool = True,
    ) -> None:
        check_argument("Trainer", "model", model, instance_of("an nn.Module", nn.Module))
        check_argument("Trainer", "metrics", metrics, NONE | _METRICS)
        self.model = model
        self.loss = loss
        self.optimizer = optim.Adam(model.parameters()) if optimizer is None else optimizer
        self.epochs = epochs
        self.batch_size = batch_size
        self.scheduler = scheduler
        self.schedule_by = schedule_by
        self.max_grad_norm = max_grad_norm
        self.metrics = dict(metrics or {})
        self.monitor = monitor
        self.mode = mode or ("min" if _MINIMISED.search(str(monitor)) else "max")
        self.patience = patience
        self.min_delta = min_delta
        self.keep_best = keep_best
        self.checkpoint = checkpoint
        self.checkpoint_every = checkpoint_every
        self.progress = progress
        self.distributed = distributed
        self._team: Team | None = None
        self._parts_at_first: Settings | None = None
        self._reset()
        check_parameters(self, {**self._rules, "monitor": one_of("loss", *self.metrics)})
        if checkpoint is None and checkpoint_every != "epoch":
            raise ValueError(
                f"Trainer: checkpoint_every={checkpoint_every} needs a checkpoint path"
            )
        if scheduler is not None:
            self._check_scheduler()

    def _reset(self) -> None:
        self.history = History()
        self.step = 0
        self.stale_epochs, self._least_cost = 0, math.inf
        self._epoch_loss = 0.0, 0  # Its sum over this epoch's rows so far, and their number.
        self._best_weights: dict[str, Any] | None = None
        self._is_finished = False

    def fit(self, train: Any, validation: Any = None) -> History:
        """Train, leave the model in evaluation mode, and return the history.

        A loss or a gradient that is not finite raises FloatingPointError, with the step and the
        likely cause.
        """
        batches = as_batches(train, self.batch_size, shuffle=True)
        if validation is not None:
            validation = as_batches(validation, self.batch_size, shuffle=False)
        elif self.monitor != "loss":
            raise ValueError(f"Trainer: monitor={self.monitor!r} needs validation data")
        self._reset()
        if self.distributed and (place := own_place()) and place.size > 1:
            from emery.training._team import Team

            self._team = Team(self, batches, validation)
        try:
            self._run_epochs(batches, validation)
        finally:
            self._team = None
        if self._best_weights is not None:
            self.model.load_state_dict(self._best_weights)
            self._best_weights = None
        self.model.eval()
        return self.history

    def _run_epochs(self, batches: Iterable[Batch], validation: Iterable[Batch] | None) -> None:
        checkpoint, sampler = self._open_checkpoint(batches, validation), sharing_sampler(batches)
        is_shown = self.progress and (self._team is None or self._team.world.rank() == 0)
        with contextlib.closing(Progress(self.epochs, batches, is_shown)) as progress:
            if checkpoint is not None and checkpoint.resume():
                progress.resume(self.checkpoint, self.step, self._is_finished)
            saves_steps = self.checkpoint_every != "epoch"
            while not self._is_finished:
                if sampler is not None:
                    sampler.set_epoch(self._epoch() - 1)
                if checkpoint is not None and saves_steps:
                    self._train_epoch(
                        progress.count(checkpoint.randomness.follow(batches)), checkpoint
                    )
                else:
                    self._train_epoch(progress.count(batches), None)
                self._end_epoch(validation, progress)
                if checkpoint is not None and (self._is_finished or not saves_steps):
                    checkpoint.save()

    def evaluate(self, data: Any) -> dict[str, float]:
        """The mean loss and each metric over `data`, in evaluation mode."""
        batches, apply = (
            as_batches(data, self.batch_size, shuffle=False),
            self._team.map_batches if self._team else map,
        )
        with evaluating(self.model):
            results = list(apply(self._evaluate_batch, batches))
        if not results:
            raise ValueError(_NO_BATCHES)
        totals, rows, targets, outputs = zip(*results, strict=True)
        scores = {"loss": _mean(sum(totals), sum(rows))}
        if self.metrics:
            arrays = join(targets, as_numpy=True), join(outputs, as_numpy=True)
            scores |= {name: float(metric(*arrays)) for name, metric in self.metrics.items()}
        return scores

    def _evaluate_batch(self, batch: Batch) -> tuple[float, int, Any, Any]:
        """The loss's sum over the rows, their number, and for any metrics the target and output."""
        inputs, target = split_batch(batch)
        output = self.model(*inputs)
        loss = self.loss(output, target).item()
        if not math.isfinite(loss):
            raise not_finite(self, f"the validation loss is {loss}", batch)
        if not self.metrics:
            return loss * len(target), len(target), None, None
        return loss * len(target), len(target), target.detach(), output

    def predict(self, *data: Any) -> Any:
        """The model's outputs, computed a batch at a time in evaluation mode, and joined.

        `data` is the input arrays, or anything that `fit` takes, whose targets are then ignored.
        A model that returns a tuple gives a tuple.

        >>> trainer = Trainer(emery.nn.Linear(2, 3), emery.nn.MSELoss())
        >>> trainer.predict(emery.zeros(100, 2)).shape
        emery.Size([100, 3])
        """
        with evaluating(self.model):
            outputs = [self.model(*inputs) for inputs in input_batches(data, self.batch_size)]
        if not outputs:
            raise ValueError(_NO_BATCHES)
        return join(outputs)

    def should_stop(self, watched: float) -> bool:
        """Whether `patience` has run out, given this epoch's score. A subclass may override it."""
        cost = watched if self.mode == "min" else -watched
        has_improved = cost < self._least_cost - self.min_delta
        self.stale_epochs = 0 if has_improved else self.stale_epochs + 1
        self._least_cost = min(self._least_cost, cost)
        return self.patience is not None and self.stale_epochs >= self.patience

    def _check_scheduler(self) -> None:
        if self.scheduler.optimizer is not self.optimizer:
            raise ValueError("Trainer: the scheduler must belong to the Trainer's optimizer")
        if not isinstance(self.scheduler, optim.lr_scheduler.ReduceLROnPlateau):
            return
        if self.schedule_by != "epoch":
            raise ValueError("Trainer: ReduceLROnPlateau needs schedule_by='epoch', not 'step'")
        if self.scheduler.mode != self.mode:
            raise ValueError(
                f"Trainer: ReduceLROnPlateau is given the {self.monitor}, so its mode must be "
                f"{self.mode!r}, but is {self.scheduler.mode!r}"
            )

    def _open_checkpoint(self, train: Any, validation: Any) -> Checkpoint | None:
        if self.checkpoint is None:
            return None
        self._parts_at_first = self._parts_at_first or describe_parts(self)
        return Checkpoint(self.checkpoint, self, self._parts_at_first, train, validation)

    def _train_epoch(self, batches: Iterable[Batch], checkpoint: Checkpoint | None) -> None:
        model, criterion, optimizer, team = self.model, self.loss, self.optimizer, self._team
        scheduler = self.scheduler if self.schedule_by == "step" else None
        weights, max_norm = self._weights(), self.max_grad_norm
        total, rows = self._epoch_loss
        batch = None
        model.train()
        with emery.enable_grad():
            for batch in batches:
                if team is None:
                    match batch:
                        case (only, target):  # The general case costs a tiny model 2% of its step.
                            loss = criterion(model(only), target)
                        case _:
                            inputs, target = split_batch(batch)
                            loss = criterion(model(*inputs), target)
                    value, count = loss.item(), len(target)
                else:
                    loss, value, count = team.compute_loss(batch, self.step)
                if not math.isfinite(value):
                    raise self._failure(f"the loss is {value}", self.step + 1, batch)
                optimizer.zero_grad()
                loss.backward()
                if team is not None:
                    team.end_backward()
                if max_norm is not None:
                    self._check_norm(
                        nn.utils.clip_grad_norm_(weights, max_norm), self.step + 1, batch
                    )
                optimizer.step()
                if scheduler is not None:
                    scheduler.step()
                self.step += 1
                total += value * count
                rows += count
                if checkpoint is not None and self.step % int(self.checkpoint_every) == 0:
                    self._check_norm(_core.grad_norm(weights), self.step, batch)
                    self._epoch_loss = total, rows
                    checkpoint.save()
        # A bad gradient shows in the next loss, so only those that no loss follows need a look.
        if batch is not None:
            if all(weight.grad is None for weight in weights):
                raise ValueError(
                    "Trainer: the loss depends on none of the optimizer's weights, so nothing "
                    "learns; make the optimizer from this model's parameters()"
                )
            self._check_norm(_core.grad_norm(weights), self.step, batch)
        self._epoch_loss = total, rows

    def _end_epoch(self, validation: Iterable[Batch] | None, progress: Progress) -> None:
        epoch, watched = self._epoch(), _mean(*self._epoch_loss)
        scores = {"loss": watched}
        if validation is not None:
            found = self._agreed(self.evaluate(validation))
            scores |= {f"val_{name}": value for name, value in found.items()}
            watched = scores[f"val_{self.monitor}"]
            if self._is_best(watched):
                self.history.best_epoch = epoch
                self._best_weights = self._copy_weights() if self.keep_best else None
        for name, value in scores.items():
            self.history.setdefault(name, []).append(value)
        self._schedule_epoch(watched)
        progress.end_epoch(epoch, scores)
        self._epoch_loss = 0.0, 0
        self._is_finished = self._agreed(bool(self.should_stop(watched) or epoch == self.epochs))
        if self._team is not None:
            self._team.align_generators()

    def _agreed(self, finding: T) -> T:
        """That of rank 0, since a metric or a rule for stopping may draw or read the clock."""
        return (
            self._team.world.broadcast_object("Trainer's end of an epoch", finding)
            if self._team
            else finding
        )

    def _epoch(self) -> int:
        return len(self.history.get("loss", ())) + 1

    def _weights(self) -> list[Tensor]:
        return [weight for group in self.optimizer.param_groups for weight in group["params"]]

    def _schedule_epoch(self, watched: float) -> None:
        if self.scheduler is not None and self.schedule_by == "epoch":
            wants_score = isinstance(self.scheduler, optim.lr_scheduler.ReduceLROnPlateau)
            self.scheduler.step(*([watched] if wants_score else []))

    def _is_best(self, score: float) -> bool:
        if self.history.best_epoch is None:
            return not math.isnan(score)
        best = self.history[f"val_{self.monitor}"][self.history.best_epoch - 1]
        return score < best if self.mode == "min" else score > best

    def _copy_weights(self) -> dict[str, Any]:
        state = self.model.state_dict().items()
        return {k: v.clone() if isinstance(v, Tensor) else copy.deepcopy(v) for k, v in state}

    def _check_norm(self, norm: Tensor, step: int, batch: Batch) -> None:
        if not math.isfinite(value := norm.item()):
            raise self._failure(f"the gradients' norm is {value}", step, batch)

    def _failure(self, finding: str, step: int, batch: Batch) -> FloatingPointError:
        return not_finite(self, f"{finding} at step {step}, in epoch {self._epoch()}", batch)


def _mean(total: float, rows: int) -> float:
    if rows == 0:
        raise ValueError(_NO_BATCHES)
    return total / rows
