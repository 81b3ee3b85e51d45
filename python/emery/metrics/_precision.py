"""Precision, recall and their relatives, for each label or averaged."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery._inputs import check_weights
from emery._parameters import INFINITY, NONE, Rule, check_argument, one_of, real
from emery.metrics._common import check_predictions, warn_undefined
from emery.metrics._counts import Outcomes, count_outcomes

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from numpy.typing import NDArray

Fraction: TypeAlias = "tuple[NDArray[Any], NDArray[Any]]"

_AVERAGES = NONE | one_of("binary", "micro", "macro", "weighted", "samples")
_BETA = real(0) | INFINITY
_ZERO_DIVISION = one_of("warn") | Rule(
    "0, 1 or NaN", lambda value: value in (0, 1) or (isinstance(value, float) and math.isnan(value))
)
_ALL_THREE = ("precision", "recall", "f-score")


class Tally:
    """The checked input of these scores, counted once and then averaged in any way."""

    def __init__(
        self, who: str, y_true: Any, y_pred: Any, sample_weight: Any, zero_division: Any
    ) -> None:
        check_argument(who, "zero_division", zero_division, _ZERO_DIVISION)
        self.who, self.zero_division = who, zero_division
        self.truth, self.predicted = check_predictions(who, y_true, y_pred)
        self.weights = check_weights(who, sample_weight, len(self.truth))
        self.by_label = count_outcomes(self.truth, self.predicted, self.weights)
        self.is_multilabel = self.truth.ndim == 2

    def group(self, average: str | None, labels: Any, pos_label: Any = 1) -> Outcomes:
        """The counts of whatever `average` takes its mean over."""
        check_argument(self.who, "average", average, _AVERAGES)
        if average == "binary":
            return self._positive(pos_label)
        if (
            self.is_multilabel
            and labels is not None
            and not np.isin(labels, self.by_label.labels).all()
        ):
            raise ValueError(
                f"{self.who}: labels must be columns of y_true, from 0 to "
                f"{self.truth.shape[1] - 1}, but are {labels}"
            )
        if average == "samples":
            if not self.is_multilabel:
                raise ValueError(
                    f"{self.who}: average='samples' needs a matrix (samples, labels), "
                    "but y_true is a vector; see accuracy_score"
                )
            columns = slice(None) if labels is None else list(labels)
            return count_outcomes(self.truth[:, columns].T, self.predicted[:, columns].T, None)
        outcomes = self.by_label.select(self.who, labels)
        return outcomes.pool() if average == "micro" else outcomes

    def score(
        self, name: str, outcomes: Outcomes, average: str | None, beta: float = 1, warn: bool = True
    ) -> Any:
        above, below = _fraction(name, outcomes, beta)
        warns = isinstance(self.zero_division, str)
        scores = np.full(len(below), 0.0 if warns else float(self.zero_division))
        np.divide(above, below, out=scores, where=below != 0)
        if warn and warns and not below.all():
            missing = {"precision": "predicted", "recall": "true"}.get(name, "true or predicted")
            place = "rows with no {} labels" if average == "samples" else "labels with no {} rows"
            warn_undefined(
                self.who,
                f"the {name} is ill-defined, and taken as 0, for {place.format(missing)}; "
                "zero_division chooses another value",
            )
        if average is None:
            return scores
        weights = {"weighted": outcomes.actual, "samples": self.weights}.get(average)
        defined = ~np.isnan(scores)
        scores = scores[defined]
        if weights is not None and (weights := weights[defined]).any():
            return float((scores * weights).sum() / weights.sum())
        return float(scores.sum() / len(scores)) if len(scores) else math.nan

    def _positive(self, pos_label: Any) -> Outcomes:
        present = self.by_label.labels.tolist()
        if self.is_multilabel or len(present) > 2:
            raise ValueError(
                f"{self.who}: average='binary' needs two classes, but the target is "
                f"{'multilabel' if self.is_multilabel else 'multiclass'}; "
                "choose average=None, 'micro', 'macro' or 'weighted'"
            )
        if len(present) == 2 and pos_label not in present:
            raise ValueError(f"{self.who}: pos_label must be one of {present}, not {pos_label!r}")
        chosen = np.array([label == pos_label for label in present])
        return Outcomes(*(each[chosen] for each in self.by_label)).pool()


def _fraction(name: str, outcomes: Outcomes, beta: float) -> Fraction:
    _, hits, predicted, actual = outcomes
    if name == "precision":
        return hits, predicted
    if name == "recall" or beta == math.inf:
        return hits, actual
    if name == "Jaccard index":
        return hits, predicted + actual - hits
    return (1 + beta**2) * hits, beta**2 * actual + predicted


def precision_recall_fscore_support(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float = 1.0,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = None,
    warn_for: Collection[str] = _ALL_THREE,
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> tuple[Any, Any, Any, NDArray[Any] | None]:
    """The precision, recall, F-score and number of true rows of each label, or their averages.

    Args:
        y_true, y_pred: Labels, (samples,), or zeros and ones, (samples, labels).
        beta: How many times as much the F-score cares for recall as for precision.
        labels: The labels to score, in order. By default all, sorted.
        average: None scores each label, and "binary" only `pos_label`. "micro" pools the counts,
            "macro" takes the labels' mean, "weighted" weights that by their true rows, and
            "samples" takes the mean over rows. With an average, the support is None.
        zero_division: What 0/0 is: 0, 1, NaN, which averages leave out, or 0 with a "warn"ing.

    >>> [each.tolist() for each in precision_recall_fscore_support([0, 1, 1], [0, 0, 1])][:2]
    [[0.5, 1.0], [1.0, 0.5]]
    """
    tally = Tally("precision_recall_fscore_support", y_true, y_pred, sample_weight, zero_division)
    check_argument(tally.who, "beta", beta, _BETA)
    outcomes = tally.group(average, labels, pos_label)
    precision, recall, f_score = (
        tally.score(name, outcomes, average, beta, name in warn_for) for name in _ALL_THREE
    )
    return precision, recall, f_score, outcomes.actual if average is None else None


def fbeta_score(
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    labels: Any = None,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Any:
    """The F-score of `precision_recall_fscore_support`, which explains the arguments.

    >>> round(fbeta_score([0, 1, 1], [0, 0, 1], beta=2), 3)
    0.556
    """
    tally = Tally("fbeta_score", y_true, y_pred, sample_weight, zero_division)
    check_argument(tally.who, "beta", beta, _BETA)
    return tally.score("f-score", tally.group(average, labels, pos_label), average, beta)


def _single_score(who: str, name: str, meaning: str, example: float) -> Callable[..., Any]:
    def score(
        y_true: Any,
        y_pred: Any,
        *,
        labels: Any = None,
        pos_label: Any = 1,
        average: str | None = "binary",
        sample_weight: Any = None,
        zero_division: Any = "warn",
    ) -> Any:
        tally = Tally(who, y_true, y_pred, sample_weight, zero_division)
        return tally.score(name, tally.group(average, labels, pos_label), average)

    score.__name__ = score.__qualname__ = who
    score.__doc__ = f"""{meaning}

    `precision_recall_fscore_support` explains the arguments.

    >>> {who}([0, 1, 1, 1, 1], [0, 0, 0, 0, 1])
    {example}
    """
    return score


precision_score = _single_score(
    "precision_score", "precision", "The share of the rows given a label that have it.", 1.0
)
recall_score = _single_score(
    "recall_score", "recall", "The share of the rows with a label that are given it.", 0.25
)
f1_score = _single_score("f1_score", "f-score", "The harmonic mean of precision and recall.", 0.4)
jaccard_score = _single_score(
    "jaccard_score",
    "Jaccard index",
    "Of the rows that have a label or are given it, the share for which both hold.",
    0.25,
)


def classification_report(
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    target_names: Any = None,
    sample_weight: Any = None,
    digits: int = 2,
    output_dict: bool = False,
    zero_division: Any = "warn",
) -> Any:
    """A table, as text or a dict, of each label's precision, recall, F1 and rows, with averages.

    >>> classification_report(["a", "b", "b"], ["a", "a", "b"], output_dict=True)["b"]["recall"]
    0.5
    """
    tally = Tally("classification_report", y_true, y_pred, sample_weight, zero_division)
    each = tally.group(None, labels)
    names = [str(name) for name in (each.labels if target_names is None else target_names)]
    if len(names) != len(each.labels):
        raise ValueError(
            f"{tally.who}: target_names must name the {len(each.labels)} labels, "
            f"but has {len(names)} names; labels chooses which are reported"
        )
    columns = [*(tally.score(name, each, None) for name in _ALL_THREE), each.actual]
    by_label = dict(zip(names, zip(*(c.tolist() for c in columns), strict=True), strict=True))
    is_whole = not tally.is_multilabel and np.isin(tally.by_label.labels, each.labels).all()
    averages = {}
    for average in ["micro", "macro", "weighted", *["samples"] * tally.is_multilabel]:
        outcomes = tally.group(average, labels)
        scores = (tally.score(n, outcomes, average, warn=average == "samples") for n in _ALL_THREE)
        heading = "accuracy" if average == "micro" and is_whole else f"{average} avg"
        averages[heading] = (*scores, each.actual.sum().item())
    headings = ("precision", "recall", "f1-score", "support")
    if not output_dict:
        return _format_report(headings, by_label, averages, digits)
    report: dict[str, Any] = {
        name: dict(zip(headings, map(float, row), strict=True))
        for name, row in (by_label | averages).items()
    }
    if is_whole:
        report["accuracy"] = averages["accuracy"][0]
    return report


def _format_report(
    headings: tuple[str, ...], by_label: dict[str, Any], averages: dict[str, Any], digits: int
) -> str:
    width = max(digits, *map(len, by_label | averages))

    def line(name: str, cells: Collection[str]) -> str:
        return f"{name:>{width}} " + "".join(f" {cell:>9}" for cell in cells) + "\n"

    def block(rows: dict[str, Any]) -> str:
        lines = []
        for name, (*scores, support) in rows.items():
            cells = [f"{score:.{digits}f}" for score in scores]
            if rows is averages and name == "accuracy":
                cells[:2] = "", ""
            lines.append(line(name, [*cells, str(support)]))
        return "".join(lines)

    return "\n".join([line("", headings), block(by_label), block(averages)])
