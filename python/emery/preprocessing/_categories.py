"""What the encoders share: finding a column's categories, and looking values up among them."""

from __future__ import annotations

from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from emery._frames import Coded, split_columns
from emery._inputs import check_column_count
from emery._labels import Codes, encode_labels
from emery._parameters import ARRAY, NONE, Rule, above, check_parameters, integer, one_of
from emery.base import BaseEstimator, Tags, TransformerMixin

if TYPE_CHECKING:
    from numpy.typing import NDArray

UNKNOWN = -1  # As an index, it finds the last entry of a table.
# Up to this many numbers are looked up one by one, which spares NumPy's fixed costs.
_FEW_VALUES = 200


def find_distinct(who: str, column: NDArray[Any]) -> NDArray[Any]:
    """The values in sorted order, followed by None and then NaN if they occur."""
    if column.dtype.kind in "biufmM":
        return np.unique(column, return_counts=True)[0]  # Sorts; without counts it hashes, slowly.
    try:
        distinct = set(column.tolist())
        present = sorted(value for value in distinct if value is not None and value == value)
    except TypeError:
        raise _mixed_types(who, column) from None
    missing: list[Any] = [None] if None in distinct else []
    missing += [np.nan] if len(present) + len(missing) < len(distinct) else []
    if column.dtype == object:
        return np.fromiter(present + missing, object)
    return np.array(present, column.dtype)


def _mixed_types(who: str, column: NDArray[Any]) -> TypeError:
    kinds = sorted({type(value).__name__ for value in column})
    return TypeError(f"{who}: the argument must be all strings or all numbers, but holds {kinds}")


class Categories:
    """The categories of one column. The infrequent ones share a group, after all the others."""

    def __init__(self, values: NDArray[Any], infrequent: Codes | None = None) -> None:
        self.values, self.infrequent = values, infrequent
        nans = (values != values).nonzero()[0]
        self.nan_place = int(nans[-1]) if len(nans) else UNKNOWN
        self.frequent = values
        self.groups = np.arange(len(values))
        if infrequent is not None:
            kept = np.delete(self.groups, infrequent)
            self.frequent = values[kept]
            self.groups[kept], self.groups[infrequent] = np.arange(len(kept)), len(kept)
        self.group_count = len(self.frequent) + (infrequent is not None)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return dict(zip(_keys(self.values), range(len(self.values)), strict=True))

    def find(self, who: str, column: NDArray[Any]) -> Codes:
        """Each value's place among the categories, or UNKNOWN."""
        if len(column) <= _FEW_VALUES or column.dtype.kind not in "biuf":
            return self._look_up(who, column)
        column = np.ascontiguousarray(column)
        if column.dtype.kind != "f" or (np.isfinite(column) & (column == column.round())).all():
            distinct, codes = encode_labels(column)
        else:
            distinct, codes = np.unique(column, return_inverse=True)
        if distinct.dtype == self.values.dtype and np.array_equal(distinct, self.values):
            return codes
        return self._look_up(who, distinct).take(codes)

    def group_names(self) -> list[Any]:
        return [*self.frequent, *["infrequent_sklearn"] * (self.infrequent is not None)]

    def _look_up(self, who: str, column: NDArray[Any]) -> Codes:
        keys = _keys(column)
        try:
            places = np.fromiter(map(self._places.get, keys, repeat(UNKNOWN)), np.int64, len(keys))
        except TypeError:
            raise _mixed_types(who, column) from None
        if self.nan_place != UNKNOWN:
            misses = (places == UNKNOWN).nonzero()[0]
            places[misses[column[misses] != column[misses]]] = self.nan_place
        return places


def _keys(values: NDArray[Any]) -> list[Any]:
    # `tolist` turns a time into an integer that depends on its unit.
    return list(values) if values.dtype.kind in "mM" else values.tolist()


class Encoder(TransformerMixin, BaseEstimator):
    """Learns `categories_` by the parameters that all the encoders have."""

    _rules: ClassVar[dict[str, Rule]] = {
        "categories": one_of("auto") | ARRAY,
        "min_frequency": NONE | integer(1) | above(0, below=1),
        "max_categories": NONE | integer(1),
    }
    _tags = Tags(allow_nan=True, categorical=True, preserves_dtype=("float64",))
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        "categories_",
        "_infrequent",
    )

    categories: Any = "auto"
    min_frequency: float | None = None
    max_categories: int | None = None
    handle_unknown: str

    @property
    def infrequent_categories_(self) -> list[NDArray[Any] | None]:
        self._check_fitted()
        if self.min_frequency is None and self.max_categories is None:
            raise AttributeError(f"{self._name}: neither min_frequency nor max_categories is set")
        return [None if c.infrequent is None else c.values[c.infrequent] for c in self._columns]

    def _fit_categories(self, X: Any, *, pool_nan: bool = True) -> list[Coded]:
        """Set `categories_`, and return the columns of X."""
        check_parameters(self, self._rules)
        self._mark_unfitted()
        columns = split_columns(self._name, X)
        automatic = isinstance(self.categories, str)
        if automatic:
            self.categories_ = [find_distinct(self._name, column.values) for column in columns]
        else:
            self.categories_ = self._given_categories(columns)
        self._columns = [Categories(values) for values in self.categories_]
        self._infrequent: list[Codes | None] = [None] * len(columns)
        if not automatic and self.handle_unknown == "error":
            self._encode(columns, "fit")
        if self.min_frequency is not None or self.max_categories is not None:
            pairs = zip(self._columns, columns, strict=True)
            self._infrequent = [self._find_infrequent(*pair, pool_nan) for pair in pairs]
            self._columns = list(map(Categories, self.categories_, self._infrequent))
        return columns

    def _given_categories(self, columns: list[Coded]) -> list[NDArray[Any]]:
        if len(self.categories) != len(columns):
            raise ValueError(
                f"{self._name}: categories must have a list for each of the {len(columns)} "
                f"features, but has {len(self.categories)}"
            )
        found = []
        for given, (column, _) in zip(self.categories, columns, strict=True):
            values = np.array(given, dtype=object if column.dtype.kind in "OUT" else None)
            if values.ndim != 1 or not 0 < len(values) == len(set(values.tolist())):
                raise ValueError(f"{self._name}: categories must be distinct values, not {given!r}")
            found.append(values)
        return found

    def _find_infrequent(
        self, categories: Categories, column: Coded, pool_nan: bool
    ) -> Codes | None:
        size = len(categories.values)
        places = column.spread(categories.find(self._name, column.values))
        counts = np.bincount(places + 1, minlength=size + 1)[1:]
        ranked = counts.argsort(kind="stable")
        if not pool_nan:
            ranked = ranked[ranked != categories.nan_place]
        least = self.min_frequency or 0
        rare = int((counts[ranked] < (least * column.rows if least < 1 else least)).sum())
        if self.max_categories is not None and len(ranked) - rare >= self.max_categories:
            rare = len(ranked) - self.max_categories + 1
        return np.sort(ranked[:rare]) if rare else None

    def _new_columns(self, X: Any) -> list[Coded]:
        self._check_fitted()
        self._check_column_names(X)
        columns = split_columns(self._name, X)
        check_column_count(self._name, self.n_features_in_, len(columns))
        return columns

    def _encode(self, columns: list[Coded], stage: str = "transform") -> Codes:
        """Each value's place among its column's categories, (features, samples)."""
        who, codes = self._name, np.empty((len(columns), columns[0].rows), np.int64)
        for index, (categories, column) in enumerate(zip(self._columns, columns, strict=True)):
            codes[index] = column.spread(categories.find(who, column.values))
        if self.handle_unknown == "error" and codes.min() == UNKNOWN:
            raise ValueError(self._describe_unknown(columns, codes, stage))
        return codes

    def _describe_unknown(self, columns: list[Coded], codes: Codes, stage: str) -> str:
        index = int(codes.min(axis=1).argmin())
        values = columns[index].spread(columns[index].values)
        unknown = list(dict.fromkeys(values[codes[index] == UNKNOWN].tolist()))
        return (
            f"{self._name}: Found unknown categories {unknown[:10]} "
            f"in column {index} during {stage}"
        )

    def _decode(self, groups: list[Codes]) -> NDArray[Any]:
        """The table that holds these groups, with None for UNKNOWN."""
        dtypes = {values.dtype for values in self.categories_}
        plain = (
            len({dtype.kind in "biuf" for dtype in dtypes}) == 1
            and all(infrequent is None for infrequent in self._infrequent)
            and all(found.min() != UNKNOWN for found in groups)
        )
        table = np.empty(
            (len(groups[0]), len(groups)), np.result_type(*dtypes) if plain else object
        )
        for index, column in enumerate(self._columns):
            names = column.values if plain else np.fromiter([*column.group_names(), None], object)
            table[:, index] = names[groups[index]]
        return table

    def _check_loaded(self) -> None:
        super()._check_loaded()
        for name in ("categories_", "_infrequent"):
            if len(getattr(self, name, ())) != self.n_features_in_:
                raise ValueError(f"{self._name}: {name} must have an entry for each feature")
        if not all(isinstance(v, np.ndarray) and v.ndim == 1 for v in self.categories_):
            raise ValueError(f"{self._name}: categories_ must be vectors")
        self._columns = list(map(Categories, self.categories_, self._infrequent))


class Translation:
    """Turns the places that `Encoder._encode` finds into outputs, through a table for each column.

    A table has an entry for each category, and a last one for unknown values.
    """

    def __init__(self, tables: list[NDArray[Any]]) -> None:
        # Joined, each table's last entry comes first, one before the place where it starts.
        self._entries = np.concatenate([part for t in tables for part in (t[-1:], t[:-1])])
        self._starts = np.cumsum([1, *map(len, tables[:-1])])[:, None]

    def __call__(self, codes: Codes) -> NDArray[Any]:
        """(samples, features), from codes (features, samples), which are overwritten."""
        codes += self._starts
        return np.ascontiguousarray(self._entries.take(codes).T)


def indicator_matrix(places: NDArray[Any], width: int, dtype: Any, sparse: bool) -> Any:
    """Row i has a 1 at each of `places[i]` that is not UNKNOWN."""
    rows, each = places.shape
    columns, starts = places.reshape(-1), np.arange(0, places.size + 1, each)
    if columns.min() == UNKNOWN:
        known = places != UNKNOWN
        columns, starts = places[known], np.append(0, known.sum(axis=1).cumsum())
    if not sparse:
        dense = np.zeros((rows, width), dtype)
        dense.put(columns + (np.arange(rows) * width).repeat(starts[1:] - starts[:-1]), 1)
        return dense
    from scipy.sparse import csr_matrix

    index = np.int32 if max(width, places.size) < 2**31 else np.int64
    parts = np.ones(len(columns), dtype), columns.astype(index, copy=False), starts.astype(index)
    return csr_matrix(parts, (rows, width))
