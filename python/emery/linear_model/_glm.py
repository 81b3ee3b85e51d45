"""The one fit of generalised linear models: L-BFGS on a native loss and gradient."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from emery._design import Doubles, as_design, column_moments
from emery._inputs import Matrix
from emery._threads import one_blas_thread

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
        from scipy.optimize import Bounds, minimize

        outputs, features = start.shape[0], start.shape[1] - 1
        size = outputs * features
        design, targets = as_design(self.X), np.asarray(self.targets, np.float64)
        weights = self.weights / self.weights.sum()
        shares = np.repeat([1, 1 / self.intercept_scaling], [size, outputs])
        l1, l2 = self.l1 * shares, self.l2 * shares**2
        plain = solver == "lbfgs" and not self.l1
        basis = _Basis(outputs) if plain else self._standardise(outputs, weights)

        def smooth(point: Doubles) -> tuple[float, Doubles]:
            parameters = basis.to_parameters(point)
            result = design.evaluate(self.loss, targets, weights, parameters, None)
            pull, gradient = l2 * parameters, result[:-1]
            gradient += pull
            if not self.fit_intercept:
                gradient[size:] = 0
            return result[-1] + pull @ parameters / 2, basis.to_slopes(gradient)

        point = basis.to_point(np.append(start[:, :-1], start[:, -1] * self.fit_intercept))
        objective, bounds = smooth, None
        if self.l1:
            # As the difference of two parts that are not negative, |w| is their sum, and smooth.
            costs = np.tile(l1 * basis.inverse_scales, 2)

            def objective(point: Doubles) -> tuple[float, Doubles]:
                value, slopes = smooth(np.subtract(*point.reshape(2, -1)))
                return value + costs @ point, np.append(slopes, -slopes) + costs

            point, bounds = np.maximum(np.append(point, -point), 0), Bounds(0)
        steps = 1 if plain else _STEPS_PER_ITERATION
        options = {"maxiter": max_iter * steps, "maxfun": np.inf, "maxls": 50, "gtol": tol}
        options["ftol"] = 64 * np.finfo(np.float64).eps
        with one_blas_thread():
            found = minimize(
                objective, point, method="L-BFGS-B", jac=True, bounds=bounds, options=options
            )
            flat = basis.to_parameters(np.subtract(*found.x.reshape(2, -1)) if self.l1 else found.x)
        parameters = np.column_stack([flat[:size].reshape(outputs, -1), flat[size:]])
        return parameters, min(-(-found.nit // steps), max_iter), bool(found.success)

    def _standardise(self, outputs: int, weights: Doubles) -> _Basis:
        (means,), (variances,) = column_moments(self.X, weights)
        share = 1 / self.intercept_scaling
        # Centring mixes the coefficients into the intercept, which an L1 penalty on it forbids.
        centre = means * (self.fit_intercept and not (self.l1 and share))
        curvatures = variances + (means - centre) ** 2 + self.l2 * (1 + (share * centre) ** 2)
        curvatures = np.append(np.tile(curvatures, outputs), [1 + self.l2 * share**2] * outputs)
        return _Basis(outputs, centre, 1 / np.sqrt(curvatures + (curvatures == 0)))


@dataclass
class _Basis:
    """Relates the optimiser's point to all the coefficients followed by all the intercepts."""

    outputs: int
    centre: Doubles | None = None
    inverse_scales: Any = 1.0

    def to_parameters(self, point: Doubles) -> Doubles:
        return point if self.centre is None else self._shift(point * self.inverse_scales, -1)

    def to_point(self, parameters: Doubles) -> Any:
        return (
            parameters if self.centre is None else self._shift(parameters, 1) / self.inverse_scales
        )

    def to_slopes(self, gradient: Doubles) -> Doubles:
        if self.centre is not None:
            gradient[: -self.outputs] -= (gradient[-self.outputs :, None] * self.centre).ravel()
            gradient *= self.inverse_scales
        return gradient

    def _shift(self, flat: Any, sign: int) -> Any:
        flat[-self.outputs :] += sign * (
            flat[: -self.outputs].reshape(self.outputs, -1) @ self.centre
        )
        return flat
