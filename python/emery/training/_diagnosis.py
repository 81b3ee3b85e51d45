"""Finds the likely cause of a loss or a gradient that is not finite."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from emery import Tensor
from emery.training._batches import Batch

if TYPE_CHECKING:
    from emery.training._trainer import Trainer


def not_finite(trainer: Trainer, finding: str, batch: Batch) -> FloatingPointError:
    return FloatingPointError(f"Trainer: {finding}; {_cause(trainer, batch)}")


def _cause(trainer: Trainer, batch: Batch) -> str:
    if not _all_finite(batch[:-1]):
        return "the batch's inputs hold NaN or infinity"
    if not _all_finite(batch[-1:]):
        return "the batch's targets hold NaN or infinity"
    if not trainer.step and not _all_finite(trainer.model.parameters()):
        return "the model's weights hold NaN or infinity"
    rate = trainer.optimizer.param_groups[0]["lr"]
    divergence = f"the learning rate, {rate:g}, is probably too high, or the inputs unscaled"
    for name, weight in trainer.model.named_parameters():
        if not _all_finite([weight.grad]):
            slope = (
                f"a finite loss gave {name} a gradient that is not, as sqrt or a power does at 0"
            )
            return f"{slope}; failing that, {divergence}" if trainer.step else slope
    if trainer.step:
        return divergence
    return "nothing is trained yet, so look for huge inputs, log(0) or a division by 0"


def _all_finite(values: Iterable[Any]) -> bool:
    return all(value.isfinite().all() for value in values if isinstance(value, Tensor))
