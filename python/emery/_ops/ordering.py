"""Sorting, and the ops that are built on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from emery import _core
from emery._core import Tensor
from emery._ops.reductions import ValuesAndIndices
from emery._tensor.attach import method, numpy_keywords
from emery._types import dtype

__all__ = ["bucketize", "isin", "median", "searchsorted", "sort", "topk", "unique"]

# Up to this many columns, a sort for each is quicker than NumPy's lexicographic one.
_FEW = 8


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


def chosen_along(input: Tensor, dim: int, indices: Tensor, keepdim: bool) -> ValuesAndIndices:
    values = input.gather(dim, indices)
    if keepdim:
        return ValuesAndIndices(values, indices)
    return ValuesAndIndices(values.squeeze(dim), indices.squeeze(dim))


@method
@numpy_keywords
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower middle value, or NaN if there is one; with a `dim`, also its index."""
    if dim is None:
        flat = input.flatten()
        return (
            flat.gather(0, _core.median_positions(flat, 0)).squeeze() if len(flat) else flat.mean()
        )
    return chosen_along(input, dim, _core.median_positions(input, dim), keepdim)


def _sorted_slices(slices: Tensor) -> Tensor:
    """The order of the slices along dimension 0, in which their first elements count the most."""
    if slices.ndim == 1:
        return slices.argsort()
    columns = slices.flatten(1).T
    if len(columns) > _FEW:
        return _core.from_numpy(np.lexsort(_as_array(columns)[::-1]))
    order = _core.arange(len(slices))
    for column in columns.unbind()[::-1]:
        order = order[column[order].argsort()]
    return order


def _as_array(x: Tensor) -> NDArray[Any]:
    return (x.float() if x.dtype is dtype.bfloat16 else x).numpy()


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
    slices = input.detach().flatten() if dim is None else input.detach().movedim(dim, 0)
    if dim is None and not return_inverse:
        # Sorting values alone is quicker than finding their order.
        ordered = _core.from_numpy(np.sort(_as_array(slices))).type_as(input)
    else:
        order = _sorted_slices(slices)
        ordered = slices.index_select(0, order)
    differs = ordered[1:] != ordered[:-1]
    is_new = _core.ones(len(ordered), dtype=dtype.bool)
    is_new[1:] = differs if differs.ndim == 1 else differs.flatten(1).any(1)
    distinct = ordered[is_new] if dim is None else ordered[is_new].movedim(0, dim)
    extras = []
    if return_inverse:
        inverse = _core.empty_like(order).scatter_(0, order, is_new.cumsum(0).sub_(1))
        extras.append(inverse.view(input.shape) if dim is None else inverse)
    if return_counts:
        starts = _core.nonzero(is_new).view(-1)
        counts = len(ordered) - starts
        counts[:-1] = starts[1:] - starts[:-1]
        extras.append(counts)
    return (distinct, *extras) if extras else distinct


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
    """The index of the interval between sorted `boundaries` in which each element falls."""
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


def isin(
    elements: Tensor | float,
    test_elements: Tensor | float,
    *,
    assume_unique: bool = False,
    invert: bool = False,
) -> Tensor:
    """Whether each of `elements` equals one of `test_elements`, or with `invert` none of them."""
    return _core.is_among(elements, test_elements, invert)
