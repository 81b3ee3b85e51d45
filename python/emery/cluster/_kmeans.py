from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

from emery import _core, _sklearn
from emery._inputs import Floats, as_native, check_weights
from emery._parameters import BOOLEAN, Rule, Seed, check_argument, make_random_state, one_of
from emery.cluster._centres import CentreClusterer
from emery.cluster._seeding import check_enough_rows
from emery.exceptions import ConvergenceWarning

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_RUNS_FROM_RANDOM_STARTS = 10


class _Run(NamedTuple):
    centres: Floats
    labels: NDArray[np.int32]
    inertia: float
    iterations: int
    clusters_used: int


class KMeans(CentreClusterer):
    """Group rows around centres so as to minimise their squared distances, by Lloyd's iterations.

    Each row goes to its nearest centre, the first if several tie. A row-major float32 or float64
    array is read in place, so it may be a read-only memory map. A SciPy sparse matrix stays sparse.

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
        **CentreClusterer._rules,
        "copy_x": BOOLEAN,
        "algorithm": one_of("lloyd", "elkan"),
    }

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

    def fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, sharded: bool = False
    ) -> Self:
        """Find the centres of X, (samples, features). `y` is ignored.

        If `sharded`, every rank that `mpiexec` started calls this with its own rows, and all get
        the fit of one process to the ranks' rows in order. `labels_` are of the rank's own rows.
        """
        check_argument(self._name, "sharded", sharded, BOOLEAN)
        shard, choose_start = None, self._start
        if sharded:
            from emery.cluster._shard import Shard

            shard = Shard(self, X, sample_weight)
            points, weights, random = shard.points, shard.weights, shard.random
            choose_start = shard.start
        else:
            points, random = self._begin_fit(X), make_random_state(self.random_state)
            weights = check_weights(self._name, sample_weight, points.shape[0])
            check_enough_rows(self._name, self.n_clusters, points.shape[0])
        native, best = as_native(points), None
        for _ in range(self._count_starts(_RUNS_FROM_RANDOM_STARTS)):
            start = choose_start(points, weights, random)
            run = _Run(*_core.kmeans_lloyd(native, weights, start, self.max_iter, self.tol, shard))
            if self.verbose and not (shard and shard.index):
                print(f"{self._name}: inertia {run.inertia:.6g} after {run.iterations} iterations")
            if best is None or run.inertia < best.inertia:
                best = run
        assert best is not None
        self._check_range(best.centres, best.inertia)
        if best.clusters_used < self.n_clusters:
            message = (
                f"{self._name}: found only {best.clusters_used} distinct clusters for "
                f"n_clusters={self.n_clusters}; X may have too few distinct rows"
            )
            _sklearn.warn(ConvergenceWarning, message)
        self.cluster_centers_ = best.centres
        self.labels_ = best.labels[:0] if shard and shard.is_empty else best.labels
        self.inertia_, self.n_iter_ = best.inertia, best.iterations
        return self._end_fit(X, points.shape[1])
