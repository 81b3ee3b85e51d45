from __future__ import annotations

from typing import Any, Self

import numpy as np

from emery._frames import as_values
from emery._labels import Codes, Labels, check_labels
from emery.base import BaseEstimator
from emery.preprocessing._categories import UNKNOWN, Categories, find_distinct


class LabelEncoder(BaseEstimator):
    """Number the distinct values of a vector in sorted order, which `classes_` lists.

    >>> encoder = LabelEncoder()
    >>> encoder.fit_transform(["dog", "cat", "dog"]).tolist()
    [1, 0, 1]
    >>> encoder.inverse_transform([0]).tolist()
    ['cat']
    """

    _saved_fields = ("classes_",)

    def fit(self, y: Any) -> Self:
        """Find the distinct values of y, (samples,)."""
        self.classes_ = find_distinct(self._name, self._as_vector(y))
        return self

    def transform(self, y: Any) -> Codes:
        """The place of each value in `classes_`."""
        self._check_fitted()
        values = self._as_vector(y)
        codes = Categories(self.classes_).find(self._name, values)
        if codes.min(initial=0) == UNKNOWN:
            unseen = find_distinct(self._name, values[codes == UNKNOWN])
            raise ValueError(f"{self._name}: y contains previously unseen labels: {unseen[:10]}")
        return codes

    def fit_transform(self, y: Any) -> Codes:
        """Fit, and number the same values."""
        values = self._as_vector(y)
        return self.fit(values).transform(values)

    def inverse_transform(self, y: Any) -> Labels:
        """The values that these numbers stand for."""
        self._check_fitted()
        codes, count = self._as_vector(y), len(self.classes_)
        if len(codes):
            codes = check_labels(self._name, codes)
            if codes.dtype.kind not in "biuf" or not 0 <= codes.min() <= codes.max() < count:
                raise ValueError(f"{self._name}: y must be from 0 to {count - 1}, but is {codes}")
        return self.classes_.take(codes.astype(np.intp, copy=False))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.target_tags.one_d_labels = False, True
        return tags

    def _as_vector(self, y: Any) -> Labels:
        values = as_values(y)
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"{self._name}: y must have shape (samples,), but has {values.shape}")
        return values.reshape(-1)

    def _check_loaded(self) -> None:
        self._check_classes()
