"""Saves and restores the random generators of a run, and its place in an epoch."""

from __future__ import annotations

import random
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import emery
from emery import Tensor
from emery.serialization import check_random_state
from emery.training._batches import Batch

_GENERATORS = emery.Generator, random.Random, np.random.RandomState, np.random.Generator
_PARTS_OF_DATA = "dataset", "sampler", "batch_sampler", "transform"
_END: Any = object()


class Randomness:
    """Emery's, Python's and NumPy's global generators, and those that the data holds.

    No iterator can be saved, so a resumed epoch reads its first batches again from the same random
    states, and drops them. That also brings a DataLoader's workers to where they were.
    """

    def __init__(self, *data: Any) -> None:
        held = [v for part in parts_of(data) for v in part.values() if isinstance(v, _GENERATORS)]
        self._generators: list[Any] = [emery.default_generator, random, np.random, *held]
        self._epoch_start: list[Any] = []
        # The model draws on Emery's generator between batches, so its state is kept for each.
        self._before_batches: list[Tensor] = []
        self._resume_at: list[Any] | None = None

    def state_dict(self) -> dict[str, Any]:
        before = emery.stack(self._before_batches) if self._before_batches else None
        return {"now": self.states(), "epoch_start": self._epoch_start, "before_batches": before}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if state["before_batches"] is not None:
            # Tried now, so that a fault in them is found while the file can still be named.
            self.restore(state["epoch_start"])
            for each in state["before_batches"]:
                emery.set_rng_state(each)
            self._before_batches = list(state["before_batches"])
            self._epoch_start, self._resume_at = state["epoch_start"], state["now"]
        self.restore(state["now"])

    def __len__(self) -> int:
        return len(self._generators)

    def follow(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches that are left of this epoch."""
        if self._resume_at is None:
            self._epoch_start = self.states()
            stream = iter(batches)
        else:
            self.restore(self._epoch_start)
            stream = iter(batches)
            for state in self._before_batches:
                emery.set_rng_state(state)
                next(stream, None)
            self.restore(self._resume_at)
        while True:
            self._before_batches.append(emery.get_rng_state())
            if (batch := next(stream, _END)) is _END:
                break
            yield batch
        self._epoch_start, self._before_batches, self._resume_at = [], [], None

    def states(self) -> list[Any]:
        return [_state_of(generator) for generator in self._generators]

    def restore(self, states: list[Any]) -> None:
        for generator, state in zip(self._generators, states, strict=True):
            if isinstance(generator, np.random.Generator):
                generator.bit_generator.state = check_random_state(state)
            elif hasattr(generator, "setstate"):
                generator.setstate(state)
            elif isinstance(generator, emery.Generator):
                generator.set_state(state)
            else:
                generator.set_state(check_random_state(state))


def _state_of(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    return generator.getstate() if hasattr(generator, "getstate") else generator.get_state()


def parts_of(data: Iterable[Any]) -> Iterator[dict[str, Any]]:
    """The attributes of each loader, and of its datasets, samplers and transforms."""
    for holder in data:
        attributes = getattr(holder, "__dict__", {})
        yield attributes
        yield from parts_of(attributes[name] for name in _PARTS_OF_DATA if name in attributes)
