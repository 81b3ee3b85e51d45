"""Running a network for its answers alone."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import emery

if TYPE_CHECKING:
    from emery import nn


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Evaluation mode without gradients. Afterwards each module is in the mode that it had."""
    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        with emery.no_grad():
            yield
    finally:
        for module, training in modes:  # Parents come first, so a frozen part stays frozen.
            if module.training != training:
                module.train(training)
