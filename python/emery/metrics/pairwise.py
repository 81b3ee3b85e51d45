"""Distances and similarities between every row of X and every row of Y.

X is (m, features) and Y is (n, features), dense or sparse; without Y, X is compared with itself.
The result is (m, n), and is float32 only if both are.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from emery._inputs import Floats, Matrix, check_matrix, check_not_negative, is_sparse
from emery._memory import check_fits
from emery._pairwise import EXPONENT, METRIC, Kernel, Metric, common_type, cosines, unit_rows
from emery._parameters import CALLABLE, check_argument, real

__all__ = [
    "cosine_distances",
    "cosine_similarity",
    "euclidean_distances",
    "linear_kernel",
    "manhattan_distances",
    "pairwise_distances",
    "rbf_kernel",
]


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str | Callable[..., float] = "euclidean",
    *,
    n_jobs: int | None = None,
    **kwds: Any,
) -> Floats:
    """Distances by a named metric, or by a function of two rows and `kwds`.

    The names are "euclidean", "sqeuclidean", "manhattan", "chebyshev", "cosine", "minkowski",
    which takes `p`, and "precomputed", which returns X.

    >>> pairwise_distances([[0, 0], [3, 4]], metric="manhattan")
    array([[0., 7.],
           [7., 0.]])
    """
    who = "pairwise_distances"
    check_argument(who, "metric", metric, METRIC | CALLABLE)
    if callable(metric):
        x, y = _check_pair(who, X, Y)
        return np.array([[metric(a, b, **kwds) for b in y] for a in x], x.dtype)
    p = kwds.pop("p", 2) if metric == "minkowski" else 2
    check_argument(who, "p", p, EXPONENT)
    if kwds:
        raise TypeError(f"{who}: the metric {metric!r} does not take {sorted(kwds)}")
    if metric != "precomputed":
        return _distances(who, X, Y, Metric.named(metric, p))
    given: Floats = check_matrix(who, X)
    check_not_negative(who, given)
    return given


def euclidean_distances(
    X: Any,
    Y: Any = None,
    *,
    Y_norm_squared: Any = None,
    squared: bool = False,
    X_norm_squared: Any = None,
) -> Floats:
    """Euclidean distances, or their squares. They come from differences, so need no norms.

    >>> euclidean_distances(np.float32([[10_000]]), np.float32([[10_001]]))
    array([[1.]], dtype=float32)
    """
    return _distances("euclidean_distances", X, Y, Metric.named("sqeuclidean" if squared else "l2"))


def manhattan_distances(X: Any, Y: Any = None) -> Floats:
    """Sums of absolute differences.

    >>> manhattan_distances([[1, 2]], [[0, 4]])
    array([[3.]])
    """
    return _distances("manhattan_distances", X, Y, Metric.named("manhattan"))


def cosine_distances(X: Any, Y: Any = None) -> Floats:
    """One less the cosine similarity.

    >>> cosine_distances([[1, 0]], [[0, 2], [-3, 0]])
    array([[1., 2.]])
    """
    return _distances("cosine_distances", X, Y, Metric.named("cosine"))


def cosine_similarity(X: Any, Y: Any = None, dense_output: bool = True) -> Matrix:
    """The cosines of the angles between rows, or 0 for a zero row.

    Without `dense_output`, two sparse matrices give a sparse result.

    >>> cosine_similarity([[3, 4]], [[1, 0], [0, 0]])
    array([[0.6, 0. ]])
    """
    x, y = _check_pair("cosine_similarity", X, Y, dense_output)
    return cosines(x, y) if dense_output else unit_rows(x) @ unit_rows(y).T


def linear_kernel(X: Any, Y: Any = None, dense_output: bool = True) -> Matrix:
    """Dot products. Without `dense_output`, two sparse matrices give a sparse result.

    >>> linear_kernel([[1, 2]], [[3, 4]])
    array([[11.]])
    """
    x, y = _check_pair("linear_kernel", X, Y, dense_output)
    return Kernel.named("linear").values(x, y) if dense_output else x @ y.T


def rbf_kernel(X: Any, Y: Any = None, gamma: float | None = None) -> Floats:
    """exp(-gamma |x - y|²), where gamma is by default 1 / features.

    >>> rbf_kernel([[0]], [[0], [1]]).round(3)
    array([[1.   , 0.368]])
    """
    x, y = _check_pair("rbf_kernel", X, Y)
    gamma = 1 / x.shape[1] if gamma is None else gamma
    check_argument("rbf_kernel", "gamma", gamma, real(0))
    values = Kernel.named("rbf", gamma).values(x, y)
    if x is y:
        np.fill_diagonal(values, 1)
    return values


def _distances(who: str, X: Any, Y: Any, metric: Metric) -> Floats:
    x, y = _check_pair(who, X, Y)
    distances = metric.distances(x, y)
    if x is y:
        np.fill_diagonal(distances, 0)
    return distances


def _check_pair(who: str, X: Any, Y: Any, dense_output: bool = True) -> tuple[Matrix, Matrix]:
    x = check_matrix(who, X, sparse=True)
    y = x if Y is None or Y is X else check_matrix(who, Y, "Y", sparse=True)
    if x.shape[1] != y.shape[1]:
        raise ValueError(f"{who}: X has {x.shape[1]} features, but Y has {y.shape[1]}")
    x, y = common_type(x, y)
    if dense_output or not (is_sparse(x) and is_sparse(y)):
        rows, columns = x.shape[0], y.shape[0]
        check_fits(who, f"the {rows:,} x {columns:,} result", rows * columns * x.dtype.itemsize)
    return x, y
