"""Filling in missing values."""

from __future__ import annotations

from collections import Counter
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core, _sklearn
from emery._bunch import Bunch
from emery._columns import column_moments
from emery._frames import as_table
from emery._inputs import (
    Matrix,
    Names,
    check_column_count,
    check_matrix,
    densified,
    is_sparse,
    with_values,
)
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    NAN,
    NONE,
    Rule,
    check_parameters,
    instance_of,
    one_of,
)
from emery.base import BaseEstimator, Tags, TransformerMixin

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

__all__ = ["SimpleImputer"]

_VALUE = NONE | instance_of("a number or a string", Real, np.bool_, str)
_PANDAS_NA = Rule("pd.NA", lambda value: type(value).__name__ == "NAType")
_FOR_ANY_TYPE = ("most_frequent", "constant")


class SimpleImputer(TransformerMixin, BaseEstimator):
    """Replace the missing values of each column by one value, learned from the rest.

    Args:
        missing_values: What marks a value as missing. NaN also stands for None and `pd.NA`.
        strategy: "mean", "median" or a function of a column's values, for numbers;
            "most_frequent" (the least, if several tie) or "constant", for any type.
        fill_value: The constant. By default 0 for numbers, and otherwise "missing_value".
        copy: Has no effect, since the data is never written to.
        add_indicator: Whether to append, for each column that had gaps in the fit, where they are.
        keep_empty_features: Whether a column without any value in the fit is filled with 0 or the
            constant. Otherwise it is dropped, with a warning.

    Attributes:
        statistics_: (features,) The fill of each column, or NaN if it is dropped.
        indicator_: None or, in `features_`, the columns that have an indicator.

    >>> SimpleImputer(strategy="median").fit_transform([[1], [np.nan], [2], [9]]).tolist()
    [[1.0], [2.0], [2.0], [9.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "missing_values": _VALUE | _PANDAS_NA,
        "strategy": one_of("mean", "median", *_FOR_ANY_TYPE) | CALLABLE,
        "fill_value": _VALUE,
        **dict.fromkeys(["copy", "add_indicator", "keep_empty_features"], BOOLEAN),
    }
    _saved_fields = (*BaseEstimator._saved_fields, "statistics_", "indicator_", "_kept")

    def __init__(
        self,
        *,
        missing_values: Any = np.nan,
        strategy: Any = "mean",
        fill_value: Any = None,
        copy: bool = True,
        add_indicator: bool = False,
        keep_empty_features: bool = False,
    ) -> None:
        self.missing_values = missing_values
        self.strategy = strategy
        self.fill_value = fill_value
        self.copy = copy
        self.add_indicator = add_indicator
        self.keep_empty_features = keep_empty_features

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the fill of each column of X, (samples, features)."""
        check_parameters(self, self._rules)
        table = self._check_data(X)
        rows, width = table.shape
        if self.strategy == "mean":
            moments = column_moments(table if self._marks_nan else self._replace(table, np.nan))
            counts, fills = moments.weight, moments.mean
        else:
            found = [(len(values), self._statistic(values)) for values in self._present(table)]
            counts = np.array([count for count, _ in found])
            fills = np.array(
                [fill for _, fill in found], object if table.dtype == object else float
            )
        if self.keep_empty_features:
            fills[counts == 0] = self._constant(table.dtype) if self.strategy == "constant" else 0
        self.statistics_ = fills
        self._kept = np.flatnonzero((counts > 0) | self.keep_empty_features)
        gappy = np.flatnonzero(counts < rows)
        self.indicator_ = Bunch(features_=gappy) if self.add_indicator else None
        return self._end_fit(X, width)

    def transform(self, X: Any) -> Any:
        """X with its gaps filled, followed by any indicators."""
        table = self._check_new_data(X)
        if self.statistics_.dtype == object and not is_sparse(table):
            table = table.astype(object, copy=False)
        result = self._replace(table, self._fills_for(table))
        if len(self._kept) < self.n_features_in_:
            dropped = np.delete(self._input_names(None), self._kept)
            message = f"{self._name}: Skipping features without any observed values: {dropped}"
            _sklearn.warn(UserWarning, message)
            result = result[:, self._kept]
        if self.indicator_ is not None:
            result = self._with_indicators(result, table[:, self.indicator_.features_])
        return self._as_output(result, X)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """Put the gaps back where the indicators show them. It needs `add_indicator`."""
        self._check_fitted()
        if self.indicator_ is None:
            raise ValueError(f"{self._name}: inverse_transform needs add_indicator=True")
        table = as_table(self._name, densified(X))
        kept, gappy = len(self._kept), self.indicator_.features_
        check_column_count(self._name, kept + len(gappy), table.shape[1])
        mark = np.nan if self._marks_nan else self.missing_values
        restored = np.full((len(table), self.n_features_in_), mark, table.dtype)
        restored[:, self._kept] = table[:, :kept]
        restored[:, gappy] = np.where(table[:, kept:].astype(bool), mark, restored[:, gappy])
        return restored

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names of the kept columns, and then "missingindicator_" with each that has one."""
        names = self._input_names(input_features)
        gappy = [] if self.indicator_ is None else names[self.indicator_.features_]
        return np.array([*names[self._kept], *(f"missingindicator_{n}" for n in gappy)], object)

    @property
    def _tags(self) -> Tags:
        return Tags(sparse=True, allow_nan=self._marks_nan)

    @property
    def _marks_nan(self) -> bool:
        mark = self.missing_values
        return NAN.accepts(mark) or mark is None or _PANDAS_NA.accepts(mark)

    def _check_data(self, X: Any, dtype: Any = None) -> Matrix:
        if is_sparse(X):
            if not self._marks_nan and self.missing_values == 0:
                raise ValueError(f"{self._name}: missing_values=0 needs dense X, but it is sparse")
        elif self.strategy in _FOR_ANY_TYPE:
            X = as_table(self._name, X)
            if X.dtype.kind != "f":
                return X if X.dtype.kind in "iu" else X.astype(object, copy=False)
        return check_matrix(self._name, X, allow_nan=self._marks_nan, sparse=True)

    def _is_missing(self, values: NDArray[Any]) -> Any:
        if not self._marks_nan:
            return values == self.missing_values
        if values.dtype != object:
            return np.isnan(values)
        try:
            return (values != values) | (values == None)  # noqa: E711
        except TypeError:  # `pd.NA` has no truth value.
            return np.vectorize(lambda v: v is None or _PANDAS_NA.accepts(v) or v != v)(values)

    def _present(self, table: Matrix) -> Iterator[NDArray[Any]]:
        """A copy of the values of each column that are not missing."""
        if not is_sparse(table):
            yield from (column[~self._is_missing(column)] for column in table.T)
            return
        by_column = table.tocsc()
        for stored in np.split(by_column.data, by_column.indptr[1:-1]):
            yield np.append(
                stored[~self._is_missing(stored)], np.zeros(table.shape[0] - len(stored))
            )

    def _statistic(self, values: NDArray[Any]) -> Any:
        if not len(values):
            return np.nan
        if self.strategy == "constant":
            return self._constant(values.dtype)
        if self.strategy == "most_frequent":
            return _mode(values)
        if self.strategy == "median":
            values.sort()
            return float(values[(len(values) - 1) // 2]) / 2 + float(values[len(values) // 2]) / 2
        return self.strategy(values)

    def _constant(self, dtype: np.dtype[Any]) -> Any:
        if self.fill_value is None:
            return "missing_value" if dtype.kind == "O" else 0
        if dtype.kind != "O" and isinstance(self.fill_value, str):
            raise ValueError(
                f"{self._name}: {dtype} needs a number, but fill_value is {self.fill_value!r}"
            )
        return self.fill_value

    def _fills_for(self, table: Matrix) -> NDArray[Any]:
        """The statistics in the table's dtype, unless integers would lose their fractions."""
        fills = self.statistics_
        if table.dtype.kind in "iu":
            with np.errstate(invalid="ignore"):
                whole = fills.astype(table.dtype)
            return whole if (whole == fills)[self._kept].all() else fills
        return fills.astype(table.dtype, copy=False)

    def _replace(self, table: Matrix, fills: Any) -> Matrix:
        if not is_sparse(table):
            if self._marks_nan and table.dtype.kind == "f":
                return _core.fill_nan(table, fills)
            return np.where(self._is_missing(table), fills, table)
        each = np.broadcast_to(fills, table.shape[1])[table.indices]
        return with_values(table, np.where(self._is_missing(table.data), each, table.data))

    def _with_indicators(self, filled: Matrix, gappy: Matrix) -> Matrix:
        if not is_sparse(filled):
            return np.hstack([filled, self._is_missing(gappy)])
        from scipy.sparse import hstack

        marks = with_values(gappy, self._is_missing(gappy.data))
        marks.eliminate_zeros()
        return hstack([filled, marks], format="csr")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_field("statistics_", (self.n_features_in_,), np.float64, np.object_)
        kept = self._check_field("_kept", (None,), np.int64)
        if ((kept < 0) | (kept >= self.n_features_in_)).any():
            raise ValueError(f"{self._name}: _kept must hold positions of columns, but is {kept}")


def _mode(values: NDArray[Any]) -> Any:
    if values.dtype != object:
        distinct, counts = np.unique(values, return_counts=True)
        return distinct[counts.argmax()]
    tally = Counter(values.tolist())
    most = max(tally.values())
    tied = [value for value, count in tally.items() if count == most]
    return min(tied, key=lambda value: (isinstance(value, str), value))
