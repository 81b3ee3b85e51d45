"""Least squares by the cheapest route that keeps the digits the data hold.

Columns are centred and scaled to unit length, so neither the origin nor a unit matters. A Gram
matrix is used only if it is well conditioned, and its solution is refined against residuals in
float64. Anything else goes to an orthogonal factorisation or, if sparse, to conjugate gradients.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from emery import _core
from emery._design import Doubles, as_design, centred_gram, column_moments
from emery._inputs import Floats, Matrix, check_squares, row_major
from emery._threads import one_blas_thread

Solve: TypeAlias = "Callable[[Doubles], Doubles]"

_EPSILON = float(np.finfo(np.float64).eps)
_MOST_SPARSE_GRAM_COLUMNS = 256
_MOST_REFINEMENTS = 10
# Extended precision takes a few milliseconds over this many values.
_MOST_LONG_VALUES = 2**16
# Rows are converted to float64 about 16 MB at a time.
_CHUNK_VALUES = 2**21


class LeastSquares:
    """The problem of minimising the weighted squares of `y - X w - b`, with b eliminated.

    Coefficients are (outputs, features) throughout. Use it with one BLAS thread.
    """

    def __init__(self, who: str, X: Matrix, y: Any, weights: Doubles, *, centred: bool) -> None:
        self.X, self.design, self.weights = X, as_design(X), weights
        self.dense = isinstance(X, np.ndarray)
        self.total = float(weights.sum())
        y = y.reshape(len(y), -1)
        self.y_means = column_moments(y, weights)[0][0] if centred else np.zeros(y.shape[1])
        self.targets = _centred_transpose(y, self.y_means)
        # The pass that finds the means also gives X'y for one centred target.
        target = self.targets[0] if self.dense and centred and len(self.targets) == 1 else None
        with np.errstate(over="ignore", invalid="ignore"):
            (means,), (variances,), *covariances = column_moments(X, weights, targets=target)
            squares = variances + means * means
        self._covariances = covariances[0] if covariances else None
        check_squares(who, X, squares)
        self.centred, self.variances = centred, variances
        self.means = means if centred else np.zeros_like(means)
        spreads = variances if centred else squares
        self.epsilon = float(np.finfo(X.dtype).eps)
        # A column that varies by no more than its values' rounding is constant.
        self.live = spreads > self.epsilon**2 * squares
        self.lengths = np.sqrt(self.total * spreads[self.live])
        # That rounding, as a share of each column's length.
        self.noise = self.epsilon * np.sqrt(squares[self.live] / spreads[self.live])

    def intercepts(self, coef: Doubles) -> Any:
        return self.y_means - (coef * self.means).sum(axis=1)

    def gradient(self, coef: Doubles, targets: Doubles) -> tuple[Doubles, float]:
        """Half the weighted sum of squared residuals, after its gradient."""
        shifts = np.zeros(len(coef)) if self.dense else -(coef * self.means).sum(axis=1)
        parameters, centre = np.append(coef, shifts), self.means if self.dense else None
        result = self.design.evaluate("squared", targets, self.weights, parameters, centre)
        gradient = result[: coef.size].reshape(coef.shape)
        if not self.dense:
            gradient -= result[coef.size : -1, None] * self.means
        return gradient, float(result[-1])

    @cached_property
    def products(self) -> Doubles:
        """X'y."""
        if self._covariances is not None:
            return self.total * self._covariances
        return -self.gradient(np.zeros((len(self.targets), len(self.means))), self.targets)[0]

    @cached_property
    def gram(self) -> Doubles:
        """X'X, from products in the precision of X."""
        if not self.dense:
            wide = self.X.astype(np.float64, copy=False)
            gram = (wide.T @ wide.multiply(self.weights[:, None])).toarray()
            return np.asarray(gram - np.outer(self.total * self.means, self.means))
        if self.X.dtype == np.float32 and self._fits_float32():
            return centred_gram(self.X, self.means, self.variances, self.weights)
        return self.exact_gram

    @cached_property
    def exact_gram(self) -> Doubles:
        """X'X of a dense X, from products in float64."""
        if self.X.dtype == np.float64:
            return centred_gram(self.X, self.means, self.variances, self.weights)
        gram = np.zeros((len(self.means),) * 2)
        for rows in self._chunks():
            gram += as_design(self.X[rows].astype(float)).gram(self.means, self.weights[rows])
        return gram

    def centred_columns(self, rows: slice = slice(None)) -> Doubles:
        """The transpose of a dense X's rows, centred and multiplied by their weights' roots."""
        centred = _centred_transpose(self.X[rows], self.means)
        if (self.weights[rows] != 1).any():
            centred *= np.sqrt(self.weights[rows])
        return centred

    @cached_property
    def kernel(self) -> tuple[Doubles, Doubles]:
        """A dense X's `centred_columns`, zero where they are not live, and XX'."""
        columns = self.centred_columns()
        columns[~self.live] = 0
        return columns, as_design(columns).gram(np.zeros(len(self.weights)), None)

    @cached_property
    def triangle(self) -> tuple[Doubles, Doubles]:
        """A problem `R w = z` in the live columns, with the same solutions and few rows."""
        columns = len(self.lengths)
        stack: Any = np.empty((0, columns + len(self.targets)))
        for rows in self._chunks():
            targets = self.targets[:, rows] * np.sqrt(self.weights[rows])
            stack = np.vstack(
                [stack, np.vstack([self.centred_columns(rows)[self.live], targets]).T]
            )
            if len(stack) > columns:
                stack = np.linalg.qr(stack, mode="r")[:columns]
        return stack[:, :columns], stack[:, columns:]

    def solve(self, alpha: float, cutoff: float = 0) -> tuple[Doubles, int] | None:
        """The shortest minimiser with `alpha |w|^2` added, and the rank that was found.

        Singular values of the scaled columns count as zero below `cutoff` times the largest. None
        means that X is sparse, and calls for `iterate`.
        """
        rows, columns = self.X.shape
        if not self.live.any():
            return np.zeros((len(self.targets), columns)), 0
        if rows > columns and not cutoff and (self.dense or columns <= _MOST_SPARSE_GRAM_COLUMNS):
            # A sparse Gram matrix is centred after the fact, which magnifies its rounding.
            epsilon = self.epsilon if self.dense else self.noise.max() ** 2 / self.epsilon
            found = self._by_cholesky(self.gram, alpha, epsilon)
            if not found and self.dense and self.X.dtype == np.float32:
                found = self._by_cholesky(self.exact_gram, alpha, _EPSILON)
            if not found and not alpha:
                found = self._by_eigenvectors(self.exact_gram if self.dense else self.gram)
            if found:
                return found
        if not self.dense:
            return None
        if rows <= columns and alpha:
            return self._by_kernel(alpha)
        found = self._by_interpolation() if rows <= columns and not cutoff else None
        return found or self._by_svd(alpha, cutoff)

    def solve_positive(self, alpha: float) -> Doubles:
        """The minimiser for a dense X among coefficients that are not negative."""
        from scipy.optimize import nnls

        if not self.live.any():
            return np.zeros((len(self.targets), len(self.means)))
        matrix, targets, scales = self._penalised_triangle(alpha)
        return self._widen(np.array([nnls(matrix, column)[0] for column in targets.T]) / scales)

    def iterate(self, alpha: float, tol: float, max_iter: int) -> tuple[Doubles, int, bool]:
        """Conjugate gradients, the steps taken, and whether the gradient shrank by `tol`."""
        # Scaling the columns would change which unpenalised minimiser is the shortest, and would
        # scatter the many eigenvalues of wide data that equal alpha.
        scales = alpha and self.X.shape[0] > self.X.shape[1]
        inverses = self._widen(1 / (self.lengths[None] ** 2 + alpha)) if scales else 1.0 * self.live
        residual, zeros = self.products.copy(), np.zeros_like(self.targets)
        coef, direction = np.zeros_like(residual), residual * inverses
        size = (residual * direction).sum(axis=1, keepdims=True)
        enough = max(tol, _EPSILON) ** 2 * size
        for steps in range(max_iter):
            if not (going := size > enough).any():
                return coef, steps, True
            image = self.gradient(direction, zeros)[0] + alpha * direction
            curvature = (direction * image).sum(axis=1, keepdims=True)
            length = np.divide(size, curvature, out=np.zeros_like(size), where=going)
            coef += length * direction
            residual -= length * image
            scaled, last = residual * inverses, size
            size = (residual * scaled).sum(axis=1, keepdims=True)
            direction *= np.divide(size, last, out=np.zeros_like(size), where=going)
            direction += scaled
        return coef, max_iter, bool((size <= enough).all())

    def singular_values(self, rank: int) -> Callable[[], Floats]:
        """What computes those of a dense X, centred and weighted, and holds no reference to X."""
        factored = "triangle" in vars(self) or not self.live.any()
        if factored:
            matrix = self.triangle[0]
        elif "kernel" in vars(self):
            matrix = self.kernel[1]
        else:
            matrix = self._live_part(self.exact_gram if "exact_gram" in vars(self) else self.gram)
        return partial(_singular_values, matrix, factored, rank, min(self.X.shape), self.X.dtype)

    def _fits_float32(self) -> bool:
        """Whether products, and a block's sums of them, stay far from the ends of its range."""
        return bool(((self.lengths > 1e-10) & (self.lengths < 1e18)).all())

    def _chunks(self) -> Iterator[slice]:
        rows, columns = self.X.shape
        step = max(_CHUNK_VALUES // columns, 4 * columns)
        return (slice(first, first + step) for first in range(0, rows, step))

    def _live_part(self, gram: Doubles) -> Doubles:
        return gram if self.live.all() else gram[np.ix_(self.live, self.live)]

    def _widen(self, coef: Doubles) -> Doubles:
        wide = np.zeros((len(coef), len(self.live)))
        wide[:, self.live] = coef
        return wide

    def _by_cholesky(
        self, gram: Doubles, alpha: float, epsilon: float
    ) -> tuple[Doubles, int] | None:
        scales = np.sqrt(self.lengths**2 + alpha)
        scaled = self._live_part(gram) / scales
        scaled /= scales[:, None]
        scaled.flat[:: len(scales) + 1] += alpha / scales**2
        solve, inverse_condition = _factorise(scaled)
        if inverse_condition < max(8 * epsilon, 1e-11, 0 if alpha else self.noise.max() ** 2):
            return None
        coef = self._refine(
            lambda g: solve(g / scales) / scales, alpha, epsilon / inverse_condition
        )
        return None if coef is None else (coef, len(scales))

    def _by_eigenvectors(self, gram: Doubles) -> tuple[Doubles, int] | None:
        """For columns that are well conditioned but for exact dependencies, as one-hot ones are."""
        values, vectors = np.linalg.eigh(
            self._live_part(gram) / np.outer(self.lengths, self.lengths)
        )
        floors = self._floors(vectors.T, np.sqrt(values[-1]))
        kept = values > np.maximum(1e-9 * values[-1], floors**2)
        if not kept.any():
            return None
        if not kept.all():
            # The Gram matrix cannot tell a small singular value from none, but X itself can.
            null = self._widen(vectors.T[~kept] / self.lengths)
            zeros = np.zeros((1, len(self.weights)))
            for vector, floor in zip(null, floors[~kept], strict=True):
                if 2 * self.gradient(vector[None], zeros)[1] > floor**2:
                    return None
        basis = vectors.T[kept]
        shortest = _shortest(basis, self.lengths)
        coef = self._refine(lambda g: shortest(g / self.lengths @ basis.T / values[kept]), 0, 1)
        return None if coef is None else (coef, len(basis))

    def _refine(self, solve: Solve, alpha: float, error: float) -> Doubles | None:
        """Apply an approximate inverse, of at most this relative error, until it has converged."""
        coef = solve(self.products[:, self.live])
        if error <= 4 * self.epsilon:  # The columns are all but orthogonal.
            return self._widen(coef)
        enough, last = max(self.epsilon, 1e-13), 1.0
        # With large residuals the gradient's rounding is what limits the digits.
        long = (
            self.dense and self.epsilon == _EPSILON and self.X.size * len(coef) <= _MOST_LONG_VALUES
        )
        for _ in range(_MOST_REFINEMENTS):
            if error <= enough:
                break
            wide = self._widen(coef)
            gradient = self._long_gradient(wide) if long else self.gradient(wide, self.targets)[0]
            step = solve(gradient[:, self.live] + alpha * coef)
            coef -= step
            sizes = np.abs(coef * self.lengths).max(axis=1)
            change = (np.abs(step * self.lengths).max(axis=1) / (sizes + (sizes == 0))).max()
            if (
                change > last / 2
            ):  # Either the residuals' rounding has been reached, or it diverges.
                return self._widen(coef) if change < 1e-9 else None
            error, last = change * change / last, change
        return self._widen(coef)

    def _long_gradient(self, coef: Doubles) -> Doubles:
        centred = self.X - self.means.astype(np.longdouble)
        return np.asarray((coef @ centred.T - self.targets) * self.weights @ centred, np.float64)

    def _by_kernel(self, alpha: float) -> tuple[Doubles, int]:
        """Ridge regression through XX', which is the smaller matrix when there are few rows."""
        columns, kernel = self.kernel
        matrix, targets = columns.T, self.targets * np.sqrt(self.weights)
        solve, inverse_condition = _factorise(kernel + alpha * np.eye(len(kernel)))
        if inverse_condition > 1e-9:
            return solve(targets) @ matrix, len(matrix)
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        values[values < _EPSILON * len(values) * values[0]] = 0
        return targets @ left * (values / (values**2 + alpha)) @ right, len(matrix)

    def _by_interpolation(self) -> tuple[Doubles, int] | None:
        """The shortest exact fit to few rows, through XX', if they are far from dependent."""
        columns, kernel = self.kernel
        rows, roots = len(kernel), np.sqrt(self.weights)
        # Centring leaves the kernel without this one direction, which the targets lack too.
        filling = self.centred * kernel.trace() / rows / self.total * np.outer(roots, roots)
        solve, inverse_condition = _factorise(kernel + filling)
        if inverse_condition < max(1e-6, rows * self.noise.max() ** 2):
            return None
        targets = self.targets * roots
        coef = solve(targets) @ columns.T
        return coef + solve(targets - coef @ columns) @ columns.T, rows - self.centred

    def _by_svd(self, alpha: float, cutoff: float) -> tuple[Doubles, int]:
        matrix, targets, scales = self._penalised_triangle(alpha)
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        kept = values > np.maximum(self._floors(right, values[0], alpha), cutoff * values[0])
        coordinates = targets.T @ left[:, kept] / values[kept]
        return self._widen(_shortest(right[kept], scales)(coordinates)), int(kept.sum())

    def _penalised_triangle(self, alpha: float) -> tuple[Doubles, Doubles, Doubles]:
        """The triangle with rows for the penalty and unit columns, its targets, and the scales."""
        matrix, targets = self.triangle
        scales = np.sqrt(self.lengths**2 + alpha)
        if alpha:
            matrix = np.vstack([matrix, np.sqrt(alpha) * np.eye(len(scales))])
            targets = np.pad(targets, [(0, len(scales)), (0, 0)])
        return matrix / scales, targets, scales

    def _floors(self, directions: Doubles, largest: float, alpha: float = 0) -> Doubles:
        """The singular value that rounding, of the data or of a factorisation, gives each row."""
        rows, columns = self.X.shape
        data = np.sqrt(directions**2 @ self.noise**2) * (alpha == 0)
        return np.asarray(np.maximum(data, 8 * _EPSILON * max(columns, rows**0.5) * largest))


def _centred_transpose(matrix: Floats, means: Doubles) -> Doubles:
    """`(matrix - means).T`, row-major and in float64."""
    columns = _core.from_numpy(row_major(matrix.T, np.float64))
    return (columns - _core.from_numpy(means[:, None])).numpy()


def _singular_values(matrix: Doubles, factored: bool, rank: int, count: int, dtype: Any) -> Floats:
    with one_blas_thread():
        if factored:
            found = np.linalg.svd(matrix, compute_uv=False)
        else:
            found = np.sqrt(np.maximum(np.linalg.eigvalsh(matrix)[::-1][:rank], 0))
    values: Floats = np.zeros(count, dtype)
    values[: len(found)] = found
    return values


def _factorise(matrix: Doubles) -> tuple[Solve, float]:
    """Overwrite a symmetric matrix; return its inverse's action on rows, and 1 / its condition."""
    from scipy.linalg import lapack

    norm = lapack.dlange("1", matrix.T)
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True, clean=False)
    inverse_condition = 0 if failed else lapack.dpocon(factor, norm, uplo="L")[0]
    return lambda rows: lapack.dpotrs(factor, rows.T, lower=True)[0].T, inverse_condition


def _shortest(basis: Doubles, scales: Doubles) -> Solve:
    """Maps c to the shortest w for which `basis @ (scales * w)` is c; the rows are orthonormal."""
    from scipy.linalg import qr, solve_triangular

    if len(basis) in (0, len(scales)):
        return lambda coordinates: coordinates @ basis / scales
    # With its rows sorted by size and its columns pivoted, QR is accurate in the small rows too.
    order = np.argsort(-scales)
    q, r, pivots = qr((basis * scales).T[order], mode="economic", pivoting=True)
    q = q[np.argsort(order)]
    return lambda coordinates: (q @ solve_triangular(r, coordinates.T[pivots], trans="T")).T
