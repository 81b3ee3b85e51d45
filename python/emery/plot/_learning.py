"""Scores against epochs, and against the amount of training data."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_matrix
from emery.plot._style import GUIDE, axes, plain

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from matplotlib.axes import Axes

_MOST_MARKED_EPOCHS = 30


def history(
    scores: Mapping[str, Sequence[float]],
    metric: str = "loss",
    *,
    best_epoch: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One score after each epoch, on the training and the validation data.

    `scores` is what `Trainer.fit` returns, or any mapping with `metric` or "val_" + `metric`.
    `best_epoch` counts from 1, and is by default the history's own.

    >>> history({"loss": [0.9, 0.5, 0.3], "val_loss": [1.0, 0.7, 0.8]}).get_ylabel()
    'loss'
    """
    curves = (("training", metric, "C0"), ("validation", f"val_{metric}", "C1"))
    if not any(key in scores for _, key, _ in curves):
        raise ValueError(f"plot.history: there is no {metric!r} among the scores {list(scores)}")
    ax = axes(ax)
    for label, key, colour in curves:
        if key in scores:
            heights = [float(score) for score in scores[key]]
            marker = "." if len(heights) <= _MOST_MARKED_EPOCHS else ""
            ax.plot(range(1, len(heights) + 1), heights, marker=marker, color=colour, label=label)
    if best := best_epoch or getattr(scores, "best_epoch", None):
        ax.axvline(best, label=f"best epoch ({best})", **GUIDE)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.set(xlabel="epoch", ylabel=plain(metric))
    ax.legend(frameon=False)
    return ax


def learning_curve(
    sizes: Any,
    train_scores: Any,
    validation_scores: Any,
    *,
    metric: str = "score",
    ax: Axes | None = None,
) -> Axes:
    """Mean scores against the number of training rows, in bands of one standard deviation.

    The arguments are what `model_selection.learning_curve` returns: (sizes,) and twice (sizes,
    splits). A split whose score is NaN, because its fit failed, is left out.

    >>> ax = learning_curve([10, 20], [[1.0, 1.0], [0.9, 1.0]], [[0.5, 0.7], [0.8, 0.8]])
    >>> ax.lines[1].get_ydata().tolist()
    [0.6, 0.8]
    """
    who, rows, curves = "plot.learning_curve", np.asarray(sizes), {}
    for label, given in (("training", train_scores), ("validation", validation_scores)):
        table = np.reshape(given, (-1, 1)) if np.ndim(given) == 1 else given
        scores = check_matrix(who, table, f"the {label} scores", allow_nan=True)
        if rows.shape != scores.shape[:1]:
            raise ValueError(
                f"{who}: the {label} scores need one row for each size, "
                f"but have shape {scores.shape}, and the sizes {rows.shape}"
            )
        curves[label] = np.ma.masked_invalid(scores)
    ax = axes(ax)
    for label, scores in curves.items():
        mean, spread = scores.mean(axis=1), scores.std(axis=1)
        (line,) = ax.plot(rows, mean, marker="o", label=label)
        ax.fill_between(rows, mean - spread, mean + spread, color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="training rows", ylabel=plain(metric))
    ax.legend(frameon=False)
    return ax
