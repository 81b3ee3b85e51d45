"""Reads and writes that are composed from gather, scatter and indexing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from emery import _core
from emery._core import Tensor
from emery._tensor.attach import method
from emery._types import dtype as DType

__all__ = ["index_put", "scatter_reduce", "take", "tril_indices", "triu_indices"]


@method
def take(input: Tensor, index: Tensor) -> Tensor:
    """Indexes the flattened tensor."""
    return input.flatten()[index.flatten()].view(index.shape)


@method
def index_put(
    input: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool = False
) -> Tensor:
    """A copy with `values` written at `indices`, or added there if `accumulate`."""
    return input.clone().index_put_(indices, values, accumulate)


@method
def masked_scatter_(self: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """Writes the first elements of `source`, in order, where `mask` holds."""
    return self.copy_(_core.masked_scatter(self, mask.expand(self.shape), source))


def _scatter_extremes(
    input: Tensor, dim: int, index: Tensor, src: Tensor, largest: bool, include_self: bool
) -> Tensor:
    start = input if include_self else input.detach().scatter(dim, index, src.detach())
    best = _core.scatter_extreme(start, dim, index, src, largest)
    if not (input.requires_grad or src.requires_grad):
        return best
    # Values that tie share the gradient. The terms that carry it are zero.
    wins = src == best.gather(dim, index)
    winners = _core.zeros_like(input).scatter_add_(dim, index, wins.type_as(input))
    stays = (input == best) & (True if include_self else winners == 0)
    own, given = (
        _core.where(chosen & x.isfinite(), x - x.detach(), 0)
        for chosen, x in ((stays, input), (wins, src))
    )
    return best + own.scatter_add_(dim, index, given) / (winners + stays).clamp_min(1)


@method
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter`, where values that meet are combined by "sum", "mean", "amax" or "amin".

    >>> groups, values = emery.tensor([0, 0, 1]), emery.tensor([1.0, 3.0, 5.0])
    >>> emery.zeros(2).scatter_reduce(0, groups, values, "mean", include_self=False)
    tensor([2., 5.])
    """
    src = src[tuple(map(slice, index.shape))]
    if reduce in ("amax", "amin"):
        return _scatter_extremes(input, dim, index, src, reduce == "amax", include_self)
    if reduce not in ("sum", "mean"):
        raise RuntimeError(
            f"scatter_reduce: reduce must be sum, mean, amax or amin, not {reduce!r}"
        )
    totals = input.clone() if include_self else input.scatter(dim, index, 0)
    totals.scatter_add_(dim, index, src)
    if reduce == "sum":
        return totals
    counts = _core.full(input.shape, int(include_self)).scatter_add_(dim, index, 1).clamp_min_(1)
    return totals / counts if totals.is_floating_point() else totals // counts.type_as(totals)


@method
def scatter_reduce_(
    self: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter_reduce` in place."""
    return self.copy_(scatter_reduce(self, dim, index, src, reduce, include_self=include_self))


def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType = DType.int64, device: Any = None
) -> Tensor:
    """The rows and the columns, shape (2, n), of a matrix's lower triangle."""
    everything = _core.ones(row, col, dtype=DType.bool, device=device)
    return _core.cast(_core.nonzero(everything.tril(offset)).T, dtype)


def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType = DType.int64, device: Any = None
) -> Tensor:
    """The rows and columns, (2, n), of a matrix's elements on and above a diagonal."""
    everything = _core.ones(row, col, dtype=DType.bool, device=device)
    return _core.cast(_core.nonzero(everything.triu(offset)).T, dtype)
