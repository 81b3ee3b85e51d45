from __future__ import annotations

import importlib
import math
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from emery import _core, _sklearn
from emery._inputs import Floats, check_array, check_column_count
from emery._memory import check_fits
from emery._pairwise import widen_if_extreme
from emery._parameters import (
    ARRAY,
    BOOLEAN,
    NONE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    check_argument,
    integer,
    make_random_state,
    one_of,
    real,
)
from emery._threads import one_blas_thread
from emery.base import BaseEstimator
from emery.cluster import KMeans, kmeans_plusplus
from emery.exceptions import ConvergenceWarning
from emery.mixture._components import (
    KINDS,
    LABELS,
    LOG_DENSITIES,
    RESPONSIBILITIES,
    Components,
    PrecisionError,
    covariance_shape,
    estimate,
    factorise,
    has_matrices,
    invert,
    multiply_out,
    transposed,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

_COVARIANCE_FIELDS = ("covariances_", "precisions_", "precisions_cholesky_")
# A fit holds about this many float64 copies of the covariances at once.
_COVARIANCE_COPIES = 5


class _Run(NamedTuple):
    components: Components
    bound: float
    bounds: list[float]
    converged: bool


class GaussianMixture(BaseEstimator):
    """Model the rows' density as a weighted sum of Gaussians, by expectation-maximisation.

    Args:
        n_components: The number of Gaussians.
        covariance_type: "full" (a matrix each), "tied" (one matrix for all), "diag" (a variance
            for each component and feature) or "spherical" (a variance each).
        tol: A run ends when the mean log-likelihood changes by less than this.
        reg_covar: Added to every variance, which keeps a component from collapsing.
        max_iter: The most iterations in a run.
        n_init: The number of runs, of which the most likely is kept.
        init_params: Start from the clusters of "kmeans", from "random" responsibilities, or from
            single rows chosen by "k-means++" or "random_from_data".
        weights_init: Starting weights, (n_components,).
        means_init: Starting means, (n_components, features).
        precisions_init: Starting inverse covariances, shaped as `covariances_` is.
        random_state: A seed or `np.random.RandomState` for the start and for `sample`.
        warm_start: Whether `fit` continues from the last fit, in a single run.
        verbose: Whether to print progress.
        verbose_interval: The iterations between those lines.

    Attributes:
        weights_: (n_components,) The arrays are float32 if the data is and that precision suffices.
        means_: (n_components, features)
        covariances_: (n_components, features, features), (features, features),
            (n_components, features) or (n_components,), in the order of the types above.
        precisions_: Their inverses.
        precisions_cholesky_: Upper triangular U such that U U' is the precision.
        converged_: Whether the best run met `tol`.
        n_iter_: Its number of iterations.
        lower_bounds_: The mean log-likelihood at the start of each.
        lower_bound_: The last of those.

    >>> model = GaussianMixture(2, random_state=0).fit([[0], [2], [19], [23]])
    >>> model.means_.tolist(), model.covariances_.round(3).tolist()
    ([[21.0], [1.0]], [[[4.0]], [[1.0]]])
    >>> model.predict([[3], [15]]).tolist()
    [1, 0]
    """

    _estimator_type = "density_estimator"
    _rules: ClassVar[dict[str, Rule]] = {
        "n_components": integer(1),
        "covariance_type": one_of(*KINDS),
        "tol": real(0),
        "reg_covar": real(0),
        "max_iter": integer(0),
        "n_init": integer(1),
        "init_params": one_of("kmeans", "k-means++", "random", "random_from_data"),
        "weights_init": NONE | ARRAY,
        "means_init": NONE | ARRAY,
        "precisions_init": NONE | ARRAY,
        "random_state": SEED,
        "warm_start": BOOLEAN,
        "verbose": VERBOSE,
        "verbose_interval": integer(1),
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *_COVARIANCE_FIELDS,
        "weights_",
        "means_",
        "converged_",
        "n_iter_",
        "lower_bound_",
        "lower_bounds_",
    )

    lower_bound_: float

    def __init__(
        self,
        n_components: int = 1,
        *,
        covariance_type: str = "full",
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Seed = None,
        warm_start: bool = False,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components = n_components
        self.covariance_type = covariance_type
        self.tol = tol
        self.reg_covar = reg_covar
        self.max_iter = max_iter
        self.n_init = n_init
        self.init_params = init_params
        self.weights_init = weights_init
        self.means_init = means_init
        self.precisions_init = precisions_init
        self.random_state = random_state
        self.warm_start = warm_start
        self.verbose = verbose
        self.verbose_interval = verbose_interval

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the mixture to X, (samples, features). `y` is ignored."""
        points = widen_if_extreme(self._begin_fit(X))
        rows, features = points.shape
        if rows < (least := max(2, self.n_components)):
            raise ValueError(
                f"{self._name}: n_components={self.n_components} needs at least {least} rows, "
                f"but n_samples={rows}"
            )
        size = 8 * _COVARIANCE_COPIES * math.prod(self._shape(features))
        check_fits(self._name, f"the {self.covariance_type} covariances", size)
        importlib.import_module("scipy.linalg")
        with one_blas_thread():
            best = self._best_run(points)
            kind, *parts, factors = best.components
            self.precisions_ = multiply_out(kind, factors)
        self.weights_, self.means_, self.covariances_ = (p.astype(factors.dtype) for p in parts)
        self.precisions_cholesky_ = transposed(kind, factors)
        self.lower_bound_, self.lower_bounds_ = best.bound, best.bounds
        self.converged_, self.n_iter_ = best.converged, len(best.bounds)
        if self.max_iter and not best.converged:
            message = (
                f"{self._name}: the best run did not converge in max_iter={self.max_iter} "
                "iterations; raise max_iter or tol"
            )
            _sklearn.warn(ConvergenceWarning, message)
        return self._end_fit(X, features)

    def fit_predict(self, X: Any, y: Any = None) -> NDArray[np.int64]:
        """Fit, and return each row's most likely component."""
        return self.fit(X).predict(X)

    def predict(self, X: Any) -> NDArray[np.int64]:
        """Each row's most likely component, (samples,)."""
        labels: NDArray[np.int64] = self._score(X, LABELS)
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """The probability that each component made each row, (samples, n_components)."""
        responsibilities: Floats = self._score(X, RESPONSIBILITIES)
        return responsibilities

    def score_samples(self, X: Any) -> Floats:
        """The logarithm of the density at each row, (samples,)."""
        log_densities: Floats = self._score(X, LOG_DENSITIES)
        return log_densities

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def aic(self, X: Any) -> float:
        """Akaike's criterion: 2 parameters - 2 log-likelihood. Lower is better."""
        deviance = -2 * float(self.score_samples(X).sum(dtype=np.float64))
        return deviance + 2 * self._n_parameters()

    def bic(self, X: Any) -> float:
        """The Bayesian criterion: parameters log(samples) - 2 log-likelihood. Lower is better."""
        scores = self.score_samples(X)
        deviance = -2 * float(scores.sum(dtype=np.float64))
        return deviance + self._n_parameters() * math.log(len(scores))

    def sample(self, n_samples: int = 1) -> tuple[Floats, NDArray[np.int64]]:
        """Draw float64 rows (n_samples, features) and their components, ordered by component."""
        self._check_fitted()
        check_argument(self._name, "n_samples", n_samples, integer(1))
        random, components = make_random_state(self.random_state), self._components()
        weights = self.weights_.astype(np.float64)
        counts = random.multinomial(n_samples, weights / weights.sum())
        importlib.import_module("scipy.linalg")
        with one_blas_thread():
            draws = [
                components.colour(component, random.standard_normal((count, self.n_features_in_)))
                for component, count in enumerate(counts)
            ]
        return np.concatenate(draws), np.arange(len(counts)).repeat(counts)

    def _shape(self, features: int) -> tuple[int, ...]:
        return covariance_shape(self.covariance_type, self.n_components, features)

    def _n_parameters(self) -> int:
        free, features = self.covariances_.size, self.n_features_in_
        if has_matrices(self.covariance_type):
            free = free // features * (features + 1) // 2
        return free + self.means_.size + len(self.weights_) - 1

    def _components(self) -> Components:
        kind, shape = self.covariance_type, self._shape(self.n_features_in_)
        if (len(self.means_), self.precisions_cholesky_.shape) != (self.n_components, shape):
            raise ValueError(
                f"{self._name}: n_components or covariance_type has changed since the fit; "
                "fit again, without warm_start"
            )
        factors = transposed(kind, self.precisions_cholesky_)
        return Components(kind, self.weights_, self.means_, self.covariances_, factors)

    def _score(self, X: Any, wanted: int) -> Any:
        points = self._check_new_data(X)
        for dtype in np.promote_types(points.dtype, self.means_.dtype), np.dtype(np.float64):
            result = self._components().score(points.astype(dtype, copy=False), wanted)
            if result.min() >= 0 if wanted == LABELS else _core.all_finite(result):
                return result
        raise ValueError(f"{self._name}: X is so far from the means that its distances overflow")

    def _best_run(self, points: Floats) -> _Run:
        """Data on which float32 arithmetic fails is fitted again in float64."""
        try:
            if self.warm_start and self.__sklearn_is_fitted__():
                check_column_count(self._name, self.n_features_in_, points.shape[1])
                return self._run(points, self._components(), self.lower_bound_)
            random = make_random_state(self.random_state)
            runs = (self._run(points, self._start(points, random)) for _ in range(self.n_init))
            return max(runs, key=lambda run: run.bound)
        except PrecisionError as error:
            if points.dtype == np.float64:
                raise ValueError(f"{self._name}: {error}") from None
        return self._best_run(points.astype(np.float64))

    def _run(self, points: Floats, components: Components, bound: float = -math.inf) -> _Run:
        kind, converged = self.covariance_type, False
        bounds: list[float] = []
        while len(bounds) < self.max_iter and not converged:
            native = components.native(points.dtype)
            found = estimate(points, kind, native, native[0], self.reg_covar)
            factors = factorise(kind, found.covariances, points.dtype)
            components = Components(kind, found.weights, found.means, found.covariances, factors)
            components.check_separation()
            change, bound = found.mean_likelihood - bound, found.mean_likelihood
            bounds.append(bound)
            converged = bool(abs(change) < self.tol)
            if self.verbose and len(bounds) % self.verbose_interval == 0:
                print(f"{self._name}: iteration {len(bounds)}, log-likelihood {change:+.5f}")
        if self.verbose:
            print(f"{self._name}: log-likelihood {bound:.5f} after {len(bounds)} iterations")
        return _Run(components, bound, bounds, converged)

    def _start(self, points: Floats, random: np.random.RandomState) -> Components:
        """The parameters that are given, and for the rest those that `init_params` finds."""
        kind, parts = self.covariance_type, self._given_start(points.shape[1])
        if any(part is None for part in parts):
            found = self._find_start(points, random)
            parts = [
                ours if given is None else given for given, ours in zip(parts, found, strict=True)
            ]
        weights, means, covariances = parts
        factors = factorise(kind, covariances, points.dtype)
        return Components(kind, weights, means, covariances, factors)

    def _given_start(self, features: int) -> list[Any]:
        weights = self._given("weights_init", (self.n_components,))
        if weights is not None and (weights.min() < 0 or abs(weights.sum() - 1) > 1e-6):
            raise ValueError(
                f"{self._name}: weights_init must sum to 1 with none negative, but is {weights}"
            )
        means = self._given("means_init", (self.n_components, features))
        precisions = self._given("precisions_init", self._shape(features))
        try:
            covariances = None if precisions is None else invert(self.covariance_type, precisions)
        except PrecisionError:
            message = f"{self._name}: precisions_init must be symmetric and positive definite"
            raise ValueError(message) from None
        return [weights, means, covariances]

    def _given(self, name: str, shape: tuple[int, ...]) -> Floats | None:
        if (value := getattr(self, name)) is None:
            return None
        array = check_array(self._name, value, name).astype(np.float64)
        if array.shape != shape:
            raise ValueError(f"{self._name}: {name} must have shape {shape}, but has {array.shape}")
        return array

    def _find_start(self, points: Floats, random: np.random.RandomState) -> tuple[Floats, ...]:
        """Weights, means and covariances."""
        kind, count, (rows, features) = self.covariance_type, int(self.n_components), points.shape
        if self.init_params == "kmeans":
            clusters = KMeans(count, n_init=1, random_state=random).fit(points)
            source: tuple[Any] = (clusters.labels_,)
            return estimate(points, kind, source, clusters.cluster_centers_, self.reg_covar)[1:]
        if self.init_params == "random":
            shares = random.uniform(size=(rows, count)).astype(points.dtype, copy=False)
            shares /= shares.sum(axis=1, keepdims=True)
            return estimate(points, kind, (shares,), points[[0] * count], self.reg_covar)[1:]
        if self.init_params == "k-means++":
            chosen = kmeans_plusplus(points, count, random_state=random)[1]
        else:
            chosen = random.choice(rows, count, replace=False)
        unit = np.eye(features) if has_matrices(kind) else 1.0
        covariances = np.full(self._shape(features), unit * self.reg_covar)
        return np.full(count, 1 / count), points[chosen], covariances

    def _check_loaded(self) -> None:
        super()._check_loaded()
        count, features = self.n_components, self.n_features_in_
        shapes = dict.fromkeys(_COVARIANCE_FIELDS, self._shape(features))
        for name, shape in (shapes | {"weights_": (count,), "means_": (count, features)}).items():
            check_array(self._name, self._check_field(name, shape, np.float32, np.float64), name)
