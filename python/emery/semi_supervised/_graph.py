"""Labels that flow along the edges of a similarity graph.

Distributions are held as (classes, samples), so that sums over the classes run along whole rows.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import combinations_with_replacement
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from emery import _core, _sklearn
from emery._inputs import Floats, Matrix, check_column_count, check_matrix, is_sparse
from emery._labels import Labels, encode_labels
from emery._memory import check_fits
from emery._pairwise import Kernel, Metric, common_type, row_blocks
from emery._parameters import CALLABLE, N_JOBS, Rule, above, integer, one_of, real
from emery.base import BaseEstimator, Tags
from emery.exceptions import ConvergenceWarning
from emery.neighbors._index import Index
from emery.semi_supervised._partial_labels import SemiSupervised

Step: TypeAlias = "Callable[[Floats], Floats]"

_EUCLIDEAN, _LINEAR = Metric.named("euclidean"), Kernel.named("linear")
# Below this, a sum may have lost terms that matter to underflow.
_FAINT = 1e-290
_FAINT_SINGLE = 1e-30
# From this many features on, a kernel value costs more to compute than to mirror. A tile of
# this side stays in the cache while it is transposed.
_MANY_FEATURES, _TILE = 128, 384
_SMALLEST = np.finfo(np.float64).smallest_subnormal


class _GraphClassifier(SemiSupervised):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "kernel": one_of("rbf", "knn") | CALLABLE,
        "gamma": real(0),
        "n_neighbors": integer(1),
        "max_iter": integer(1),
        "tol": real(0),
        "n_jobs": N_JOBS,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "X_",
        "classes_",
        "label_distributions_",
        "transduction_",
        "n_iter_",
    )
    _tags = Tags(sparse=True)

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Label all of X, (samples, features), from y, which is -1 for the unlabelled rows."""
        points = self._begin_fit(X)
        labels, known = self._check_partial_labels(y, points.shape[0])
        classes, codes = encode_labels(labels)
        seeds = np.zeros((len(classes), len(codes)))
        seeds[codes, np.arange(len(codes))] = known
        index = Index(points, _EUCLIDEAN)
        shares, self.n_iter_ = self._iterate(self._make_step(self._graph(index), seeds), seeds)
        reached = shares.any(axis=0)
        distributions = np.ascontiguousarray(_normalise(shares).T)
        if not reached.all():
            sources = Index(points[reached], _EUCLIDEAN)
            distributions[~reached] = self._borrow(
                points[~reached], sources, distributions[reached]
            )
        self.X_, self._index, self.classes_ = points, index, classes
        self.label_distributions_ = distributions
        self.transduction_ = classes[distributions.argmax(axis=1)]
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> Labels:
        """The most probable class of each row, (samples,)."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: Labels = self.classes_[best]
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """The kernel-weighted mean of the training rows' distributions, (samples, classes)."""
        queries = self._check_new_data(X)
        if self.kernel == "knn":
            votes = self._neighbours(self._index, queries) @ self.label_distributions_
        elif self.kernel == "rbf":
            votes = self._rbf_votes(queries.astype(np.float64, copy=False))
        else:
            weights = self._call_kernel(self.X_, queries).T
            weights = weights if is_sparse(weights) else np.ascontiguousarray(weights)
            votes = _spread(weights, self.label_distributions_.T).T
            if (lost := ~votes.any(axis=1)).any():
                votes[lost] = self._borrow(queries[lost], self._index, self.label_distributions_)
        return _normalise(votes.T).T

    def _make_step(self, graph: Matrix, seeds: Floats) -> Step:
        """A function from one iteration's distributions to the next. It may change the graph."""
        raise NotImplementedError

    def _iterate(self, step: Step, shares: Floats) -> tuple[Floats, int]:
        change = shares.copy()
        for iteration in range(self.max_iter):
            if np.abs(change, out=change).sum() < self.tol:
                return shares, iteration
            previous, shares = shares, step(shares)
            np.subtract(shares, previous, out=change)
        message = f"{self._name}: max_iter={self.max_iter} was reached without convergence"
        _sklearn.warn(ConvergenceWarning, message)
        return shares, self.max_iter

    def _graph(self, index: Index) -> Matrix:
        """A float64 matrix of our own, whose row i has the weights with which i listens."""
        points, rows = index.points, index.points.shape[0]
        if self.kernel == "knn":
            return self._neighbours(index, points)
        if callable(self.kernel):
            return self._call_kernel(points, points).copy()
        what = f"the rbf kernel between {rows:,} rows (kernel='knn' needs no such matrix)"
        check_fits(self._name, what, 8 * rows * rows)
        return _all_pairs(Kernel.named("rbf", self.gamma), points)

    def _neighbours(self, index: Index, queries: Matrix) -> Matrix:
        from scipy.sparse import csr_array

        count, available = self.n_neighbors, index.points.shape[0]
        if count > available:
            raise ValueError(
                f"{self._name}: n_neighbors={count} needs as many rows, but n_samples={available}"
            )
        rows = index.nearest(queries, count)[1]
        starts = np.arange(0, rows.size + 1, count)
        return csr_array((np.ones(rows.size), rows.ravel(), starts), (len(rows), available))

    def _call_kernel(self, X: Matrix, Y: Matrix) -> Matrix:
        name, shape = "the kernel's result", (X.shape[0], Y.shape[0])
        weights = check_matrix(self._name, self.kernel(X, Y), name, np.float64, sparse=True)
        if weights.shape != shape or weights.min() < 0:
            raise ValueError(
                f"{self._name}: {name} must have shape {shape} and no negative value, "
                f"but has shape {weights.shape} and holds {weights.min()}"
            )
        return weights

    def _rbf_votes(self, queries: Matrix) -> Floats:
        queries, points = common_type(queries, self.X_)
        shares, rows = np.ascontiguousarray(self.label_distributions_.T), points.shape[0]
        if is_sparse(queries) or is_sparse(points):
            return self._relative_votes(queries, points, shares)
        kernel = Kernel.named("rbf", self.gamma)
        votes = _core.kernel_sums(queries, points, kernel, shares, [0, rows])[:, 0]
        if (faint := votes.sum(axis=1) < _FAINT).any():
            votes[faint] = self._relative_votes(queries[faint], points, shares)
        return votes

    def _relative_votes(self, queries: Matrix, points: Matrix, shares: Floats) -> Floats:
        """Votes with each query's weights divided by the largest, so that not all vanish."""
        votes = []
        for block in row_blocks(queries, points.shape[0]):
            squares = Metric.named("sqeuclidean").distances(block, points)
            if not np.isfinite(least := squares.min(axis=1, keepdims=True)).all():
                raise ValueError(f"{self._name}: squared distances overflow; rescale the data")
            squares -= least
            _core.apply_kernel(squares, Kernel.named("rbf", self.gamma))
            votes.append(_spread(squares, shares).T)
        return np.concatenate(votes)

    def _borrow(self, lost: Matrix, sources: Index, distributions: Floats) -> Floats:
        """For rows that no label reaches, the distribution of the nearest source."""
        hints = {"rbf": "lower gamma or scale the data", "knn": "raise n_neighbors"}
        hint = "widen the kernel" if callable(self.kernel) else hints[self.kernel]
        message = (
            f"{self._name}: no label reaches {lost.shape[0]} row(s) through the kernel, so each "
            f"takes after the nearest row that one does reach; {hint}"
        )
        _sklearn.warn(UserWarning, message)
        return distributions[sources.nearest(lost, 1)[1][:, 0]]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self.X_ = check_matrix(self._name, getattr(self, "X_", None), "X_", sparse=True)
        check_column_count(self._name, self.n_features_in_, self.X_.shape[1])
        shape = self.X_.shape[0], self._check_classes()
        self._check_field("label_distributions_", shape, np.float64)
        self._index = Index(self.X_, _EUCLIDEAN)


class LabelPropagation(_GraphClassifier):
    """Give each unlabelled row the weighted mean of its neighbours' distributions, repeatedly.

    The given labels never change. Parameters and attributes are those of `LabelSpreading`, without
    `alpha`.

    >>> model = LabelPropagation(gamma=1).fit([[0], [1], [5], [6]], [0, -1, -1, 1])
    >>> model.transduction_.tolist()
    [0, 0, 1, 1]
    """

    def _make_step(self, graph: Matrix, seeds: Floats) -> Step:
        known = np.flatnonzero(seeds.any(axis=0))
        given = seeds[:, known]

        def step(shares: Floats) -> Floats:
            shares = _normalise(_spread(graph, shares))
            shares[:, known] = given
            return shares

        return step


class LabelSpreading(_GraphClassifier):
    """Spread labels over a graph: F = alpha S F + (1 - alpha) Y, with S its normalised weights.

    A row that no label reaches takes after the nearest row that one does, with a warning.

    Args:
        kernel: "rbf", which joins all pairs in a dense matrix; "knn"; or a function of two
            matrices that returns the weights between their rows, dense or sparse.
        gamma: The "rbf" weight is exp(-gamma * squared distance).
        n_neighbors: The rows that "knn" joins each row to, itself included.
        alpha: The share of a row's distribution that comes from its neighbours.
        max_iter: The most iterations.
        tol: They end when the distributions' absolute changes sum to less than this.
        n_jobs: Has no effect.

    Attributes:
        X_: The training rows. They are not copied, and must not be changed.
        classes_: The labels other than -1.
        label_distributions_: (samples, classes) Each training row's probabilities.
        transduction_: (samples,) Its most probable class.
        n_iter_: The number of iterations.

    >>> model = LabelSpreading(gamma=1).fit([[0], [1], [5], [6]], ["a", -1, -1, "b"])
    >>> model.transduction_.tolist(), model.predict([[100]]).tolist()
    (['a', 'a', 'b', 'b'], ['b'])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**_GraphClassifier._rules, "alpha": above(0, below=1)}

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float = 20,
        n_neighbors: int = 7,
        alpha: float = 0.2,
        max_iter: int = 30,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            kernel, gamma=gamma, n_neighbors=n_neighbors, max_iter=max_iter, tol=tol, n_jobs=n_jobs
        )
        self.alpha = alpha

    def _make_step(self, graph: Matrix, seeds: Floats) -> Step:
        rows = graph.shape[0]
        if is_sparse(graph):
            graph.data[graph.indices == np.arange(rows).repeat(np.diff(graph.indptr))] = 0
        else:
            np.fill_diagonal(graph, 0)
        # Down the columns, as in scikit-learn. The rbf kernel's rows give the same, and sooner.
        symmetric = self.kernel == "rbf"
        degrees = _spread(graph, np.ones((1, rows))) if symmetric else graph.sum(axis=0)
        degrees = np.asarray(degrees).ravel()
        # Scaling the distributions on both sides saves scaling the graph.
        scales = 1 / np.sqrt(np.where(degrees > 0, degrees, 1))
        outer, kept = self.alpha * scales, (1 - self.alpha) * seeds

        def step(shares: Floats) -> Floats:
            shares = _spread(graph, shares * scales)
            shares *= outer
            shares += kept
            return shares

        return step


def _all_pairs(kernel: Kernel, points: Matrix) -> Floats:
    """The float64 kernel matrix. Many features are multiplied in float32 until a value is faint."""
    rows, features = points.shape
    if features < _MANY_FEATURES or is_sparse(points):
        points = points.astype(np.float64, copy=False)
        return kernel.values(points, points)
    matrix = np.empty((rows, rows))
    runs = [slice(first, first + _TILE) for first in range(0, rows, _TILE)]
    for down, across in combinations_with_replacement(runs, 2):
        tile = kernel.values(points[down], points[across])
        if tile.dtype == np.float32 and tile.min() < _FAINT_SINGLE:
            points = points.astype(np.float64)
            tile = kernel.values(points[down], points[across])
        matrix[down, across], matrix[across, down] = tile, tile.T
    return matrix


def _spread(graph: Matrix, shares: Floats) -> Floats:
    """`shares @ graph.T`, row-major."""
    if is_sparse(graph):
        return np.ascontiguousarray((graph @ shares.T).T)
    return _core.kernel_matrix(np.ascontiguousarray(shares), graph, _LINEAR)


def _normalise(shares: Floats) -> Floats:
    """Scale each column to a sum of 1, in place, unless it is zero."""
    shares /= np.maximum(shares.sum(axis=0), _SMALLEST)
    return shares
