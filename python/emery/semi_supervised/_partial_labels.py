"""Labels of which some are missing."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._labels import Labels
from emery.base import BaseEstimator, ClassifierMixin

if TYPE_CHECKING:
    from numpy.typing import NDArray

UNLABELLED = -1


class SemiSupervised(ClassifierMixin, BaseEstimator):
    def _check_partial_labels(self, y: Any, rows: int) -> tuple[Labels, NDArray[np.bool_]]:
        """Return y, with a real label standing in for each -1, and which rows have their own."""
        given = np.asarray(y)
        if given.dtype.kind in "US" and isinstance(y, list | tuple):
            given = np.array(y, dtype=object)  # NumPy has made "-1" of -1.
        if given.dtype.kind in "US" and (given.astype(str) == str(UNLABELLED)).any():
            raise ValueError(
                f"{self._name}: y has dtype {given.dtype} and holds the string '-1'; to mark "
                "unlabelled rows among strings, use dtype object and the number -1"
            )
        missing = (
            np.array([_is_mark(label) for label in given.flat], bool)
            if given.dtype == object
            else given == UNLABELLED
        )
        if given.size and missing.all():
            raise ValueError(f"{self._name}: needs a labelled row, but every label in y is -1")
        if missing.any():
            given = np.where(missing.reshape(given.shape), given.flat[missing.argmin()], given)
        return self._check_labels(None if y is None else given, rows), ~missing.ravel()


def _is_mark(label: Any) -> bool:
    """Comparing a whole array would fail on pandas' NA."""
    return isinstance(label, int | float | np.number) and bool(label == UNLABELLED)
