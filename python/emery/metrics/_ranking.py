"""Scores of the order in which scores put rows or items."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery._inputs import check_matrix, check_weights
from emery._labels import encode_labels
from emery._parameters import NONE, above, check_argument, integer, one_of
from emery.metrics._common import (
    check_same_shape,
    check_scores,
    check_truth,
    combine,
    encode_columns,
    warn_undefined,
)
from emery.metrics._curves import auc, sweep

if TYPE_CHECKING:
    from numpy.typing import NDArray

Weights: TypeAlias = "NDArray[np.float64] | None"
# Scores one column, from the counts of false and true positives at each threshold.
Area: TypeAlias = "Callable[[NDArray[Any], NDArray[Any]], float]"

_AVERAGES = NONE | one_of("micro", "macro", "weighted", "samples")
_RATE = NONE | above(0, most=1)
_SUM_SLACK = 1e-5


def roc_auc_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    sample_weight: Any = None,
    max_fpr: float | None = None,
    multi_class: str = "raise",
    labels: Any = None,
) -> Any:
    """The chance that a positive row scores above a negative one: the area under `roc_curve`.

    `y_score` is that of the greater of two labels, (samples,), or has a column for each label. More
    than two classes need probabilities, and `multi_class`: "ovr" sets each against the rest and
    "ovo" against each other one. `max_fpr` ends the area early, and rescales it to match.

    >>> roc_auc_score([0, 0, 1, 1], [0.1, 0.6, 0.4, 0.9])
    0.75
    """
    who = "roc_auc_score"
    check_argument(who, "max_fpr", max_fpr, _RATE)
    check_argument(who, "multi_class", multi_class, one_of("raise", "ovr", "ovo"))
    truth, scores, weights = _check(who, y_true, y_score, sample_weight, average)

    def area(false: NDArray[Any], true: NDArray[Any]) -> float:
        return _roc_area(false, true, max_fpr or 1)

    if truth.ndim == 1 and scores.ndim == 1:
        classes, codes = encode_labels(truth)
        _require_columns(who, classes, scores)
        return area(*sweep(codes == 1, scores, weights)[:2])
    if truth.ndim == 1:
        _check_multiclass(scores, multi_class, max_fpr, labels)
        codes = encode_columns(who, truth, labels, "y_score", scores)
        if multi_class == "ovo":
            check_argument(who, "average for 'ovo'", average, one_of("macro", "weighted"))
            check_argument(who, "sample_weight for 'ovo'", sample_weight, NONE)
            return _average_pairs(area, codes, scores, average == "weighted")
        truth = codes[:, None] == np.arange(scores.shape[1])
    return _average_columns(area, truth, scores, weights, average)


def average_precision_score(
    y_true: Any,
    y_score: Any,
    *,
    average: str | None = "macro",
    pos_label: Any = 1,
    sample_weight: Any = None,
) -> Any:
    """The area under `precision_recall_curve`, in steps: the mean precision at each positive row.

    `y_score` is that of `pos_label`, (samples,), or has a column for each label.

    >>> average_precision_score([0, 1], [0.9, 0.1])
    0.5
    """
    who = "average_precision_score"
    truth, scores, weights = _check(who, y_true, y_score, sample_weight, average)
    if truth.ndim == 1 and scores.ndim == 1:
        classes = encode_labels(truth)[0]
        _require_columns(who, classes, scores)
        if len(classes) == 2 and pos_label not in classes.tolist():
            raise ValueError(f"{who}: pos_label must be one of {classes}, not {pos_label!r}")
        return _precision_area(*sweep(truth == pos_label, scores, weights)[:2])
    if pos_label != 1:
        raise ValueError(f"{who}: pos_label needs a vector of scores, but y_score is a matrix")
    if truth.ndim == 1:
        codes = encode_columns(who, truth, None, "y_score", scores)
        truth = codes[:, None] == np.arange(scores.shape[1])
    return _average_columns(_precision_area, truth, scores, weights, average)


def dcg_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: Any = None,
    ignore_ties: bool = False,
) -> float:
    """The sum of the gains of each row's `k` best-scored items, each over log(1 + its rank).

    Both arguments are (queries, items). Tied items share their gains, unless `ignore_ties`.

    >>> dcg_score([[3, 0, 2]], [[0.9, 0.5, 0.1]])
    4.0
    """
    gains, discounts = _rank("dcg_score", y_true, y_score, k, ignore_ties)[1:]
    return combine("dcg_score", np.einsum("ij,j", gains, discounts), sample_weight) * math.log2(
        log_base
    )


def ndcg_score(
    y_true: Any,
    y_score: Any,
    *,
    k: int | None = None,
    sample_weight: Any = None,
    ignore_ties: bool = False,
) -> float:
    """`dcg_score` as a share of what the best order would get, or 0 for a query without gains.

    >>> ndcg_score([[3, 0, 2]], [[0.9, 0.1, 0.5]])
    1.0
    """
    who = "ndcg_score"
    truth, gains, discounts = _rank(who, y_true, y_score, k, ignore_ties)
    if truth.min() < 0 or truth.shape[1] < 2:
        raise ValueError(
            f"{who}: y_true needs two items and no negative gain, "
            f"but has shape {truth.shape} and holds {truth.min()}"
        )
    best = np.einsum("ij,j", np.sort(truth)[:, ::-1], discounts)
    shares = np.einsum("ij,j", gains, discounts) / np.where(best == 0, 1, best)
    return combine(who, shares, sample_weight)


def _check(
    who: str, y_true: Any, y_score: Any, sample_weight: Any, average: str | None
) -> tuple[NDArray[Any], NDArray[Any], Weights]:
    check_argument(who, "average", average, _AVERAGES)
    truth = check_truth(who, y_true)
    scores = check_scores(who, y_score, "y_score", len(truth))
    if truth.ndim == 2:
        check_same_shape(who, "y_score", truth, scores)
    elif scores.shape[1:] == (2,):
        raise ValueError(
            f"{who}: y_score must be a vector for two classes, but has shape {scores.shape}; "
            "pass the positive class's column, y_score[:, 1]"
        )
    return truth, scores, check_weights(who, sample_weight, len(truth))


def _require_columns(who: str, classes: NDArray[Any], scores: NDArray[Any]) -> None:
    if len(classes) > 2:
        raise ValueError(
            f"{who}: y_score must have a column for each of the {len(classes)} classes, "
            f"but has shape {scores.shape}"
        )


def _check_multiclass(scores: NDArray[Any], multi_class: str, max_fpr: Any, labels: Any) -> None:
    if multi_class == "raise":
        problem = "multi_class must be 'ovr' or 'ovo'"
    elif max_fpr not in (None, 1):
        problem = f"max_fpr must be None, not {max_fpr}"
    elif labels is not None and not np.array_equal(labels, np.unique(labels)):
        problem = f"labels must be sorted and distinct, not {labels}"
    elif abs(np.einsum("ij->i", scores, dtype=np.float64) - 1).max() > _SUM_SLACK:
        problem = "y_score must hold probabilities, but its rows do not sum to one"
    else:
        return
    raise ValueError(f"roc_auc_score: with more than two classes, {problem}")


def _roc_area(false: NDArray[Any], true: NDArray[Any], limit: float) -> float:
    if false[-1] == 0 or true[-1] == 0:
        warn_undefined("roc_auc_score", "y_true has only one class, so the area is NaN")
        return math.nan
    x, y = np.append(0.0, false), np.append(0.0, true)
    if limit < 1:
        end = limit * x[-1]
        stop = int(np.searchsorted(x, end, "right"))
        height = np.interp(end, x[stop - 1 : stop + 1], y[stop - 1 : stop + 1])
        x, y = np.append(x[:stop], end), np.append(y[:stop], height)
    area = auc(x, y) / float(false[-1]) / float(true[-1])
    by_chance = limit**2 / 2  # McClish's correction maps chance to 0.5 and perfection to 1.
    return area if limit == 1 else (1 + (area - by_chance) / (limit - by_chance)) / 2


def _precision_area(false: NDArray[Any], true: NDArray[Any]) -> float:
    if true[-1] == 0:
        warn_undefined("average_precision_score", "y_true has no positive rows, so the score is 0")
        return 0.0
    return float((np.diff(true, prepend=0) * (true / (true + false))).sum() / true[-1])


def _average_columns(
    area: Area, truth: NDArray[Any], scores: NDArray[Any], weights: Weights, average: str | None
) -> Any:
    if average == "micro":
        repeated = None if weights is None else weights.repeat(truth.shape[1])
        return area(*sweep(truth.ravel(), scores.ravel(), repeated)[:2])
    shares: Any = None
    if average == "samples":
        truth, scores, shares, weights = truth.T, scores.T, weights, None
    elif average == "weighted":
        shares = truth.sum(0) if weights is None else np.einsum("ij,i", truth, weights)
        if not shares.any():
            return 0.0
    columns = zip(truth.T.copy(), scores.T.copy(), strict=True)
    areas = np.array([area(*sweep(*column, weights)[:2]) for column in columns])
    if average is None:
        return areas
    return float(
        np.average(areas if shares is None else np.where(shares, areas, 0), weights=shares)
    )


def _average_pairs(area: Area, codes: NDArray[Any], scores: NDArray[Any], weighted: bool) -> float:
    """Hand and Till's mean over pairs of classes, each of which is positive in turn."""
    areas, sizes = [], []
    for pair in itertools.combinations(np.unique(codes), 2):
        rows = np.flatnonzero((codes == pair[0]) | (codes == pair[1]))
        areas += [area(*sweep(codes[rows] == own, scores[rows, own], None)[:2]) for own in pair]
        sizes += [len(rows)] * 2
    return float(np.average(areas, weights=sizes if weighted else None))


def _rank(
    who: str, y_true: Any, y_score: Any, k: int | None, ignore_ties: bool
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The gains as given, the gains from the highest score down, and each rank's discount."""
    check_argument(who, "k", k, NONE | integer(1))
    truth, scores = (
        check_matrix(who, y_true, "y_true", np.float64),
        check_matrix(who, y_score, "y_score"),
    )
    check_same_shape(who, "y_score", truth, scores)
    items = truth.shape[1]
    order = np.argsort(scores)[:, ::-1] + np.arange(0, truth.size, items)[:, None]
    gains, falling = truth.take(order), scores.take(order)
    is_first = np.ones(truth.shape, bool)
    is_first[:, 1:] = falling[:, 1:] != falling[:, :-1]
    if not ignore_ties and not is_first.all():
        starts = np.flatnonzero(is_first)
        sizes = np.diff(starts, append=truth.size)
        gains = (np.add.reduceat(gains.ravel(), starts) / sizes).repeat(sizes).reshape(truth.shape)
    discounts = 1 / np.log2(np.arange(2, items + 2))
    discounts[k or items :] = 0
    return truth, gains, discounts
