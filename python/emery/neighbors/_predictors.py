from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats
from emery._labels import Labels
from emery._parameters import CALLABLE, NONE, Rule, one_of
from emery.base import ClassifierMixin, RegressorMixin
from emery.neighbors._index import Rows
from emery.neighbors._nearest import NeighborsBase


class _NeighborsPredictor(NeighborsBase):
    _rules: ClassVar[Mapping[str, Rule]] = {
        **NeighborsBase._rules,
        "weights": one_of("uniform", "distance") | CALLABLE | NONE,
    }

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str | Callable[[Floats], Any] | None = "uniform",
        algorithm: str = "auto",
        leaf_size: int = 30,
        p: float = 2,
        metric: str = "minkowski",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.algorithm = algorithm
        self.leaf_size = leaf_size
        self.p = p
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def _consult(self, X: Any) -> tuple[Rows, Floats]:
        """Each query's neighbours, and their weights."""
        distances, rows = self.kneighbors(X)
        if callable(self.weights):
            weights = np.asarray(self.weights(distances), np.float64)
            if weights.shape != rows.shape or not weights.sum(axis=1).all():
                raise ValueError(
                    f"{self._name}: the weights must have shape {rows.shape} and no row of zeros, "
                    f"but are {weights}"
                )
            return rows, weights
        if self.weights != "distance":
            return rows, np.ones(rows.shape)
        # Relative to the nearest, so that nothing overflows and exact matches take all the weight.
        nearest = distances[:, :1]
        return rows, np.divide(
            nearest, distances, out=np.ones(rows.shape), where=distances > nearest
        )


class KNeighborsClassifier(ClassifierMixin, _NeighborsPredictor):
    """Predicts the label with the most votes among the nearest training rows.

    Votes are "uniform", inverse to the "distance", or a function of the distances. A tied vote goes
    to the first class. y may have a column for each of several outputs.

    >>> KNeighborsClassifier(3).fit([[0], [1], [5], [6]], list("aabb")).predict([[2], [4]])
    array(['a', 'b'], dtype='<U1')
    """

    _saved_fields = (*NeighborsBase._saved_fields, "classes_", "_y")

    def fit(self, X: Any, y: Any) -> Self:
        """Remember X, of shape (samples, features), and its labels."""
        points = self._begin_fit(X)
        if np.asarray(y).shape[1:] == (1,):
            y = self._check_labels(y, points.shape[0])
        classes, codes = self._encode_outputs(y, points.shape[0], least=1)
        self._remember(points)
        self._y = codes
        self.outputs_2d_ = len(classes) > 1
        self.classes_: Any = classes if self.outputs_2d_ else classes[0]
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> Labels:
        """Labels, of shape (queries,) or (queries, outputs)."""
        pairs = zip(self._votes(X), self._all_classes(), strict=True)
        labels: list[Labels] = [classes[votes.argmax(axis=1)] for votes, classes in pairs]
        return np.stack(labels, axis=1) if self.outputs_2d_ else labels[0]

    def predict_proba(self, X: Any) -> Any:
        """Shares of the votes, (queries, classes), or a list of those for several outputs."""
        shares = [votes / votes.sum(axis=1, keepdims=True) for votes in self._votes(X)]
        return shares if self.outputs_2d_ else shares[0]

    def _all_classes(self) -> list[Labels]:
        return self.classes_ if self.outputs_2d_ else [self.classes_]

    def _votes(self, X: Any) -> list[Any]:
        rows, weights = self._consult(X)
        queries = np.arange(len(rows))[:, None]
        return [
            np.bincount(
                (queries * size + codes[rows]).ravel(), weights.ravel(), len(rows) * size
            ).reshape(-1, size)
            for codes, size in zip(self._y.T, map(len, self._all_classes()), strict=True)
        ]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self.outputs_2d_ = isinstance(getattr(self, "classes_", None), list)
        sizes = list(map(np.size, self.classes_)) if self.outputs_2d_ else [self._check_classes()]
        codes = self._check_field("_y", (self.n_samples_fit_, len(sizes)), np.int64)
        if ((codes < 0) | (codes >= sizes)).any():
            raise ValueError(f"{self._name}: the saved labels are not all among classes_")


class KNeighborsRegressor(RegressorMixin, _NeighborsPredictor):
    """Predicts the mean target of the nearest training rows.

    Their weights are "uniform", inverse to the "distance", or a function of the distances.

    >>> KNeighborsRegressor(2).fit([[0], [1], [5]], [10, 20, 90]).predict([[2]])
    array([15.])
    """

    _saved_fields = (*NeighborsBase._saved_fields, "_y")

    def fit(self, X: Any, y: Any) -> Self:
        """Remember X, of shape (samples, features), and y, (samples,) or (samples, outputs)."""
        points = self._begin_fit(X)
        targets = self._check_targets(y, points.shape[0])
        self._remember(points)
        self._y = targets
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> Floats:
        """Targets, of shape (queries,) or (queries, outputs)."""
        rows, weights = self._consult(X)
        means: Floats = (
            np.einsum("qk,qk...->...q", weights, self._y[rows]) / weights.sum(axis=1)
        ).T
        return means

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._y = self._check_targets(getattr(self, "_y", None), self.n_samples_fit_)
