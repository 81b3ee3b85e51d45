from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._inputs import Names
from emery._labels import Codes
from emery._parameters import BOOLEAN, NONE, NUMBER_TYPE, Rule, integer, one_of
from emery.preprocessing._categories import UNKNOWN, Encoder, indicator_matrix

if TYPE_CHECKING:
    from numpy.typing import NDArray


class FeatureCross(Encoder):
    """Give each combination of categories that the fit saw its own column of zeros and ones.

    A linear model can then learn an effect of "red and large" that is neither's alone. Choose the
    columns to cross with a `ColumnTransformer`.

    Args:
        degree: Crosses every set of this many columns. By default, all of them together.
        min_count: Combinations with fewer training rows get no column, and encode as zeros.
        handle_unknown: A category that the fit did not see encodes as zeros ("ignore"), or is an
            "error". A new combination of known categories always encodes as zeros.
        sparse_output: Whether the result is a CSR matrix.
        dtype: The result's.

    Attributes:
        categories_: The categories of each column.
        combinations_: For each set of columns, (combinations, degree) places in their categories.

    >>> cross = FeatureCross(sparse_output=False).fit([["red", "S"], ["blue", "L"], ["red", "L"]])
    >>> cross.get_feature_names_out(["colour", "size"]).tolist()
    ['colour_blue*size_L', 'colour_red*size_L', 'colour_red*size_S']
    >>> cross.transform([["red", "L"], ["blue", "S"]]).tolist()
    [[0.0, 1.0, 0.0], [0.0, 0.0, 0.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "degree": NONE | integer(1),
        "min_count": integer(1),
        "handle_unknown": one_of("ignore", "error"),
        "sparse_output": BOOLEAN,
        "dtype": NUMBER_TYPE,
    }
    _saved_fields = (*Encoder._saved_fields, "combinations_")

    def __init__(
        self,
        degree: int | None = None,
        *,
        min_count: int = 1,
        handle_unknown: str = "ignore",
        sparse_output: bool = True,
        dtype: Any = np.float64,
    ) -> None:
        self.degree = degree
        self.min_count = min_count
        self.handle_unknown = handle_unknown
        self.sparse_output = sparse_output
        self.dtype = dtype

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the combinations in X, (samples, features)."""
        codes = self._encode(self._fit_categories(X))
        if (self.degree or 1) > len(codes):
            raise ValueError(
                f"{self._name}: degree={self.degree} needs as many columns, "
                f"but n_features={len(codes)}"
            )
        self.combinations_ = []
        for crossed in self._crossed():
            keys = self._keys(crossed, codes[crossed])
            _, rows, counts = np.unique(keys, return_index=True, return_counts=True)
            self.combinations_.append(codes[:, rows[counts >= self.min_count]][crossed].T)
        self._plan()
        return self._end_fit(X, len(codes))

    def transform(self, X: Any) -> Any:
        """The indicators, (samples, outputs)."""
        codes = self._encode(self._new_columns(X))
        places, width = np.full((codes.shape[1], len(self._known)), UNKNOWN), 0
        for index, (crossed, known) in enumerate(zip(self._crossed(), self._known, strict=True)):
            if len(known):
                keys = self._keys(crossed, codes[crossed])
                nearest = np.minimum(known.searchsorted(keys), len(known) - 1)
                places[:, index] = np.where(known[nearest] == keys, width + nearest, UNKNOWN)
                width += len(known)
        return self._as_output(indicator_matrix(places, width, self.dtype, self.sparse_output), X)

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """Names such as "colour_red*size_L"."""
        features = self._input_names(input_features)
        names = [
            "*".join(
                f"{features[i]}_{self.categories_[i][j]!s}"
                for i, j in zip(crossed, row, strict=True)
            )
            for crossed, rows in zip(self._crossed(), self.combinations_, strict=True)
            for row in rows
        ]
        return np.array(names, dtype=object)

    def _crossed(self) -> list[list[int]]:
        features = len(self.categories_)
        return list(map(list, itertools.combinations(range(features), self.degree or features)))

    def _keys(self, crossed: list[int], codes: Codes) -> NDArray[Any]:
        """One value for each combination in `codes`, (degree, samples), that sorts as they do."""
        sizes = [len(self.categories_[index]) + 1 for index in crossed]
        if math.prod(sizes) < 2**62:
            keys: NDArray[Any] = np.array(
                [math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
            ) @ (codes + 1)
            return keys
        return np.ascontiguousarray(codes.T + 1, ">u4").view(f"S{4 * len(sizes)}")[:, 0]

    def _plan(self) -> None:
        pairs = zip(self._crossed(), self.combinations_, strict=True)
        self._known = [self._keys(crossed, rows.T) for crossed, rows in pairs]
        if not any(map(len, self._known)):
            raise ValueError(f"{self._name}: no combination has min_count={self.min_count} rows")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        features = self.n_features_in_
        if len(getattr(self, "combinations_", ())) != math.comb(features, self.degree or features):
            raise ValueError(f"{self._name}: combinations_ must have an entry for each cross")
        self._plan()
