"""Gradient boosting on histograms."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from emery._inputs import Floats, check_weights
from emery._labels import find_labels, weigh_rows
from emery._parameters import (
    CLASS_WEIGHT,
    NONE,
    Rule,
    Seed,
    above,
    one_of,
)
from emery.base import ClassifierMixin, RegressorMixin
from emery.ensemble._boosting_base import Boosting
from emery.ensemble._objective import Loss, Rows
from emery.tree._base import check_counts

if TYPE_CHECKING:
    from numpy.typing import NDArray


class HistGradientBoostingClassifier(ClassifierMixin, Boosting):
    """Adds up small trees, each fitted to the gradient of the log loss of those before it.

    X may hold NaN and categorical columns. Numbers are first cut into `max_bins` quantiles.

    >>> X, y = emery.datasets.load_iris(return_X_y=True)
    >>> HistGradientBoostingClassifier(max_iter=20).fit(X, y).predict(X[::50])
    array([0, 1, 2])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Boosting._rules,
        "loss": one_of("log_loss"),
        "class_weight": CLASS_WEIGHT,
    }

    class_weight: Any

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Seed = None,
        class_weight: Any = None,
    ) -> None:
        self._keep(locals())

    def decision_function(self, X: Any) -> Floats:
        """The log odds of the second class, (rows,), or with more classes (rows, classes)."""
        return _squeeze(self._scores(self._check_new_data(X)))

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, as (rows, classes)."""
        return _probabilities(self._scores(self._check_new_data(X)))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """What `decision_function` would give after each iteration."""
        return map(_squeeze, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """What `predict_proba` would give after each iteration."""
        return map(_probabilities, self._staged_scores(X))

    def _read_rows(self, x: Floats, y: Any, sample_weight: Any, *, is_first: bool) -> Rows:
        if is_first:
            self.classes_, codes = self._encode_labels(y, len(x))
        else:
            codes = find_labels(self._name, self._check_labels(y, len(x)), self.classes_)
        weights = weigh_rows(self._name, self.class_weight, self.classes_, codes, sample_weight)
        loss = Loss("multiclass", len(self.classes_)) if len(self.classes_) > 2 else Loss("binary")
        return Rows(loss, x, codes.astype(np.float64), weights)

    def _answer(self, scores: Floats) -> NDArray[Any]:
        best = scores.argmax(axis=1) if scores.shape[1] > 1 else scores[:, 0] > 0
        return self.classes_.take(best)


class HistGradientBoostingRegressor(RegressorMixin, Boosting):
    """Adds up small trees, each fitted to the gradient of the loss of those before it.

    X may hold NaN and categorical columns. Numbers are first cut into `max_bins` quantiles.

    >>> X = np.linspace(0, 3, 1000)[:, None]
    >>> HistGradientBoostingRegressor().fit(X, X[:, 0] ** 2).predict([[2]]).round()
    array([4.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **Boosting._rules,
        "loss": one_of("squared_error", "absolute_error", "quantile", "poisson", "gamma"),
        "quantile": NONE | above(0, below=1),
    }

    quantile: float | None

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: None = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Seed = None,
    ) -> None:
        self._keep(locals())

    def _read_rows(self, x: Floats, y: Any, sample_weight: Any, *, is_first: bool) -> Rows:
        targets, loss = self._check_targets(y, len(x)), Loss(self.loss)
        if self.loss == "poisson":
            check_counts(self._name, targets)
        elif self.loss == "gamma" and targets.min() <= 0:
            raise ValueError(f"{self._name}: gamma needs y above 0, but it holds {targets.min()}")
        elif self.loss == "absolute_error":
            loss = Loss("quantile", scale=2)
        elif self.loss == "quantile":
            if self.quantile is None:
                raise ValueError(f"{self._name}: loss='quantile' needs a quantile, but it is None")
            loss = Loss("quantile", quantile=self.quantile)
        weights = check_weights(self._name, sample_weight, len(x))
        return Rows(loss, x, np.ascontiguousarray(targets), weights)

    def _answer(self, scores: Floats) -> NDArray[Any]:
        return np.exp(scores[:, 0]) if self.loss in ("poisson", "gamma") else scores[:, 0]


def _squeeze(scores: Floats) -> Floats:
    return scores if scores.shape[1] > 1 else scores[:, 0]


def _probabilities(scores: Floats) -> Floats:
    if scores.shape[1] == 1:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(np.hstack([scores, -scores]))))
    odds: Floats = np.exp(scores - scores.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
