from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from emery import _core, _sklearn
from emery._inputs import Floats, Names, check_matrix, check_weights
from emery._parameters import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    integer,
    make_random_state,
    one_of,
    real,
)
from emery.base import BaseEstimator, ClusterMixin, TransformerMixin
from emery.exceptions import ConvergenceWarning

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

_RUNS_FROM_RANDOM_STARTS = 10


class _Run(NamedTuple):
    centres: Floats
    labels: NDArray[np.int32]
    inertia: float
    iterations: int
    clusters_used: int


class KMeans(ClusterMixin, TransformerMixin, BaseEstimator):
    """Group rows around centres so as to minimise their squared distances, by Lloyd's iterations.

    Each row goes to its nearest centre, the first if several tie. A row-major float32 or float64
    array is read in place, so it may be a read-only memory map.

    Args:
        n_clusters: The number of centres.
        init: "k-means++", "random" (distinct rows), an array (n_clusters, features), or a
            function of `(X, n_clusters, random_state)` that returns such an array.
        n_init: The number of runs, of which the best is kept. "auto" is 10 for "random" or a
            function, and otherwise 1.
        max_iter: The most iterations in a run.
        tol: A run ends when the centres' squared moves sum to at most this share of the features'
            mean variance, or when no label changes.
        verbose: Whether to print a line for each run.
        random_state: A seed or `np.random.RandomState` for the starting centres.
        copy_x: Has no effect, since the data is never written to.
        algorithm: "lloyd" or "elkan". They give the same result, and the data's shape decides
            which bounds are used to reach it.

    Attributes:
        cluster_centers_: (n_clusters, features); float32 if the data is, and otherwise float64.
        labels_: (samples,) The cluster of each training row.
        inertia_: The weighted sum of their squared distances from their centres.
        n_iter_: The number of iterations in the best run.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if the data was a frame with strings for names.

    >>> model = KMeans(n_clusters=2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> model.cluster_centers_.tolist(), model.inertia_
    ([[9.0, 1.0], [0.0, 1.0]], 4.0)
    >>> model.predict([[1, 1], [8, 3]]).tolist()
    [1, 0]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | ARRAY | CALLABLE,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
        "tol": real(0),
        "verbose": VERBOSE,
        "random_state": SEED,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "cluster_centers_",
        "labels_",
        "inertia_",
        "n_iter_",
    )

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Seed = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of X, (samples, features). `y` is ignored."""
        points = self._begin_fit(X)
        weights = check_weights(self._name, sample_weight, len(points))
        if len(points) < self.n_clusters:
            raise ValueError(
                f"{self._name}: n_clusters={self.n_clusters} needs at least as many rows, "
                f"but n_samples={len(points)}"
            )
        best = None
        for start in self._starts(points, weights):
            run = _Run(*_core.kmeans_lloyd(points, weights, start, self.max_iter, self.tol))
            if self.verbose:
                print(f"{self._name}: inertia {run.inertia:.6g} after {run.iterations} iterations")
            if best is None or run.inertia < best.inertia:
                best = run
        assert best is not None
        self._review(best)
        self.cluster_centers_, self.labels_ = best.centres, best.labels
        self.inertia_, self.n_iter_ = best.inertia, best.iterations
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The index of the nearest centre to each row, (samples,)."""
        return _core.nearest_targets(*self._with_centres(X))

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, (samples, n_clusters)."""
        return self._as_output(_core.minkowski_distances(*self._with_centres(X)), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        points, centres = self._with_centres(X)
        weights = check_weights(self._name, sample_weight, len(points))
        return -_core.kmeans_inertia(points, weights, centres)

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names of the columns that `transform` gives: "kmeans0", "kmeans1" and so on."""
        self._check_fitted()
        return self._number_outputs(len(self.cluster_centers_), input_features)

    def _with_centres(self, X: Any) -> tuple[Any, Any]:
        """New data and the centres, in the wider of their dtypes."""
        points = self._check_new_data(X)
        dtype = np.promote_types(points.dtype, self.cluster_centers_.dtype)
        return points.astype(dtype, copy=False), self.cluster_centers_.astype(dtype, copy=False)

    def _starts(self, points: Floats, weights: NDArray[np.float64] | None) -> Iterator[Floats]:
        """The starting centres of each run."""
        if not (isinstance(self.init, str) or callable(self.init)):
            if self.n_init not in ("auto", 1):
                message = f"{self._name}: init is an array, so n_init={self.n_init} makes one run"
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            yield self._check_start(self.init, points)
            return
        random = make_random_state(self.random_state)
        automatic = 1 if self.init == "k-means++" else _RUNS_FROM_RANDOM_STARTS
        for _ in range(automatic if self.n_init == "auto" else int(self.n_init)):
            if callable(self.init):
                start = self.init(points, self.n_clusters, random_state=random)
                yield self._check_start(start, points)
            else:
                choose = _choose_at_random if self.init == "random" else _choose_spread_out
                yield points[choose(points, weights, int(self.n_clusters), random)]

    def _check_start(self, start: Any, points: Floats) -> Floats:
        centres: Floats = check_matrix(self._name, start, "init", points.dtype)
        if centres.shape != (self.n_clusters, points.shape[1]):
            raise ValueError(
                f"{self._name}: init must have shape (n_clusters, features), "
                f"({self.n_clusters}, {points.shape[1]}), but has shape {centres.shape}"
            )
        return centres

    def _review(self, run: _Run) -> None:
        smallest = float(np.finfo(run.centres.dtype).tiny)
        underflow = run.inertia < smallest and 0 < np.abs(run.centres).max() < math.sqrt(smallest)
        if underflow or not math.isfinite(run.inertia):
            raise ValueError(
                f"{self._name}: squared distances must fit in {run.centres.dtype}, "
                f"but they {'underflow' if underflow else 'overflow'}; rescale the data"
            )
        if run.clusters_used < self.n_clusters:
            message = (
                f"{self._name}: found only {run.clusters_used} distinct clusters for "
                f"n_clusters={self.n_clusters}; X may have too few distinct rows"
            )
            _sklearn.warn(ConvergenceWarning, message)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        shape = (None, self.n_features_in_)
        centres = self._check_field("cluster_centers_", shape, np.float32, np.float64)
        check_matrix(self._name, centres, "cluster_centers_")
        self._check_field("labels_", (None,), np.int32)


def _choose_spread_out(
    points: Floats, weights: NDArray[np.float64] | None, count: int, random: np.random.RandomState
) -> NDArray[np.int64]:
    trials = 2 + int(math.log(count))  # The customary number for greedy k-means++.
    draws = random.random_sample(1 + (count - 1) * trials)
    return _core.kmeans_seed(points, weights, trials, draws)


def _choose_at_random(
    points: Floats, weights: NDArray[np.float64] | None, count: int, random: np.random.RandomState
) -> NDArray[np.int64]:
    weights = np.ones(len(points)) if weights is None else weights
    # With too few rows of any weight, some are used twice.
    distinct = min(count, int(np.count_nonzero(weights)))
    rows = random.choice(len(points), distinct, replace=False, p=weights / weights.sum())
    return np.resize(rows, count)
