"""Checks shared by the classes that turn tokens into ids and back."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery import Tensor, _core

if TYPE_CHECKING:
    from numpy.typing import NDArray

Ids: TypeAlias = "Iterable[int] | Tensor | NDArray[Any]"


def as_ids(who: str, ids: Ids, size: int) -> list[int]:
    """One sequence of ids below `size`, as a list, which may be the one that was given."""
    if type(ids) is list and _core.are_ids(ids, size):
        return ids
    if isinstance(ids, Tensor):
        ids = ids.detach().numpy()
    array = np.asarray(ids if isinstance(ids, np.ndarray | list) else list(ids))
    if array.ndim != 1:
        raise ValueError(f"{who}: ids must be one sequence, but have shape {array.shape}")
    if array.size and array.dtype.kind not in "iu":
        raise TypeError(f"{who}: ids must be integers, but are {array.dtype}")
    if array.size and (array.min() < 0 or array.max() >= size):
        outside = array[(array < 0) | (array >= size)][0]
        raise IndexError(f"{who}: ids must be from 0 to {size - 1}, but one is {outside}")
    numbers: list[int] = array.tolist()
    return numbers


def refuse_string(who: str, name: str, value: Iterable[Any]) -> None:
    """A string would silently count as its characters, and a frame as its columns' names."""
    if type(value) is list:
        return
    if isinstance(value, str | bytes):
        raise TypeError(f"{who}: {name} must be a list, but is the single string {value[:40]!r}")
    if hasattr(value, "columns"):
        raise TypeError(f"{who}: {name} must be a list or one column, but is a whole data frame")


def distinct_strings(who: str, name: str, values: Iterable[str]) -> tuple[str, ...]:
    refuse_string(who, name, values)
    strings = tuple(values)
    for value in strings:
        if not isinstance(value, str):
            raise TypeError(f"{who}: {name} must be strings, but one is {value!r}")
    if len(set(strings)) < len(strings):
        [(repeated, _)] = Counter(strings).most_common(1)
        raise ValueError(f"{who}: {name} must be distinct, but {repeated!r} is repeated")
    return tuple(map(str, strings))
