from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats, check_weights
from emery._parameters import Rule, real
from emery.base import RegressorMixin
from emery.svm._machine import KernelMachine, Problem


class SVR(RegressorMixin, KernelMachine):
    """Support vector regression, which ignores errors up to `epsilon` and charges `C` for the rest.

    The kernels are those of `SVC`.

    >>> SVR(kernel="linear", C=10, epsilon=0).fit([[0], [1], [2]], [1, 3, 5]).predict([[4]])
    array([9.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**KernelMachine._rules, "epsilon": real(0)}

    def __init__(
        self,
        *,
        kernel: str | Callable[[Any, Any], Any] = "rbf",
        degree: int = 3,
        gamma: str | float = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.C = C
        self.epsilon = epsilon
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, of shape (samples, features). A row's weight multiplies its C."""
        points = self._begin_fit(X)
        rows = points.shape[0]
        targets = self._check_targets(y, rows)
        middle = targets.mean()  # Taken out, so that residuals keep their digits.
        targets = targets - middle
        weights = check_weights(self._name, sample_weight, rows)
        costs = self._costs(np.ones(rows) if weights is None else weights)
        # Each row has one weight that pulls the fit up to its tube, and one that pulls it down.
        terms = np.zeros((3, 2, rows))
        terms[0] = targets - self.epsilon, targets + self.epsilon
        terms[1, 1], terms[2, 0] = -costs, costs
        problem = Problem(np.arange(rows, dtype=np.int32), terms.reshape(3, -1))
        (solution,) = self._solve(points, [problem])
        coefficients = solution.weights.reshape(2, rows).sum(axis=0)
        support = np.flatnonzero(coefficients)
        self.n_support_ = np.array([len(support)], np.int32)
        self.dual_coef_ = coefficients[None, support]
        self.intercept_ = np.array([solution.intercept + middle])
        self.n_iter_ = solution.iterations
        self._keep_support(points, support)
        return self._end_fit(X, points.shape[1])

    def predict(self, X: Any) -> Floats:
        """Targets, of shape (queries,)."""
        return self._decide(X)[:, 0]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_support(1, 1)
