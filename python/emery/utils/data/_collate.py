"""Turning samples into tensors, field by field."""

import contextlib
import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._types import dtype


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks samples along a new first axis, keeping the structure of their dicts and sequences.

    Python floats become float64, plain tuples become lists, and strings stay as they are.

    >>> emery.utils.data.default_collate([{"x": np.zeros(2), "y": 1}, {"x": np.ones(2), "y": 0}])
    {'x': tensor([[0., 0.],
            [1., 1.]], dtype=emery.float64), 'y': tensor([1, 0])}
    """
    first = batch[0]
    if isinstance(first, Tensor):
        return _core.stack(batch)
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, float):
        return _core.tensor(batch, dtype=dtype.float64)
    if isinstance(first, int):
        return _core.tensor(batch)
    if isinstance(first, np.ndarray | np.number | np.bool_):
        return _stack_arrays(batch)
    if isinstance(first, Sequence):
        if len(lengths := set(map(len, batch))) > 1:
            raise RuntimeError(
                "default_collate: sequences must be of equal size in every sample, but have the "
                f"lengths {sorted(lengths)}; pad them in a collate_fn"
            )
        return _sequence_like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    if isinstance(first, Mapping):
        return _mapping_like(
            first, {key: default_collate([sample[key] for sample in batch]) for key in first}
        )
    raise TypeError(
        "default_collate: samples must hold tensors, NumPy arrays, numbers, strings, dicts or "
        f"sequences, but one holds {type(first).__name__}"
    )


def default_convert(data: Any) -> Any:
    """Turns the NumPy arrays in one sample into tensors. A DataLoader without batches uses it."""
    if isinstance(data, np.ndarray | np.generic):
        return _core.share_or_copy(np.asarray(data)) if data.dtype.kind in "biuf" else data
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(data[key]) for key in data})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(item) for item in data])
    return data


def _stack_arrays(arrays: Sequence[Any]) -> Tensor:
    try:
        stacked = np.array(arrays, order="C")
    except ValueError:
        raise RuntimeError(
            "default_collate: arrays must be of equal size in every sample, but have the shapes "
            f"{sorted(set(map(np.shape, arrays)))}; pad them in a collate_fn"
        ) from None
    return _core.share_or_copy(stacked)


def _sequence_like(model: Any, items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    with contextlib.suppress(TypeError):  # Not every sequence can be made from a list.
        return type(model)(items)
    return items


def _mapping_like(model: Any, entries: dict[Any, Any]) -> Any:
    with contextlib.suppress(TypeError):
        if isinstance(model, MutableMapping):
            twin = copy.copy(model)  # Keeps a subclass's attributes.
            twin.update(entries)
            return twin
        return type(model)(entries)
    return entries
