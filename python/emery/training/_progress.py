"""Shows how training goes, on standard error."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from emery._messages import is_terminal, progress_bar, tell

T = TypeVar("T")


class Progress:
    """A bar on a terminal, and otherwise a plain line for each epoch."""

    def __init__(self, epochs: int, batches: Iterable[Any], enabled: bool) -> None:
        self._epochs, self._enabled = epochs, enabled
        self._bar = None
        if enabled and is_terminal():
            steps = epochs * operator.length_hint(batches)
            self._bar = progress_bar(
                total=steps or None, unit="step", leave=False, dynamic_ncols=True
            )

    def resume(self, path: object, step: int, is_finished: bool) -> None:
        if self._bar is not None:
            self._bar.clear()
            self._bar.n = self._bar.last_print_n = self._bar.initial = step
        if self._enabled:
            tell(
                f"{path} holds the finished run"
                if is_finished
                else f"resuming {path} after step {step}"
            )

    def count(self, batches: Iterable[T]) -> Iterable[T]:
        return batches if self._bar is None else _advancing(self._bar, batches)

    def end_epoch(self, epoch: int, scores: Mapping[str, float]) -> None:
        heading = f"epoch {epoch}/{self._epochs}"
        if self._bar is not None:
            losses = {name: f"{value:.4f}" for name, value in scores.items() if "loss" in name}
            self._bar.set_description(heading, refresh=False)
            self._bar.set_postfix(losses, refresh=False)
        elif self._enabled:
            shown = (f"{name} {value:.4f}" for name, value in scores.items())
            tell("  ".join([heading, *shown]))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _advancing(bar: Any, batches: Iterable[T]) -> Iterator[T]:
    for batch in batches:
        yield batch
        bar.update()
