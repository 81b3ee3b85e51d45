"""Boosting's losses, and the rows whose scores it improves."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from emery import _core
from emery._inputs import Floats
from emery.ensemble._columns import find_quantiles
from emery.tree._structure import Tree, find_leaves

# In the order of `BoostingLoss` in boosting_loss.h.
_LOSSES = ("squared_error", "quantile", "poisson", "gamma", "binary", "multiclass")


class Loss(NamedTuple):
    name: str
    columns: int = 1  # Of the scores. Each iteration grows a tree for each.
    quantile: float = 0.5
    scale: float = 1  # The absolute error is twice the loss of the median.


class Rows:
    """Training or validation rows. `scores` and their derivatives are (columns, rows)."""

    def __init__(self, loss: Loss, x: Floats, y: Floats, weights: Floats | None) -> None:
        self.loss, self.x, self.y, self.weights = loss, x, y, weights
        self.scores = np.empty((loss.columns, len(x)))
        self.gradients, self.hessians = np.empty((2, *self.scores.shape), np.float32)
        self._all_weights = np.ones(len(x)) if weights is None else weights
        self._total_weight = float(self._all_weights.sum())

    def differentiate(self) -> float:
        """Bring the derivatives up to date with the scores, and return the mean loss."""
        total = _core.boosting_loss(
            _LOSSES.index(self.loss.name),
            self.loss.quantile,
            self.scores,
            self.y,
            self._all_weights,
            self.gradients,
            self.hessians,
        )
        return self.loss.scale * total / self._total_weight

    def best_constant(self) -> Floats:
        """The one score for each column that has the least loss."""
        name, tiny = self.loss.name, 10 * np.finfo(np.float64).eps
        if name == "quantile":
            return np.array([self._quantile(self.y, self._all_weights)])
        if name in ("binary", "multiclass"):
            totals = np.bincount(self.y.astype(np.int64), self.weights, max(self.loss.columns, 2))
            logs: Floats = np.log(np.maximum(totals / totals.sum(), tiny))
            return np.diff(logs) if name == "binary" else logs - logs.mean()
        mean = np.array([np.average(self.y, weights=self.weights)])
        return mean if name == "squared_error" else np.log(np.where(mean > 0, mean, tiny))

    def refit_leaves(self, tree: Tree, learning_rate: float) -> None:
        """Replace the last tree's Newton steps, which a loss without curvature cannot use."""
        leaves, values = find_leaves([tree], self.x)[:, 0], tree.value[:, 0, 0]
        self.scores[0] -= values[leaves]
        residuals = self.y - self.scores[0]
        order = leaves.astype(np.min_scalar_type(tree.node_count)).argsort(kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(leaves[order])) + 1):
            weights = None if self.weights is None else self.weights[rows]
            values[leaves[rows[0]]] = learning_rate * self._quantile(residuals[rows], weights)
        self.scores[0] += values[leaves]

    def _quantile(self, values: Floats, weights: Floats | None) -> float:
        if weights is None:
            return float(find_quantiles(np.sort(values), None, self.loss.quantile))
        order = values.argsort()
        return float(find_quantiles(values[order], weights[order], self.loss.quantile))
