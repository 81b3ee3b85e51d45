from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._inputs import Matrix, check_array, check_weights, is_sparse
from emery._pairwise import Metric, block_height, check_square
from emery._parameters import Rule, above, integer
from emery.base import BaseEstimator, ClusterMixin, Tags
from emery.neighbors._nearest import NeighborsBase

if TYPE_CHECKING:
    from numpy.typing import NDArray


class DBSCAN(ClusterMixin, BaseEstimator):
    """Finds dense regions of any shape, and labels the rows outside them -1.

    A row is core if `min_samples` rows, itself included, lie within `eps`. Core rows that close
    share a cluster, and any other row within `eps` of one joins the lowest-numbered such cluster.
    Memory is linear in the rows. The method of search follows from the data, so `algorithm`,
    `leaf_size` and `n_jobs` change nothing.

    >>> model = DBSCAN(eps=1, min_samples=2).fit([[0], [1], [5], [9], [9.5]])
    >>> model.labels_, model.core_sample_indices_
    (array([ 0,  0, -1,  1,  1]), array([0, 1, 3, 4]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "eps": above(0),
        "min_samples": integer(1),
        **{name: rule for name, rule in NeighborsBase._rules.items() if name != "n_neighbors"},
    }
    _saved_fields = (*BaseEstimator._saved_fields, "labels_", "core_sample_indices_", "components_")

    def __init__(
        self,
        eps: float = 0.5,
        *,
        min_samples: int = 5,
        metric: str = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.eps = eps
        self.min_samples = min_samples
        self.metric = metric
        self.metric_params = metric_params
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.n_jobs = n_jobs

    @property
    def _tags(self) -> Tags:
        given = isinstance(self.metric, str) and self.metric == "precomputed"
        return Tags(sparse=True, pairwise=given, positive_only=given)

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster X, of shape (samples, features) or, if precomputed, (samples, samples).

        A row counts as its weight, which may be negative, towards `min_samples`. In a sparse matrix
        of distances, only the pairs that are stored can be neighbours.
        """
        points = self._begin_fit(X)
        weights = np.empty(0)
        if sample_weight is not None:
            signed = check_array(self._name, sample_weight, "sample_weight").astype(np.float64)
            check_weights(self._name, np.abs(signed), points.shape[0])
            weights = np.full(points.shape[0], signed)
        cluster = self._cluster_graph if self.metric == "precomputed" else self._cluster_points
        self.labels_, core = cluster(points, weights)
        self.core_sample_indices_ = rows = np.flatnonzero(core)
        self.components_ = points[rows] if is_sparse(points) else points.take(rows, axis=0)
        return self._end_fit(X, points.shape[1])

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> NDArray[Any]:  # type: ignore[override]
        """Fit, and return each row's cluster."""
        return np.asarray(self.fit(X, y, sample_weight).labels_)

    def _cluster_graph(self, distances: Matrix, weights: NDArray[np.float64]) -> tuple[Any, ...]:
        check_square(self._name, distances)
        starts, columns = np.empty(0, np.int64), np.empty(0, np.int32)
        if is_sparse(distances):
            starts, columns = distances.indptr, distances.indices.astype(np.int32, copy=False)
            distances = distances.data
        return _core.dbscan_graph(distances, starts, columns, weights, self.eps, self.min_samples)

    def _cluster_points(self, points: Matrix, weights: NDArray[np.float64]) -> tuple[Any, ...]:
        metric = Metric.of(self)
        if (embedded := metric.embed_among_themselves(points)) is not None:
            limit = metric.to_power(self.eps)
            return _core.dbscan_points(embedded, metric.p, weights, limit, self.min_samples)

        def mark(rows: NDArray[np.int32]) -> NDArray[np.bool_]:
            near = metric.distances(points[rows], points) <= self.eps
            near[np.arange(len(rows)), rows] = True
            return near

        count = points.shape[0]
        return _core.dbscan_marks(mark, count, block_height(count), weights, self.min_samples)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_field("labels_", (None,), np.int64)
        shape = (
            len(self._check_field("core_sample_indices_", (None,), np.int64)),
            self.n_features_in_,
        )
        if not is_sparse(getattr(self, "components_", None)):
            self._check_field("components_", shape, np.float32, np.float64)
