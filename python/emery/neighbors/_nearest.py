from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats, Matrix, check_column_count, check_matrix
from emery._pairwise import EXPONENT, METRIC, Metric, check_square
from emery._parameters import (
    N_JOBS,
    NONE,
    Rule,
    check_argument,
    integer,
    one_of,
    real,
)
from emery.base import BaseEstimator, Tags
from emery.neighbors._index import Index, Neighbours, Rows

_COUNT, _RADIUS, _MODE = integer(1), real(0) | EXPONENT, one_of("connectivity", "distance")
_ONLY_P = Rule(
    "a dict that holds only a positive p",
    lambda given: (
        isinstance(given, Mapping) and given.keys() <= {"p"} and EXPONENT.accepts(given.get("p", 2))
    ),
)


class NeighborsBase(BaseEstimator):
    """Remembers the training rows, and finds the nearest of them."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        "n_neighbors": _COUNT | NONE,
        "algorithm": one_of("auto", "ball_tree", "kd_tree", "brute"),
        "leaf_size": integer(1),
        "metric": METRIC,
        "p": EXPONENT | NONE,
        "metric_params": NONE | _ONLY_P,
        "n_jobs": N_JOBS,
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (*BaseEstimator._saved_fields, "_fit_X")

    n_neighbors: int
    metric: str
    p: float
    metric_params: Mapping[str, Any] | None

    @property
    def _tags(self) -> Tags:
        given = isinstance(self.metric, str) and self.metric == "precomputed"
        return Tags(
            sparse=not given,
            pairwise=given,
            positive_only=given,
            multi_output=hasattr(self, "predict"),
            multi_label=True,
        )

    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances to each query's neighbours and their rows, both (queries, n_neighbors).

        Without X, the queries are the training rows, and none is its own neighbour.
        """
        self._check_fitted()
        count = self._argument("n_neighbors", n_neighbors, _COUNT)
        available = self.n_samples_fit_ - (X is None)
        if count > available:
            raise ValueError(
                f"{self._name}: n_neighbors is {count}, but there are only {available} "
                f"sample(s) to choose from (n_samples = {self.n_samples_fit_})"
            )
        if X is None:
            distances, rows = self._nearest_others(count)
        else:
            distances, rows = self._index.nearest(self._check_new_data(X), count)
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Matrix:
        """A CSR matrix (queries, training rows) with a 1, or the "distance", for each neighbour."""
        distances, rows = self.kneighbors(X, n_neighbors)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return self._graph(Neighbours(distances.ravel(), rows.ravel(), starts), mode)

    def _nearest_others(self, count: int) -> tuple[Floats, Rows]:
        distances, rows = self._index.nearest(self._fit_X, count + 1)
        keep = rows != np.arange(len(rows))[:, None]
        keep[keep.all(axis=1), -1] = False  # Earlier duplicates have crowded the row itself out.
        return distances[keep].reshape(-1, count), rows[keep].reshape(-1, count)

    def _graph(self, found: Neighbours, mode: str) -> Matrix:
        from scipy.sparse import csr_matrix

        weighted = self._argument("mode", mode, _MODE) == "distance"
        values = found.distances if weighted else np.ones(len(found.rows))
        shape = len(found.starts) - 1, self.n_samples_fit_
        return csr_matrix((values, found.rows, found.starts), shape)

    def _argument(self, name: str, value: Any, rule: Rule) -> Any:
        """Check a method's argument, for which None means the parameter of the same name."""
        value = getattr(self, name, None) if value is None else value
        check_argument(self._name, name, value, rule)
        return value

    def _remember(self, points: Matrix) -> None:
        if self.metric == "precomputed":
            check_square(self._name, points)
        metric = Metric.of(self)
        name = metric.name
        if name == "minkowski":
            name = {1.0: "manhattan", 2.0: "euclidean", np.inf: "chebyshev"}.get(metric.p, name)
        self.effective_metric_ = name
        self.effective_metric_params_ = {"p": metric.p} if name == "minkowski" else {}
        self.n_samples_fit_: int = points.shape[0]
        self._fit_X, self._index = points, Index(points, metric)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        points = check_matrix(self._name, getattr(self, "_fit_X", None), sparse=True)
        check_column_count(self._name, self.n_features_in_, points.shape[1])
        self._remember(points)


class NearestNeighbors(NeighborsBase):
    """Finds the training rows nearest to each query, or all those within a radius.

    The search is exact, and ties go to the earlier row. It picks a k-d tree or brute force from the
    shape of the data, so `algorithm`, `leaf_size` and `n_jobs` change nothing.

    >>> NearestNeighbors(n_neighbors=2).fit([[0], [3], [4]]).kneighbors([[5]])
    (array([[1., 2.]]), array([[2, 1]]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**NeighborsBase._rules, "radius": _RADIUS | NONE}

    def __init__(
        self,
        *,
        n_neighbors: int = 5,
        radius: float = 1.0,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: str = "minkowski",
        p: float = 2,
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.radius = radius
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.metric = metric
        self.p = p
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Remember X, of shape (samples, features). It is not copied, and must not be changed."""
        points = self._begin_fit(X)
        self._remember(points)
        return self._end_fit(X, points.shape[1])

    def radius_neighbors(
        self,
        X: Any = None,
        radius: float | None = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """The distances and the rows within `radius`, each as one array for each query.

        They are always sorted. Without X, the queries are the training rows, less themselves.
        """
        found = self._within(X, radius)
        rows = _split(found.rows, found.starts)
        return (_split(found.distances, found.starts), rows) if return_distance else rows

    def radius_neighbors_graph(
        self,
        X: Any = None,
        radius: float | None = None,
        mode: str = "connectivity",
        sort_results: bool = False,
    ) -> Matrix:
        """Like `kneighbors_graph`, for the rows within `radius`."""
        return self._graph(self._within(X, radius), mode)

    def _within(self, X: Any, radius: float | None) -> Neighbours:
        self._check_fitted()
        reach = self._argument("radius", radius, _RADIUS)
        if X is None:
            return self._index.within(self._fit_X, reach).without_selves()
        return self._index.within(self._check_new_data(X), reach)


def _split(values: Any, starts: Rows) -> Any:
    parts = (values[begin:end] for begin, end in pairwise(starts.tolist()))
    return np.fromiter(parts, object, len(starts) - 1)
