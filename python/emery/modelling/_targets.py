"""Tells the task from the target column."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

_MOST_NUMBERED_CLASSES = 20
_FEWEST_ROWS_PER_CLASS = 5
_MOST_CLASSES = 1000
_LARGEST_EXACT = 2**53


def as_labels(values: NDArray[Any]) -> NDArray[Any]:
    """Strings, or numbers, which are integers if all are whole. None may be missing."""
    if values.dtype.kind != "f":
        return values.astype(str)
    whole = (values == values.round()) & (abs(values) <= _LARGEST_EXACT)
    return values.astype(np.int64) if whole.all() else values


def tell_task(name: str, values: NDArray[Any], task: str | None) -> tuple[str, str]:
    """The task, unless it is given, and a sentence that says why."""
    labels = as_labels(values)
    count = len(np.unique(labels))
    if count < 2:
        raise ValueError(f"train: the target {name!r} must vary, but is always {labels[0]}")
    few = count <= min(_MOST_NUMBERED_CLASSES, len(labels) / _FEWEST_ROWS_PER_CLASS)
    if task is not None:
        reason = "as asked"
    elif labels.dtype.kind == "U" or count == 2:
        task, reason = "classification", f"since {name!r} has {count:,} labels"
    elif labels.dtype.kind == "i" and few:
        task = "classification"
        reason = f"since {name!r} has only {count} whole numbers; if they are ordered, "
        reason += "use --task ordinal or --task regression"
    else:
        task, reason = "regression", f"since {name!r} has {count:,} different numbers"
    most = min(_MOST_CLASSES, max(2, len(labels) // 2))
    if task != "regression" and count > most:
        raise ValueError(
            f"train: {len(labels):,} rows can teach at most {most:,} classes, but the target "
            f"{name!r} has {count:,} different values; if they are amounts, use --task regression"
        )
    return task, f"The task is {task}, {reason}."


def order_classes(labels: NDArray[Any], task: str, order: Sequence[Any] | None) -> NDArray[Any]:
    """The distinct labels: sorted or, for an ordinal task, from the lowest to the highest."""
    classes = np.unique(labels)
    if order is None:
        if task == "ordinal" and classes.dtype.kind == "U":
            raise ValueError(
                f"train: the labels {classes[:10].tolist()} have no order of their own; "
                "list them from the lowest to the highest, as in --order low,medium,high"
            )
        return classes
    places = {str(label).strip().casefold(): place for place, label in enumerate(order)}
    names = [str(label).casefold() for label in classes.tolist()]
    if absent := [name for name in names if name not in places]:
        raise ValueError(f"train: the order must list every label, but lacks {absent[:10]}")
    return classes[np.argsort([places[name] for name in names])]
