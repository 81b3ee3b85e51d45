"""The one fit of generalised linear models: L-BFGS on a native loss and gradient.

A slope says how far a minimum is only if the curvature is near 1, so convergence is always judged
in standard coordinates, which are chosen to make it so. They leave the objective as it is.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emery._design import Doubles, as_design, column_moments
from emery._inputs import Matrix, check_squares

# An iteration of the other solvers is a Newton step or a pass of many small steps. Each stands for
# this many steps of L-BFGS.
_STEPS_PER_ITERATION = 10
# An ordinary column's values are about this size at most, and so is its mean over its spread.
_ORDINARY_SIZE = 10
# Steps on the columns as they are have converged if standard slopes are within this many `tol`.
_LENIENCY = 30
# Products in float32 lose too many digits once a mean is this many times its column's spread.
_FAR = 30
# The rounding of the loss can hide what a step gains on slopes below these.
_SINGLE_FLOOR, _DOUBLE_FLOOR = 1e-3, 1e-5


class _Coordinates(NamedTuple):
    """As in the native `GlmFit`. Slopes may understate the standard ones by `understatement`."""

    units: Doubles
    centre: Doubles | None = None
    stiff: Doubles | None = None
    understatement: float = 1


@dataclass
class Glm:
    """Minimises the weighted mean of `loss`, plus `l1 |w|₁ + l2 |w|² / 2`.

    An `intercept_scaling` penalises the intercept b too, as a coefficient of `b / scaling`.
    `curvature` is the usual size of the loss's second derivative. X need not be known as finite.
    """

    who: str
    loss: str
    X: Matrix
    targets: Any
    weights: Doubles
    l1: float
    l2: float
    fit_intercept: bool
    intercept_scaling: float = np.inf
    curvature: float = 1

    def __post_init__(self) -> None:
        self._design = as_design(self.X)
        with np.errstate(over="ignore", invalid="ignore"):
            (self._means,), (variances,) = column_moments(self.X, self.weights)
            self._squares = variances + self._means**2
        check_squares(self.who, self.X, self._squares)
        # A column that varies by no more than its values' rounding is constant.
        self._live = variances > np.finfo(self.X.dtype).eps.item() ** 2 * self._squares
        self._variances = variances * self._live
        # The whole objective is divided by the curvature.
        self._shares = self.weights / (self.weights.sum() * self.curvature)
        self._l1, self._l2 = self.l1 / self.curvature, self.l2 / self.curvature

    def fit(
        self, start: Doubles, solver: str, tol: float, max_iter: int
    ) -> tuple[Doubles, int, bool]:
        """Return the parameters, the iterations, and whether they have converged.

        Parameters are (outputs, features + 1), with the intercepts last. On ordinary columns the
        solver "lbfgs" first takes scikit-learn's steps, which are usually enough.
        """
        outputs = len(start)
        flat = np.concatenate([start[:, :-1].ravel(), start[:, -1] * self.fit_intercept])
        plain = solver == "lbfgs" and not self.l1
        stride = 1 if plain else _STEPS_PER_ITERATION
        limit = min(max(int(max_iter) * stride, 1), sys.maxsize)
        steps, converged = 0, False
        if plain and self._is_ordinary():
            steps, converged = self._descend_plainly(flat, tol, limit)
        # A stall is given one more start, in double precision.
        for precise in self._is_far, True:
            if converged or steps >= limit:
                break
            taken, slope = self._descend(flat, self._standard, tol, limit - steps, precise=precise)
            steps += taken
            converged = slope <= tol or (steps < limit and slope <= self._floor(precise=precise))
        parameters = np.hstack([flat[:-outputs].reshape(outputs, -1), flat[-outputs:, None]])
        return parameters, min(-(-steps // stride), max_iter), converged

    def _descend_plainly(self, flat: Doubles, tol: float, limit: int) -> tuple[int, bool]:
        as_given = _Coordinates(np.ones(len(self._means) + 1))
        steps, slope = self._descend(flat, as_given, tol / self.curvature, limit)
        if steps >= limit and slope > tol / self.curvature:
            return steps, False
        enough = max(_LENIENCY * tol, self._floor(precise=False))
        # This bound usually spares a pass over the rows.
        if slope * ((1 + abs(self._means)) / np.sqrt(self._diagonal)).max(initial=1) > enough:
            _, slope = self._descend(flat, self._standard, np.inf, 0, precise=self._is_far)
        return steps, slope <= enough

    def _descend(
        self, flat: Doubles, axes: _Coordinates, tol: float, limit: int, *, precise: bool = False
    ) -> tuple[int, float]:
        """Move `flat` downhill. Return the steps taken, and the steepest slope that is left."""
        outputs = len(flat) // len(axes.units)
        settings = {
            "l1": self._l1,
            "l2": self._l2,
            "has_intercept": self.fit_intercept,
            "intercept_share": 1 / self.intercept_scaling,
            "centre": axes.centre,
            "units": np.concatenate([axes.units[:-1]] * outputs + [axes.units[-1:]] * outputs),
            "stiff": axes.stiff,
            "precise": precise,
            "tol": tol / axes.understatement,
            "most_steps": limit,
        }
        steps, slope = self._design.fit_glm(flat, self.loss, self.targets, self._shares, settings)
        return steps, slope * axes.understatement

    def _floor(self, *, precise: bool) -> float:
        single = isinstance(self.X, np.ndarray) and self.X.dtype == np.float32
        return _SINGLE_FLOOR if single and not precise else _DOUBLE_FLOOR

    def _is_ordinary(self) -> bool:
        sizes = np.where(self._live, np.minimum(self._variances, 1), 1)
        offsets_are_small = (self._means**2 <= _ORDINARY_SIZE**2 * sizes).all()
        return bool(offsets_are_small and self._squares.max() <= _ORDINARY_SIZE**2)

    @cached_property
    def _is_far(self) -> bool:
        return bool((self._means**2 > _FAR**2 * self._diagonal).any())

    @cached_property
    def _diagonal(self) -> Doubles:
        """The objective's curvature along each centred column, or a stand-in where it has none."""
        diagonal = self._variances + self._l2
        if not self._l2 or (self.fit_intercept and self.intercept_scaling == np.inf):
            diagonal += self._squares * ~self._live  # Their slopes hold little but rounding.
        return np.asarray(diagonal + (diagonal == 0))

    @cached_property
    def _standard(self) -> _Coordinates:
        """Coordinates in which uncorrelated columns have a curvature of 1 in every direction."""
        means, share = self._means, 1 / self.intercept_scaling
        if self.l1 and (share or not self.fit_intercept):
            # An L1 penalty on every parameter forbids mixing them, so the means stay in.
            squares = self._diagonal + means**2
            understatement = np.sqrt((squares / self._diagonal)[self._live].max(initial=1))
            units = np.append(squares, 1 + self._l2 * share**2) ** -0.5
            return _Coordinates(units, understatement=float(understatement))
        units = np.append(self._diagonal, 1) ** -0.5
        if self.fit_intercept and not share:
            return _Coordinates(units, means)
        # What the intercept cannot freely absorb of the means adds `outer(u, u)` to the curvature.
        if self.fit_intercept:
            u = np.sqrt(self._l2) * share * np.append(-means, 1) * units
        else:
            u = np.append(means, 0) * units
        root = np.sqrt(1 + np.square(u).sum())
        return _Coordinates(
            units, means if self.fit_intercept else None, u / np.sqrt(root * (root + 1))
        )
