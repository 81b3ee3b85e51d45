"""Checks and sums that the metrics share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _sklearn
from emery._inputs import check_array, check_weights
from emery._labels import check_labels, encode_labels, find_labels, find_places
from emery.exceptions import UndefinedMetricWarning

if TYPE_CHECKING:
    from numpy.typing import NDArray


def check_truth(who: str, data: Any, name: str = "y_true", rows: int | None = None) -> NDArray[Any]:
    """A vector of labels or, if each row can have several, a boolean matrix (samples, labels)."""
    array = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    if array.ndim != 2 or array.shape[1] < 2 or len(array) == 0:
        return check_labels(who, array, name, rows)
    marked: NDArray[np.bool_] = array == 1
    if not (marked | (array == 0)).all():
        raise ValueError(
            f"{who}: {name} must be a vector of labels or a matrix of zeros and ones, "
            f"but has shape {array.shape} and other values"
        )
    return marked


def check_predictions(
    who: str, y_true: Any, y_pred: Any, multilabel: bool = True
) -> tuple[NDArray[Any], NDArray[Any]]:
    """True and predicted labels of the same shape and kind."""
    check = check_truth if multilabel else check_labels
    truth = check(who, y_true, "y_true")
    predicted = check(who, y_pred, "y_pred", len(truth))
    check_same_shape(who, "y_pred", truth, predicted)
    check_same_kind(who, "y_pred", truth, predicted)
    return truth, predicted


def check_same_shape(who: str, name: str, truth: NDArray[Any], other: NDArray[Any]) -> None:
    if other.shape != truth.shape:
        raise ValueError(
            f"{who}: {name} must have shape {truth.shape}, like y_true, but has shape {other.shape}"
        )


def check_same_kind(who: str, name: str, truth: NDArray[Any], other: NDArray[Any]) -> None:
    if isinstance(truth.item(0), str) != isinstance(other.item(0), str):
        raise ValueError(
            f"{who}: labels must be all strings or all numbers, "
            f"but y_true holds {truth.item(0)!r} and {name} {other.item(0)!r}"
        )


def check_scores(who: str, data: Any, name: str, rows: int) -> NDArray[Any]:
    """Finite numbers, (rows,) or (rows, columns). One column becomes a vector."""
    scores = check_array(who, data, name)
    if scores.ndim not in (1, 2) or len(scores) != rows or scores.size == 0:
        raise ValueError(
            f"{who}: {name} must have shape ({rows},) or ({rows}, columns), "
            f"but has shape {scores.shape}"
        )
    return scores[:, 0] if scores.shape[1:] == (1,) else scores


def encode_together(*vectors: NDArray[Any]) -> tuple[NDArray[Any], list[NDArray[np.intp]]]:
    """The sorted labels of all the vectors, and each vector as indices into them."""
    encoded = [encode_labels(vector) for vector in vectors]
    classes = np.unique(np.concatenate([own for own, _ in encoded]))
    return classes, [
        codes if len(own) == len(classes) else np.searchsorted(classes, own)[codes]
        for own, codes in encoded
    ]


def locate_labels(who: str, labels: Any, classes: NDArray[Any]) -> NDArray[np.intp]:
    """The index in `classes` of each of `labels`, or len(classes) if it is not there."""
    chosen = check_labels(who, labels, "labels")
    check_same_kind(who, "labels", classes, chosen)
    return find_places(classes, chosen, len(classes))


def encode_columns(
    who: str, truth: NDArray[Any], labels: Any, name: str, scores: NDArray[Any]
) -> NDArray[np.intp]:
    """Each true label's column of `scores`, which has one for each label, in sorted order.

    A vector of scores stands for two columns.
    """
    if labels is None:
        classes, codes = encode_labels(truth)
    else:
        classes = np.unique(check_labels(who, labels, "labels"))
        codes = find_labels(who, truth, classes)
    if (2 if scores.ndim == 1 else scores.shape[1]) != len(classes):
        raise ValueError(
            f"{who}: {name} must have shape (samples, classes), {len(truth), len(classes)}, "
            f"but has shape {scores.shape}; pass labels if y_true lacks a class"
        )
    return codes


def combine(who: str, values: NDArray[Any], sample_weight: Any, normalize: bool = True) -> float:
    """The weighted mean, or sum, of one value for each row."""
    weights = check_weights(who, sample_weight, len(values))
    if weights is not None:
        return float((values * weights).sum() / (weights.sum() if normalize else 1))
    total = np.count_nonzero(values) if values.dtype == bool else values.sum(dtype=np.float64)
    return float(total / (len(values) if normalize else 1))


def warn_undefined(who: str, message: str) -> None:
    _sklearn.warn(UndefinedMetricWarning, f"{who}: {message}")
