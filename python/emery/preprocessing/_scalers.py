from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._columns import Moments, Vector, column_moments, column_range
from emery._inputs import Matrix, check_weights, is_sparse, with_values
from emery._parameters import BOOLEAN, Rule, check_parameters, one_of, real
from emery.base import BaseEstimator, OneToOneFeatureMixin, Tags, TransformerMixin

# A spread of this share of a column's magnitude is rounding error, and the column is constant.
_ROUNDING = 4 * np.finfo(np.float64).eps
_NORM_ORDERS = {"max": 0, "l1": 1, "l2": 2}
_RANGE = Rule(
    "a pair of numbers that rise",
    lambda pair: (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(map(real().accepts, pair))
        and pair[0] < pair[1]
    ),
)


class _Scaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    def _divisor(self, spread: Vector, magnitude: Vector) -> Vector:
        """The spread, or 1 for a constant. The test is relative, so the unit does not matter."""
        if np.isinf(spread).any():
            raise ValueError(f"{self._name}: the spread of X overflows float64; rescale the data")
        return np.where(spread <= _ROUNDING * np.abs(magnitude), 1.0, spread)


class StandardScaler(_Scaler):
    """Give each column mean 0 and variance 1. NaN is ignored in the fit, and stays NaN.

    Args:
        copy: Has no effect, since the data is never written to.
        with_mean: Whether to subtract the mean. Sparse input needs False.
        with_std: Whether to divide by the standard deviation. A constant column is divided by 1.

    Attributes:
        mean_, var_, scale_: (features,) in float64, or None if they are not needed.
        n_samples_seen_: The rows' count or total weight, for each column if NaN makes them differ.

    >>> StandardScaler().fit_transform([[1, 5], [3, 5]]).tolist()
    [[-1.0, 0.0], [1.0, 0.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = dict.fromkeys(["copy", "with_mean", "with_std"], BOOLEAN)
    _saved_fields = (*BaseEstimator._saved_fields, "mean_", "var_", "scale_", "n_samples_seen_")

    mean_: Any
    var_: Any
    n_samples_seen_: Any

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self.copy = copy
        self.with_mean = with_mean
        self.with_std = with_std

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Measure the columns of X, (samples, features)."""
        matrix = self._begin_fit(X)
        weights = check_weights(self._name, sample_weight, matrix.shape[0])
        self._keep(column_moments(matrix, weights))
        return self._end_fit(X, matrix.shape[1])

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Add the rows of X to those measured so far."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        matrix = self._check_new_data(X)
        weights = check_weights(self._name, sample_weight, matrix.shape[0])
        kept = self.n_samples_seen_, self.mean_, self.var_
        earlier = Moments(*(np.full(matrix.shape[1], 0.0 if v is None else v) for v in kept))
        self._keep(earlier.merge(column_moments(matrix, weights)))
        return self

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """`(X - mean_) / scale_`."""
        matrix = self._check_new_data(X)
        zeros, mean, scale = self._terms()
        return self._as_output(_rescale(matrix, X, mean, scale, zeros), X)

    def inverse_transform(self, X: Any, copy: bool | None = None) -> Any:
        """`X * scale_ + mean_`."""
        matrix = self._check_new_data(X)
        zeros, mean, scale = self._terms()
        return _rescale(matrix, X, zeros, 1 / scale, mean)

    @property
    def _tags(self) -> Tags:
        return Tags(sparse=not self.with_mean, allow_nan=True)

    def _check_data(self, X: Any, dtype: Any = None) -> Matrix:
        if self.with_mean and is_sparse(X):
            raise ValueError(f"{self._name}: centring makes sparse X dense; pass with_mean=False")
        return super()._check_data(X, dtype)

    def _terms(self) -> tuple[Vector, Vector, Any]:
        zeros = np.zeros(self.n_features_in_)
        scale = self.scale_ if self.with_std else zeros + 1
        return zeros, self.mean_ if self.with_mean else zeros, scale

    def _keep(self, moments: Moments) -> None:
        seen, mean, variance = moments
        self.scale_ = self._divisor(np.sqrt(variance), mean) if self.with_std else None
        self.mean_ = mean if self.with_mean or self.with_std else None
        self.var_ = variance if self.with_std else None
        seen = seen.astype(np.int64) if seen.max() < 2**53 and not (seen % 1).any() else seen
        self.n_samples_seen_ = seen[0] if (seen == seen[0]).all() else seen

    def _check_loaded(self) -> None:
        super()._check_loaded()
        for name in ("mean_", "var_", "scale_"):
            if getattr(self, name, "absent") is not None:
                self._check_field(name, (self.n_features_in_,), np.float64)


class MinMaxScaler(_Scaler):
    """Map each column's least and greatest values to the ends of a range. NaN stays NaN.

    Args:
        feature_range: The two ends. A constant column goes to the lower one.
        copy: Has no effect, since the data is never written to.
        clip: Whether new values outside the range are moved to its ends.

    Attributes:
        data_min_, data_max_, data_range_: (features,) in float64.
        scale_, min_: (features,) The map is `X * scale_ + min_`.
        n_samples_seen_: The number of rows.

    >>> MinMaxScaler().fit([[10], [30]]).transform([[15], [50]]).tolist()
    [[0.25], [2.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {"feature_range": _RANGE, "copy": BOOLEAN, "clip": BOOLEAN}
    _tags = Tags(allow_nan=True)
    _saved_fields = (*BaseEstimator._saved_fields, "data_min_", "data_max_", "n_samples_seen_")

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self.feature_range = feature_range
        self.copy = copy
        self.clip = clip

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the range of each column of X, (samples, features)."""
        matrix = self._begin_fit(X)
        self._keep(*column_range(matrix))
        self.n_samples_seen_ = len(matrix)
        return self._end_fit(X, matrix.shape[1])

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Widen the ranges to hold the rows of X."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X)
        matrix = self._check_new_data(X)
        least, most = column_range(matrix)
        self._keep(np.fmin(least, self.data_min_), np.fmax(most, self.data_max_))
        self.n_samples_seen_ += len(matrix)
        return self

    def transform(self, X: Any) -> Any:
        """Scale X. The minimum is subtracted first, which keeps the digits of a distant column."""
        matrix = self._check_new_data(X)
        scaled = _core.rescale_columns(matrix, self.data_min_, self._unit, self._lower)
        if self.clip:
            scaled.clip(*self.feature_range, out=scaled)
        return self._as_output(scaled, X)

    def inverse_transform(self, X: Any) -> Any:
        """Undo the scaling."""
        return _core.rescale_columns(
            self._check_new_data(X), self._lower, self.scale_, self.data_min_
        )

    def _keep(self, least: Vector, most: Vector) -> None:
        lower, upper = self.feature_range
        with np.errstate(over="ignore"):
            spread = most - least
        self._unit = self._divisor(spread, most) / (upper - lower)
        self._lower = np.full(len(least), float(lower))
        self.data_min_, self.data_max_, self.data_range_ = least, most, spread
        self.scale_ = 1 / self._unit
        self.min_ = lower - least * self.scale_

    def _check_loaded(self) -> None:
        super()._check_loaded()
        shape = (self.n_features_in_,)
        self._keep(*(self._check_field(n, shape, np.float64) for n in ("data_min_", "data_max_")))


class Normalizer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Divide each row by its "l1", "l2" or "max" norm. Rows of zeros stay so.

    It needs no fit. `copy` has no effect, since the data is never written to.

    >>> Normalizer("l1").transform([[1, -3], [0, 0]]).tolist()
    [[0.25, -0.75], [0.0, 0.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {"norm": one_of(*_NORM_ORDERS), "copy": BOOLEAN}
    _tags = Tags(sparse=True, requires_fit=False)

    def __init__(self, norm: str = "l2", *, copy: bool = True) -> None:
        self.norm = norm
        self.copy = copy

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check X, and record its columns."""
        return self._end_fit(X, self._begin_fit(X).shape[1])

    def transform(self, X: Any, copy: bool | None = None) -> Any:
        """Scale the rows of X, (samples, features). Sparse input gives CSR."""
        check_parameters(self, self._rules)
        matrix = self._check_new_data(X) if self.__sklearn_is_fitted__() else self._check_data(X)
        order = _NORM_ORDERS[self.norm]
        if is_sparse(matrix):
            result = with_values(matrix, _core.normalize_rows(matrix.data, matrix.indptr, order))
        else:
            starts = np.arange(0, matrix.size + 1, matrix.shape[1])
            result = _core.normalize_rows(matrix, starts, order).reshape(matrix.shape)
        return self._as_output(result, X)


def _rescale(matrix: Matrix, given: Any, shift: Vector, divisor: Vector, offset: Vector) -> Matrix:
    """`(matrix - shift) / divisor + offset`. A sparse matrix is only divided, and CSC stays so."""
    if not is_sparse(matrix):
        return _core.rescale_columns(matrix, shift, divisor, offset)
    values = (matrix.data / divisor[matrix.indices]).astype(matrix.dtype, copy=False)
    return with_values(matrix, values).asformat("csc" if given.format == "csc" else "csr")
