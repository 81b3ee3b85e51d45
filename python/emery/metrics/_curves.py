"""What happens to two classes as the threshold on a score falls."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery._inputs import check_array, check_weights
from emery._labels import check_labels, encode_labels
from emery.metrics._common import check_same_shape, check_scores, warn_undefined

if TYPE_CHECKING:
    from numpy.typing import NDArray

Curve: TypeAlias = "tuple[NDArray[Any], NDArray[Any], NDArray[Any]]"


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = True,
) -> Curve:
    """The false and true positive rates of `y_score >= threshold`, and the falling thresholds.

    The first threshold is infinite. `drop_intermediate` leaves out points midway along a line.

    >>> [each.tolist() for each in roc_curve([0, 1, 1], [0.5, 0.2, 0.9])]
    [[0.0, 0.0, 1.0, 1.0], [0.0, 0.5, 0.5, 1.0], [inf, 0.9, 0.5, 0.2]]
    """
    false, true, thresholds = _checked_sweep("roc_curve", y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        bends = (np.diff(false, 2) != 0) | (np.diff(true, 2) != 0)
        false, true, thresholds = _keep(bends, false, true, thresholds)
    rates = []
    for counts, kind in (false, "negative"), (true, "positive"):
        if counts[-1] == 0:
            warn_undefined("roc_curve", f"y_true has no {kind} rows, so their rate is NaN")
        rates.append(np.append(0, counts) / (counts[-1] or np.nan))
    return rates[0], rates[1], np.append(np.inf, thresholds)


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    pos_label: Any = None,
    sample_weight: Any = None,
    drop_intermediate: bool = False,
) -> Curve:
    """The precision and recall of `y_score >= threshold`, and the rising thresholds.

    A last point, of precision 1 and recall 0, has no threshold. `drop_intermediate` leaves out
    points whose neighbours have the same recall.

    >>> [each.tolist() for each in precision_recall_curve([0, 1], [0.2, 0.9])]
    [[0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.9]]
    """
    who = "precision_recall_curve"
    false, true, thresholds = _checked_sweep(who, y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        false, true, thresholds = _keep(true[2:] != true[:-2], false, true, thresholds)
    if true[-1] == 0:
        warn_undefined(who, "y_true has no positive rows, so the recall is taken as 1")
    recall = true / true[-1] if true[-1] else np.ones(len(true))
    precision = true / (true + false)
    return np.append(precision[::-1], 1), np.append(recall[::-1], 0), thresholds[::-1]


def auc(x: Any, y: Any) -> float:
    """The area under the straight lines through the points (x, y). `x` only rises, or only falls.

    >>> auc([0, 1, 2], [0, 1, 1])
    1.5
    """
    across, heights = (check_array("auc", *each).ravel() for each in ((x, "x"), (y, "y")))
    if len(across) != len(heights) or len(across) < 2:
        raise ValueError(
            f"auc: x and y must have one length of at least 2, not {len(across)} and {len(heights)}"
        )
    widths = np.subtract(across[1:], across[:-1], dtype=np.float64)
    least = widths.min()
    if least < 0 < widths.max():
        raise ValueError(f"auc: x must only rise or only fall, but is {across}")
    doubled = np.einsum("i,i", widths, heights[1:]) + np.einsum("i,i", widths, heights[:-1])
    return float(doubled / (-2 if least < 0 else 2))


def find_positives(
    who: str, truth: NDArray[Any], pos_label: Any, only_two: bool = False
) -> NDArray[np.bool_]:
    """Which rows have `pos_label`. It may be None, for 1, if the others have 0 or -1."""
    if pos_label is None or only_two:
        classes = encode_labels(truth)[0].tolist()
        if len(classes) > 2:
            raise ValueError(f"{who}: needs two classes, but y_true has {len(classes)}")
        if pos_label is None and not ({*classes} <= {0, 1} or {*classes} <= {-1, 1}):
            raise ValueError(f"{who}: pos_label must say which of {classes} is positive")
    return np.asarray(truth == (1 if pos_label is None else pos_label))


def sweep(positive: NDArray[np.bool_], scores: NDArray[Any], weights: NDArray[Any] | None) -> Curve:
    """The weights of the negative and the positive rows from each distinct score up, and those."""
    if weights is None:
        # Sorting values is several times as fast as finding their order.
        falling = np.sort(scores)[::-1]
        ends = _run_ends(falling)
        thresholds = falling[ends]
        hits = np.sort(scores.compress(positive))
        true = len(hits) - np.searchsorted(hits, thresholds[::-1])[::-1]
        return ends + 1 - true, true, thresholds
    order = np.argsort(scores)[::-1]
    if not weights.all():
        order = order[weights[order] > 0]
    falling, weights = scores[order], weights[order]
    ends, gains = _run_ends(falling), weights * positive[order]
    return (weights - gains).cumsum()[ends], gains.cumsum()[ends], falling[ends]


def _checked_sweep(who: str, y_true: Any, y_score: Any, pos_label: Any, weights: Any) -> Curve:
    truth = check_labels(who, y_true, "y_true")
    scores = check_scores(who, y_score, "y_score", len(truth))
    check_same_shape(who, "y_score", truth, scores)
    positive = find_positives(who, truth, pos_label)
    return sweep(positive, scores, check_weights(who, weights, len(truth)))


def _run_ends(ordered: NDArray[Any]) -> NDArray[np.intp]:
    return np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True))


def _keep(inner: NDArray[np.bool_], *curve: NDArray[Any]) -> Curve:
    """The first point, the last, and those between that `inner` marks."""
    kept = np.ones(len(curve[0]), bool)
    kept[1:-1] = inner
    false, true, thresholds = (each.compress(kept) for each in curve)
    return false, true, thresholds
