"""Regression on the logarithm of the mean."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats
from emery._parameters import BOOLEAN, VERBOSE, Rule, above, integer, one_of, real
from emery._sklearn import Tags
from emery.linear_model._base import LinearRegressor
from emery.linear_model._glm import Glm


class _LogLinkRegressor(LinearRegressor):
    _loss: ClassVar[str]
    _allows_zero: ClassVar[bool]
    _tags = Tags(sparse=True, positive_targets=True)
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": real(0),
        "fit_intercept": BOOLEAN,
        "solver": one_of("lbfgs", "newton-cholesky"),
        "max_iter": integer(1),
        "tol": above(0),
        "warm_start": BOOLEAN,
        "verbose": VERBOSE,
    }
    _saved_fields = (*LinearRegressor._saved_fields, "n_iter_")

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        fit_intercept: bool = True,
        solver: str = "lbfgs",
        max_iter: int = 100,
        tol: float = 1e-4,
        warm_start: bool = False,
        verbose: int = 0,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and y, (rows,)."""
        matrix = self._begin_moments(X)
        rows, features = matrix.shape
        targets, weights = self._check_range(y, rows), self._row_weights(sample_weight, rows)
        mean = (targets * weights).sum() / weights.sum()
        if mean == 0 and self.fit_intercept:
            raise ValueError(f"{self._name}: y must have a positive entry, but all are zero")
        start = self._start(1, features) if self.warm_start else None
        if start is None:
            start = np.append(np.zeros(features), np.log(mean or 1))[None]
        # At a fit, the second derivative is the mean for Poisson's loss, and 1 for the gamma loss.
        curvature = (mean or 1) if self._loss == "poisson" else 1
        model = Glm(
            self._name,
            self._loss,
            matrix,
            targets,
            weights,
            0,
            self.alpha,
            self.fit_intercept,
            curvature=curvature,
        )
        parameters, self.n_iter_, converged = model.fit(start, self.solver, self.tol, self.max_iter)
        if not converged:
            self._warn_unconverged(self.n_iter_)
        self._keep(parameters[:, :-1], parameters[:, -1], matrix, single=True)
        return self._end_fit(X, features)

    def predict(self, X: Any) -> Floats:
        """The expected targets, `exp(X @ coef_ + intercept_)`."""
        return np.exp(super().predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D²: the share of the deviance from the mean of y that is explained."""
        scores = self._scores(X)[:, 0].astype(np.float64)
        truth = self._check_range(y, len(scores))
        weights = self._row_weights(sample_weight, len(scores))
        left, null = (
            (self._deviances(truth, logarithms) * weights).sum()
            for logarithms in (scores, np.log(np.average(truth, weights=weights)))
        )
        return float(1 - left / null)

    def _deviances(self, truth: Floats, scores: Any) -> Any:
        """Half of each row's deviance from a mean of `exp(scores)`."""
        raise NotImplementedError

    def _check_range(self, y: Any, rows: int) -> Floats:
        targets = self._check_targets(y, rows)
        if (least := targets.min()) < 0 or (least == 0 and not self._allows_zero):
            needed = "not be negative" if self._allows_zero else "be positive"
            raise ValueError(f"{self._name}: y must {needed}, but holds {least}")
        return targets


class PoissonRegressor(_LogLinkRegressor):
    """Regression for counts: half the mean Poisson deviance, plus `alpha |w|² / 2`.

    >>> PoissonRegressor(alpha=0).fit([[0], [1], [2]], [1, 2, 4]).predict([[3]]).round(1)
    array([8.])
    """

    _loss, _allows_zero = "poisson", True

    def _deviances(self, truth: Floats, scores: Any) -> Any:
        return truth * (np.log(truth + (truth == 0)) - scores - 1) + np.exp(scores)


class GammaRegressor(_LogLinkRegressor):
    """Regression for positive amounts: half the mean gamma deviance, plus `alpha |w|² / 2`.

    >>> GammaRegressor(alpha=0).fit([[0], [1], [2]], [1, 2, 4]).predict([[3]]).round(1)
    array([8.])
    """

    _loss, _allows_zero = "gamma", False

    def _deviances(self, truth: Floats, scores: Any) -> Any:
        return scores - np.log(truth) + truth * np.exp(-scores) - 1
