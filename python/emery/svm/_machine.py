"""What SVC and SVR share: the kernel, the solver, and sums over the support vectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from emery import _core, _sklearn
from emery._inputs import Floats, Matrix, as_native, check_matrix, is_sparse, with_values
from emery._pairwise import (
    KERNELS,
    Kernel,
    common_type,
    dense,
    row_blocks,
    stays_sparse,
    widen_if_extreme,
)
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    INFINITY,
    VERBOSE,
    Rule,
    above,
    check_argument,
    integer,
    one_of,
    real,
)
from emery.base import BaseEstimator, Tags
from emery.exceptions import ConvergenceWarning

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What max_iter=-1 allows, besides 100 for each row: a problem that needs more is badly scaled.
_MOST_ITERATIONS = 10_000_000


class Problem(NamedTuple):
    """A dual problem. `terms` has rows of targets, lower bounds and upper bounds."""

    rows: NDArray[np.int32]
    terms: Floats


class Solution(NamedTuple):
    weights: Floats
    fitted: Floats  # The decision at each of the problem's rows, without the intercept.
    intercept: float
    iterations: int
    converged: bool


class KernelMachine(BaseEstimator):
    _rules: ClassVar[Mapping[str, Rule]] = {
        "C": above(0) | INFINITY,
        "kernel": one_of(*KERNELS) | CALLABLE,
        "degree": integer(0),
        "gamma": one_of("scale", "auto") | real(0),
        "coef0": real(),
        "tol": above(0),
        "shrinking": BOOLEAN,
        "cache_size": above(0),
        "verbose": VERBOSE,
        "max_iter": integer(-1),
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        *("support_", "support_vectors_", "n_support_", "dual_coef_", "intercept_"),
        *("n_iter_", "fit_status_", "shape_fit_", "_gamma"),
    )

    C: float
    kernel: str | Callable[[Any, Any], Any]
    degree: int
    gamma: str | float
    coef0: float
    tol: float
    cache_size: float
    verbose: bool
    max_iter: int

    n_support_: NDArray[np.int32]
    dual_coef_: Floats
    intercept_: Floats

    @property
    def _tags(self) -> Tags:
        given = self.kernel == "precomputed"
        return Tags(sparse=not given, pairwise=given)

    @property
    def coef_(self) -> Floats:
        """The weight of each feature in each decision. Only the linear kernel has them."""
        if self.kernel != "linear":
            raise AttributeError(
                f"{self._name}: coef_ needs the linear kernel, not {self.kernel!r}"
            )
        self._check_fitted()
        return self._coef

    def _costs(self, weights: Floats) -> Floats:
        """Each row's C. A row without weight has none, even if C is infinite."""
        return np.multiply(self.C, weights, out=np.zeros(len(weights)), where=weights > 0)

    def _solve(self, X: Matrix, problems: Sequence[Problem]) -> list[Solution]:
        rows, features = X.shape
        if self.kernel == "precomputed" and rows != features:
            raise ValueError(
                f"{self._name}: a precomputed kernel must be square, but has shape {X.shape}"
            )
        X = self._in_working_type(X)
        self._gamma = self._choose_gamma(X)
        kernel = Kernel.named("precomputed")
        if callable(self.kernel):
            points = self._kernel_values(X, X)
        elif stays_sparse(X):
            points, kernel = X.astype(np.float64, copy=False), self._named_kernel()
        else:
            points, kernel = dense(X), self._named_kernel()
        # The weights sum to zero, so a shift changes only the intercept, and saves digits.
        offsets = None
        if self.kernel == "linear":
            points, offsets = _centred(points)
        limit = self.max_iter if self.max_iter >= 0 else _MOST_ITERATIONS + 100 * rows
        results = _core.solve_svms(
            as_native(points), problems, kernel, self.tol, limit, self.cache_size * 2**20
        )
        solutions = [Solution(*result) for result in results]
        if offsets is not None:
            solutions = [
                _shifted(s, offsets[p.rows]) for s, p in zip(solutions, problems, strict=True)
            ]
        self._report(solutions)
        return solutions

    def _report(self, solutions: Sequence[Solution]) -> None:
        iterations = [solution.iterations for solution in solutions]
        self.fit_status_ = int(not all(solution.converged for solution in solutions))
        if self.verbose:
            print(f"{self._name}: {len(solutions)} problem(s), {sum(iterations)} iterations")
        if self.fit_status_:
            _sklearn.warn(
                ConvergenceWarning,
                f"{self._name}: stopped after {max(iterations)} iterations without reaching "
                f"tol={self.tol}; scale the features, lower C or raise max_iter",
            )

    def _choose_gamma(self, X: Matrix) -> float:
        if not isinstance(self.gamma, str):
            return float(self.gamma)
        if self.gamma == "auto" or self.kernel not in ("poly", "rbf", "sigmoid"):
            return 1 / int(X.shape[1])
        variance = _variance(X)
        return 1 / (int(X.shape[1]) * variance) if variance > 0 else 1.0

    def _in_working_type(self, X: Matrix) -> Matrix:
        """Only the RBF kernel's values are small enough for float32 to resolve `tol`."""
        return widen_if_extreme(X) if self.kernel == "rbf" else X.astype(np.float64, copy=False)

    def _named_kernel(self) -> Kernel:
        return Kernel.named(str(self.kernel), self._gamma, self.coef0, self.degree)

    def _kernel_values(self, X: Matrix, Y: Matrix) -> Floats:
        if not callable(self.kernel):
            return self._named_kernel().values(X, Y)
        values = dense(check_matrix(self._name, self.kernel(X, Y), "the kernel", sparse=True))
        if values.shape != (shape := (X.shape[0], Y.shape[0])):
            raise ValueError(f"{self._name}: the kernel must give {shape}, but gave {values.shape}")
        return values

    def _keep_support(self, X: Matrix, support: NDArray[Any]) -> None:
        self.shape_fit_ = X.shape
        self.support_ = support.astype(np.int32)
        given = self.kernel == "precomputed"
        self.support_vectors_ = np.empty((0, 0)) if given else self._in_working_type(X[support])
        self._derive_coef()

    def _derive_coef(self) -> None:
        vars(self).pop("_coef", None)
        if self.kernel == "linear":
            # The weights sum to zero only to rounding, which a distant origin would magnify.
            vectors, _ = _centred(self.support_vectors_)
            self._coef = self._combine(self._sum_runs(vectors.T)).T

    def _combine(self, sums: Floats) -> Floats:
        """From sums of shape (queries, runs, rows of dual_coef_) to (queries, decisions)."""
        return sums[:, 0]

    def _bounds(self) -> list[int]:
        """Where the runs of support vectors start and end. Each class has one."""
        return [0, *self.n_support_.cumsum().tolist()]

    def _sum_runs(self, values: Matrix) -> Floats:
        runs = [slice(*ends) for ends in pairwise(self._bounds())]
        return np.stack([values[:, run] @ self.dual_coef_[:, run].T for run in runs], axis=1)

    def _decide(self, X: Any) -> Floats:
        """The decisions, of shape (queries, decisions)."""
        queries = self._check_new_data(X)
        if not len(self.support_):
            return np.tile(self.intercept_, (queries.shape[0], 1))
        if self.kernel == "linear":
            return np.asarray(queries @ self._coef.T + self.intercept_)
        if self.kernel == "precomputed":
            return self._combine(self._sum_runs(queries[:, self.support_])) + self.intercept_
        queries, vectors = common_type(queries, self.support_vectors_)
        if callable(self.kernel) or is_sparse(queries) or is_sparse(vectors):
            blocks = row_blocks(queries, len(self.support_))
            sums = np.concatenate([self._sum_runs(self._kernel_values(b, vectors)) for b in blocks])
        else:
            kernel = self._named_kernel()
            sums = _core.kernel_sums(
                queries,
                vectors,
                kernel,
                self.dual_coef_.astype(vectors.dtype, copy=False),
                self._bounds(),
            )
        return self._combine(sums) + self.intercept_

    def _check_support(self, runs: int, decisions: int) -> None:
        check_argument(self._name, "_gamma", getattr(self, "_gamma", None), real(0))
        count = len(self._check_field("support_", (None,), np.int32))
        counts = self._check_field("n_support_", (runs,), np.int32)
        if counts.min() < 0 or counts.sum() != count:
            raise ValueError(f"{self._name}: n_support_ must add up to {count}, but is {counts}")
        self._check_field("dual_coef_", (max(runs - 1, 1), count), np.float64)
        self._check_field("intercept_", (decisions,), np.float64)
        if self.kernel != "precomputed" and not is_sparse(getattr(self, "support_vectors_", None)):
            self._check_field(
                "support_vectors_", (count, self.n_features_in_), np.float32, np.float64
            )
        self._derive_coef()


def _centred(X: Matrix) -> tuple[Matrix, Floats]:
    """X about a new origin, and those rows times it. Sparse rows move only in full columns."""
    rows, features = max(X.shape[0], 1), X.shape[1]
    if not is_sparse(X):
        origin = X.sum(axis=0) / rows
        points = X - origin
        return points, np.einsum("ij,j", points, origin)
    is_full = np.bincount(X.indices, minlength=features) == rows
    origin = np.bincount(X.indices, X.data, features) / rows * is_full
    points = with_values(X, X.data - origin[X.indices])
    return points, points @ origin


def _shifted(solution: Solution, offsets: Floats) -> Solution:
    """The same linear decision for uncentred rows. `offsets` come from `_centred`."""
    shift = float((solution.weights.reshape(-1, len(offsets)) * offsets).sum())
    return solution._replace(fitted=solution.fitted + shift, intercept=solution.intercept - shift)


def _variance(X: Matrix) -> float:
    """Of all the values together."""
    size = X.shape[0] * X.shape[1]
    values = (X.data if is_sparse(X) else X).ravel()
    mean = values.sum(dtype=np.float64) / size
    rough = X.dtype.type(mean)
    squares = (size - len(values)) * float(rough) ** 2
    for first in range(0, len(values), 1 << 16):  # Pieces that stay in the cache.
        offsets = values[first : first + (1 << 16)] - rough
        squares += float(np.square(offsets, out=offsets).sum())
    return float(squares / size - (mean - rough) ** 2)
