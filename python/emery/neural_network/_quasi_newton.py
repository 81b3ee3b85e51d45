"""Trains a perceptron by L-BFGS, on the loss of all the rows at once."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import _core
from emery.neural_network._network import Batches, Network, total_loss

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.neural_network._perceptron import Perceptron


def minimise(
    estimator: Perceptron, batches: Batches, weight: float, weighted: bool
) -> tuple[float, int, bool]:
    """Train the estimator's arrays in place, on rows of this total `weight`.

    Returns the mean loss without the penalty, the iterations, and whether they converged.
    """
    network = Network(estimator.coefs_, estimator.intercepts_, estimator.activation)
    arrays = [*estimator.coefs_, *estimator.intercepts_]
    tensors = [*network.weights, *network.biases]
    sizes = np.array([array.size for array in arrays])
    penalties = np.repeat([estimator.alpha / weight, 0], len(arrays) // 2).repeat(sizes)

    def measure(point: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        for array, values in zip(arrays, np.split(point, sizes.cumsum()[:-1]), strict=True):
            array[...] = values.reshape(array.shape)
        loss, gradient = 0.0, np.zeros(len(point))
        for *inputs, targets in batches:
            total, _ = total_loss(estimator.out_activation_, network(*inputs), targets, weighted)
            loss += total.item()
            gradient += np.concatenate(
                [part.numpy().ravel() for part in emery.autograd.grad(total, tensors)]
            )
        return loss / weight, gradient / weight

    def objective(point: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        (loss, gradient), pull = measure(point), penalties * point
        return loss + (pull * point).sum() / 2, gradient + pull

    point = np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
    with emery.enable_grad():
        steps, converged = _core.minimise(
            objective, point, estimator.tol, estimator.max_iter, estimator.max_fun
        )
        loss, _ = measure(point)  # The last point tried need not be the best.
    if not np.isfinite(loss):
        raise FloatingPointError(f"{estimator._name}: the loss is {loss}; scale the data")
    return loss, steps, converged
