"""The mixins that say what kind of prediction an estimator makes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from emery import _sklearn
from emery._inputs import Floats, check_targets
from emery._labels import Codes, Labels, check_labels, encode_labels, find_labels, require_targets
from emery.exceptions import DataConversionWarning

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray


class ClassifierMixin:
    """Gives `score` to an estimator whose `predict` returns labels."""

    _estimator_type = "classifier"

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows of X whose label is predicted rightly."""
        from emery.metrics import accuracy_score

        return accuracy_score(y, self.predict(X), sample_weight=sample_weight)

    def _encode_labels(self: Any, y: Any, rows: int, least: int = 2) -> tuple[Labels, Codes]:
        """Check the training labels, and return `classes, codes`, where y is `classes[codes]`."""
        classes, codes = encode_labels(self._check_labels(y, rows))
        if len(classes) < least:
            raise ValueError(f"{self._name}: needs two classes, but y has one class, {classes[0]}")
        return classes, codes

    def _encode_outputs(self: Any, y: Any, rows: int, least: int = 2) -> tuple[list[Labels], Codes]:
        """Encode a y that may have several columns: the classes of each, and (rows, outputs)."""
        given = np.asarray(require_targets(self._name, y))
        if given.ndim == 2 and given.shape[1]:
            least = least if given.shape[1] == 1 else 1  # One output of many may be constant.
            encoded = [self._encode_labels(column, rows, least) for column in given.T]
            return [classes for classes, _ in encoded], np.stack([c for _, c in encoded], axis=1)
        classes, codes = self._encode_labels(given, rows, least)
        return [classes], codes[:, None]

    def _encode_batch(self: Any, y: Any, rows: int, classes: Any) -> tuple[Labels, Codes]:
        """Encode labels for `partial_fit`, whose first call must list all the classes."""
        known = getattr(self, "classes_", None)
        if classes is not None:
            listed = np.unique(check_labels(self._name, classes, "classes"))
            if known is not None and not np.array_equal(known, listed):
                raise ValueError(
                    f"{self._name}: classes were {known} at first, but are now {listed}"
                )
            known = listed
        if known is None:
            raise ValueError(
                f"{self._name}: classes must be passed on the first call to partial_fit"
            )
        return known, find_labels(self._name, self._check_labels(y, rows), known)

    def _check_labels(self: Any, y: Any, rows: int) -> Labels:
        given = np.asarray(require_targets(self._name, y))
        labels = check_labels(self._name, given, rows=rows)
        if given.ndim == 2:
            _warn_of_column()
        return labels


class RegressorMixin:
    """Gives `score` to an estimator whose `predict` returns numbers."""

    _estimator_type = "regressor"

    def score(self: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R²: the share of the variance of y that is explained, averaged over the outputs."""
        from emery.metrics import r2_score

        return float(
            r2_score(require_targets(self._name, y), self.predict(X), sample_weight=sample_weight)
        )

    def _check_targets(self: Any, y: Any, rows: int, dtype: DTypeLike = np.float64) -> Floats:
        """Return y as finite numbers: (rows,) or, if the tags allow it, (rows, outputs)."""
        targets = check_targets(self._name, require_targets(self._name, y), rows, dtype)
        if targets.ndim == 1 or self._tags.multi_output:
            return targets
        if targets.shape[1] > 1:
            raise ValueError(f"{self._name}: y must have shape ({rows},), but has {targets.shape}")
        _warn_of_column()
        return targets[:, 0]


class ClusterMixin:
    """Gives `fit_predict` to an estimator whose `fit` sets `labels_`."""

    _estimator_type = "clusterer"

    def fit_predict(self: Any, X: Any, y: Any = None, **fit_params: Any) -> NDArray[np.int32]:
        """Fit, and return each row's cluster."""
        return cast("NDArray[np.int32]", self.fit(X, y, **fit_params).labels_)


class OutlierMixin:
    """Gives `fit_predict` to an estimator whose `predict` returns -1 for outliers and else 1."""

    _estimator_type = "outlier_detector"

    def fit_predict(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit, and judge the same rows."""
        return self.fit(X, **fit_params).predict(X)


def is_classifier(estimator: object) -> bool:
    """Whether an estimator, Emery's or scikit-learn's, predicts labels."""
    return _sklearn.estimator_type(estimator) == "classifier"


def is_regressor(estimator: object) -> bool:
    """Whether an estimator, Emery's or scikit-learn's, predicts numbers."""
    return _sklearn.estimator_type(estimator) == "regressor"


def _warn_of_column() -> None:
    message = "A column-vector y was passed when a 1d array was expected; pass y.ravel()"
    _sklearn.warn(DataConversionWarning, message)
