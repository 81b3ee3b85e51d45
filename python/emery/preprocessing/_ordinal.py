from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._inputs import check_column_count, check_matrix
from emery._parameters import NAN, NONE, NUMBER_TYPE, Rule, integer, one_of
from emery.base import OneToOneFeatureMixin
from emery.preprocessing._categories import UNKNOWN, Encoder, Translation

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CODE = integer(-(2**53)) | NAN


class OrdinalEncoder(OneToOneFeatureMixin, Encoder):
    """Replace each category by its place among those of its column.

    Args:
        categories: "auto" sorts them. Otherwise, a list of each column's categories in order.
        dtype: The result's.
        handle_unknown: A value that the fit did not see is an "error" or, with
            "use_encoded_value", becomes `unknown_value`.
        unknown_value: An integer that is no category's number, or NaN.
        encoded_missing_value: What NaN becomes, if the fit saw any.
        min_frequency, max_categories: As for `OneHotEncoder`; infrequent categories share a number.

    Attributes:
        categories_: The categories of each column.
        infrequent_categories_: The infrequent ones of each column, or None.

    >>> OrdinalEncoder(categories=[["low", "high"]]).fit_transform([["high"], ["low"]]).tolist()
    [[1.0], [0.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = Encoder._rules | {
        "dtype": NUMBER_TYPE,
        "handle_unknown": one_of("error", "use_encoded_value"),
        "unknown_value": NONE | _CODE,
        "encoded_missing_value": _CODE,
    }

    def __init__(
        self,
        *,
        categories: Any = "auto",
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        unknown_value: float | None = None,
        encoded_missing_value: float = np.nan,
        min_frequency: float | None = None,
        max_categories: int | None = None,
    ) -> None:
        self.categories = categories
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.unknown_value = unknown_value
        self.encoded_missing_value = encoded_missing_value
        self.min_frequency = min_frequency
        self.max_categories = max_categories

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the categories of each column of X, (samples, features)."""
        features = len(self._fit_categories(X, pool_nan=False))
        self._plan()
        return self._end_fit(X, features)

    def transform(self, X: Any) -> Any:
        """The numbers of the categories, (samples, features)."""
        codes = self._encode(self._new_columns(X))
        return self._as_output(self._translate(codes), X)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """The categories, (samples, features), with None for `unknown_value`."""
        self._check_fitted()
        matrix = check_matrix(self._name, X, dtype=np.float64, allow_nan=True)
        check_column_count(self._name, self.n_features_in_, matrix.shape[1])
        groups = []
        for index, (column, table) in enumerate(zip(self._columns, self._tables, strict=True)):
            # Where two share a number, the missing category prevails over the unknown.
            order = table.argsort(kind="stable")
            places = order[table[order].searchsorted(matrix[:, index]).clip(max=len(table) - 1)]
            if not np.array_equal(table[places], matrix[:, index], equal_nan=True):
                raise ValueError(f"{self._name}: column {index} may hold only {np.unique(table)}")
            groups.append(np.append(column.groups, UNKNOWN)[places])
        return self._decode(groups)

    def _plan(self) -> None:
        if (self.unknown_value is None) != (self.handle_unknown == "error"):
            raise ValueError(
                f"{self._name}: unknown_value goes with handle_unknown='use_encoded_value', "
                f"but they are {self.unknown_value} and {self.handle_unknown!r}"
            )
        self._tables = []
        for column in self._columns:
            table = np.array([*column.groups.tolist(), self.unknown_value or 0], np.float64)
            has_nan = column.nan_place != UNKNOWN
            used = column.group_count - has_nan
            self._check_unused("unknown_value", used)
            if has_nan:
                self._check_unused("encoded_missing_value", used)
                table[:-1] -= column.groups > column.groups[column.nan_place]
                table[column.nan_place] = self.encoded_missing_value
            self._tables.append(table)
        numbers = np.concatenate(self._tables)
        with np.errstate(invalid="ignore", over="ignore"):
            if not np.array_equal(numbers.astype(self.dtype), numbers, equal_nan=True):
                raise ValueError(
                    f"{self._name}: dtype must hold the numbers {np.unique(numbers)}, "
                    f"but is {np.dtype(self.dtype)}"
                )
        self._translate = Translation([table.astype(self.dtype) for table in self._tables])

    def _check_unused(self, name: str, used: int) -> None:
        value = getattr(self, name)
        if value is not None and 0 <= value < used:
            raise ValueError(f"{self._name}: {name} is {value}, which is also a category's number")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._plan()
