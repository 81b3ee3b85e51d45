from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, as_native, check_weights
from emery._pairwise import dense
from emery._parameters import (
    BOOLEAN,
    NONE,
    Rule,
    Seed,
    check_argument,
    integer,
    make_random_state,
    real,
)
from emery.cluster._centres import CentreClusterer
from emery.cluster._seeding import Weights, check_enough_rows

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from numpy.typing import NDArray

_RANDOM_STARTS = 3
_ROWS_PER_CLUSTER_BETWEEN_REVIEWS = 10


class MiniBatchKMeans(CentreClusterer):
    """k-means that learns from small random batches: less exact, but it need not read every row.

    Each centre is the mean of all the rows that it has won so far. Dense data is read in place, so
    it may be a read-only memory map, and a SciPy sparse matrix stays sparse.

    Args:
        n_clusters: The number of centres.
        init: As for `KMeans`, but applied to a sample of the rows.
        max_iter: The most rows that are drawn, in multiples of the data.
        batch_size: The rows in a batch, drawn with replacement in proportion to their weights.
        verbose: Whether to print a line for each batch.
        compute_labels: Whether to label every row at the end.
        random_state: A seed or `np.random.RandomState` for the start and the batches.
        tol: If positive, stop when a batch moves the centres by squares that sum to at most this
            share of the features' mean variance.
        max_no_improvement: Stop when this many batches in a row have not lowered the smoothed
            inertia, or never if None.
        init_size: The rows in the sample for `init`; by default three batches.
        n_init: The number of starts, of which only the best is run. "auto" is 3 for "random" or a
            function, and otherwise 1.
        reassignment_ratio: A centre that has won less than this share of the weight that the
            heaviest has moves to a random row.

    Attributes:
        cluster_centers_: (n_clusters, features); float32 if the data is, and otherwise float64.
        labels_: (samples,) The cluster of each row last given, if `compute_labels`.
        inertia_: The weighted sum of their squared distances from their centres. Without
            `compute_labels`, an estimate from the batches.
        n_iter_: The rows that `fit` drew, in multiples of the data, rounded up.
        n_steps_: The number of batches.
        n_features_in_: The number of columns.
        feature_names_in_: Their names, if the data was a frame with strings for names.

    >>> model = MiniBatchKMeans(n_clusters=2, random_state=0)
    >>> model.partial_fit([[0], [9]]).partial_fit([[2], [7]]).cluster_centers_.tolist()
    [[8.0], [1.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **CentreClusterer._rules,
        "batch_size": integer(1),
        "compute_labels": BOOLEAN,
        "max_no_improvement": integer(0) | NONE,
        "init_size": integer(1) | NONE,
        "reassignment_ratio": real(0),
    }
    _saved_fields = (*CentreClusterer._saved_fields, "n_steps_", "_masses", "_unreviewed", "_seed")

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        max_iter: int = 100,
        batch_size: int = 1024,
        verbose: int = 0,
        compute_labels: bool = True,
        random_state: Seed = None,
        tol: float = 0.0,
        max_no_improvement: int | None = 10,
        init_size: int | None = None,
        n_init: int | str = "auto",
        reassignment_ratio: float = 0.01,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.verbose = verbose
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.tol = tol
        self.max_no_improvement = max_no_improvement
        self.init_size = init_size
        self.n_init = n_init
        self.reassignment_ratio = reassignment_ratio

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of X, (samples, features). `y` is ignored."""
        points = self._begin_fit(X)
        rows = points.shape[0]
        weights = check_weights(self._name, sample_weight, rows)
        random = make_random_state(self.random_state)
        start = self._best_start(points, weights, random, self._count_starts(_RANDOM_STARTS))
        learner = _Learner(points, start, np.zeros(len(start)), 0, self.reassignment_ratio)

        size = min(int(self.batch_size), rows)
        small_move = self.tol * _mean_variance(points) if self.tol else -math.inf
        progress = _Progress(min(1, 2 * size / (rows + 1)), small_move, self.max_no_improvement)
        most_steps = int(self.max_iter) * rows // size
        for batch in _draw_batches(rows, weights, size, most_steps, random):
            inertia, move = learner.learn(batch, None, lambda: random)
            progress.record(inertia / size, move)
            if self.verbose:
                print(f"{self._name}: batch {progress.steps} has mean inertia {inertia / size:.6g}")
            if progress.has_ended:
                break

        estimate = progress.smoothed * (rows if weights is None else float(weights.sum()))
        self._keep(learner, weights, estimate)
        self.n_steps_, self.n_iter_ = progress.steps, math.ceil(progress.steps * size / rows)
        self._seed = int(random.randint(2**31))
        return self._end_fit(X, points.shape[1])

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from X as one batch. The first call also chooses one start from it."""
        points = self._begin_batch(X)
        weights = check_weights(self._name, sample_weight, points.shape[0])
        if fitted := self.__sklearn_is_fitted__():
            points = points.astype(self.cluster_centers_.dtype, copy=False)
            state = self.cluster_centers_.copy(), self._masses.copy(), self._unreviewed
        else:
            random = make_random_state(self.random_state)
            start = self._sample_start(points, weights, self._sample_size(points), random)
            state = start, np.zeros(len(start)), 0
            self.n_steps_, self._seed = 0, int(random.randint(2**31))
        learner = _Learner(points, *state, self.reassignment_ratio)
        # A generator for each step leaves no state to save but the seed.
        inertia, _ = learner.learn(
            None, weights, lambda: np.random.default_rng([self._seed, self.n_steps_])
        )
        self._keep(learner, weights, inertia)
        self.n_steps_ += 1
        if self.verbose:
            print(f"{self._name}: batch {self.n_steps_} has inertia {inertia:.6g}")
        return self if fitted else self._end_fit(X, points.shape[1])

    def fit_predict(self, X: Any, y: Any = None, **fit_params: Any) -> NDArray[np.int32]:
        """Fit, and return the cluster of each row, (samples,)."""
        self.fit(X, **fit_params)
        return self.labels_ if self.compute_labels else self.predict(X)

    def _sample_size(self, points: Matrix) -> int:
        """The number of rows that a start is chosen from."""
        rows, clusters = points.shape[0], int(self.n_clusters)
        check_enough_rows(self._name, clusters, rows)
        size = int(self.init_size or 3 * min(int(self.batch_size), rows))
        if self.init_size and size < clusters:
            message = (
                f"{self._name}: init_size={size} is below n_clusters={clusters}; "
                f"using {3 * clusters}"
            )
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        return int(min(rows, size if size >= clusters else 3 * clusters))

    def _sample_start(
        self, points: Matrix, weights: Weights, size: int, random: np.random.RandomState
    ) -> Floats:
        if size < points.shape[0]:
            points, weights = _sample(points, weights, size, random)
        return self._start(points, weights, random)

    def _best_start(
        self, points: Matrix, weights: Weights, random: np.random.RandomState, count: int
    ) -> Floats:
        """Of `count` starts, the one with the least inertia on another sample."""
        size = self._sample_size(points)
        judges, votes = _sample(points, weights, size, random)
        starts = (self._sample_start(points, weights, size, random) for _ in range(count))
        if count == 1:
            return next(starts)
        return min(starts, key=lambda start: _core.kmeans_label(as_native(judges), votes, start)[1])

    def _keep(self, learner: _Learner, weights: Weights, inertia: float) -> None:
        labels = None
        if self.compute_labels:
            labels, inertia = _core.kmeans_label(learner.native, weights, learner.centres)
        self._check_range(learner.centres, inertia)
        if labels is None:
            vars(self).pop("labels_", None)
        else:
            self.labels_: NDArray[np.int32] = labels
        self.cluster_centers_, self.inertia_ = learner.centres, inertia
        self._masses: NDArray[np.float64] = learner.masses
        self._unreviewed: int = learner.unreviewed

    def _check_loaded(self) -> None:
        super()._check_loaded()
        masses = self._check_field("_masses", (len(self.cluster_centers_),), np.float64)
        if not (np.isfinite(masses) & (masses >= 0)).all():
            raise ValueError(f"{self._name}: _masses must be weights, but is {masses}")
        for name in ("n_steps_", "_unreviewed", "_seed"):
            check_argument(self._name, name, getattr(self, name, None), integer(0))


class _Learner:
    """Moves centres, in place, towards batches of some points."""

    def __init__(
        self,
        points: Matrix,
        centres: Floats,
        masses: NDArray[np.float64],
        unreviewed: int,
        ratio: float,
    ) -> None:
        self.points, self.native = points, as_native(points)
        self.centres = centres
        self.masses = masses  # The weight that each centre has won.
        self.unreviewed = unreviewed  # Rows seen since the last search for starved centres.
        self.ratio = ratio

    def learn(
        self, rows: NDArray[np.int64] | None, weights: Weights, get_random: Callable[[], Any]
    ) -> tuple[float, float]:
        """Learn from some rows, or all. Returns their inertia and the centres' squared moves."""
        self.unreviewed += self.points.shape[0] if rows is None else len(rows)
        is_due = self.unreviewed >= _ROWS_PER_CLUSTER_BETWEEN_REVIEWS * len(self.masses)
        reviews = is_due or not self.masses.all()
        inertia, move = _core.kmeans_batch(self.native, rows, weights, self.centres, self.masses)
        if reviews:
            self.unreviewed = 0
            starved = self.masses < self.ratio * self.masses.max()
            if starved.any():
                rows = np.arange(self.points.shape[0]) if rows is None else rows
                move += self._reassign(
                    starved, rows if weights is None else rows[weights > 0], get_random()
                )
        return inertia, move

    def _reassign(self, starved: NDArray[np.bool_], rows: NDArray[np.int64], random: Any) -> float:
        """Put the lightest starved centres on up to half of the rows. Returns the squared moves."""
        starved[np.argsort(self.masses)[len(rows) // 2 :]] = False
        count = np.count_nonzero(starved)
        if not count:
            return 0
        fresh = dense(self.points[rows[random.choice(len(rows), count, replace=False)]])
        with np.errstate(over="ignore"):  # The inertia overflows too, and that is reported.
            move = float(np.square(fresh - self.centres[starved]).sum())
        self.centres[starved] = fresh
        # With less, they would be starved again at the next review.
        self.masses[starved] = self.masses[~starved].min(initial=self.masses.max())
        return move


class _Progress:
    """Decides when to stop, from a moving average of the batches' inertia."""

    def __init__(self, rate: float, small_move: float, patience: int | None) -> None:
        self.rate, self.small_move = rate, small_move
        self.patience = math.inf if patience is None else patience
        self.steps = self.stalled = 0
        self.smoothed = self.least = math.inf
        self.has_ended = False

    def record(self, inertia: float, move: float) -> None:
        self.steps += 1
        # The first batch measures only the start, so the average begins again at the second.
        self.smoothed = (
            inertia if self.steps <= 2 else self.smoothed * (1 - self.rate) + inertia * self.rate
        )
        if self.steps > 1:
            self.stalled = 0 if self.smoothed < self.least else self.stalled + 1
            self.least = min(self.least, self.smoothed)
            self.has_ended = move <= self.small_move or self.stalled >= self.patience


def _draw_batches(
    rows: int, weights: Weights, size: int, count: int, random: np.random.RandomState
) -> Iterator[NDArray[np.int64]]:
    shares = None
    if weights is not None:
        shares = np.cumsum(weights)
        shares /= shares[-1]
    for _ in range(count):
        draws = random.random_sample(size)
        yield (
            (draws * rows).astype(np.int64)
            if shares is None
            else shares.searchsorted(draws, "right")
        )


def _sample(
    points: Matrix, weights: Weights, size: int, random: np.random.RandomState
) -> tuple[Matrix, Weights]:
    """Random rows among those that have weight, and their weights."""
    if weights is None:
        return points[random.randint(points.shape[0], size=size)], None
    weighty = np.flatnonzero(weights)
    rows = weighty[random.randint(len(weighty), size=size)]
    return points[rows], weights[rows]


def _mean_variance(points: Matrix) -> float:
    """Of the features. It is the inertia of a single cluster, which needs no copy of the data."""
    start = dense(points[:1]).copy()
    inertia = _core.kmeans_lloyd(as_native(points), None, start, 1, 0)[2]
    return float(inertia / math.prod(points.shape))
