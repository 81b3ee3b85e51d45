"""Naive Bayes classifiers, under scikit-learn's names."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._design import Doubles, as_design, column_moments, log_softmax, softmax
from emery._inputs import (
    Floats,
    Matrix,
    check_array,
    check_matrix,
    check_not_negative,
    check_weights,
)
from emery._labels import Codes, Labels
from emery._parameters import ARRAY, BOOLEAN, NONE, Rule, real
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClassifierMixin

__all__ = ["GaussianNB", "MultinomialNB"]

_LEAST_ALPHA = 1e-10


class _NaiveBayes(ClassifierMixin, BaseEstimator):
    classes_: Labels
    class_count_: Doubles

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and the labels y, (rows,)."""
        matrix = self._begin_fit(X)
        classes, codes = self._encode_labels(y, matrix.shape[0])
        self._add_batch(matrix, classes, codes, sample_weight, first=True)
        return self._end_fit(X, matrix.shape[1])

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add a batch to what has been seen. The first call must list all the `classes`."""
        matrix, first = self._begin_batch(X), not self.__sklearn_is_fitted__()
        classes, codes = self._encode_batch(y, matrix.shape[0], classes)
        self._add_batch(matrix, classes, codes, sample_weight, first=first)
        return self._end_fit(X, matrix.shape[1]) if first else self

    def predict(self, X: Any) -> Labels:
        """The most probable class."""
        best: Codes = self.predict_joint_log_proba(X).argmax(axis=1)
        return self.classes_.take(best)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, (rows, classes), in the order of `classes_`."""
        return softmax(self.predict_joint_log_proba(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where it rounds to 0."""
        return log_softmax(self.predict_joint_log_proba(X))

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """`log P(x, class)`, (rows, classes), up to a term that is the same for all classes."""
        raise NotImplementedError

    def _learn(
        self, X: Matrix, codes: Codes, weights: Doubles, seen: Doubles, counts: Doubles
    ) -> None:
        """Add a batch, given each class's weight before it and after it."""
        raise NotImplementedError

    def _add_batch(
        self, X: Matrix, classes: Labels, codes: Codes, sample_weight: Any, *, first: bool
    ) -> None:
        weights = check_weights(self._name, sample_weight, len(codes))
        weights = np.ones(len(codes)) if weights is None else weights
        seen = np.zeros(len(classes)) if first else self.class_count_
        counts = seen + np.bincount(codes, weights, len(classes))
        self._learn(X, codes, weights, seen, counts)
        self.classes_, self.class_count_ = classes, counts

    def _check_shares(self, name: str, size: int, what: str) -> Doubles:
        values = check_array(self._name, getattr(self, name), name).astype(np.float64)
        if values.shape != (size,) or values.min() < 0:
            raise ValueError(
                f"{self._name}: {name} must hold a number from 0 up for each of the {size} {what}, "
                f"but is {values}"
            )
        return values

    def _check_tables(self, by_class: str, *by_feature: str) -> None:
        classes = self._check_classes()
        for name in ("class_count_", by_class):
            self._check_field(name, (classes,), np.float64)
        for name in by_feature:
            self._check_field(name, (classes, self.n_features_in_), np.float64)


class GaussianNB(_NaiveBayes):
    """Naive Bayes with a normal distribution for each class and feature.

    `theta_` holds the means and `var_` the variances, to which `epsilon_` is added: `var_smoothing`
    times the largest variance of a feature. `priors` replaces the classes' observed shares.

    >>> GaussianNB().fit([[0], [1], [8], [9]], ["a", "a", "b", "b"]).predict([[2], [7]]).tolist()
    ['a', 'b']
    """

    _tags = Tags(sparse=True)
    _rules: ClassVar[dict[str, Rule]] = {"priors": NONE | ARRAY, "var_smoothing": real(0)}
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "classes_",
        "class_count_",
        "class_prior_",
        "theta_",
        "var_",
        "epsilon_",
    )

    theta_: Doubles
    var_: Doubles
    epsilon_: float

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """`log P(x, class)`, (rows, classes)."""
        design = as_design(self._check_new_data(X))
        # A feature with no variance at all counts as a very narrow peak.
        variances = np.maximum(self.var_, 1e-150 * (self.var_ == 0))
        joint = design.scaled_distances(self.theta_, -0.5 / variances)
        joint += _log(self.class_prior_) - np.log(2 * np.pi * variances).sum(axis=1) / 2
        return joint

    def _learn(
        self, X: Matrix, codes: Codes, weights: Doubles, seen: Doubles, counts: Doubles
    ) -> None:
        shares = priors = counts / counts.sum()
        if self.priors is not None:
            priors = self._check_shares("priors", len(counts), "classes")
            if not np.isclose(priors.sum(), 1):
                raise ValueError(f"{self._name}: priors must sum to 1, not to {priors.sum()}")
        means, variances = column_moments(X, weights, codes, len(counts))
        if seen.any():
            old = (seen / (counts + (counts == 0)))[:, None]
            gaps = self.theta_ - means
            variances = old * (self.var_ - self.epsilon_) + (1 - old) * (variances + old * gaps**2)
            means = old * self.theta_ + (1 - old) * means
        overall = (shares[:, None] * means).sum(axis=0)
        spreads = (shares[:, None] * (variances + (means - overall) ** 2)).sum(axis=0)
        self.epsilon_ = float(self.var_smoothing * spreads.max())
        self.class_prior_, self.theta_, self.var_ = priors, means, variances + self.epsilon_

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_tables("class_prior_", "theta_", "var_")


class MultinomialNB(_NaiveBayes):
    """Naive Bayes for counts, such as those of words.

    `alpha`, one number or one for each feature, is added to each class's `feature_count_`; without
    `force_alpha` it is at least 1e-10. The priors are `class_prior`, or else the classes' observed
    shares if `fit_prior`, or else equal.

    >>> MultinomialNB().fit([[3, 0], [0, 3]], ["a", "b"]).predict_proba([[1, 0]]).round(2)
    array([[0.8, 0.2]])
    """

    _tags = Tags(sparse=True, positive_only=True, poor_score=True)
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": real(0) | ARRAY,
        "force_alpha": BOOLEAN,
        "fit_prior": BOOLEAN,
        "class_prior": NONE | ARRAY,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "classes_",
        "class_count_",
        "class_log_prior_",
        "feature_count_",
        "feature_log_prob_",
    )

    feature_count_: Doubles

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """`log P(x, class)`, (rows, classes), without the multinomial coefficient."""
        self._check_fitted()
        logarithms = self.feature_log_prob_
        if not np.all(self.alpha):  # A count of 0 times a logarithm of minus infinity must give 0.
            logarithms = np.fmax(logarithms, -1e150)
        priors = self.class_log_prior_
        return self._multiply_new_data(
            X, lambda matrix: as_design(matrix).scores(logarithms, priors), np.float64
        )

    def _check_data(self, X: Any, dtype: Any = None) -> Matrix:
        """Only learning needs counts: a MinMaxScaler takes some new rows a little below 0."""
        return check_matrix(self._name, X, "X", dtype, sparse=True)

    def _learn(
        self, X: Matrix, codes: Codes, weights: Doubles, seen: Doubles, counts: Doubles
    ) -> None:
        check_not_negative(self._name, X)
        classes, features = len(counts), X.shape[1]
        alpha = (
            self._check_shares("alpha", features, "features") if np.ndim(self.alpha) else self.alpha
        )
        priors = counts / counts.sum() if self.fit_prior else np.full(classes, 1 / classes)
        if self.class_prior is not None:
            priors = self._check_shares("class_prior", classes, "classes")
        sums = as_design(X).column_sums(weights, np.zeros((classes, features)), codes)[0]
        self.feature_count_ = sums + (self.feature_count_ if seen.any() else 0)
        smoothed = self.feature_count_ + np.maximum(alpha, 0 if self.force_alpha else _LEAST_ALPHA)
        totals = smoothed.sum(axis=1, keepdims=True)
        smoothed /= totals + (totals == 0)
        self.feature_log_prob_, self.class_log_prior_ = _log(smoothed), _log(priors)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_tables("class_log_prior_", "feature_count_", "feature_log_prob_")


def _log(shares: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log(shares)
