from __future__ import annotations

import importlib
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from emery._inputs import Floats, check_array
from emery._parameters import ARRAY, BOOLEAN, N_JOBS, NONE, SEED, Rule, Seed, integer, one_of, real
from emery._sklearn import Tags
from emery._threads import one_blas_thread
from emery.linear_model._base import LinearRegressor
from emery.linear_model._least_squares import LeastSquares

_DEFAULT_TOL = 1e-6


class _DirectRegressor(LinearRegressor):
    _tags = Tags(sparse=True, multi_output=True)

    fit_intercept: bool
    positive: bool

    def _pose(self, X: Any, y: Any, sample_weight: Any) -> tuple[LeastSquares, bool]:
        """The checked problem, and whether y is a vector."""
        matrix = self._begin_moments(X)
        targets = self._check_targets(y, matrix.shape[0])
        weights = self._row_weights(sample_weight, len(targets))
        importlib.import_module("scipy.linalg")  # So that its BLAS is limited too.
        problem = LeastSquares(self._name, matrix, targets, weights, centred=self.fit_intercept)
        if self.positive and not problem.dense:
            raise TypeError(
                f"{self._name}: sparse input is not supported with positive=True; "
                "ElasticNet(l1_ratio=0, positive=True) takes it"
            )
        return problem, targets.ndim == 1

    def _iterate(
        self, problem: LeastSquares, alpha: float, tol: float, max_iter: int | None = None
    ) -> tuple[Any, int]:
        limit = max_iter or max(1000, 10 * min(problem.X.shape))
        coef, steps, converged = problem.iterate(alpha, tol, limit)
        if not converged:
            self._warn_unconverged(steps)
        return coef, steps


class LinearRegression(_DirectRegressor):
    """Ordinary least squares, for one target or several.

    Where columns depend on each other, `coef_` is the shortest solution. The `rank_` of dense data
    is decided by its precision, whatever the columns' units and origins; a `tol` other than the
    default also drops the scaled columns' singular values below that share of the largest. For
    large sparse data `tol` ends the iteration. `positive` keeps coefficients from going below 0.

    >>> model = LinearRegression().fit([[0], [1], [2]], [1, 3, 5])
    >>> model.coef_.round(6), model.predict([[10]]).round(6)
    (array([2.]), array([21.]))
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "tol": real(0),
        "n_jobs": N_JOBS,
        "positive": BOOLEAN,
    }
    _saved_fields = (*LinearRegressor._saved_fields, "rank_", "singular_")

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = _DEFAULT_TOL,
        n_jobs: int | None = None,
        positive: bool = False,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and y, (rows,) or (rows, outputs)."""
        problem, single = self._pose(X, y, sample_weight)
        for stale in ("rank_", "singular_", "_find_singular"):
            vars(self).pop(stale, None)
        cutoff = self.tol if problem.dense and self.tol != _DEFAULT_TOL else 0
        with one_blas_thread():
            if self.positive:
                coef = problem.solve_positive(0)
            elif found := problem.solve(0, cutoff):
                coef, rank = found
                if problem.dense:
                    self.rank_, self._find_singular = rank, problem.singular_values(rank)
            else:
                coef, _ = self._iterate(problem, 0, self.tol)
        self._keep(coef, problem.intercepts(coef), problem.X, single=single)
        return self._end_fit(X, problem.X.shape[1])

    @cached_property
    def singular_(self) -> Floats:
        """The singular values of the centred X, if it was dense. They are found on first use."""
        values: Floats = self._find_singular()
        del self._find_singular
        return values

    def __getstate__(self) -> dict[str, Any]:
        getattr(
            self, "singular_", None
        )  # They are far smaller than the matrix that they come from.
        return vars(self).copy()


class Ridge(_DirectRegressor):
    """Least squares with the penalty `alpha |w|²`, which spares the intercept.

    `alpha` may hold one value for each output. The data decide the method, whatever `solver` says:
    `solver_` is "cholesky" for a direct one and "sparse_cg" for the iteration on large sparse
    data, to which `tol`, `max_iter` and `n_iter_` belong.

    >>> Ridge(alpha=2).fit([[0], [1], [2]], [1, 3, 5]).coef_.round(6)
    array([1.])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": real(0) | ARRAY,
        "fit_intercept": BOOLEAN,
        "copy_X": BOOLEAN,
        "max_iter": NONE | integer(1),
        "tol": real(0),
        "solver": one_of("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs"),
        "positive": BOOLEAN,
        "random_state": SEED,
    }
    _saved_fields = (*LinearRegressor._saved_fields, "n_iter_", "solver_")

    n_iter_: Any

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X, (rows, features), and y, (rows,) or (rows, outputs)."""
        problem, _ = self._pose(X, y, sample_weight)
        outputs, features = len(problem.targets), problem.X.shape[1]
        alphas = check_array(self._name, self.alpha, "alpha").ravel()
        if len(alphas) not in (1, outputs) or alphas.min() < 0:
            raise ValueError(
                f"{self._name}: alpha must be one number from 0 up, or one for each of the "
                f"{outputs} outputs, but is {self.alpha!r}"
            )
        coef, steps = np.empty((outputs, features)), np.zeros(outputs, np.int32)
        with one_blas_thread():
            for alpha in set(alphas.tolist()):
                chosen = alphas == alpha if len(alphas) > 1 else slice(None)
                if self.positive:
                    solution = problem.solve_positive(alpha)
                elif found := problem.solve(alpha):
                    solution = found[0]
                else:
                    solution, steps[chosen] = self._iterate(problem, alpha, self.tol, self.max_iter)
                coef[chosen] = solution[chosen]
        self.n_iter_, self.solver_ = (steps, "sparse_cg") if steps.any() else (None, "cholesky")
        self._keep(coef, problem.intercepts(coef), problem.X, single=outputs == 1)
        return self._end_fit(X, features)
