"""Running a network for its answers alone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import emery
from emery._threads import settings_lock

if TYPE_CHECKING:
    from emery import nn

# For each module that is being evaluated, by its id: the mode that it had, and the calls under way.
_evaluated: dict[int, tuple[bool, set[object]]] = {}


@contextlib.contextmanager
def evaluating(*models: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Afterwards each module is in the mode that it had.

    If threads share a module, the last of them to finish restores its mode.
    """
    held, me = [], object()
    try:
        with settings_lock:
            for module in {id(m): m for model in models for m in model.modules()}.values():
                training, calls = _evaluated.setdefault(id(module), (module.training, set()))
                held.append((module, training, calls))
                calls.add(me)
            for model in models:
                model.eval()
        with emery.no_grad():
            yield
    finally:
        with settings_lock:
            for module, training, calls in held:  # Parents come first, so a frozen part stays so.
                calls.discard(me)
                if not calls:
                    del _evaluated[id(module)]
                if module.training != (mode := training and not calls):
                    module.train(mode)
