"""A perceptron's layers, losses and batches, over the estimator's own arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import Tensor, nn
from emery._design import as_design
from emery._inputs import Matrix, densified, is_sparse
from emery._parameters import Rule, check_argument
from emery._rows import take_rows
from emery.nn import functional

if TYPE_CHECKING:
    from numpy.typing import NDArray

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": lambda values: values,
    "logistic": emery.sigmoid,
    "tanh": emery.tanh,
    "relu": emery.relu,
}
OUTPUT_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "identity": ACTIVATIONS["identity"],
    "logistic": emery.sigmoid,
    "softmax": lambda logits: logits.softmax(1),
    "exp": emery.exp,
}
# Prediction takes this many values of the widest layer at a time, which stay in the L2 caches.
_CHUNK_VALUES = 1 << 17
_LEAST_CHUNK_ROWS = 256
# With a larger share of stored values, a matrix product on dense batches is the faster.
_DENSEST_SPARSE = 0.1
_ARRAYS = Rule(
    "a list of arrays",
    lambda v: isinstance(v, list) and v != [] and all(isinstance(a, np.ndarray) for a in v),
)


class Network(nn.Module):
    """Layers that share the memory of `coefs`, each (inputs, outputs), and of `intercepts`."""

    def __init__(
        self, coefs: Sequence[NDArray[Any]], intercepts: Sequence[NDArray[Any]], activation: str
    ) -> None:
        super().__init__()
        self.weights, self.biases = (
            nn.ParameterList([nn.Parameter(emery.from_numpy(array)) for array in arrays])
            for arrays in (coefs, intercepts)
        )
        self._layers = list(zip(self.weights, self.biases, strict=True))
        self._activation = activation

    def forward(self, input: Tensor, *places: Tensor) -> Tensor:
        """`input` is a dense batch, or a sparse one's values before its columns and row starts."""
        if not places:
            return _forward(input, self._layers, self._activation)
        (weight, bias), *rest = self._layers
        columns, starts = places
        sums = functional.embedding_bag(
            columns, weight, starts, mode="sum", per_sample_weights=input
        ).add_(bias)
        if not rest:
            return sums
        return _forward(ACTIVATIONS[self._activation](sums), rest, self._activation)


def draw_layers(
    widths: Sequence[int], activation: str, dtype: Any, random: np.random.RandomState
) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
    """Glorot and Bengio's uniform weights: the coefs and the intercepts."""
    coefs, intercepts = [], []
    for shape in pairwise(widths):
        bound = math.sqrt((2 if activation == "logistic" else 6) / sum(shape))
        coefs.append(random.uniform(-bound, bound, shape).astype(dtype))
        intercepts.append(random.uniform(-bound, bound, shape[1]).astype(dtype))
    return coefs, intercepts


def check_loaded_layers(estimator: Any) -> None:
    who, width = type(estimator).__name__, estimator.n_features_in_
    for name in ("coefs_", "intercepts_"):
        check_argument(who, name, vars(estimator).get(name), _ARRAYS)
    for coef, intercept in zip(estimator.coefs_, estimator.intercepts_, strict=True):
        if intercept.ndim > 1 or coef.ndim != 2 or coef.shape != (width, len(intercept)):
            raise ValueError(
                f"{who}: a layer of {width} inputs cannot have coefs of shape {coef.shape} "
                f"and intercepts of shape {intercept.shape}"
            )
        width = len(intercept)


def predict(
    X: Matrix,
    coefs: Sequence[NDArray[Any]],
    intercepts: Sequence[NDArray[Any]],
    hidden: str,
    last: str,
) -> NDArray[Any]:
    """The outputs, (samples, outputs), after the activation `last`."""
    dtype = np.result_type(X.dtype, coefs[0].dtype)
    layers = [(_dense(w, dtype), _dense(b, dtype)) for w, b in zip(coefs, intercepts, strict=True)]
    skipped = int(len(coefs) > 1 and not isinstance(X, np.ndarray))

    def enter(rows: Matrix) -> Tensor:
        """Sparse rows go through the first layer as they are."""
        if not skipped:
            return _dense(rows, dtype)
        return ACTIVATIONS[hidden](_dense(as_design(rows).project(first), dtype).add_(layers[0][1]))

    first = coefs[0].astype(np.float64, copy=False) if skipped else coefs[0]
    step = max(_LEAST_CHUNK_ROWS, _CHUNK_VALUES // max(max(w.shape) for w in coefs[skipped:]))
    chunks = (enter(X[start : start + step]) for start in range(0, X.shape[0], step))
    outputs = [
        OUTPUT_ACTIVATIONS[last](_forward(chunk, layers[skipped:], hidden)).numpy()
        for chunk in chunks
    ]
    return outputs[0] if len(outputs) == 1 else np.concatenate(outputs)


def total_loss(last: str, outputs: Tensor, targets: Tensor, weighted: bool) -> tuple[Tensor, float]:
    """A batch's summed loss and weight. If `weighted`, the targets' last column is the weights."""
    if not weighted:
        return _row_losses(last, outputs, targets, "sum"), len(targets)
    weights = targets[:, -1:]
    losses = _row_losses(last, outputs, targets[:, :-1], "none").view(len(weights), -1)
    return (losses * weights).sum(), weights.sum().item()


def _row_losses(last: str, outputs: Tensor, targets: Tensor, reduction: str) -> Tensor:
    """The loss that suits the activation `last`, from the outputs before it."""
    if last == "softmax":
        return functional.cross_entropy(outputs, targets.long().view(-1), reduction=reduction)
    if last == "logistic":
        return functional.binary_cross_entropy_with_logits(outputs, targets, reduction=reduction)
    if last == "identity":
        return functional.mse_loss(outputs, targets, reduction=reduction) * 0.5
    logs = (targets + (targets == 0)).log()
    half_deviances = outputs.exp() - targets * (outputs - logs + 1)
    return half_deviances.sum() if reduction == "sum" else half_deviances


class Batches:
    """The chosen `rows` as `Network` takes them, with targets. A `random` orders each epoch."""

    def __init__(
        self,
        X: Matrix,
        targets: NDArray[Any],
        rows: NDArray[Any],
        size: int,
        random: np.random.RandomState | None,
    ) -> None:
        self._X, self._targets, self._order = X, targets, rows
        self._size, self._random = size, random

    def __len__(self) -> int:
        return -(-len(self._order) // self._size)

    def __iter__(self) -> Iterator[tuple[Tensor, ...]]:
        if self._random is not None and len(self) > 1:
            self._order = self._order[self._random.permutation(len(self._order))]
        for start in range(0, len(self._order), self._size):
            rows = self._order[start : start + self._size]
            yield *_as_inputs(take_rows(self._X, rows)), _dense(self._targets.take(rows, axis=0))


def _as_inputs(rows: Any) -> tuple[Tensor, ...]:
    if not is_sparse(rows) or rows.nnz > _DENSEST_SPARSE * math.prod(rows.shape):
        return (_dense(rows),)
    return _dense(rows.data), _dense(rows.indices, np.int64), _dense(rows.indptr[:-1], np.int64)


def _forward(values: Tensor, layers: Sequence[tuple[Tensor, Tensor]], activation: str) -> Tensor:
    activate = ACTIVATIONS[activation]
    for weight, bias in layers[:-1]:
        values = activate(functional.linear(values, weight.t(), bias))
    weight, bias = layers[-1]
    if len(bias) > weight.shape[1]:  # A CORAL layer: one score, and a bias for each threshold.
        return functional.linear(values, weight.t()) + bias
    return functional.linear(values, weight.t(), bias)


def _dense(matrix: Matrix, dtype: Any = None) -> Tensor:
    return emery.from_numpy(np.asarray(densified(matrix), dtype, order="C"))
