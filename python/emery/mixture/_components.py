"""The algebra of a Gaussian mixture: from sums over rows to parameters, and on to densities.

A factor F whitens a component: F' F is its precision. It is lower triangular, or for "diag" and
"spherical" is kept as its diagonal or a single number.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from emery import _core
from emery._inputs import Floats

# The native Covariance of each type.
KINDS = {"full": 0, "tied": 1, "diag": 2, "spherical": 2}
# In the order of the native MixtureScores.
LOG_DENSITIES, RESPONSIBILITIES, LABELS = range(3)

# Large covariances are updated in strips of this size, whose temporaries stay in the cache.
_CACHED_VALUES = 1 << 15
# Keeps a component that no row belongs to from dividing by zero.
_LEAST_TOTAL = 10 * np.finfo(np.float64).eps
# Moments about a point this many variances from the mean lose too many digits, and are redone.
_FARTHEST_MOVE = {4: 16.0, 8: 1e4}
# In float32, a feature must keep this share of its variance given the others, or rounding shows.
_LEAST_SINGLE_PIVOT = 1e-4
# At this many standard deviations, float32 rounds to a thousandth of one.
_MOST_SINGLE_DEVIATIONS = 1e4


class PrecisionError(ValueError):
    """A covariance is singular, or a sum has overflowed, at the precision in use."""


class Components(NamedTuple):
    """The parameters of a mixture. The means and factors have the dtype of the data."""

    covariance_type: str
    weights: Floats
    means: Floats
    covariances: Floats
    factors: Floats

    def native(self, dtype: Any) -> tuple[Floats, Floats, Floats]:
        """The means, the factors, and the logarithm of each weighted density at its mean."""
        factors, features = self.factors, self.means.shape[1]
        if self.covariance_type == "spherical":
            factors = factors[:, None].repeat(features, axis=1)
        diagonals = factors.diagonal(0, -2, -1) if has_matrices(self.covariance_type) else factors
        with np.errstate(divide="ignore"):
            offsets = np.log(self.weights) + np.log(diagonals, dtype=np.float64).sum(axis=-1)
        offsets -= features / 2 * math.log(2 * math.pi)
        means, factors = (np.ascontiguousarray(part, dtype) for part in (self.means, factors))
        return means, factors, offsets.astype(dtype)

    def score(self, points: Floats, wanted: int) -> Any:
        kind = KINDS[self.covariance_type]
        return _core.mixture_scores(points, kind, self.native(points.dtype), wanted)

    def check_separation(self) -> None:
        """A tied factor whitens each row once, about the first mean, however far away that is."""
        if self.covariance_type == "tied" and self.factors.dtype == np.float32:
            deviations = np.ptp(self.means, axis=0) * self.factors.diagonal()
            if deviations.max() > _MOST_SINGLE_DEVIATIONS:
                raise PrecisionError("the means are too far apart for float32")

    def colour(self, component: int, noise: Floats) -> Floats:
        """Turn rows of standard normal noise into draws from one component."""
        from scipy.linalg import solve_triangular

        factor = self.factors if self.covariance_type == "tied" else self.factors[component]
        matrices = has_matrices(self.covariance_type)
        spread = solve_triangular(factor, noise.T, lower=True).T if matrices else noise / factor
        draws: Floats = self.means[component] + spread
        return draws


class Moments(NamedTuple):
    """What a pass over the rows finds. The likelihood is that of the mixture that it was given."""

    mean_likelihood: float
    weights: Floats
    means: Floats
    covariances: Floats


def has_matrices(covariance_type: str) -> bool:
    return covariance_type in ("full", "tied")


def covariance_shape(covariance_type: str, components: int, features: int) -> tuple[int, ...]:
    return {
        "full": (components, features, features),
        "tied": (features, features),
        "diag": (components, features),
        "spherical": (components,),
    }[covariance_type]


def transposed(covariance_type: str, factors: Floats) -> Floats:
    return factors.swapaxes(-1, -2) if has_matrices(covariance_type) else factors


def estimate(
    points: Floats, covariance_type: str, source: tuple[Any, ...], centres: Floats, ridge: float
) -> Moments:
    """One step of EM, with sums about `centres`, which should be near the means that it finds.

    `source` is a native mixture, or holds only the rows' labels or responsibilities.
    """
    features = points.shape[1]
    for last_try in (False, True):
        likelihood, totals, moves, seconds = _core.mixture_moments(
            points, KINDS[covariance_type], source, centres
        )
        if not (math.isfinite(likelihood) and _core.all_finite(seconds)):
            raise PrecisionError(f"squared distances overflow {points.dtype}; rescale the data")
        totals += _LEAST_TOTAL
        weights = totals / totals.sum()
        moves /= totals[:, None]
        squares = moves * moves
        if covariance_type == "full":
            covariances = seconds.reshape(-1, features, features)
            height = max(1, _CACHED_VALUES // moves.size)
            for first in range(0, features, height):
                strip = covariances[:, first : first + height]
                strip *= 1 / totals[:, None, None]
                strip -= moves[:, first : first + height, None] * moves[:, None]
            variances = np.einsum("kii->ki", covariances)
        elif covariance_type == "tied":
            covariances = seconds.reshape(features, features) / totals.sum()
            scaled = moves * np.sqrt(weights)[:, None]
            covariances -= scaled.T @ scaled
            variances, squares = np.einsum("ii->i", covariances), weights @ squares
        else:
            covariances = variances = seconds.reshape(-1, features) / totals[:, None] - squares
        variances += ridge
        centres = (centres + moves).astype(points.dtype)
        if last_try or (squares <= _FARTHEST_MOVE[points.itemsize] * variances).all():
            break
    if covariance_type == "spherical":
        covariances = covariances.mean(axis=1)
    return Moments(likelihood / len(points), weights, centres, covariances)


def factorise(covariance_type: str, covariances: Floats, dtype: Any) -> Floats:
    """The factors of these covariances."""
    from scipy.linalg import get_lapack_funcs

    limits = np.finfo(dtype)
    matrices = has_matrices(covariance_type)
    variances = covariances.diagonal(0, -2, -1) if matrices else covariances
    if variances.min() < limits.tiny:
        raise _collapse(covariance_type, np.unravel_index(variances.argmin(), variances.shape)[0])
    if variances.max() > limits.max:
        raise PrecisionError(f"variances overflow {limits.dtype}; rescale the data")
    if not matrices:
        return (1 / np.sqrt(covariances)).astype(dtype)
    factors = covariances.astype(dtype, order="C")
    cholesky, inverse = get_lapack_funcs(("potrf", "trtri"), (factors,))
    for component, factor in enumerate(factors.reshape(-1, *factors.shape[-2:])):
        # LAPACK works in place on the transpose, whose upper triangle is our lower one.
        if cholesky(factor.T, overwrite_a=True)[1] or inverse(factor.T, overwrite_c=True)[1]:
            raise _collapse(covariance_type, component)
    if dtype == np.float32:
        inflation = (factors.diagonal(0, -2, -1) * np.sqrt(variances)).max() ** 2
        if inflation * _LEAST_SINGLE_PIVOT > 1:
            raise PrecisionError("a covariance is too nearly singular for float32")
    return factors


def invert(covariance_type: str, precisions: Floats) -> Floats:
    """The covariances for these precisions, or PrecisionError unless they are positive definite."""
    if has_matrices(covariance_type):
        for matrix in precisions.reshape(-1, *precisions.shape[-2:]):
            if np.abs(matrix - matrix.T).max() > 1e-5 * matrix.max():
                raise PrecisionError("a precision is not symmetric")
    return multiply_out(covariance_type, factorise(covariance_type, precisions, np.float64))


def multiply_out(covariance_type: str, factors: Floats) -> Floats:
    """F' F for each factor F."""
    return factors.swapaxes(-1, -2) @ factors if has_matrices(covariance_type) else factors**2


def _collapse(covariance_type: str, component: Any) -> PrecisionError:
    which = "the components have" if covariance_type == "tied" else f"component {component} has"
    return PrecisionError(
        f"{which} collapsed: the covariance is singular, because the rows are too few or "
        "duplicated, or their columns are constant or dependent. Raise reg_covar, lower "
        "n_components or scale the data"
    )
