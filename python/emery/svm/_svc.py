from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats, Matrix, check_weights
from emery._labels import Codes, Labels, class_weights
from emery._parameters import BOOLEAN, CLASS_WEIGHT, SEED, Rule, Seed, make_random_state, one_of
from emery.base import ClassifierMixin, available_if
from emery.svm._machine import KernelMachine, Problem, Solution
from emery.svm._probability import class_probabilities, fit_sigmoid

_FOLDS = 5
_if_calibrated = available_if(lambda self: self.probability, "unless probability=True")


class SVC(ClassifierMixin, KernelMachine):
    """A support vector classifier, with one machine for each pair of classes.

    `kernel` is "rbf", "linear", "poly", "sigmoid", "precomputed" or a function of two matrices.
    A higher `C` fits the training rows more closely, and infinity gives a hard margin.
    `cache_size` bounds, in megabytes, the kernel values that are kept. `probability` adds
    `predict_proba`, at the cost of five more fits.

    >>> model = SVC(kernel="linear").fit([[0], [1], [3], [4]], list("aabb"))
    >>> model.support_, model.decision_function([[2], [5]])
    (array([1, 2], dtype=int32), array([0., 3.]))
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **KernelMachine._rules,
        "probability": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "decision_function_shape": one_of("ovr", "ovo"),
        "break_ties": BOOLEAN,
        "random_state": SEED,
    }
    _saved_fields = (*KernelMachine._saved_fields, "classes_", "class_weight_", "probA_", "probB_")

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Mapping[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, of shape (samples, features). A row's weight multiplies its C."""
        points = self._begin_fit(X)
        classes, codes = self._encode_labels(y, points.shape[0])
        weights = check_weights(self._name, sample_weight, len(codes))
        by_class = class_weights(self._name, self.class_weight, classes, codes, weights)
        costs = self._costs(by_class[codes] * (1 if weights is None else weights))
        members = [np.flatnonzero((codes == code) & (costs > 0)) for code in range(len(classes))]
        if (weighted := sum(len(rows) > 0 for rows in members)) < 2:
            raise ValueError(
                f"{self._name}: needs two classes of positive weight, but has {weighted}"
            )
        # A class without weight keeps one row, which cannot move, so that no problem is empty.
        members = [m if len(m) else np.flatnonzero(codes == c)[:1] for c, m in enumerate(members)]
        pairs = [_separate(first, second, costs) for first, second in combinations(members, 2)]
        random = make_random_state(self.random_state) if self.probability else None
        folds = [_assign_folds(pair, random) for pair in pairs] if random else []
        trials = [
            _hold_out(pair, fold == i)
            for pair, fold in zip(pairs, folds, strict=False)
            for i in range(_FOLDS)
        ]
        solutions = self._solve(points, pairs + trials)
        self.classes_, self.class_weight_ = classes, by_class
        self._keep_machines(points, codes, pairs, solutions[: len(pairs)])
        self._calibrate(pairs, folds, solutions[len(pairs) :])
        return self._end_fit(X, points.shape[1])

    def decision_function(self, X: Any) -> Floats:
        """For two classes, (queries,) scores that are positive for the second.

        Otherwise "ovo" gives a column for each pair i < j, positive for i, and "ovr" gives each
        class's votes, plus less than a third of a vote for its confidence.
        """
        decisions = self._decide(X)
        if len(self.classes_) == 2:
            return decisions[:, 0]
        return decisions if self.decision_function_shape == "ovo" else self._standings(decisions)

    def predict(self, X: Any) -> Labels:
        """The class that wins most pairs. Ties go to the first, or with `break_ties` the surest."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError(f"{self._name}: break_ties needs decision_function_shape='ovr'")
        decisions = self._decide(X)
        if len(self.classes_) == 2:
            return self.classes_[(decisions[:, 0] > 0).astype(np.intp)]
        scores = self._standings(decisions) if self.break_ties else self._votes(decisions)
        return np.asarray(self.classes_[scores.argmax(axis=1)])

    @_if_calibrated
    def predict_proba(self, X: Any) -> Floats:
        """(queries, classes) probabilities. Their largest may differ from `predict`."""
        decisions = self._decide(X) * self._sign()
        if not len(self.probA_):
            raise ValueError(f"{self._name}: was fitted without probability=True; fit it again")
        return class_probabilities(decisions * self.probA_ + self.probB_, len(self.classes_))

    @_if_calibrated
    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def _sign(self) -> int:
        """A pair's decision is positive for its first class, unless it is the only pair."""
        return -1 if len(self.classes_) == 2 else 1

    def _keep_machines(
        self, X: Matrix, codes: Codes, pairs: list[Problem], solutions: list[Solution]
    ) -> None:
        """A vector's coefficients against the other classes go down its column, in their order."""
        count = len(self.classes_)
        coefficients = np.zeros((count - 1, len(codes)))
        for i, j, pair, solution in zip(*_pairs(count), pairs, solutions, strict=True):
            coefficients[np.where(pair.terms[0] > 0, j - 1, i), pair.rows] = solution.weights
        support = np.flatnonzero(coefficients.any(axis=0))
        support = support[codes[support].argsort(kind="stable")]
        self.n_support_ = np.bincount(codes[support], minlength=count).astype(np.int32)
        self.dual_coef_ = self._sign() * coefficients.take(support, axis=1)
        self.intercept_ = self._sign() * np.array([solution.intercept for solution in solutions])
        self.n_iter_ = np.array([solution.iterations for solution in solutions], np.int32)
        self._keep_support(X, support)

    def _calibrate(self, pairs: list[Problem], folds: list[Codes], trials: list[Solution]) -> None:
        terms = np.empty((2, len(folds)))
        for i, fold in enumerate(folds):
            own = trials[i * _FOLDS : (i + 1) * _FOLDS]
            decisions = np.choose(fold, [trial.fitted + trial.intercept for trial in own])
            terms[:, i] = fit_sigmoid(decisions, pairs[i].terms[0] > 0)
        self.probA_, self.probB_ = terms

    def _combine(self, sums: Floats) -> Floats:
        first, second = _pairs(len(self.classes_))
        return sums[:, first, second - 1] + sums[:, second, first]

    def _tally(self, for_first: Any, for_second: Any) -> Floats:
        """Add up, by class, what each pair gives to its first and to its second."""
        count, queries = len(self.classes_), len(for_first)
        starts = np.arange(0, queries * count, count)[:, None]
        places = (starts + np.concatenate(_pairs(count))).ravel()
        amounts = np.concatenate([for_first, for_second], axis=1).ravel()
        return np.asarray(np.bincount(places, amounts), np.float64).reshape(queries, count)

    def _votes(self, decisions: Floats) -> Floats:
        return self._tally(decisions > 0, decisions <= 0)

    def _standings(self, decisions: Floats) -> Floats:
        confidence = self._tally(decisions, -decisions)
        return np.asarray(self._votes(decisions) + confidence / (3 * (np.abs(confidence) + 1)))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        count = self._check_classes()
        self._check_support(count, count * (count - 1) // 2)
        self._check_field(
            "probB_", self._check_field("probA_", (None,), np.float64).shape, np.float64
        )


@functools.lru_cache(maxsize=8)
def _pairs(classes: int) -> tuple[Any, ...]:
    return np.triu_indices(classes, 1)


def _separate(first: Codes, second: Codes, costs: Floats) -> Problem:
    rows = np.concatenate([first, second], dtype=np.int32)
    terms, split = np.zeros((3, len(rows))), len(first)
    terms[0, :split], terms[0, split:] = 1, -1
    terms[1, split:], terms[2, :split] = -costs[second], costs[first]
    return Problem(rows, terms)


def _assign_folds(pair: Problem, random: np.random.RandomState) -> Codes:
    """At random, with each class spread evenly."""
    order = np.lexsort((random.random(len(pair.rows)), pair.terms[0]))
    return order.argsort() % _FOLDS


def _hold_out(pair: Problem, held: Any) -> Problem:
    """Rows whose weights are pinned at zero do not shape the fit, yet get its decisions."""
    terms = pair.terms.copy()
    terms[1:, held] = 0
    return Problem(pair.rows, terms)
