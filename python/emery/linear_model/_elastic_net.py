from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from emery._design import Doubles, as_design
from emery._parameters import ARRAY, BOOLEAN, SEED, Rule, Seed, draw_seed, integer, one_of, real
from emery._sklearn import Tags
from emery.linear_model._base import LinearRegressor
from emery.linear_model._least_squares import LeastSquares

# Beyond this, making the Gram matrix costs more than the sweeps that it saves.
_MOST_GRAM_COLUMNS = 1500
_GRAM_COLUMNS_PER_PASS = 40
_LEAST_TRIAL_PASSES = 10


class ElasticNet(LinearRegressor):
    """Least squares with L1 and L2 penalties, by coordinate descent.

    It minimises `|y - X w - b|² / (2 rows) + alpha (l1_ratio |w|₁ + (1 - l1_ratio) |w|² / 2)` for
    each output, until the duality gap `dual_gap_` is below `tol` times the variance of y. The
    shape of X decides whether a Gram matrix is used, whatever `precompute` says.

    >>> ElasticNet(alpha=0.5).fit([[0, 1], [2, 0], [4, 1]], [0, 2, 4]).coef_.round(3)
    array([0.829, 0.   ])
    """

    _tags = Tags(sparse=True, multi_output=True)
    _rules: ClassVar[dict[str, Rule]] = {
        "alpha": real(0),
        "l1_ratio": real(0, 1),
        "fit_intercept": BOOLEAN,
        "precompute": BOOLEAN | ARRAY,
        "max_iter": integer(1),
        "copy_X": BOOLEAN,
        "tol": real(0),
        "warm_start": BOOLEAN,
        "positive": BOOLEAN,
        "random_state": SEED,
        "selection": one_of("cyclic", "random"),
    }
    _saved_fields = (*LinearRegressor._saved_fields, "n_iter_", "dual_gap_")

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a SciPy CSR matrix."""
        from scipy.sparse import csr_matrix

        return csr_matrix(self.coef_)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit to X, (rows, features), and y, (rows,) or (rows, outputs)."""
        matrix = self._begin_moments(X)
        rows, features = matrix.shape
        targets, weights = self._check_targets(y, rows), self._row_weights(sample_weight, rows)
        problem = LeastSquares(self._name, matrix, targets, weights, centred=self.fit_intercept)
        outputs = len(problem.targets)
        start = self._start(outputs, features) if self.warm_start else None
        coef = np.zeros((outputs, features)) if start is None else start[:, :-1].copy()
        passes, converged, gaps = self._descend(problem, coef).T
        if not converged.all():
            self._warn_unconverged(self.max_iter)
        self.n_iter_ = int(passes[0]) if outputs == 1 else passes.astype(int).tolist()
        self.dual_gap_ = (gaps[0] if outputs == 1 else gaps) / problem.total
        self._keep(coef, problem.intercepts(coef), matrix, single=outputs == 1)
        return self._end_fit(X, features)

    def _descend(self, problem: LeastSquares, coef: Doubles) -> Doubles:
        settings = {
            "l1": self.alpha * self.l1_ratio * problem.total,
            "l2": self.alpha * (1 - self.l1_ratio) * problem.total,
            "tol": self.tol,
            "max_iter": self.max_iter,
            "positive": bool(self.positive),
            "seed": draw_seed(self.random_state) if self.selection == "random" else None,
        }
        rows, features = problem.X.shape
        if not problem.dense or features >= min(rows, _MOST_GRAM_COLUMNS):
            return _descend_on_columns(problem, coef, settings)
        # An easy problem is solved in fewer passes than a large Gram matrix would cost.
        trial = min(features // (_GRAM_COLUMNS_PER_PASS * len(coef)), self.max_iter - 1)
        if trial < _LEAST_TRIAL_PASSES:
            return _descend_on_gram(problem, coef, settings)
        outcomes = _descend_on_columns(problem, coef, settings | {"max_iter": trial})
        if not outcomes[:, 1].all():
            passes, rest = outcomes[:, 0], settings | {"max_iter": self.max_iter - trial}
            outcomes = _descend_on_gram(problem, coef, rest)
            outcomes[:, 0] += passes
        return outcomes


def _descend_on_gram(problem: LeastSquares, coef: Doubles, settings: dict[str, Any]) -> Doubles:
    # float32 products would put their error, times the condition, into the coefficients.
    y_squared = (problem.targets**2 * problem.weights).sum(axis=1)
    return as_design(problem.exact_gram).fit_on_gram(coef, problem.products, y_squared, settings)


def _descend_on_columns(problem: LeastSquares, coef: Doubles, settings: dict[str, Any]) -> Doubles:
    roots = np.sqrt(problem.weights)
    if problem.dense:
        columns, means = problem.centred_columns(), np.zeros_like(problem.means)
    else:
        columns, means = problem.X.tocsc().T, problem.means
        columns.data = columns.data * roots[columns.indices]
    return as_design(columns).fit_on_columns(coef, means, roots, problem.targets * roots, settings)


class Lasso(ElasticNet):
    """Least squares with the penalty `alpha |w|₁`, which sets some coefficients to exactly 0.

    It is `ElasticNet` with an `l1_ratio` of 1.

    >>> Lasso(alpha=0.5).fit([[0, 1], [2, 0], [4, 1]], [0, 2, 4]).coef_.round(4)
    array([0.8125, 0.    ])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        name: rule for name, rule in ElasticNet._rules.items() if name != "l1_ratio"
    }

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Seed = None,
        selection: str = "cyclic",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
        )
