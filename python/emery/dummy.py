"""Baselines that ignore the features, for other models to beat."""

from __future__ import annotations

from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._inputs import check_array, check_weights
from emery._labels import Codes, Labels
from emery._parameters import (
    ARRAY,
    NONE,
    SEED,
    Rule,
    Seed,
    check_parameters,
    instance_of,
    make_random_state,
    one_of,
    real,
)
from emery._rows import count_rows
from emery.base import BaseEstimator, ClassifierMixin, RegressorMixin, Tags

if TYPE_CHECKING:
    from numpy.typing import NDArray

__all__ = ["DummyClassifier", "DummyRegressor"]


class _Dummy(BaseEstimator):
    _tags = Tags(
        sparse=True, allow_nan=True, multi_output=True, poor_score=True, no_validation=True
    )

    n_outputs_: int

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_outputs_")

    def _count_training_rows(self, X: Any, y: Any) -> int:
        check_parameters(self, self._rules)
        return count_rows(self._name, X if X is not None or y is None else y)

    def _check_loaded(self) -> None:
        outputs = getattr(self, "n_outputs_", None)
        if not isinstance(outputs, int) or outputs < 1:
            raise ValueError(f"{self._name}: n_outputs_ must be a count, but is {outputs!r}")


class DummyClassifier(ClassifierMixin, _Dummy):
    """Predict from the training labels alone. X only gives the number of rows.

    Args:
        strategy: "prior" and "most_frequent" predict the commonest class, with the classes' shares
            or with certainty as probabilities. "stratified" draws classes by their shares,
            "uniform" draws them evenly, and "constant" predicts `constant`.
        random_state: A seed or `np.random.RandomState` for the draws.
        constant: One of the training labels, for each output.

    Attributes:
        classes_, n_classes_, class_prior_: The labels, their number and their shares; a list of
            each if y has several columns.
        n_outputs_: The number of columns of y.

    >>> DummyClassifier().fit([[1], [2], [3]], ["no", "yes", "no"]).predict([[9]]).tolist()
    ['no']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "strategy": one_of("prior", "most_frequent", "stratified", "uniform", "constant"),
        "random_state": SEED,
        "constant": NONE | instance_of("a label", Real, np.bool_, str) | ARRAY,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "classes_",
        "n_classes_",
        "class_prior_",
        "n_outputs_",
    )

    def __init__(
        self, *, strategy: str = "prior", random_state: Seed = None, constant: Any = None
    ) -> None:
        self.strategy = strategy
        self.random_state = random_state
        self.constant = constant

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Count the labels y, (samples,) or (samples, outputs). One class is enough."""
        rows = self._count_training_rows(X, y)
        classes, codes = self._encode_outputs(y, rows, least=1)
        weights = check_weights(self._name, sample_weight, rows)
        if self.strategy == "constant":
            self._constant_codes(classes)
        totals = [np.bincount(column, weights) for column in codes.T]
        self.n_outputs_ = len(classes)
        self.classes_ = self._one_or_all(classes)
        self.n_classes_ = self._one_or_all([len(labels) for labels in classes])
        self.class_prior_ = self._one_or_all([total / total.sum() for total in totals])
        return self._end_unchecked_fit(X)

    def predict(self, X: Any) -> Labels:
        """The labels, (samples,) or (samples, outputs)."""
        pairs = zip(self._choose(X), self._each(self.classes_), strict=True)
        rows = count_rows(self._name, X)
        columns: list[Labels] = [
            labels[codes] if len(codes) == rows else np.full(rows, labels[codes[0]], labels.dtype)
            for codes, labels in pairs
        ]
        return columns[0] if self.n_outputs_ == 1 else np.stack(columns, axis=1)

    def predict_proba(self, X: Any) -> Any:
        """The probabilities, (samples, classes), in a list if there are several outputs."""
        self._check_fitted()
        priors, rows = self._each(self.class_prior_), count_rows(self._name, X)
        if self.strategy == "prior":
            tables = [np.tile(prior, (rows, 1)) for prior in priors]
        elif self.strategy == "uniform":
            tables = [np.full((rows, len(prior)), 1 / len(prior)) for prior in priors]
        else:
            pairs = zip(self._choose(X), priors, strict=True)
            tables = [
                np.full((rows, len(p)), codes[:, None] == np.arange(len(p)), float)
                for codes, p in pairs
            ]
        return self._one_or_all(tables)

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithms of `predict_proba`."""
        tables = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return self._one_or_all([np.log(table) for table in self._each(tables)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy. X may be None."""
        return super().score(y if X is None else X, y, sample_weight)

    def _choose(self, X: Any) -> list[Codes]:
        """For each output, the class of each row, or the one class of them all."""
        self._check_fitted()
        priors, rows = self._each(self.class_prior_), count_rows(self._name, X)
        if self.strategy == "constant":
            return [np.array([code]) for code in self._constant_codes(self._each(self.classes_))]
        if self.strategy in ("prior", "most_frequent"):
            return [prior.argmax(keepdims=True) for prior in priors]
        random = make_random_state(self.random_state)
        if self.strategy == "uniform":
            return [random.randint(len(prior), size=rows) for prior in priors]
        return [prior.cumsum()[:-1].searchsorted(random.rand(rows), "right") for prior in priors]

    def _constant_codes(self, classes: list[Labels]) -> list[int]:
        wanted, known = np.array(self.constant, dtype=object).ravel(), [c.tolist() for c in classes]
        if len(wanted) != len(known) or not all(map(list.__contains__, known, wanted)):
            raise ValueError(
                f"{self._name}: constant must be a training label for each output, "
                f"among {known}, but is {self.constant!r}"
            )
        return list(map(list.index, known, wanted))

    def _one_or_all(self, values: list[Any]) -> Any:
        return values[0] if self.n_outputs_ == 1 else values

    def _each(self, values: Any) -> list[Any]:
        return [values] if self.n_outputs_ == 1 else list(values)


class DummyRegressor(RegressorMixin, _Dummy):
    """Predict one number, learned from the targets alone. X only gives the number of rows.

    Args:
        strategy: The "mean", "median" or "quantile" of the targets, or a "constant".
        constant: That constant, for each output.
        quantile: That quantile, from 0 to 1.

    Attributes:
        constant_: (1, outputs) The prediction.
        n_outputs_: The number of columns of y.

    >>> DummyRegressor(strategy="median").fit([[0], [0], [0]], [1, 2, 9]).predict([[5]]).tolist()
    [2.0]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "strategy": one_of("mean", "median", "quantile", "constant"),
        "constant": NONE | real() | ARRAY,
        "quantile": NONE | real(0, 1),
    }
    _saved_fields = (*BaseEstimator._saved_fields, "constant_", "n_outputs_")

    def __init__(
        self, *, strategy: str = "mean", constant: Any = None, quantile: float | None = None
    ) -> None:
        self.strategy = strategy
        self.constant = constant
        self.quantile = quantile

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Summarise the targets y, (samples,) or (samples, outputs)."""
        rows = self._count_training_rows(X, y)
        targets = self._check_targets(y, rows).reshape(rows, -1)
        weights = check_weights(self._name, sample_weight, rows)
        self.constant_: NDArray[np.float64] = self._summarise(targets, weights).reshape(1, -1)
        self.n_outputs_ = targets.shape[1]
        return self._end_unchecked_fit(X)

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The constant, (samples,) or (samples, outputs), and if asked its deviation of zero."""
        self._check_fitted()
        table = np.empty((count_rows(self._name, X), self.n_outputs_))
        table[:] = self.constant_
        predicted = table[:, 0] if self.n_outputs_ == 1 else table
        return (predicted, np.zeros_like(predicted)) if return_std else predicted

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². X may be None."""
        return super().score(y if X is None else X, y, sample_weight)

    def _summarise(self, targets: NDArray[Any], weights: NDArray[np.float64] | None) -> Any:
        if self.strategy == "mean":
            return targets.mean(axis=0) if weights is None else np.average(targets, 0, weights)
        if self.strategy != "median" and getattr(self, self.strategy) is None:
            raise ValueError(
                f"{self._name}: strategy {self.strategy!r} needs the parameter of that name"
            )
        if self.strategy == "constant":
            constant = check_array(self._name, self.constant, "constant").astype(float)
            if constant.size != targets.shape[1]:
                raise ValueError(
                    f"{self._name}: constant must have a number for each of the "
                    f"{targets.shape[1]} outputs, but has {constant.size}"
                )
            return constant
        share = 0.5 if self.strategy == "median" else float(self.quantile or 0)
        if weights is None:
            return np.quantile(targets, share, axis=0)
        return np.quantile(targets, share, axis=0, weights=weights, method="inverted_cdf")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_field("constant_", (1, self.n_outputs_), np.float64)
