"""Distances and kernel values between the rows of two checked matrices."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, as_native, densified, is_sparse
from emery._parameters import INFINITY, above, one_of

_EXPONENTS = {
    "euclidean": 2.0,
    "l2": 2.0,
    "sqeuclidean": 2.0,
    "cosine": 2.0,
    "manhattan": 1.0,
    "cityblock": 1.0,
    "l1": 1.0,
    "chebyshev": math.inf,
}
METRIC = one_of(*_EXPONENTS, "minkowski", "precomputed")
EXPONENT = above(0) | INFINITY

# In the order of the native KernelKind.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
# In the order of the native PairMeasure.
_MEASURES = ("product", "sqeuclidean", "euclidean", "manhattan")

_BLOCK_VALUES = 1 << 22
# Up to here a dense copy costs little more memory, and the kernels beat sparse products.
_DENSE_VALUES_PER_STORED = 16
# An expanded squared distance below this share of a row's squared length has lost four digits.
_LEAST_SHARE_OF_LENGTH = 1e-4


class Metric(NamedTuple):
    """A metric, as a function of the Minkowski distance between embedded rows."""

    name: str
    p: float

    @classmethod
    def named(cls, name: str, p: float = 2) -> Metric:
        return cls(name, _EXPONENTS.get(name, float(p)))

    @classmethod
    def of(cls, estimator: Any) -> Metric:
        """What an estimator's `metric`, `metric_params` and `p` ask for."""
        p = (estimator.metric_params or {}).get("p", estimator.p or 2)
        return cls.named(estimator.metric, p)

    @property
    def is_squared(self) -> bool:
        return self.name in ("cosine", "sqeuclidean")

    def embed(self, X: Floats, *, queries: bool) -> Floats:
        """Cosine distance is half the squared distance between unit vectors.

        A zero row is at a right angle to everything, so each side's get an axis of their own.
        """
        if self.name != "cosine":
            return X
        embedded = np.zeros((len(X), X.shape[1] + 2), X.dtype)
        embedded[:, :-2] = unit_rows(X)
        embedded[:, -1 - queries] = ~X.any(axis=1)
        return embedded

    def embed_among_themselves(self, X: Matrix) -> Floats | None:
        """Dense rows that serve as both sides, or None if only `distances` can measure X.

        That is so of wide sparse rows, and of zero rows under the cosine.
        """
        if stays_sparse(X):
            return None
        points: Floats = dense(X)
        if self.name == "cosine" and not points.any(axis=1).all():
            return None
        embedded: Floats = (
            unit_rows(points) if self.name == "cosine" else widen_if_extreme(points, self.p)
        )
        return embedded

    def to_power(self, distance: float) -> float:
        """The sum of |x - y|^p, or the largest difference, of embedded rows this far apart."""
        if self.is_squared or self.p == math.inf:
            return float(distance) * (2 if self.name == "cosine" else 1)
        with np.errstate(over="ignore", under="ignore"):
            return float(np.float64(distance) ** self.p)

    def from_minkowski(self, distances: Floats) -> Floats:
        """Works in place."""
        if self.is_squared:
            distances *= distances
        if self.name == "cosine":
            distances /= 2
        return distances

    def to_minkowski(self, distance: float) -> float:
        if self.is_squared:
            return math.sqrt(2 * distance if self.name == "cosine" else distance)
        return distance

    def distances(self, X: Matrix, Y: Matrix) -> Floats:
        """The whole matrix. X and Y have one dtype."""
        if self.name == "cosine":
            result = cosines(X, Y)
            return np.clip(np.subtract(1, result, out=result), 0, 2, out=result)
        if not (is_sparse(X) or is_sparse(Y)):
            x, y = common_type(widen_if_extreme(X, self.p), widen_if_extreme(Y, self.p))
            result = self.from_minkowski(_core.minkowski_distances(x, y, self.p))
            return result.astype(X.dtype, copy=False)
        if self.p == 2:
            return _measure_sparse(X, Y, "sqeuclidean" if self.is_squared else "euclidean")
        if self.p == 1 and is_sparse(X) and is_sparse(Y):
            return _measure_sparse(X, Y, "manhattan")
        return np.block(
            [[self.distances(dense(x), dense(y)) for y in row_blocks(Y)] for x in row_blocks(X)]
        )


class Kernel(NamedTuple):
    """A kernel function, in the form that native code takes."""

    kind: int
    gamma: float = 1.0
    coef0: float = 0.0
    degree: int = 1

    @classmethod
    def named(cls, name: str, *terms: Any) -> Kernel:
        return cls(KERNELS.index(name), *terms)

    def values(self, X: Matrix, Y: Matrix) -> Floats:
        """The whole matrix. X and Y have one dtype."""
        result: Floats
        if is_sparse(X) or is_sparse(Y):
            result = _measure_sparse(
                X, Y, "sqeuclidean" if KERNELS[self.kind] == "rbf" else "product"
            )
            _core.apply_kernel(result, self)
        else:
            result = _core.kernel_matrix(X, Y, self)
        return result


def cosines(X: Matrix, Y: Matrix) -> Floats:
    units = unit_rows(X)
    return Kernel.named("linear").values(units, units if Y is X else unit_rows(Y))


def unit_rows(X: Matrix) -> Matrix:
    """Rows scaled to length 1. Zero rows stay so."""
    lengths = np.sqrt(_squared_lengths(X))
    if not is_sparse(X) and not 1e-15 < lengths.min() <= lengths.max() < 1e15:
        largest = np.abs(X).max(axis=1, keepdims=True)  # The squares may have left the range.
        X = X / np.where(largest > 0, largest, 1)
        lengths = np.sqrt(_squared_lengths(X))
    lengths[lengths == 0] = 1
    if not is_sparse(X):
        return X / lengths[:, None]
    units = X.copy()
    units.data /= lengths.repeat(np.diff(X.indptr))
    return units


def stays_sparse(X: Matrix) -> bool:
    """Whether X is sparse, and too empty for a dense copy to pay."""
    return is_sparse(X) and math.prod(X.shape) > _DENSE_VALUES_PER_STORED * (X.nnz + X.shape[0])


def dense(X: Matrix) -> Floats:
    return np.ascontiguousarray(densified(X))


def common_type(X: Matrix, Y: Matrix) -> tuple[Matrix, Matrix]:
    if X.dtype == Y.dtype:
        return X, Y
    return X.astype(np.float64, copy=False), Y.astype(np.float64, copy=False)


def widen_if_extreme(X: Matrix, p: float = 2) -> Matrix:
    """Convert float32 to float64 if the p-th powers of typical values would leave its range."""
    if X.dtype != np.float32 or p == math.inf:
        return X
    largest = float(np.abs(X.data if is_sparse(X) else X[:: 1 + len(X) // 32]).max(initial=0))
    return X.astype(np.float64) if largest and abs(p * math.log10(largest)) > 24 else X


def check_square(who: str, distances: Matrix) -> None:
    if (shape := distances.shape)[0] != shape[1]:
        raise ValueError(f"{who}: precomputed distances must be square, but have shape {shape}")


def block_height(width: int) -> int:
    return max(1, _BLOCK_VALUES // width)


def row_blocks(X: Matrix, width: int | None = None) -> list[Matrix]:
    """Runs of rows that take tens of megabytes at `width` values each, by default their own."""
    height = block_height(width or X.shape[1])
    return [X[first : first + height] for first in range(0, X.shape[0], height)]


def _squared_lengths(X: Matrix) -> Floats:
    if not is_sparse(X):
        return np.asarray(np.einsum("ij,ij->i", X, X))
    squares = type(X)((np.square(X.data), X.indices, X.indptr), X.shape)
    return np.asarray(squares.sum(axis=1)).ravel()


def _measure_sparse(X: Matrix, Y: Matrix, measure: str) -> Floats:
    """One of `_MEASURES` for each pair of rows, where either side is sparse."""
    if is_sparse(X) and is_sparse(Y):
        # One side is listed by feature. For a few queries, transposing the result costs less.
        flips = X.shape[0] < Y.shape[0] and X.shape[0] * Y.shape[0] < Y.nnz
        rows, targets = (
            as_native(side.tocsr()) for side in common_type(X, Y)[:: -1 if flips else 1]
        )
        values: Floats = rows.measure_pairs(targets, _MEASURES.index(measure))
        return dense(values.T) if flips else values
    if measure == "product":
        return dense(X @ Y.T)
    x, y = X.astype(np.float64, copy=False), Y.astype(np.float64, copy=False)
    with np.errstate(over="ignore", invalid="ignore"):
        values, lengths = dense(-2 * x @ y.T), _squared_lengths(x)
        values += lengths[:, None]
        values += _squared_lengths(y)
        cancelled = ~(values >= _LEAST_SHARE_OF_LENGTH * lengths[:, None])
    if cancelled.any():
        kind = type(x if is_sparse(x) else y)
        left, right = cancelled.any(axis=1), cancelled.any(axis=0)
        values[np.ix_(left, right)] = _measure_sparse(kind(x[left]), kind(y[right]), "sqeuclidean")
    if measure == "euclidean":
        np.sqrt(values, out=values)
    return values.astype(X.dtype, copy=False)
