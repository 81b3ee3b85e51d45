from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._design import softmax
from emery._inputs import Floats
from emery._parameters import CLASS_WEIGHT, N_JOBS, Rule, Seed, one_of
from emery.base._conditional import available_if
from emery.linear_model._base import LinearClassifier, LinearRegressor, both_classes
from emery.linear_model._stochastic import RULES, SCHEDULE_RULES, StochasticModel

_REGRESSION_LOSSES = (
    "squared_error",
    "huber",
    "epsilon_insensitive",
    "squared_epsilon_insensitive",
)
_MARGIN_LOSSES = ("hinge", "log_loss", "modified_huber", "squared_hinge", "perceptron")
_CLASSIFIER_RULES = RULES | {"n_jobs": N_JOBS, "class_weight": CLASS_WEIGHT}


class _StochasticClassifier(StochasticModel, LinearClassifier):
    _saved_fields = (*LinearClassifier._saved_fields, "t_", "_latest")

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit to X, (rows, features), and the labels y, (rows,), each class against the rest."""
        matrix = self._begin_fit(X)
        rows, features = matrix.shape
        classes, codes = self._encode_labels(y, rows)
        signs, weights = self._one_against_rest(
            classes, codes, self._row_weights(sample_weight, rows)
        )
        state = self._first_state(len(signs), features, coef_init, intercept_init)
        self._keep(self._train(matrix, signs, weights, state, codes), matrix)
        self.classes_ = classes
        return self._end_fit(X, features)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over a batch. The first call must list all the `classes`."""
        matrix = self._resume(X)
        if isinstance(self.class_weight, str):
            raise ValueError(
                f"{self._name}: class_weight 'balanced' is not supported for partial_fit, which "
                "does not see all the labels; pass a dict"
            )
        rows, features = matrix.shape
        classes, codes = self._encode_batch(y, rows, classes)
        if len(classes) < 2:
            raise ValueError(f"{self._name}: needs two classes, but has one class, {classes[0]}")
        signs, weights = self._one_against_rest(
            classes, codes, self._row_weights(sample_weight, rows)
        )
        self._keep(self._continue(matrix, signs, weights), matrix)
        self.classes_ = classes
        return self if self.__sklearn_is_fitted__() else self._end_fit(X, features)


def _has_probabilities(estimator: SGDClassifier) -> bool:
    return estimator.loss in ("log_loss", "modified_huber")


class SGDClassifier(_StochasticClassifier):
    """A linear classifier trained by stochastic gradient descent: by default, an SVM.

    Training stops once `n_iter_no_change` passes have not lowered the objective by `tol` or, with
    `early_stopping`, raised the accuracy on `validation_fraction` of the rows by as much. `average`
    predicts with the mean of the parameters from that step on. Standardise the features first.

    >>> model = SGDClassifier(random_state=0).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    >>> model.predict([[-3], [3]])
    array([0, 1])
    """

    _rules: ClassVar[dict[str, Rule]] = (
        _CLASSIFIER_RULES | SCHEDULE_RULES | {"loss": one_of(*_MARGIN_LOSSES, *_REGRESSION_LOSSES)}
    )

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Seed = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self._store(locals())

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, (rows, classes), for "log_loss" and "modified_huber"."""
        scores = self._scores(X)
        binary = scores.shape[1] == 1
        if self.loss == "log_loss":
            return both_classes(scores) if binary else softmax(-np.logaddexp(0, -scores))
        shares: Floats = np.clip(np.hstack([-scores, scores]) if binary else scores, -1, 1) + 1
        shares[~shares.any(axis=1)] = 1
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))


class Perceptron(_StochasticClassifier):
    """The perceptron, which adds `eta0` times each row that it gets wrong to its coefficients.

    >>> Perceptron().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1]).predict([[-3], [3]])
    array([0, 1])
    """

    _rules: ClassVar[dict[str, Rule]] = _CLASSIFIER_RULES
    loss, learning_rate, average, epsilon, power_t = "perceptron", "constant", False, 0, 0

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Seed = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
    ) -> None:
        self._store(locals())


class SGDRegressor(StochasticModel, LinearRegressor):
    """A linear regression trained by stochastic gradient descent.

    It stops and averages as `SGDClassifier` does, with R² in the place of accuracy.

    >>> model = SGDRegressor(tol=None, random_state=0).fit([[-2], [0], [2]], [-3, 1, 5])
    >>> model.predict([[1]]).round(1)
    array([3.])
    """

    _rules: ClassVar[dict[str, Rule]] = (
        RULES | SCHEDULE_RULES | {"loss": one_of(*_REGRESSION_LOSSES)}
    )
    _saved_fields = (*LinearRegressor._saved_fields, "n_iter_", "t_", "_latest")

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Seed = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
    ) -> None:
        self._store(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Fit to X, (rows, features), and y, (rows,)."""
        matrix = self._begin_fit(X)
        targets, weights = self._check_rows(y, sample_weight, matrix.shape[0])
        state = self._first_state(1, matrix.shape[1], coef_init, intercept_init)
        self._keep_row(self._train(matrix, targets, weights, state, None)[0], matrix.dtype)
        return self._end_fit(X, matrix.shape[1])

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over a batch."""
        matrix = self._resume(X)
        targets, weights = self._check_rows(y, sample_weight, matrix.shape[0])
        self._keep_row(self._continue(matrix, targets, weights)[0], matrix.dtype)
        return self if self.__sklearn_is_fitted__() else self._end_fit(X, matrix.shape[1])

    def _check_rows(self, y: Any, sample_weight: Any, rows: int) -> tuple[Any, Any]:
        return self._check_targets(y, rows)[None], self._row_weights(sample_weight, rows)[None]

    def _keep_row(self, parameters: Floats, dtype: Any) -> None:
        self.coef_, self.intercept_ = parameters[:-1].astype(dtype), parameters[-1:].astype(dtype)
