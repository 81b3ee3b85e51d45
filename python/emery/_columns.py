"""Statistics of the columns of a dense or CSR matrix, in float64. NaN is skipped."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from emery import _core
from emery._inputs import Matrix, is_sparse

if TYPE_CHECKING:
    from numpy.typing import NDArray

Vector: TypeAlias = "NDArray[np.float64]"


class Moments(NamedTuple):
    """A column without values has weight 0, and NaN for the rest."""

    weight: Vector
    mean: Vector
    variance: Vector

    def merge(self, other: Moments) -> Moments:
        """The moments of both sets of rows, by the formula of Chan, Golub and LeVeque."""
        weight = self.weight + other.weight
        with np.errstate(invalid="ignore", over="ignore"):
            share, gap = other.weight / weight, other.mean - self.mean
            variance = (1 - share) * (self.variance + share * gap**2) + share * other.variance
        merged = np.array([weight, self.mean + share * gap, variance])
        return Moments(*np.where(self.weight == 0, other, np.where(other.weight, merged, self)))


def column_moments(matrix: Matrix, weights: Vector | None = None) -> Moments:
    """Two passes: the second is about the first's mean, and corrects it, so nothing cancels."""
    if is_sparse(matrix):
        parts = matrix.data, np.asarray(matrix.indices, np.int64), matrix.indptr
        power_sums = partial(_core.sparse_power_sums, *parts, weights)
    else:
        power_sums = partial(_core.column_power_sums, matrix, weights)
    with np.errstate(invalid="ignore", over="ignore"):
        weight, total, _ = power_sums(np.zeros(matrix.shape[1]))
        centre = total / weight
        _, residue, squares = power_sums(centre)
        correction = residue / weight
        return Moments(weight, centre + correction, np.maximum(squares / weight - correction**2, 0))


def column_range(matrix: Matrix) -> tuple[Vector, Vector]:
    """The least and greatest values of a dense matrix's columns."""
    extremes = _core.column_extremes(matrix)
    extremes[extremes == np.inf] = np.nan
    return extremes[0], -extremes[1]
