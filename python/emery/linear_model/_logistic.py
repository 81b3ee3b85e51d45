from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np

from emery._design import log_softmax, softmax
from emery._inputs import Floats
from emery._labels import weigh_rows
from emery._parameters import (
    BOOLEAN,
    CLASS_WEIGHT,
    INFINITY,
    N_JOBS,
    NONE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    above,
    integer,
    one_of,
    real,
)
from emery.linear_model._base import LinearClassifier, both_classes
from emery.linear_model._glm import Glm

# The log loss's second derivative is p (1 - p), which is at most this.
_CURVATURE = 0.25


class LogisticRegression(LinearClassifier):
    """Logistic regression, multinomial for more than two classes.

    It minimises `C` times the summed log loss, plus `l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2`.
    `penalty` may name the same: "l2", "l1", "elasticnet" or None, which is also `C=inf`. Every
    `solver` takes every penalty. "liblinear" is for two classes, and penalises the intercept as the
    coefficient of a further feature, whose value is `intercept_scaling`.

    >>> model = LogisticRegression().fit([[0], [1], [3], [4]], ["no", "no", "yes", "yes"])
    >>> model.predict([[0.5], [5]]).tolist(), model.predict_proba([[2]]).round(2)
    (['no', 'yes'], array([[0.5, 0.5]]))
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "penalty": NONE | one_of("l1", "l2", "elasticnet", "deprecated"),
        "C": above(0) | INFINITY,
        "l1_ratio": NONE | real(0, 1),
        "dual": BOOLEAN,
        "tol": real(0),
        "fit_intercept": BOOLEAN,
        "intercept_scaling": above(0),
        "class_weight": CLASS_WEIGHT,
        "random_state": SEED,
        "solver": one_of("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "max_iter": integer(0),
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
        "n_jobs": N_JOBS,
    }

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Seed = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and the labels y, (rows,)."""
        matrix = self._begin_moments(X)
        rows, features = matrix.shape
        classes, codes = self._encode_labels(y, rows)
        weights = weigh_rows(self._name, self.class_weight, classes, codes, sample_weight)
        weights = np.ones(rows) if weights is None else weights
        loss, outputs = ("logistic", 1) if len(classes) == 2 else ("multinomial", len(classes))
        if self.solver == "liblinear" and outputs > 1:
            raise ValueError(
                f"{self._name}: the 'liblinear' solver does not support multiclass "
                f"classification, and y has {outputs} classes; choose another solver"
            )
        strength = 0 if self.penalty is None else 1 / (self.C * weights.sum())
        l1 = strength * self._l1_share()
        scaling = self.intercept_scaling if self.solver == "liblinear" else math.inf
        model = Glm(
            self._name,
            loss,
            matrix,
            codes,
            weights,
            l1,
            strength - l1,
            self.fit_intercept,
            scaling,
            _CURVATURE,
        )
        start = self._start(outputs, features) if self.warm_start else None
        start = np.zeros((outputs, features + 1)) if start is None else start
        parameters, iterations, converged = model.fit(start, self.solver, self.tol, self.max_iter)
        if not converged:
            self._warn_unconverged(iterations)
        if outputs > 1:  # Only the differences between the intercepts matter.
            parameters[:, -1] -= parameters[:, -1].mean()
        self._keep(parameters, matrix)
        self.classes_, self.n_iter_ = classes, np.array([iterations], np.int32)
        return self._end_fit(X, features)

    def predict_proba(self, X: Any) -> Floats:
        """Each class's probability, (rows, classes), in the order of `classes_`."""
        scores = self._scores(X)
        return both_classes(scores) if scores.shape[1] == 1 else softmax(scores)

    def predict_log_proba(self, X: Any) -> Floats:
        """The logarithms of `predict_proba`, which stay finite where it rounds to 0."""
        scores = self._scores(X)
        return log_softmax(np.hstack([0 * scores, scores]) if scores.shape[1] == 1 else scores)

    def _l1_share(self) -> float:
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError(
                f"{self._name}: penalty='elasticnet' needs an l1_ratio, but it is None"
            )
        return {"l1": 1.0, "l2": 0.0}.get(self.penalty or "l2", self.l1_ratio or 0.0)
