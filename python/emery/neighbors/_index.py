"""The one neighbour search. Neighbours come nearest first, and ties go to the lower row."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, is_sparse
from emery._pairwise import Metric, common_type, dense, row_blocks, widen_if_extreme

if TYPE_CHECKING:
    from numpy.typing import NDArray

Rows: TypeAlias = "NDArray[np.int64]"


class Neighbours(NamedTuple):
    """The neighbours of all queries, end to end. Query i has those from `starts[i]` on."""

    distances: Floats
    rows: Rows
    starts: Rows

    def without_selves(self) -> Neighbours:
        """Drop row i from the neighbours of query i."""
        keep = self.rows != np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        return Neighbours(
            self.distances[keep], self.rows[keep], np.r_[0, keep.cumsum()][self.starts]
        )


class Index:
    """Searches among `points`. The native index is built on first use, and is never copied."""

    def __init__(self, points: Matrix, metric: Metric) -> None:
        self.points, self.metric = widen_if_extreme(points, metric.p), metric
        self._scans = metric.name == "precomputed" or is_sparse(points)
        self._built: dict[bool, Any] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.points, self.metric)

    def nearest(self, queries: Matrix, count: int) -> tuple[Floats, Rows]:
        """Distances and rows, each (queries, count)."""
        if self._scans:
            parts = [_lowest(block, count) for block in self._distance_blocks(queries)]
            distances, rows = map(np.concatenate, zip(*parts, strict=True))
            return distances, rows
        native, embedded = self._prepare(queries)
        distances, rows = native.nearest(embedded, count)
        return self.metric.from_minkowski(distances), rows

    def within(self, queries: Matrix, radius: float) -> Neighbours:
        """The points no further than `radius`."""
        if self._scans:
            parts = [_at_most(block, radius) for block in self._distance_blocks(queries)]
            distances, rows, counts = map(np.concatenate, zip(*parts, strict=True))
            return Neighbours(distances, rows, np.r_[0, counts.cumsum()])
        native, embedded = self._prepare(queries)
        distances, rows, starts = native.within(embedded, self.metric.to_minkowski(radius))
        return Neighbours(self.metric.from_minkowski(distances), rows, starts)

    def _prepare(self, queries: Matrix) -> tuple[Any, Floats]:
        single = queries.dtype == self.points.dtype == np.float32
        dtype = np.float32 if single else np.float64
        if single not in self._built:
            kind: Any = _core.NeighbourIndex32 if single else _core.NeighbourIndex64
            points = self.metric.embed(self.points.astype(dtype, copy=False), queries=False)
            self._built[single] = kind(points, self.metric.p)
        queries = dense(queries).astype(dtype, copy=False)
        return self._built[single], self.metric.embed(queries, queries=True)

    def _distance_blocks(self, queries: Matrix) -> Iterator[Floats]:
        for block in row_blocks(queries, self.points.shape[0]):
            given = self.metric.name == "precomputed"
            yield block if given else self.metric.distances(*common_type(block, self.points))


def _at_most(distances: Floats, limit: Any) -> tuple[Floats, Rows, Rows]:
    """Each query's distances up to its limit in order, their rows, and how many it has."""
    queries, rows = np.divmod(np.flatnonzero(distances <= limit), distances.shape[1])
    kept = distances[queries, rows]
    order = np.lexsort((kept, queries))
    return kept[order], rows[order], np.bincount(queries, minlength=len(distances))


def _lowest(distances: Floats, count: int) -> tuple[Floats, Rows]:
    kept, rows, counts = _at_most(distances, np.partition(distances, count - 1)[:, [count - 1]])
    places = (counts.cumsum() - counts)[:, None] + np.arange(count)
    return kept[places], rows[places]
