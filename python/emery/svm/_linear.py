from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._design import Doubles, as_design
from emery._inputs import Matrix
from emery._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    above,
    draw_seed,
    integer,
    one_of,
)
from emery.linear_model._base import LinearClassifier
from emery.linear_model._glm import Glm

# Newton's method is for problems that it solves in less time than L-BFGS spends in Python.
_MOST_NEWTON_CYCLES = 3e7


class LinearSVC(LinearClassifier):
    """A linear support vector machine, of each class against the rest.

    It minimises `C` times the summed "squared_hinge" or "hinge" loss, plus `|w|² / 2` or, for the
    squared hinge, the `penalty` "l1". The intercept is penalised as the coefficient of a further
    feature, whose value is `intercept_scaling`. `dual` chooses between two routes to one result.

    >>> LinearSVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).predict([[0.5], [5]])
    array([0, 1])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "penalty": one_of("l1", "l2"),
        "loss": one_of("hinge", "squared_hinge"),
        "dual": one_of("auto") | BOOLEAN,
        "tol": above(0),
        "C": above(0),
        "multi_class": one_of("ovr"),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": above(0),
        "class_weight": CLASS_WEIGHT,
        "verbose": VERBOSE,
        "random_state": SEED,
        "max_iter": integer(0),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Seed = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and the labels y, (rows,)."""
        matrix = self._begin_fit(X)
        if (self.penalty, self.loss) == ("l1", "hinge"):
            raise ValueError(f"{self._name}: penalty='l1' needs loss='squared_hinge', not 'hinge'")
        rows, features = matrix.shape
        classes, codes = self._encode_labels(y, rows)
        weights = self._row_weights(sample_weight, rows)
        signs, costs = self._one_against_rest(classes, codes, weights, balances_weights=True)
        prefers_dual = rows < features if self.dual == "auto" else bool(self.dual)
        dual = self.loss == "hinge" or (prefers_dual and self.penalty == "l2")
        cycles = len(signs) * (rows + 3 * features) * (features + 45) ** 2 / 2
        converged = False
        if dual or (self.penalty == "l2" and cycles <= _MOST_NEWTON_CYCLES):
            parameters, iterations, converged = self._solve(
                matrix, self.C * signs * costs, dual=dual
            )
        if not dual and not converged:
            strength = 1 / (self.C * weights.sum())
            l1, l2 = (strength, 0) if self.penalty == "l1" else (0, strength)
            targets = signs * costs / (weights + (weights == 0))
            model = Glm(
                self._name,
                "squared_hinge",
                matrix,
                targets,
                weights,
                l1,
                l2,
                self.fit_intercept,
                self.intercept_scaling,
            )
            start = np.zeros((len(signs), features + 1))
            parameters, iterations, converged = model.fit(
                start, "liblinear", self.tol, self.max_iter
            )
        if not converged:
            self._warn_unconverged(iterations)
        self._keep(parameters, matrix)
        self.classes_, self.n_iter_ = classes, iterations
        return self._end_fit(X, features)

    def _solve(self, matrix: Matrix, costs: Doubles, *, dual: bool) -> tuple[Doubles, int, bool]:
        """Coordinate ascent on the dual problem, or else Newton's method on the primal."""
        parameters = np.zeros((len(costs), matrix.shape[1] + 1))
        bias = self.intercept_scaling * self.fit_intercept
        seed = draw_seed(self.random_state) if dual else 0
        outcomes = as_design(matrix).fit_svm(
            parameters, costs, dual, self.loss != "hinge", bias, self.tol, self.max_iter, seed
        )
        parameters[:, -1] *= bias
        return parameters, int(outcomes[:, 0].max()), bool(outcomes[:, 1].all())
