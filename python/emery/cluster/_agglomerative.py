from __future__ import annotations

import heapq
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np

from emery._inputs import Floats, check_matrix, is_sparse
from emery._pairwise import METRIC, Metric
from emery._parameters import ARRAY, BOOLEAN, CALLABLE, NONE, Rule, integer, one_of, real
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClusterMixin
from emery.cluster._linkage import LINKAGES, MatrixLinker, PointLinker, link_connected

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray


class AgglomerativeClustering(ClusterMixin, BaseEstimator):
    """Merge the two nearest clusters until one is left, and cut the resulting tree.

    Ward's and single linkage need memory linear in the rows. The others, and any given distances,
    need 4 bytes times the square of the number of rows.

    Args:
        n_clusters: The number of clusters to cut the tree into, or None to cut at a height.
        metric: A name that `pairwise_distances` knows, "precomputed" if X is a square matrix of
            distances, or a function of X that returns one. Only its upper triangle is read.
        memory: Has no effect: no tree is cached.
        connectivity: A matrix (samples, samples), dense or sparse, or a function of X that returns
            one. Two clusters may merge only if an entry that is not zero joins them.
        compute_full_tree: With `connectivity`, whether to keep the merges above the cut. "auto"
            keeps them if there are fewer clusters than 100 or than 2% of the rows.
        linkage: The distance between clusters. "single", "complete" and "average" are the least,
            greatest and mean distance between their rows. "ward", which is Euclidean, is the root
            of twice what merging adds to the sum of squared distances from the centroids.
        distance_threshold: The height at and above which merges are undone.
        compute_distances: Whether to keep `distances_` even without a threshold.

    Attributes:
        labels_: (samples,) The cluster of each row.
        n_clusters_: The number of clusters.
        children_: (merges, 2) The nodes that each merge joins. Nodes below `n_leaves_` are rows,
            and merge i makes node `n_leaves_ + i`.
        distances_: (merges,) Their heights.
        n_leaves_: The number of rows.
        n_connected_components_: The number of parts of `connectivity`, or 1.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if the data was a frame with strings for names.

    >>> model = AgglomerativeClustering(linkage="average", compute_distances=True)
    >>> model.fit_predict([[0], [1], [7], [9]]).tolist()
    [1, 1, 0, 0]
    >>> model.children_.tolist(), model.distances_.tolist()
    ([[0, 1], [2, 3], [4, 5]], [1.0, 2.0, 7.5])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1) | NONE,
        "metric": METRIC | CALLABLE,
        "memory": NONE
        | Rule(
            "a path or a cache", lambda value: isinstance(value, str) or hasattr(value, "cache")
        ),
        "connectivity": NONE | ARRAY | Rule("a sparse matrix", is_sparse) | CALLABLE,
        "compute_full_tree": one_of("auto") | BOOLEAN,
        "linkage": one_of(*LINKAGES),
        "distance_threshold": real(0) | NONE,
        "compute_distances": BOOLEAN,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "labels_",
        "n_clusters_",
        "children_",
        "distances_",
        "n_leaves_",
        "n_connected_components_",
    )

    def __init__(
        self,
        n_clusters: int | None = 2,
        *,
        metric: str | Callable[[Any], Any] = "euclidean",
        memory: Any = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        linkage: str = "ward",
        distance_threshold: float | None = None,
        compute_distances: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.memory = memory
        self.connectivity = connectivity
        self.compute_full_tree = compute_full_tree
        self.linkage = linkage
        self.distance_threshold = distance_threshold
        self.compute_distances = compute_distances

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build and cut the tree of X, (samples, features). `y` is ignored."""
        points = self._begin_fit(X)
        self._check_settings(len(points))
        tree, self.n_connected_components_ = self._link(points)
        if self.distance_threshold is not None:
            clusters = 1 + int(np.count_nonzero(tree[:, 2] >= self.distance_threshold))
        else:
            clusters = int(cast(int, self.n_clusters))
        children = tree[:, :2].astype(np.intp)
        below = children[: len(points) - clusters]
        tops = _top_nodes(below, len(points))
        if self._keeps_full_tree(len(points)):
            numbers = np.empty(2 * len(points), np.intp)
            numbers[_open_highest(children, clusters)] = np.arange(clusters)
            self.labels_ = numbers[tops]
        else:
            children, self.labels_ = below, np.unique(tops, return_inverse=True)[1]
        self.children_, self.n_clusters_, self.n_leaves_ = children, clusters, len(points)
        vars(self).pop("distances_", None)
        if self.compute_distances or self.n_clusters is None:
            self.distances_ = tree[: len(children), 2].copy()
        return self._end_fit(X, points.shape[1])

    @property
    def _tags(self) -> Tags:
        return Tags(pairwise=self.metric == "precomputed")

    def _check_settings(self, rows: int) -> None:
        who = self._name
        if (self.n_clusters is None) == (self.distance_threshold is None):
            raise ValueError(
                f"{who}: exactly one of n_clusters and distance_threshold must be None, "
                f"but they are {self.n_clusters} and {self.distance_threshold}"
            )
        if self.n_clusters is None and not self.compute_full_tree:
            raise ValueError(f"{who}: distance_threshold needs compute_full_tree, which is False")
        if self.linkage == "ward" and self.metric not in ("euclidean", "l2"):
            raise ValueError(
                f"{who}: linkage='ward' needs metric='euclidean', but it is {self.metric!r}"
            )
        if rows < (least := max(2, self.n_clusters or 0)):
            raise ValueError(
                f"{who}: n_clusters={self.n_clusters} needs at least {least} rows, "
                f"but n_samples={rows}"
            )

    def _link(self, points: Floats) -> tuple[Floats, int]:
        """The whole tree, and the number of connected components."""
        linker = self._make_linker(points)
        if (graph := self.connectivity) is not None:
            graph = graph(points) if callable(graph) else graph
            return link_connected(self._name, linker, graph, len(points))
        tree = linker.link()
        # Labels depend on the children's order, which scikit-learn takes from its spanning tree
        # where it builds one, and otherwise from SciPy.
        by_scipy = callable(self.metric) or self.metric in ("precomputed", "cosine", "sqeuclidean")
        if by_scipy or self.linkage != "single":
            tree[:, :2].sort()
        return tree, 1

    def _make_linker(self, points: Floats) -> PointLinker | MatrixLinker:
        who, rows = self._name, len(points)
        if callable(self.metric):
            points = check_matrix(who, self.metric(points), "the metric's result")
        elif self.metric != "precomputed":
            if self.metric == "cosine" and not points.any(axis=1).all():
                raise ValueError(f"{who}: metric='cosine' needs directions, but X has a zero row")
            return PointLinker(who, points, self.linkage, Metric.named(self.metric))
        if points.shape != (rows, rows):
            raise ValueError(
                f"{who}: the distances must be a square matrix of {rows} rows, "
                f"but have shape {points.shape}"
            )
        return MatrixLinker(who, points, self.linkage)

    def _keeps_full_tree(self, rows: int) -> bool:
        if self.connectivity is None or self.n_clusters is None:
            return True
        if self.compute_full_tree == "auto":
            return self.n_clusters < max(100, 0.02 * rows)
        return bool(self.compute_full_tree)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_field("labels_", (None,), np.intp)
        children = self._check_field("children_", (None, 2), np.intp)
        if hasattr(self, "distances_"):
            self._check_field("distances_", (len(children),), np.float64)


def _top_nodes(children: NDArray[np.intp], rows: int) -> NDArray[np.intp]:
    """The highest node above each row. Each step doubles the distance climbed."""
    above = np.arange(rows + len(children))
    above[children] = above[rows:, None].copy()
    while not np.array_equal(higher := above[above], above):
        above = higher
    return above[:rows]


def _open_highest(children: NDArray[np.intp], count: int) -> list[int]:
    """The nodes left by undoing the last merges, in the heap order that scikit-learn numbers."""
    negated = [-2 * len(children)]
    for first, second in children[::-1][: count - 1].tolist():
        heapq.heappush(negated, -first)
        heapq.heappushpop(negated, -second)
    return [-node for node in negated]
