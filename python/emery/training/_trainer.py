from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, ClassVar, Literal

import emery
from emery import Tensor, nn, optim
from emery._parameters import NONE, Rule, above, check_parameters, integer, one_of, real
from emery.training._batches import Batch, as_batches, split_batch
from emery.training._progress import Progress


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
        metrics: Functions of `(targets, outputs)`, both NumPy arrays, by name.
        monitor: The validation score that decides the best epoch: "loss" or a metric's name.
        mode: Whether the best score is the "min" or the "max". By default a loss is minimised
            and a metric maximised.
        patience: Training stops after this many epochs in a row in which the monitored score, or
            without validation data the training loss, has not beaten its best by `min_delta`.
        keep_best: Whether the model ends with the best epoch's weights, and not the last's.
        progress: Whether to show a bar, or off a terminal a line per epoch, on standard error.

    >>> x = emery.randn(64, 2)
    >>> model = emery.nn.Linear(2, 1)
    >>> sgd = emery.optim.SGD(model.parameters(), lr=0.1)
    >>> trainer = Trainer(model, emery.nn.MSELoss(), sgd, epochs=20, batch_size=16, progress=False)
    >>> trainer.fit((x, x.sum(1, keepdim=True)))["loss"][-1] < 1e-4
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "epochs": integer(1),
        "batch_size": integer(1),
        "schedule_by": one_of("epoch", "step"),
        "max_grad_norm": NONE | above(0),
        "mode": one_of("min", "max"),
        "patience": NONE | integer(1),
        "min_delta": real(0),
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
        progress: bool = True,
    ) -> None:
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
        self.mode = mode or ("min" if "loss" in monitor else "max")
        self.patience = patience
        self.min_delta = min_delta
        self.keep_best = keep_best
        self.progress = progress
        self.history = History()
        self.step = 0
        self.stale_epochs, self._least_cost = 0, math.inf
        check_parameters(self, {**self._rules, "monitor": one_of("loss", *self.metrics)})
        if scheduler is not None:
            self._check_scheduler()

    def fit(self, train: Any, validation: Any = None) -> History:
        """Train, leave the model in evaluation mode, and return the history.

        A loss that is not finite raises FloatingPointError, with the step and the likely cause.
        """
        batches = as_batches(train, self.batch_size, shuffle=True)
        if validation is not None:
            validation = as_batches(validation, self.batch_size, shuffle=False)
        elif self.monitor != "loss":
            raise ValueError(f"Trainer: monitor={self.monitor!r} needs validation data")
        self.history, self.step = History(), 0
        self.stale_epochs, self._least_cost = 0, math.inf
        best_weights = None
        with contextlib.closing(Progress(self.epochs, batches, self.progress)) as progress:
            for epoch in range(1, self.epochs + 1):
                scores = {"loss": self._train_epoch(progress.count(batches), epoch)}
                watched = scores["loss"]
                if validation is not None:
                    scores |= {f"val_{k}": v for k, v in self.evaluate(validation).items()}
                    watched = scores[f"val_{self.monitor}"]
                    if self._is_best(watched):
                        self.history.best_epoch = epoch
                        best_weights = self._copy_weights() if self.keep_best else None
                for name, value in scores.items():
                    self.history.setdefault(name, []).append(value)
                self._schedule_epoch(watched)
                progress.end_epoch(epoch, scores)
                if self.should_stop(watched):
                    break
        if best_weights is not None:
            self.model.load_state_dict(best_weights)
        self.model.eval()
        return self.history

    def evaluate(self, data: Any) -> dict[str, float]:
        """The mean loss and each metric over `data`, in evaluation mode."""
        total, rows, outputs, targets = 0.0, 0, [], []
        with _evaluating(self.model):
            for batch in as_batches(data, self.batch_size, shuffle=False):
                inputs, target = split_batch(batch)
                output = self.model(*inputs)
                loss = self.loss(output, target).item()
                if not math.isfinite(loss):
                    raise self._not_finite(f"the validation loss is {loss}", batch)
                total += loss * len(target)
                rows += len(target)
                if self.metrics:
                    outputs.append(output)
                    targets.append(target.detach())
        scores = {"loss": _mean(total, rows)}
        if self.metrics:
            arrays = emery.cat(targets).numpy(), emery.cat(outputs).numpy()
            scores |= {name: float(metric(*arrays)) for name, metric in self.metrics.items()}
        return scores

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

    def _train_epoch(self, batches: Iterable[Batch], epoch: int) -> float:
        model, optimizer = self.model, self.optimizer
        scheduler = self.scheduler if self.schedule_by == "step" else None
        total, rows = 0.0, 0
        weights = [weight for group in optimizer.param_groups for weight in group["params"]]
        model.train()
        with emery.enable_grad():
            for batch in batches:
                inputs, target = split_batch(batch)
                loss = self.loss(model(*inputs), target)
                value, count = loss.item(), len(target)
                if not math.isfinite(value):
                    place = f"step {self.step + 1}, in epoch {epoch}"
                    raise self._not_finite(f"the loss is {value} at {place}", batch)
                optimizer.zero_grad()
                loss.backward()
                if self.max_grad_norm is not None:
                    norm = nn.utils.clip_grad_norm_(weights, self.max_grad_norm).item()
                    if not math.isfinite(norm):
                        place = f"step {self.step + 1}, in epoch {epoch}"
                        raise self._not_finite(f"the gradients' norm is {norm} at {place}", batch)
                optimizer.step()
                if scheduler is not None:
                    scheduler.step()
                self.step += 1
                total += value * count
                rows += count
        return _mean(total, rows)

    def _schedule_epoch(self, watched: float) -> None:
        if self.scheduler is not None and self.schedule_by == "epoch":
            wants_score = isinstance(self.scheduler, optim.lr_scheduler.ReduceLROnPlateau)
            self.scheduler.step(*([watched] if wants_score else []))

    def _is_best(self, score: float) -> bool:
        if self.history.best_epoch is None:
            return not math.isnan(score)
        best = self.history[f"val_{self.monitor}"][self.history.best_epoch - 1]
        return score < best if self.mode == "min" else score > best

    def _copy_weights(self) -> dict[str, Tensor]:
        return {key: tensor.clone() for key, tensor in self.model.state_dict().items()}

    def _not_finite(self, finding: str, batch: Batch) -> FloatingPointError:
        if not _all_finite(batch[:-1]):
            cause = "the batch's inputs hold NaN or infinity"
        elif not _all_finite(batch[-1:]):
            cause = "the batch's targets hold NaN or infinity"
        elif self.step:
            rate = self.optimizer.param_groups[0]["lr"]
            cause = f"the learning rate, {rate:g}, is probably too high, or the inputs unscaled"
        elif not _all_finite(self.model.parameters()):
            cause = "the model's weights hold NaN or infinity"
        else:
            cause = "nothing is trained yet, so look for huge inputs, log(0) or a division by 0"
        return FloatingPointError(f"Trainer: {finding}; {cause}")


@contextlib.contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with emery.no_grad():
            yield
    finally:
        for module, training in modes:  # Parents come first, so a frozen part stays frozen.
            if module.training != training:
                module.train(training)


def _all_finite(values: Iterable[Any]) -> bool:
    return all(value.isfinite().all() for value in values if isinstance(value, Tensor))


def _mean(total: float, rows: int) -> float:
    if rows == 0:
        raise ValueError("Trainer: the data gave no batches")
    return total / rows
