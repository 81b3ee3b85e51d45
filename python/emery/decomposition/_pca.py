from __future__ import annotations

import math
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np

from emery._design import Doubles
from emery._inputs import Floats, Matrix
from emery._pairwise import dense, row_blocks
from emery._parameters import (
    BOOLEAN,
    NONE,
    Rule,
    Seed,
    above,
    check_argument,
    integer,
    one_of,
    real,
)
from emery.decomposition._eigen import product
from emery.decomposition._linear import LinearReduction
from emery.decomposition._svd import Plan, iterates, leading_axes, trusted_share
from emery.decomposition._tall import Tall, project


class PCA(LinearReduction):
    """Project centred rows on the orthogonal directions in which they vary most.

    A row-major float32 or float64 array is read in place, so it may be a read-only memory map. A
    sparse matrix stays sparse.

    Args:
        n_components: A count; a share of the variance to exceed, between 0 and 1; "mle" for
            Minka's estimate; or None for as many as the shorter side of X allows.
        copy: Has no effect, since the data is never written to.
        whiten: Whether `transform` scales each coordinate to unit variance. The model behind
            `score` and `get_covariance` is of X, and so does not depend on this.
        svd_solver: "full" and "covariance_eigh" are exact. "arpack" iterates until `tol` is met,
            and "randomized" takes `iterated_power` steps with `n_oversamples` spare vectors; both
            are exact where that costs less. "auto" is "arpack" for sparse data, exact for up to
            1,000 features or rows, and otherwise "randomized".
        tol: The residual allowed, as a share of each variance; 0 is full accuracy.
        power_iteration_normalizer: Has no effect, since every step is orthonormalised.
        random_state: A seed or `np.random.RandomState` for the starting vectors.

    Attributes:
        components_: (n_components_, features), each with its largest entry positive.
        explained_variance_, explained_variance_ratio_, singular_values_: (n_components_,).
        mean_: (features,).
        noise_variance_: The mean variance of the components that were left out.

    >>> PCA(1).fit_transform([[0, 0], [3, 4], [6, 8]]).round(6).tolist()
    [[-5.0], [0.0], [5.0]]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **LinearReduction._rules,
        "n_components": integer(0) | above(0, below=1) | one_of("mle") | NONE,
        "copy": BOOLEAN,
        "whiten": BOOLEAN,
        "svd_solver": one_of("auto", "full", "covariance_eigh", "arpack", "randomized"),
        "iterated_power": one_of("auto") | integer(0),
    }
    _saved_fields = (
        *LinearReduction._saved_fields,
        *("mean_", "n_components_", "n_samples_", "noise_variance_"),
    )

    def __init__(
        self,
        n_components: float | str | None = None,
        *,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.copy = copy
        self.whiten = whiten
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, (samples, features)."""
        self._fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return the coordinates of the same rows."""
        return self._as_output(self._coordinates(self._fit(X)), X)

    def transform(self, X: Any) -> Any:
        """The rows' coordinates, (samples, n_components_)."""
        return self._as_output(self._multiply_new_data(X, self._coordinates), X)

    def inverse_transform(self, X: Any) -> Floats:
        """The rows that have these coordinates."""
        self._check_fitted()
        axes = self.components_ * self._deviations() if self.whiten else self.components_
        return self._combine(X, axes, self.mean_)

    def get_covariance(self) -> Floats:
        """The covariance of the probabilistic model, (features, features)."""
        return self._matrix_with(*self._model_variances())

    def get_precision(self) -> Floats:
        """The inverse of `get_covariance()`."""
        variances, noise = self._positive_variances()
        return self._matrix_with(1 / variances, 1 / noise)

    def score_samples(self, X: Any) -> Floats:
        """Each row's log-likelihood under probabilistic PCA (Tipping and Bishop, 1999)."""
        matrix = self._check_new_data(X)
        variances, noise = self._positive_variances()
        axes, others = self.components_.astype(np.float64), self.n_features_in_ - len(variances)
        distances = []
        for rows in row_blocks(matrix):
            centred = dense(rows) - self.mean_.astype(np.float64)
            scores = project(centred, axes)
            distances.append(np.einsum("ij,ij,j->i", scores, scores, 1 / variances))
            if others:
                centred -= product(scores, axes)
                distances[-1] += np.einsum("ij,ij->i", centred, centred) / noise
        constant = np.log(2 * np.pi * variances).sum() + others * math.log(2 * math.pi * noise)
        return np.asarray(-0.5 * (np.concatenate(distances) + constant), matrix.dtype)

    def score(self, X: Any, y: Any = None) -> float:
        """The rows' mean log-likelihood."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def _fit(self, X: Any) -> Matrix:
        matrix = self._begin_moments(X)
        rows, features = matrix.shape
        Y = Tall(self._name, matrix, centred=True)
        count, total = self._most_components(Y), float(Y.squares.sum())
        plan = self._plan(Y, count)
        squares, axes = leading_axes(Y, count, plan)
        rest = max(total - squares.sum(), 0)
        cancels = rest * trusted_share(matrix.dtype) < np.finfo(matrix.dtype).eps * total
        if count < Y.size and cancels and not iterates(Y, count, plan):
            squares, axes = leading_axes(Y, Y.size, Plan())
        if self.n_components == "mle":
            count = _likeliest_rank(squares, rows, np.finfo(matrix.dtype).eps)
        elif self.n_components is not None and not isinstance(self.n_components, Integral):
            enough = float(self.n_components) * total
            count = min(int(squares.cumsum().searchsorted(enough, "right")) + 1, count)
        if len(squares) == Y.size:
            rest, squares, axes = squares[count:].sum(), squares[:count], axes[:count].copy("F")
        freedom = max(rows - 1, 1)
        self._keep(axes, squares, squares / freedom, total / freedom)
        self.mean_: Floats = Y.centre.astype(matrix.dtype)
        self.n_components_, self.n_samples_ = count, rows
        self.noise_variance_ = float(rest / freedom / max(Y.size - count, 1))
        self._end_fit(X, features)
        return matrix

    def _most_components(self, Y: Tall) -> int:
        wanted, (rows, features) = self.n_components, Y.X.shape
        if wanted == "mle" and Y.turned:
            raise ValueError(
                f"{self._name}: n_components='mle' needs at least as many samples as features, "
                f"but X has shape {Y.X.shape}"
            )
        if wanted is None and self._solver(Y) == "arpack":
            return max(Y.size - 1, 1)  # As many as ARPACK gives scikit-learn.
        if not isinstance(wanted, Integral):
            return int(Y.size)
        if int(wanted) > Y.size:
            raise ValueError(
                f"{self._name}: n_components must be at most the lesser of n_samples={rows} and "
                f"n_features={features}, but is {wanted}"
            )
        return int(wanted)

    def _solver(self, Y: Tall) -> str:
        if self.svd_solver != "auto":
            return self.svd_solver
        return "arpack" if not Y.dense else "full" if Y.size <= 1000 else "randomized"

    def _plan(self, Y: Tall, count: int) -> Plan:
        solver, steps = self._solver(Y), None
        if solver == "randomized":
            usual = 7 if count < 0.1 * Y.size else 4
            steps = usual if self.iterated_power == "auto" else int(self.iterated_power)
        may_iterate = solver in ("arpack", "randomized")
        return Plan(may_iterate, steps, self.n_oversamples, self.tol, self.random_state)

    def _coordinates(self, matrix: Matrix) -> Floats:
        if matrix.dtype != self.mean_.dtype == np.float64 and isinstance(matrix, np.ndarray):
            blocks = row_blocks(matrix)  # In float32 the mean would lose digits.
            return np.vstack([self._coordinates(rows.astype(np.float64)) for rows in blocks])
        axes = self.components_ / self._deviations() if self.whiten else self.components_
        return project(matrix, axes, self.mean_)

    def _deviations(self) -> Floats:
        """What whitening divides by, as a column. A component that never varied is left alone."""
        deviations = self.singular_values_[:, None] / math.sqrt(max(self.n_samples_ - 1, 1))
        return np.where(deviations > 0, deviations, 1)

    def _model_variances(self) -> tuple[Doubles, float]:
        """The model's variance along each component, and in every other direction."""
        self._check_fitted()
        # The variances of float32 data may themselves lie outside its range.
        variances = self.singular_values_.astype(np.float64) ** 2 / max(self.n_samples_ - 1, 1)
        return np.maximum(variances, self.noise_variance_), self.noise_variance_

    def _positive_variances(self) -> tuple[Doubles, float]:
        """The same, with the data's rounding in place of zero."""
        variances, noise = self._model_variances()
        floor = float(np.finfo(self.mean_.dtype).eps) ** 2 * float(variances.max(initial=0) or 1)
        return np.where(variances > 0, variances, floor), noise or floor

    def _matrix_with(self, along: Doubles, across: float) -> Floats:
        """The matrix with these eigenvalues for the components, and one for all else."""
        axes = self.components_.astype(np.float64)
        across = across if len(axes) < self.n_features_in_ else 0
        matrix = product(axes.T * (along - across), axes)
        matrix.flat[:: len(matrix) + 1] += across
        return np.asarray(matrix, self.mean_.dtype)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_field("mean_", (self.n_features_in_,), np.float32, np.float64)
        for name, rule in ("n_samples_", integer(1)), ("noise_variance_", real(0)):
            check_argument(self._name, name, getattr(self, name, None), rule)


def _likeliest_rank(squares: Doubles, rows: int, epsilon: Any) -> int:
    """The rank with most evidence, by Minka's "Automatic choice of dimensionality for PCA"."""
    size, floor = len(squares), float(epsilon) ** 2
    if size == 1 or not squares[0]:
        return 1
    values = squares / squares[0]  # A change of unit adds the same to every rank's evidence.

    def log_sum(terms: Doubles) -> float:
        return float(np.log(np.maximum(terms, floor)).sum())

    evidence, prior, gaps, inverse_gaps = [], 0.0, 0.0, 0.0
    for rank in range(1, min(size, int((values > floor).sum()) + 1)):
        kept, left, newest = values[:rank], size - rank, values[rank - 1]
        noise = max(values[rank:].mean(), floor)
        prior += math.lgamma((left + 1) / 2) - (left + 1) / 2 * math.log(math.pi) - math.log(2)
        # The Hessian's determinant has a factor for each pair that includes a kept value.
        gaps += log_sum(newest - values[rank:])
        inverse_gaps += log_sum(1 / newest - 1 / kept[:-1])
        pairs = size * rank - rank * (rank + 1) / 2
        hessian = gaps + inverse_gaps + left * log_sum(1 / noise - 1 / kept)
        likelihood = -rows / 2 * (log_sum(kept) + left * math.log(noise))
        evidence.append(
            prior + likelihood - hessian / 2 + (pairs + rank) / 2 * math.log(2 * math.pi / rows)
        )
    return 1 + int(np.argmax(evidence))
