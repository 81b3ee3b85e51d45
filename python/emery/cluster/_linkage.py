"""Trees of merges, as rows of (first node, second node, height)."""

from __future__ import annotations

import itertools
import math
import warnings
from typing import Any

import numpy as np

from emery import _core
from emery._inputs import Floats, check_matrix
from emery._memory import check_fits
from emery._pairwise import Metric, row_blocks

# In the order of the native Linkage.
LINKAGES = ("ward", "single", "complete", "average")


class PointLinker:
    """Links rows by a named metric, in float64, scaled exactly so that no square overflows."""

    def __init__(self, who: str, X: Floats, linkage: str, metric: Metric) -> None:
        self._who, self._linkage, self._metric = who, linkage, metric
        points = metric.embed(X.astype(np.float64), queries=False)
        self._exponent = math.frexp(max(points.max(), -points.min()))[1]
        self._points = np.ldexp(points, -self._exponent, out=points)
        if linkage == "ward":  # Centroids far from the origin would lose digits.
            sample = np.sort(points[:: 1 + len(points) // 32], axis=0)
            points -= sample[len(sample) // 2]

    def link(self) -> Floats:
        points, p = self._points, self._metric.p
        if self._linkage in ("ward", "single"):
            tree: Floats = _core.link_points(points, self._linkage == "ward", p)
            tree[:, 2] = self._metric.from_minkowski(tree[:, 2])
        else:
            _check_condensed_fits(self._who, len(points))
            distances = _core.condensed_distances(points, p, self._metric.is_squared)
            tree = _core.link_condensed(distances, len(points), LINKAGES.index(self._linkage))
            tree[:, 2] /= 2 if self._metric.name == "cosine" else 1
        return self._unscale(tree)

    def link_along(self, first: Any, second: Any) -> Floats:
        edges = np.column_stack([first, second, np.zeros(len(first))])
        if self._linkage != "ward":
            for block in row_blocks(edges, self._points.shape[1]):
                starts, ends = block[:, :2].T.astype(np.intp)
                gaps = self._points[starts] - self._points[ends]
                block[:, 2] = self._metric.from_minkowski(np.linalg.norm(gaps, self._metric.p, 1))
        return self._unscale(_core.link_graph(self._points, edges, LINKAGES.index(self._linkage)))

    def between(self, rows: Any, columns: Any) -> Floats:
        """Values that order the pairs as their distances do."""
        return _core.minkowski_distances(self._points[rows], self._points[columns], self._metric.p)

    def _unscale(self, tree: Floats) -> Floats:
        with np.errstate(over="ignore"):
            tree[:, 2] = np.ldexp(
                tree[:, 2], self._exponent * (2 if self._metric.is_squared else 1)
            )
        return tree


class MatrixLinker:
    """Links rows by the upper triangle of a square matrix of distances."""

    def __init__(self, who: str, distances: Floats, linkage: str) -> None:
        self._who, self._distances, self._linkage = who, distances, LINKAGES.index(linkage)
        if max(float(distances.max()), -float(distances.min())) > 1e307:  # Averages subtract them.
            raise ValueError(f"{who}: distances must be at most 1e307 in magnitude; rescale them")

    def link(self) -> Floats:
        count = len(self._distances)
        _check_condensed_fits(self._who, count)
        upper = [row[i + 1 :] for i, row in enumerate(self._distances)]
        return _core.link_condensed(np.concatenate(upper, dtype=np.float64), count, self._linkage)

    def link_along(self, first: Any, second: Any) -> Floats:
        edges = np.column_stack([first, second, self._distances[first, second]])
        return _core.link_graph(np.zeros((len(self._distances), 1)), edges, self._linkage)

    def between(self, rows: Any, columns: Any) -> Floats:
        block: Floats = self._distances[np.ix_(rows, columns)]
        return block


def link_connected(
    who: str, linker: PointLinker | MatrixLinker, connectivity: Any, count: int
) -> tuple[Floats, int]:
    """The tree that merges only along the graph's edges, and the number of its components."""
    from scipy import sparse
    from scipy.sparse.csgraph import connected_components

    graph = sparse.csr_array(check_matrix(who, connectivity, "connectivity", sparse=True)) != 0
    if graph.shape != (count, count):
        raise ValueError(
            f"{who}: connectivity must have shape ({count}, {count}), but has shape {graph.shape}"
        )
    graph = sparse.triu(graph + graph.T, 1)
    components, labels = connected_components(graph, directed=False)
    edges = np.column_stack(graph.nonzero())
    if components > 1:
        message = (
            f"{who}: the number of connected components of the connectivity matrix is "
            f"{components}, so every two are joined by their closest rows"
        )
        warnings.warn(message, UserWarning, stacklevel=4)
        members = [np.flatnonzero(labels == label) for label in range(components)]
        bridges = [_closest_pair(linker, *pair) for pair in itertools.combinations(members, 2)]
        edges = np.concatenate([edges, np.sort(bridges)])
    return linker.link_along(*edges.T), components


def _closest_pair(linker: PointLinker | MatrixLinker, rows: Any, columns: Any) -> tuple[int, int]:
    candidates = []
    for block in row_blocks(rows, len(columns)):
        distances = linker.between(block, columns)
        i, j = divmod(int(distances.argmin()), len(columns))
        candidates.append((distances[i, j], block[i], columns[j]))
    return min(candidates)[1:]


def _check_condensed_fits(who: str, count: int) -> None:
    check_fits(who, f"the distances between all {count:,} rows", 4 * count * (count - 1))
