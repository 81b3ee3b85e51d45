"""Counts and selects the rows of lists, arrays, tensors, frames and sparse matrices."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import is_sparse

if TYPE_CHECKING:
    from numpy.typing import NDArray


def count_rows(who: str, *collections: Any) -> int:
    """The number of rows, which the collections must share. Any that are None do not count."""
    counts = [_length(who, data) for data in collections if data is not None]
    if not counts:
        raise ValueError(f"{who}: needs at least one array, but got none")
    if len(set(counts)) > 1:
        raise ValueError(f"{who}: the inputs have inconsistent numbers of samples: {counts}")
    return counts[0]


def take_rows(data: Any, rows: NDArray[np.integer[Any]]) -> Any:
    """The chosen rows, in the same kind of container. Sparse matrices become CSR."""
    if data is None:
        return None
    if isinstance(data, np.ndarray) or hasattr(data, "iloc"):
        return data.take(rows, axis=0)
    if is_sparse(data):
        return data.tocsr()[rows]
    if isinstance(data, Sequence):
        return [data[row] for row in rows.tolist()]
    return (data if hasattr(data, "__getitem__") else np.asarray(data))[rows]


def apportion(
    count: int, sizes: NDArray[Any], random: np.random.RandomState, most: NDArray[Any] | None = None
) -> NDArray[np.int64]:
    """Share `count` out in proportion to `sizes`, within the limits `most`, which must allow it.

    What is left over goes to the largest remainders, with ties broken at random.
    """
    total, limits = sizes.sum(), count if most is None else most
    shares: NDArray[np.int64] = np.minimum(sizes * count // total, limits)
    while left := count - shares.sum():
        order = np.lexsort((random.rand(len(sizes)), shares * total - sizes * count))
        shares[order[(shares < limits)[order]][:left]] += 1
    return shares


def rows_by_class(codes: NDArray[Any]) -> list[NDArray[np.intp]]:
    """For each code from 0 up, the rows that have it, in order."""
    sizes = np.bincount(codes)
    # NumPy sorts narrow integers by counting.
    order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
    return [order[start:end] for start, end in pairwise([0, *sizes.cumsum().tolist()])]


def _length(who: str, data: Any) -> int:
    if shape := getattr(data, "shape", None):
        return int(shape[0])
    if shape is None and isinstance(data, Sequence):
        return len(data)
    if shape is None and hasattr(data, "__array__"):
        return _length(who, np.asarray(data))
    raise TypeError(f"{who}: needs a sequence or an array of rows, but got {type(data).__name__}")
