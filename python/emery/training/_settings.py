"""Describes a run as text by name, so that a checkpoint can tell whether it belongs to it."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator, Mapping, Sized
from typing import TYPE_CHECKING, Any

from emery import nn
from emery.training._batches import TensorBatches, sharing_sampler

if TYPE_CHECKING:
    from emery.training._trainer import Trainer

Settings = dict[str, str]

_OPTIONS = "epochs schedule_by max_grad_norm monitor mode patience min_delta keep_best"
_MOST_DIFFERENCES_SHOWN = 3


def describe_parts(trainer: Trainer) -> Settings:
    """The model, loss, optimizer and scheduler. Training changes them, so this comes before it."""
    optimizer, scheduler = trainer.optimizer, trainer.scheduler
    settings = {
        **dict(_describe_callable("model", trainer.model)),
        **dict(_describe_callable("loss", trainer.loss)),
        "optimizer": type(optimizer).__name__,
        "scheduler": "None" if scheduler is None else type(scheduler).__name__,
    }
    if scheduler is not None:
        settings |= {f"scheduler.{key}": _text(v) for key, v in scheduler.state_dict().items()}
    for number, group in enumerate(optimizer.state_dict()["param_groups"]):
        settings |= {f"optimizer.param_groups[{number}].{k}": _text(v) for k, v in group.items()}
    return settings


def describe_fit(trainer: Trainer, train: Any, validation: Any) -> Settings:
    return {
        **{name: _text(getattr(trainer, name)) for name in _OPTIONS.split()},
        "metrics": _text(sorted(trainer.metrics)),
        "the training data": _describe_data(train),
        "the validation data": _describe_data(validation),
    }


def differences(saved: Mapping[str, str], present: Mapping[str, str]) -> str:
    """The first few, in words; empty if there are none."""
    found = [
        f"{name} is {saved.get(name, 'absent')} there and {present.get(name, 'absent')} here"
        for name in {**present, **saved}
        if saved.get(name) != present.get(name)
    ]
    more = len(found) - _MOST_DIFFERENCES_SHOWN
    return "; ".join(found[:_MOST_DIFFERENCES_SHOWN]) + (f"; and {more} more" if more > 0 else "")


def _describe_callable(name: str, part: Any) -> Iterator[tuple[str, str]]:
    if not isinstance(part, nn.Module):
        is_partial = isinstance(part, functools.partial)
        yield name, _text(part) if is_partial else getattr(part, "__name__", type(part).__name__)
        return
    for path, module in part.named_modules(prefix=name):
        yield path, type(module).__name__
        for key, value in vars(module).items():
            is_public = key != "training" and not key.startswith("_")
            if is_public and isinstance(value, int | float | str | tuple):
                yield f"{path}.{key}", _text(value)
    for path, tensor in (*part.named_parameters(name), *part.named_buffers(name)):
        yield path, f"{tensor.dtype} {tuple(tensor.shape)}"


def _describe_data(data: Any) -> str:
    if data is None:
        return "None"
    if isinstance(data, TensorBatches):
        return str(data)
    if hasattr(data, "dataset"):
        rows = len(data.dataset) if isinstance(data.dataset, Sized) else "streamed"
        names = "batch_size", "drop_last", "num_workers"
        options = (f"{name}={getattr(data, name, None)}" for name in names)
        sampler = type(getattr(data, "sampler", None)).__name__
        if sharing := sharing_sampler(data):
            sampler += f" for {sharing.num_replicas} ranks with seed={sharing.seed}"
        return f"{rows} rows ({', '.join(options)}, {sampler})"
    return f"{len(data)} batches" if isinstance(data, Sized) else type(data).__name__


def _text(value: Any) -> str:
    """Without the addresses of objects, which differ from process to process."""
    return re.sub(r" at 0x\w+", "", repr(value))
