from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._inputs import Floats
from emery._labels import Labels
from emery._parameters import ESTIMATOR, NONE, VERBOSE, Rule, check_argument, integer, one_of, real
from emery._rows import take_rows
from emery.base import BaseEstimator, Tags, available_if, clone
from emery.semi_supervised._partial_labels import UNLABELLED, SemiSupervised

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _inner_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class SelfTrainingClassifier(SemiSupervised):
    """Fit a classifier, label the rows that it is surest of, and fit it again, round by round.

    Args:
        estimator: A classifier with `predict_proba`, Emery's or scikit-learn's. It is cloned.
        threshold: The probability that a row must exceed to be labelled.
        criterion: "threshold", or "k_best" to label the `k_best` surest rows of each round.
        k_best: See `criterion`. Ties go to the earlier row.
        max_iter: The most rounds, or None to go on until no row is added.
        verbose: Whether to print a line for each round.

    Attributes:
        estimator_: The classifier, fitted to all the rows that have a label in the end.
        classes_: Its classes.
        transduction_: (samples,) Those labels, and -1 for the other rows.
        labeled_iter_: (samples,) The round that labelled each row: 0 if y did, and -1 if none.
        n_iter_: The number of rounds.
        termination_condition_: "all_labeled", "max_iter" or "no_change".

    >>> from emery.naive_bayes import GaussianNB
    >>> X, y = [[0], [1], [2], [7], [8], [9]], ["a", "a", -1, -1, "b", "b"]
    >>> SelfTrainingClassifier(GaussianNB()).fit(X, y).transduction_.tolist()
    ['a', 'a', 'a', 'b', 'b', 'b']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": Rule(
            "a classifier with predict_proba",
            lambda value: ESTIMATOR.accepts(value) and hasattr(value, "predict_proba"),
        ),
        "threshold": Rule(
            "a number from 0 and below 1", lambda value: real(0, 1).accepts(value) and value < 1
        ),
        "criterion": one_of("threshold", "k_best"),
        "k_best": integer(1),
        "max_iter": integer(0) | NONE,
        "verbose": VERBOSE,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        "estimator_",
        "classes_",
        "transduction_",
        "labeled_iter_",
        "n_iter_",
        "termination_condition_",
    )

    def __init__(
        self,
        estimator: Any = None,
        threshold: float = 0.75,
        criterion: str = "threshold",
        k_best: int = 10,
        max_iter: int | None = 10,
        verbose: bool = False,
    ) -> None:
        self.estimator = estimator
        self.threshold = threshold
        self.criterion = criterion
        self.k_best = k_best
        self.max_iter = max_iter
        self.verbose = verbose

    @property
    def _tags(self) -> Tags:
        inner = _sklearn.read_tags(self.estimator)
        # A pipeline may impute without saying so, and so NaN is left to it.
        allow_nan = inner.allow_nan or hasattr(self.estimator, "steps")
        return Tags(sparse=inner.sparse, allow_nan=allow_nan, positive_only=inner.positive_only)

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from X, (samples, features), and y, which is -1 for the unlabelled rows."""
        points = self._begin_fit(X)
        labels, known = self._check_partial_labels(y, points.shape[0])
        labels, rounds = labels.copy(), np.where(known, 0, UNLABELLED)
        waiting = np.flatnonzero(~known)
        if not len(waiting):
            _sklearn.warn(UserWarning, f"{self._name}: y contains no unlabeled samples")
        model = clone(self.estimator).fit(take_rows(points, known.nonzero()[0]), labels[known])
        done, most = 0, math.inf if self.max_iter is None else self.max_iter
        while len(waiting) and done < most:
            done += 1
            probabilities = model.predict_proba(take_rows(points, waiting))
            best = probabilities.argmax(axis=1)
            sure = self._select(probabilities[np.arange(len(best)), best])
            if not len(sure):
                break
            labels[waiting[sure]], rounds[waiting[sure]] = model.classes_[best[sure]], done
            waiting, rows = np.delete(waiting, sure), np.flatnonzero(rounds >= 0)
            model.fit(take_rows(points, rows), labels[rows])
            if self.verbose:
                print(f"{self._name}: round {done} added {len(sure)} labels")
        if len(waiting):
            labels[waiting] = UNLABELLED
        stopped = "max_iter" if done == most else "no_change"
        self.termination_condition_ = stopped if len(waiting) else "all_labeled"
        self.estimator_, self.classes_ = model, model.classes_
        self.transduction_, self.labeled_iter_, self.n_iter_ = labels, rounds, done
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> Labels:
        """The fitted classifier's labels, (samples,)."""
        return self._ask("predict", X)

    def predict_proba(self, X: Any) -> Floats:
        """Its probabilities, (samples, classes)."""
        return self._ask("predict_proba", X)

    @available_if(_inner_has("predict_log_proba"))
    def predict_log_proba(self, X: Any) -> Floats:
        """Their logarithms."""
        return self._ask("predict_log_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """The fitted classifier's scores."""
        return self._ask("decision_function", X)

    def _ask(self, method: str, X: Any) -> NDArray[Any]:
        points = self._check_new_data(X)
        answer: NDArray[Any] = getattr(self.estimator_, method)(points)
        return answer

    def _select(self, confidence: Floats) -> NDArray[np.intp]:
        if self.criterion == "threshold":
            return np.flatnonzero(confidence > self.threshold)
        least = np.partition(confidence, place := max(len(confidence) - self.k_best, 0))[place]
        rows = np.flatnonzero(confidence >= least)
        return rows[np.argsort(-confidence[rows], kind="stable")[: self.k_best]]

    def _check_loaded(self) -> None:
        """Only the inner classifier computes, and it has checked itself."""
        super()._check_loaded()
        check_argument(self._name, "estimator_", getattr(self, "estimator_", None), ESTIMATOR)
