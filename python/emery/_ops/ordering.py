"""Sorting, and the ops that are built on it."""

from __future__ import annotations

from typing import Any

import numpy as np

from emery import _core
from emery._core import Tensor
from emery._ops.reductions import ValuesAndIndices
from emery._tensor.attach import method, numpy_keywords
from emery._types import dtype

__all__ = ["bincount", "bucketize", "isin", "median", "searchsorted", "sort", "topk", "unique"]


@method
@numpy_keywords
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, *, stable: bool = False
) -> ValuesAndIndices:
    """The sorted values and where they came from. Always stable; NaN counts as the largest.

    >>> emery.tensor([3, 1, 2]).sort()
    ValuesAndIndices(values=tensor([1, 2, 3]), indices=tensor([1, 2, 0]))
    """
    indices = _core.argsort(input, dim, descending)
    return ValuesAndIndices(input.gather(dim, indices), indices)


@method
@numpy_keywords
def topk(
    input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The `k` largest (or smallest) elements along `dim`, best first, and their indices."""
    indices = _core.top_positions(input, k, dim, largest)
    return ValuesAndIndices(input.gather(dim, indices), indices)


@method
@numpy_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower middle value, or NaN if there is one; with a `dim`, also its index."""
    if dim is None:
        flat = input.flatten()
        return (
            flat.gather(0, _core.median_positions(flat, 0)).squeeze() if len(flat) else flat.mean()
        )
    indices = _core.median_positions(input, dim)
    values = input.gather(dim, indices)
    return (
        ValuesAndIndices(values, indices)
        if keepdim
        else ValuesAndIndices(values.squeeze(dim), indices.squeeze(dim))
    )


@method
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values (or slices along `dim`), sorted.

    Optionally also each element's place among them, and how often each occurs.

    >>> emery.tensor([2, 7, 2]).unique(return_counts=True)
    (tensor([2, 7]), tensor([2, 1]))
    """
    x = input.detach()
    array = (x.float() if x.dtype is dtype.bfloat16 else x).numpy()
    if dim is None and not (return_inverse or return_counts):
        # Sorting alone is far quicker than the hash table that np.unique would use.
        ordered = np.sort(array, None)
        values, extras = ordered[np.append(True, ordered[1:] != ordered[:-1])[: ordered.size]], []
    else:
        values, inverse, counts = np.unique(array, False, True, True, dim, equal_nan=False)
        extras = [inverse] * return_inverse + [counts] * return_counts
    distinct = _core.from_numpy(values).type_as(input)
    return (distinct, *map(_core.from_numpy, extras)) if extras else distinct


@method
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each non-negative integer occurs, or the sum of its `weights`."""
    if input.ndim != 1 or input.is_floating_point() or (input.numel() and input.amin().item() < 0):
        raise RuntimeError(
            "bincount: needs a vector of non-negative integers, "
            f"but got {input.dtype} of shape {tuple(input.shape)}"
        )
    if minlength < 0:
        raise RuntimeError(f"bincount: minlength cannot be negative, but is {minlength}")
    length = max(minlength, input.amax().item() + 1 if input.numel() else 0)
    if weights is None:
        return _core.zeros(length, dtype=dtype.int64).index_add_(0, input.long(), 1)
    totals = _core.zeros(length, dtype=dtype.float64).index_add_(0, input.long(), weights.double())
    return totals.float() if weights.dtype is dtype.float32 else totals


def searchsorted(
    sorted_sequence: Tensor,
    input: Tensor | float,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
) -> Tensor:
    """Where each value would be inserted to keep the last dimension of the sequence sorted."""
    if side not in (None, "left", "right"):
        raise RuntimeError(f"searchsorted: side must be 'left' or 'right', but is {side!r}")
    positions = _core.search_sorted(sorted_sequence, input, right or side == "right")
    return positions.int() if out_int32 else positions


def bucketize(
    input: Tensor | float, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def isin(
    elements: Tensor,
    test_elements: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    known = test_elements.detach().numpy() if isinstance(test_elements, Tensor) else test_elements
    return _core.from_numpy(np.isin(elements.detach().numpy(), known, invert=invert))
