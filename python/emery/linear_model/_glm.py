"""The one fit of generalised linear models: L-BFGS on a native loss and gradient."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from emery._design import Doubles, as_design, column_moments
from emery._inputs import Matrix

# An iteration of the other solvers is a Newton step or a pass of many small steps. Each stands for
# this many steps of L-BFGS.
_STEPS_PER_ITERATION = 10


@dataclass
class Glm:
    """Minimises the weighted mean of `loss`, plus `l1 |w|₁ + l2 |w|² / 2`.

    An `intercept_scaling` penalises the intercept b too, as a coefficient of `b / scaling`.
    """

    loss: str
    X: Matrix
    targets: Any
    weights: Doubles
    l1: float
    l2: float
    fit_intercept: bool
    intercept_scaling: float = np.inf

    def fit(
        self, start: Doubles, solver: str, tol: float, max_iter: int
    ) -> tuple[Doubles, int, bool]:
        """Return the parameters, the iterations, and whether the gradient came below `tol`.

        Parameters are (outputs, features + 1), with the intercepts last. The solver "lbfgs" takes
        scikit-learn's steps. Any other works on standardised columns, and so shares the Newton
        methods' indifference to units.
        """
        outputs = len(start)
        weights = self.weights / self.weights.sum()
        flat = np.concatenate([start[:, :-1].ravel(), start[:, -1] * self.fit_intercept])
        plain = solver == "lbfgs" and not self.l1
        centre, units = (None, np.ones(len(flat))) if plain else self._standardise(outputs, weights)
        stride = 1 if plain else _STEPS_PER_ITERATION
        settings = {
            "l1": self.l1,
            "l2": self.l2,
            "has_intercept": self.fit_intercept,
            "intercept_share": 1 / self.intercept_scaling,
            "centre": centre,
            "units": units,
            "tol": tol,
            "most_steps": min(int(max_iter) * stride, sys.maxsize),
        }
        design = as_design(self.X)
        steps, converged = design.fit_glm(flat, self.loss, self.targets, weights, settings)
        parameters = np.hstack([flat[:-outputs].reshape(outputs, -1), flat[-outputs:, None]])
        return parameters, min(-(-steps // stride), max_iter), converged

    def _standardise(self, outputs: int, weights: Doubles) -> tuple[Doubles, Doubles]:
        """The columns' centre, and a unit for all the coefficients and then all the intercepts."""
        (means,), (variances,) = column_moments(self.X, weights)
        share = 1 / self.intercept_scaling
        # Centring mixes the coefficients into the intercept, which an L1 penalty on it forbids.
        centre = means * (self.fit_intercept and not (self.l1 and share))
        curvatures = variances + (means - centre) ** 2 + self.l2 * (1 + (share * centre) ** 2)
        curvatures = np.concatenate([curvatures] * outputs + [[1 + self.l2 * share**2] * outputs])
        return centre, 1 / np.sqrt(curvatures + (curvatures == 0))
