"""What mistakes cost, and on whom they fall."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._inputs import check_matrix, check_weights
from emery._labels import check_labels, encode_groups, find_labels
from emery._rows import count_rows, take_rows
from emery.metrics._common import check_predictions, combine, encode_together
from emery.metrics._losses import check_probabilities

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import NDArray


class GroupScore(NamedTuple):
    """A metric's value within one group, and the number of rows that it rests on."""

    score: Any
    size: int


def expected_cost(
    y_true: Any, y_pred: Any, cost_matrix: Any, *, labels: Any = None, sample_weight: Any = None
) -> float:
    """The mean cost of the predictions, where `cost_matrix[i][j]` is that of calling label i j.

    Rows and columns follow `labels`, by default all that occur, sorted, as in `confusion_matrix`.

    >>> expected_cost([0, 0, 1, 1], [0, 1, 0, 1], [[0, 1], [9, 0]])
    2.5
    """
    who = "expected_cost"
    classes, codes = encode_together(*check_predictions(who, y_true, y_pred, multilabel=False))
    listed = classes if labels is None else check_labels(who, labels, "labels")
    costs = _check_costs(who, cost_matrix, len(listed))
    places = find_labels(who, classes, listed)
    return combine(who, costs[np.ix_(places, places)][codes[0], codes[1]], sample_weight)


def least_cost_decision(y_proba: Any, cost_matrix: Any, *, labels: Any = None) -> NDArray[Any]:
    """For each row of probabilities, the label whose expected cost is least; in a tie, the first.

    `y_proba` is (samples, classes) or the second of two classes', (samples,). `cost_matrix` is as
    for `expected_cost`. Both follow `labels`, such as a model's `classes_`, by default 0, 1, ....

    >>> least_cost_decision([0.05, 0.2], [[0, 1], [9, 0]], labels=["well", "ill"]).tolist()
    ['well', 'ill']
    """
    who = "least_cost_decision"
    given = check_probabilities(who, y_proba, count_rows(who, y_proba))
    given = np.c_[1 - given, given] if given.ndim == 1 else given
    classes = given.shape[1]
    chosen = np.einsum("ij,jk", given, _check_costs(who, cost_matrix, classes)).argmin(axis=1)
    return np.asarray(
        chosen if labels is None else check_labels(who, labels, "labels", classes)[chosen]
    )


def by_group(
    metric: Callable[..., Any],
    y_true: Any,
    y_pred: Any,
    groups: Any,
    *,
    sample_weight: Any = None,
    **options: Any,
) -> dict[Any, GroupScore]:
    """`metric(y_true, y_pred, **options)` within each group, with the group's size.

    `groups` has a label for each row, (samples,). If it has several columns, the keys are the
    tuples of labels that occur.

    >>> by_group(emery.metrics.accuracy_score, [0, 1, 1], [0, 1, 0], ["a", "b", "b"])
    {'a': GroupScore(score=1.0, size=1), 'b': GroupScore(score=0.5, size=2)}
    """
    who = "by_group"
    rows = count_rows(who, y_true, y_pred, groups)
    weights = check_weights(who, sample_weight, rows)
    table = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
    columns = [encode_groups(who, each, "groups") for each in table.reshape(rows, -1).T]
    codes = [each for _, each in columns]
    order = np.lexsort(codes[::-1])
    starts = np.flatnonzero(np.any([np.diff(each[order]) for each in codes], axis=0)) + 1
    scores = {}
    for members in np.split(order, starts):
        key = tuple(names.item(each[members[0]]) for names, each in columns)
        weighting = {} if weights is None else {"sample_weight": weights[members]}
        score = metric(
            take_rows(y_true, members), take_rows(y_pred, members), **weighting, **options
        )
        scores[key if len(key) > 1 else key[0]] = GroupScore(score, len(members))
    return scores


def _check_costs(who: str, cost_matrix: Any, classes: int) -> NDArray[Any]:
    costs: NDArray[Any] = check_matrix(who, cost_matrix, "cost_matrix", np.float64)
    if costs.shape != (classes, classes):
        raise ValueError(
            f"{who}: cost_matrix must have a row and a column for each of the {classes} labels, "
            f"but has shape {costs.shape}"
        )
    return costs
