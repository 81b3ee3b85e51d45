"""Shares each step of training among the ranks of a job.

Each rank runs the model on some rows of the batch. The outputs are then exchanged, and the loss is
taken over the whole batch, so that one which is no plain mean over rows (class weights, ignored
targets, contrasts between rows) keeps its meaning.
"""

from __future__ import annotations

import contextlib
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import Tensor, nn
from emery.distributed._group import join_job
from emery.distributed._replicas import GradientBuckets, copy_from_first
from emery.training._batches import Batch, TensorBatches, sharing_sampler, split_batch
from emery.training._randomness import Randomness
from emery.training._settings import describe_fit, describe_parts

if TYPE_CHECKING:
    from emery.training._trainer import Trainer

# Batch normalisation refuses a single row.
_LEAST_ROWS = 2
# Enough to tell shards or unseeded draws apart: of whole arrays, and of each batch's target.
_CHECKED_ROWS, _CHECKED_ROWS_OF_BATCH = 256, 16
_ADVICE = (
    ". Give every rank the same model and all the data, seeding whatever draws them; "
    "for a separate fit on each rank, pass distributed=False"
)


class Team:
    """Makes the ranks start alike, and keeps them so."""

    def __init__(self, trainer: Trainer, train: Any, validation: Any) -> None:
        self.world = world = join_job()
        settings = describe_fit(trainer, train, validation) | describe_parts(trainer)
        settings["checkpoint"] = str(trainer.checkpoint and trainer.checkpoint_every)
        for name, data in (("training", train), ("validation", validation)):
            if isinstance(data, TensorBatches):
                settings[f"the checksum of the {name} data"] = _checksum(
                    data.tensors, _CHECKED_ROWS
                )
        world.check_same("Trainer", settings, _ADVICE)

        self._model, self._loss = trainer.model, trainer.loss
        self._has_buffers = any(True for _ in self._model.buffers())
        self._loads_own_rows = sharing_sampler(train) is not None
        self._randomness = Randomness(train, validation)
        self._buckets = GradientBuckets(trainer._weights())
        self._contributors = world.size()
        weights = dict.fromkeys([*self._model.parameters(), *trainer._weights()])
        copy_from_first(world, "Trainer's first weights", [*weights, *self._model.buffers()])
        self.align_generators()

    def align_generators(self) -> None:
        """Give every rank the generators of rank 0, so that all draw the same batches."""
        states = self.world.broadcast_object("Trainer's generators", self._randomness.states())
        self._randomness.restore(states)

    def compute_loss(self, batch: Batch, step: int) -> tuple[Tensor, float, int]:
        """What this rank differentiates, and the whole batch's loss and rows."""
        inputs, target = split_batch(batch)
        rows, world = len(target), self.world
        with self._own_draws(step), _alone(self._model):
            if self._loads_own_rows:
                loss = self._loss(self._model(*inputs), target)
            else:
                self._contributors = max(1, min(world.size(), rows // _LEAST_ROWS))
                output = self._run_together(inputs, target)
                is_idle = world.rank() >= self._contributors
                loss = (
                    emery.zeros((), requires_grad=True) if is_idle else self._loss(output, target)
                )
        sums = np.array([loss.item(), rows], np.float64)
        world.meet(f"Trainer's step {step + 1}")
        world.reduce_array(sums)
        total, all_rows = sums.tolist()
        return loss, total / self._contributors, int(all_rows) if self._loads_own_rows else rows

    def end_backward(self) -> None:
        self._buckets.average(self.world, self._contributors)
        if self._has_buffers:
            copy_from_first(self.world, "Trainer's buffers", self._model.buffers())

    def map_batches(self, function: Callable[[Batch], Any], batches: Iterable[Batch]) -> list[Any]:
        """`function` of every batch, in order. The ranks take the batches in turn."""
        rank, size = self.world.rank(), self.world.size()
        is_all_mine = sharing_sampler(batches) is not None
        own = []
        with _alone(self._model):
            for turn, batch in enumerate(batches):
                if is_all_mine or turn % size == rank:
                    with self._own_draws(turn):
                        own.append((turn, function(batch)))
        parts = self.world.gather_objects("Trainer's validation", own)
        pairs = sorted((pair for part in parts for pair in part), key=lambda pair: pair[0])
        return [result for _, result in pairs]

    def _run_together(self, inputs: Batch, target: Any) -> Any:
        """The model's output for the whole batch, with a history for this rank's rows."""
        rank, count, rows = self.world.rank(), self._contributors, len(target)
        cuts = [rows * number // count for number in range(count + 1)]
        output = None
        if rank < count:
            own = slice(cuts[rank], cuts[rank + 1])
            output = self._model(*(_take(part, own, rows) for part in inputs))
        sent: list[Tensor] = []
        _map_tensors(output, lambda tensor: sent.append(tensor.detach()))
        mark = rows, isinstance(target, Tensor) and _checksum([target], _CHECKED_ROWS_OF_BATCH)
        marks, received = zip(
            *self.world.gather_objects("Trainer's outputs", (mark, sent)), strict=True
        )
        if len(set(marks)) > 1:
            raise ValueError(
                "Trainer: the ranks must load the same batches, unless by a DistributedSampler, "
                f"but their targets differ{_ADVICE}"
            )
        if rank >= count:
            return None
        columns, shares = zip(*received[:count], strict=True), np.diff(cuts).tolist()

        def join(tensor: Tensor) -> Tensor:
            parts = list(next(columns))
            parts[rank] = tensor.view_as(tensor)
            if tensor.requires_grad:
                # Only this rank has this part of the gradient, which averaging will divide.
                parts[rank].register_hook(lambda grad: grad * count)
            return _join(parts, shares)

        return _map_tensors(output, join)

    @contextlib.contextmanager
    def _own_draws(self, turn: int) -> Iterator[None]:
        """Dropout must differ by rank, while the generator that shuffles stays the same on all."""
        shared = emery.get_rng_state()
        emery.manual_seed(
            hash((zlib.crc32(shared.numpy().tobytes()), turn, self.world.rank())) % 2**63
        )
        try:
            yield
        finally:
            emery.set_rng_state(shared)


def _alone(model: nn.Module) -> contextlib.AbstractContextManager[None]:
    """A model that is already wrapped must leave the exchanges to the Trainer."""
    if isinstance(model, nn.parallel.DistributedDataParallel):
        return model._unwrapped()
    return contextlib.nullcontext()


def _take(part: Any, own: slice, rows: int) -> Any:
    """The given rows of an input that has the batch's; any other input is for all of them."""
    if isinstance(part, dict):
        return {key: _take(item, own, rows) for key, item in part.items()}
    if isinstance(part, Tensor | np.ndarray):
        return part[own] if part.shape[:1] == (rows,) else part
    if type(part) not in (list, tuple):
        return part
    if all(isinstance(item, Tensor) and item.shape[:1] == (rows,) for item in part):
        return type(part)(item[own] for item in part)
    return part[own] if len(part) == rows else part


def _join(parts: list[Tensor], shares: list[int]) -> Tensor:
    """Outputs that grow with the rows are joined, and others, such as penalties, averaged."""
    pairs = list(zip(parts, shares, strict=True))
    if parts[0].ndim and all(len(part) == len(parts[0]) // shares[0] * n for part, n in pairs):
        return emery.cat(parts)
    return emery.stack([part * (n / sum(shares)) for part, n in pairs]).sum(0)


def _map_tensors(value: Any, function: Callable[[Tensor], Any]) -> Any:
    if isinstance(value, Tensor):
        return function(value)
    if isinstance(value, dict):
        return {key: _map_tensors(item, function) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_map_tensors(item, function) for item in value]
        return getattr(value, "_make", type(value))(items)
    if value is None:
        return None
    raise TypeError(
        "Trainer: ranks can share an output of tensors, or of tuples, lists and dicts of them, "
        f"but it holds a {type(value).__name__}"
    )


def _checksum(tensors: Iterable[Tensor], rows: int) -> str:
    """Of at most so many rows, spread through each tensor."""
    samples = (
        tensor.detach()[:: len(tensor) // rows + 1].double().contiguous() for tensor in tensors
    )
    return " ".join(f"{zlib.crc32(sample.numpy().tobytes()):08x}" for sample in samples)
