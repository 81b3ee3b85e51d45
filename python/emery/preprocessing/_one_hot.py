from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._inputs import Names, check_column_count, check_matrix, is_sparse
from emery._parameters import ARRAY, BOOLEAN, CALLABLE, NONE, NUMBER_TYPE, Rule, one_of
from emery.preprocessing._categories import (
    UNKNOWN,
    Categories,
    Encoder,
    Translation,
    indicator_matrix,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray


class OneHotEncoder(Encoder):
    """Give each category of each column its own column of zeros and ones.

    None and NaN are categories too.

    Args:
        categories: "auto", or a list of the categories of each column.
        drop: The category of each column that gets none: "first", "if_binary", a list, or None.
        sparse_output: Whether the result is a CSR matrix.
        dtype: The result's.
        handle_unknown: A value that the fit did not see is an "error", or all zeros ("ignore").
            "infrequent_if_exist" counts it as infrequent where any category is, and "warn" also
            warns.
        min_frequency: Categories with fewer rows, or a smaller share of them, are infrequent, and
            share one column.
        max_categories: The most columns for one feature; the rarest categories become infrequent.
        feature_name_combiner: "concat", or a function of (feature, category) that gives a name.

    Attributes:
        categories_: The categories of each column.
        drop_idx_: The place of each column's dropped category, or None.
        infrequent_categories_: The infrequent ones of each column, or None.

    >>> encoder = OneHotEncoder(sparse_output=False).fit([["red"], ["blue"]])
    >>> encoder.transform([["red"]]).tolist(), encoder.get_feature_names_out().tolist()
    ([[0.0, 1.0]], ['x0_blue', 'x0_red'])
    """

    _rules: ClassVar[dict[str, Rule]] = Encoder._rules | {
        "drop": NONE | one_of("first", "if_binary") | ARRAY,
        "sparse_output": BOOLEAN,
        "dtype": NUMBER_TYPE,
        "handle_unknown": one_of("error", "ignore", "infrequent_if_exist", "warn"),
        "feature_name_combiner": one_of("concat") | CALLABLE,
    }

    def __init__(
        self,
        *,
        categories: Any = "auto",
        drop: Any = None,
        sparse_output: bool = True,
        dtype: Any = np.float64,
        handle_unknown: str = "error",
        min_frequency: float | None = None,
        max_categories: int | None = None,
        feature_name_combiner: Any = "concat",
    ) -> None:
        self.categories = categories
        self.drop = drop
        self.sparse_output = sparse_output
        self.dtype = dtype
        self.handle_unknown = handle_unknown
        self.min_frequency = min_frequency
        self.max_categories = max_categories
        self.feature_name_combiner = feature_name_combiner

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the categories of each column of X, (samples, features)."""
        features = len(self._fit_categories(X))
        self._plan()
        return self._end_fit(X, features)

    def transform(self, X: Any) -> Any:
        """The indicators, (samples, outputs)."""
        columns = self._new_columns(X)
        codes = self._encode(columns)
        # With a dropped category, all zeros would pass for that one.
        silent = self.handle_unknown == "error" or (
            self.handle_unknown != "warn" and self.drop is None
        )
        if not silent and codes.min() == UNKNOWN:
            _sklearn.warn(UserWarning, self._describe_unknown(columns, codes, "transform"))
        places = self._translate(codes)
        result = indicator_matrix(places, self._bounds[-1], self.dtype, self.sparse_output)
        return self._as_output(result, X)

    def inverse_transform(self, X: Any) -> NDArray[Any]:
        """The categories, (samples, features). All zeros are the dropped category, or else None."""
        self._check_fitted()
        matrix = check_matrix(self._name, X, sparse=True)
        check_column_count(self._name, self._bounds[-1], matrix.shape[1])
        matrix = matrix.tocsc() if is_sparse(matrix) else matrix
        groups = []
        for index, dropped in enumerate(self._dropped):
            block = matrix[:, self._bounds[index] : self._bounds[index + 1]]
            found = np.full(matrix.shape[0], UNKNOWN if dropped is None else dropped)
            rows, places = block.nonzero()
            if len(np.unique(rows)) < len(rows):  # Scores, rather than indicators.
                places = np.asarray(block.argmax(axis=1)).ravel()[rows]
            found[rows] = places if dropped is None else places + (places >= dropped)
            if self.handle_unknown == "error" and found.min() == UNKNOWN:
                raise ValueError(
                    f"{self._name}: row {found.argmin()} is all zeros for feature {index}, "
                    "which stands for no category"
                )
            groups.append(found)
        return self._decode(groups)

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """Names such as "colour_red"."""
        features = self._input_names(input_features)
        combine = (
            self.feature_name_combiner if callable(self.feature_name_combiner) else "{}_{!s}".format
        )
        names = [
            combine(feature, category)
            for feature, column, dropped in zip(features, self._columns, self._dropped, strict=True)
            for group, category in enumerate(column.group_names())
            if group != dropped
        ]
        return np.array(names, dtype=object)

    def _plan(self) -> None:
        self._dropped = self._groups_to_drop()
        self._bounds, tables = [0], []
        pools_unknown = self.handle_unknown in ("infrequent_if_exist", "warn")
        for column, dropped in zip(self._columns, self._dropped, strict=True):
            start, pooled = self._bounds[-1], pools_unknown and column.infrequent is not None
            outputs = [*range(start, start + column.group_count - (dropped is not None)), UNKNOWN]
            self._bounds.append(start + len(outputs) - 1)
            if dropped is not None:
                outputs.insert(dropped, UNKNOWN)
            groups = [*column.groups.tolist(), column.group_count - 1 if pooled else UNKNOWN]
            tables.append(np.array([outputs[group] for group in groups], np.int32))
        self._translate = Translation(tables)
        places = [
            None if dropped is None else int((column.groups == dropped).argmax())
            for column, dropped in zip(self._columns, self._dropped, strict=True)
        ]
        self.drop_idx_ = None if self.drop is None else np.array(places, dtype=object)

    def _groups_to_drop(self) -> list[int | None]:
        if self.drop is None:
            return [None] * len(self._columns)
        if isinstance(self.drop, str):
            return [
                0 if self.drop == "first" or c.group_count == 2 else None for c in self._columns
            ]
        if len(self.drop) != len(self._columns):
            raise ValueError(
                f"{self._name}: drop must name a category for each of the {len(self._columns)} "
                f"features, but names {len(self.drop)}"
            )
        return list(map(self._group_of, self._columns, self.drop))

    def _group_of(self, column: Categories, category: Any) -> int:
        place = column.find(self._name, np.array([category], dtype=object))[0]
        if place == UNKNOWN or column.groups[place] == len(column.frequent):
            raise ValueError(
                f"{self._name}: drop needs one of {column.frequent}, but got {category!r}"
            )
        return int(column.groups[place])

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._plan()
