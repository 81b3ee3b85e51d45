from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np

from emery import _core, _sklearn
from emery._design import column_moments
from emery._inputs import Floats, Matrix, Names, check_column_count, check_matrix, is_sparse
from emery._memory import check_fits
from emery._pairwise import KERNELS, Kernel, common_type, cosines, dense, row_blocks
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NONE,
    SEED,
    Rule,
    Seed,
    check_argument,
    instance_of,
    integer,
    one_of,
    real,
)
from emery._sklearn import Tags
from emery._threads import one_blas_thread
from emery.base import BaseEstimator, TransformerMixin
from emery.decomposition import _eigen
from emery.decomposition._tall import project
from emery.exceptions import NotFittedError

# As shares of the largest eigenvalue: what counts as zero, and what as truly negative.
_THRESHOLDS = {np.dtype(np.float32): (2e-7, 5e-3), np.dtype(np.float64): (1e-12, 1e-5)}
# The matrices of the kernel's size that LAPACK needs at once, counted in float64.
_LAPACK_COPIES = 5


class KernelPCA(TransformerMixin, BaseEstimator):
    """PCA in the feature space of a kernel. The fit holds a (samples, samples) matrix.

    Args:
        n_components: The number of components, or None for all whose eigenvalue is not zero.
        kernel: "linear", "poly", "rbf", "sigmoid", "cosine", "precomputed" (X holds kernel values
            against the training rows), or a function of two rows and `kernel_params`.
        gamma, degree, coef0: The kernel's terms. By default gamma is 1 / features.
        alpha: The ridge penalty of the inverse map.
        fit_inverse_transform: Whether to learn that map, which `inverse_transform` needs.
        tol: The residual allowed, as a share of each eigenvalue; 0 is full accuracy.
        remove_zero_eig: Whether to drop components whose eigenvalue is zero.
        copy_X: Whether `X_fit_` is a copy of the training data.
        eigen_solver, max_iter, iterated_power, random_state, n_jobs: Have no effect, since the
            fastest route that meets `tol` is always taken.

    Attributes:
        eigenvalues_: (n_components,), of the centred kernel matrix, in falling order.
        eigenvectors_: (samples, n_components), each with its largest entry positive.
        dual_coef_, X_transformed_fit_: The inverse map's weights and inputs.

    >>> KernelPCA(1).fit([[0, 0], [3, 4], [6, 8]]).eigenvalues_.round(6).tolist()
    [50.0]
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": integer(1) | NONE,
        "kernel": one_of(*KERNELS, "cosine") | CALLABLE,
        "gamma": real(0) | NONE,
        "degree": real(0),
        "coef0": real(),
        "kernel_params": instance_of("a dict", Mapping) | NONE,
        "alpha": real(0),
        "fit_inverse_transform": BOOLEAN,
        "eigen_solver": one_of("auto", "dense", "arpack", "randomized"),
        "tol": real(0),
        "max_iter": integer(1) | NONE,
        "iterated_power": one_of("auto") | integer(0),
        "remove_zero_eig": BOOLEAN,
        "random_state": SEED,
        "copy_X": BOOLEAN,
        "n_jobs": N_JOBS,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *("eigenvalues_", "eigenvectors_", "X_fit_", "gamma_", "dual_coef_", "X_transformed_fit_"),
        "_kernel_means",
    )

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: str | Callable[..., float] = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Mapping[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Seed = None,
        copy_X: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.n_jobs = n_jobs

    @property
    def _tags(self) -> Tags:
        return Tags(sparse=True, pairwise=self.kernel == "precomputed")

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of X, (samples, features)."""
        matrix = self._begin_fit(X)
        rows, features = matrix.shape
        count = min(int(self.n_components or rows), rows)
        self._check_problem(matrix, count)
        # A fit that fails from here on must not leave new rows beside old components.
        for name in ("n_features_in_", "dual_coef_", "X_transformed_fit_"):
            vars(self).pop(name, None)
        self.gamma_ = 1 / features if self.gamma is None else self.gamma
        self.X_fit_: Matrix = matrix.copy() if self.copy_X else matrix
        self._solve(self._centred_kernel(), count)
        if self.fit_inverse_transform:
            self._fit_inverse(matrix)
        return self._end_fit(X, features)

    def fit_transform(self, X: Any, y: Any = None) -> Any:  # type: ignore[override]
        """Fit, and return the coordinates of the same rows."""
        return self._as_output(self.fit(X)._fitted_coordinates(), X)

    def transform(self, X: Any) -> Any:
        """The rows' coordinates, (samples, n_components)."""
        matrix = self._check_new_data(X)
        roots = np.sqrt(self.eigenvalues_)
        # Weights that sum to zero take each row's own mean out of its kernel values.
        weights = self.eigenvectors_ - self.eigenvectors_.mean(axis=0)
        weights /= np.where(roots > 0, roots, np.inf)
        move = self._mover()
        fitted = move(self.X_fit_)
        blocks = (self._values(move(rows), fitted) for rows in row_blocks(matrix, len(weights)))
        scores = [project(values, weights.T, self._kernel_means) for values in blocks]
        return self._as_output(np.vstack(scores), X)

    def inverse_transform(self, X: Any) -> Floats:
        """Rows that have about these coordinates, by kernel ridge regression."""
        self._check_fitted()
        if not hasattr(self, "dual_coef_"):
            message = f"{self._name}: inverse_transform needs a fit with fit_inverse_transform=True"
            raise _sklearn.make_exception(NotFittedError, message)
        scores, fitted = check_matrix(self._name, X), self.X_transformed_fit_
        check_column_count(self._name, fitted.shape[1], scores.shape[1])
        blocks = (self._values(rows, fitted) for rows in row_blocks(scores, len(fitted)))
        return np.vstack([project(values, self.dual_coef_.T) for values in blocks])

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names "kernelpca0", "kernelpca1" and so on."""
        self._check_fitted()
        return self._number_outputs(len(self.eigenvalues_), input_features)

    def _check_problem(self, matrix: Matrix, count: int) -> None:
        who, rows = self._name, matrix.shape[0]
        if self.kernel == "precomputed" and rows != matrix.shape[1]:
            raise ValueError(f"{who}: a precomputed kernel must be square, but is {matrix.shape}")
        if self.fit_inverse_transform and (self.kernel == "precomputed" or is_sparse(matrix)):
            raise ValueError(
                f"{who}: fit_inverse_transform needs dense rows, "
                "not a precomputed kernel or a sparse matrix"
            )
        width = (
            matrix.dtype.itemsize if rows >= _eigen.krylov_products(count) else 8 * _LAPACK_COPIES
        )
        check_fits(who, f"the kernel matrix of {rows:,} rows", width * rows**2)

    def _mover(self) -> Callable[[Matrix], Matrix]:
        """A centred linear kernel is the same from any origin, and most exact from the mean."""
        if self.kernel != "linear" or is_sparse(self.X_fit_):
            return lambda rows: rows
        origin = self.X_fit_.mean(axis=0, dtype=np.float64).astype(self.X_fit_.dtype)
        return lambda rows: dense(rows) - origin

    def _values(self, X: Matrix, Y: Matrix) -> Floats:
        """The kernel's values between the rows of X and of Y, as a new array."""
        X, Y = common_type(X, Y)
        if callable(self.kernel):
            function, terms = self.kernel, self.kernel_params or {}
            return np.array([[function(x, y, **terms) for y in Y] for x in X], X.dtype)
        if self.kernel == "precomputed":
            return dense(X) if is_sparse(X) else np.array(X)
        if self.kernel == "cosine":
            return cosines(X, Y)
        whole = self.degree == int(self.degree)
        kernel = Kernel.named(
            self.kernel, self.gamma_, self.coef0, int(self.degree) if whole else 1
        )
        values = kernel.values(X, Y)
        if self.kernel == "poly" and not whole:
            if values.min() < 0:
                raise ValueError(
                    f"{self._name}: degree {self.degree} needs gamma * x.y + coef0 to be positive, "
                    f"but it falls to {values.min():.3g}; raise coef0"
                )
            values **= self.degree
        return values

    def _centred_kernel(self) -> Floats:
        rows = self._mover()(self.X_fit_)
        values = self._values(rows, rows)
        with np.errstate(invalid="ignore", over="ignore"):
            (means,), _ = column_moments(values, np.ones(len(values)))
        if not np.isfinite(means).all():
            raise ValueError(f"{self._name}: the kernel's values must be finite; rescale X")
        self._kernel_means: Floats = means.astype(values.dtype)
        offsets = (means - means.mean()).astype(values.dtype)[:, None]
        tensor = _core.from_numpy(values)
        tensor -= _core.from_numpy(self._kernel_means)
        tensor -= _core.from_numpy(offsets)
        return values

    def _solve(self, kernel: Floats, count: int) -> None:
        with one_blas_thread():
            tol = max(self.tol, _eigen.full_accuracy(kernel.dtype))
            values, vectors = _eigen.of_matrix(kernel, count, tol)
        zero, negative = _THRESHOLDS[kernel.dtype]
        # Centring leaves this much rounding, which is all there is if the rows are alike.
        rounding = np.finfo(kernel.dtype).eps * len(kernel) * np.abs(self._kernel_means).max()
        if values[-1] < -max(negative * values[0], 4 * rounding):
            raise ValueError(
                f"{self._name}: the kernel must be positive semi-definite, but has significant "
                f"negative eigenvalues ({values[-1]:.3g} beside {values[0]:.3g}); "
                "ask for fewer components"
            )
        values = np.where(values > zero * abs(values[0]), values, 0)
        if self.remove_zero_eig or self.n_components is None:
            values, vectors = values[values > 0], vectors[values > 0]
        vectors *= _eigen.largest_signs(vectors)
        self.eigenvalues_: Floats = values.astype(kernel.dtype)
        self.eigenvectors_: Floats = vectors.T.astype(kernel.dtype, order="C")

    def _fitted_coordinates(self) -> Floats:
        return self.eigenvectors_ * np.sqrt(self.eigenvalues_)

    def _fit_inverse(self, matrix: Floats) -> None:
        from scipy.linalg import cho_factor, cho_solve

        scores = self._fitted_coordinates()
        if not scores.shape[1]:
            raise ValueError(
                f"{self._name}: fit_inverse_transform needs a component, but the kernel finds all "
                f"n_samples={len(scores)} rows alike"
            )
        kernel = self._values(scores, scores)
        kernel.flat[:: len(kernel) + 1] += self.alpha
        with one_blas_thread():
            try:
                factor = cho_factor(kernel.T, lower=True, overwrite_a=True)
            except np.linalg.LinAlgError:
                raise ValueError(
                    f"{self._name}: the inverse map needs a positive definite kernel; "
                    f"raise alpha from {self.alpha}"
                ) from None
            self.dual_coef_: Floats = cho_solve(factor, matrix, check_finite=False)
        self.X_transformed_fit_ = scores

    def _check_loaded(self) -> None:
        super()._check_loaded()
        floats, features = (np.float32, np.float64), self.n_features_in_
        self.X_fit_ = check_matrix(self._name, getattr(self, "X_fit_", None), "X_fit_", sparse=True)
        check_column_count(self._name, features, self.X_fit_.shape[1])
        rows, count = self.X_fit_.shape[0], len(self._check_field("eigenvalues_", (None,), *floats))
        self._check_field("eigenvectors_", (rows, count), *floats)
        self._check_field("_kernel_means", (rows,), *floats)
        check_argument(self._name, "gamma_", getattr(self, "gamma_", None), real(0))
        if hasattr(self, "dual_coef_"):
            self._check_field("dual_coef_", (rows, features), *floats)
            self._check_field("X_transformed_fit_", (rows, count), *floats)
