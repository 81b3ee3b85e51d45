"""Plots with a dot for each row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery._inputs import check_matrix, check_targets, column_names, densified, detached, is_sparse
from emery._labels import check_labels
from emery.decomposition import PCA, TruncatedSVD
from emery.plot._marks import Marks
from emery.plot._style import GUIDE, axes, bin_edges, plain

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_GRID_STEPS = 300
_MOST_PAIRED_COLUMNS = 8
_MOST_PAIRED_DOTS = 2_000
_PANEL_GAP = 0.08  # As a share of a panel's side.
_BINS = 20


def residuals(y_true: Any, y_pred: Any, *, ax: Axes | None = None) -> Axes:
    """The error `y_true - y_pred` against the prediction. Both are (samples,).

    >>> residuals([3.0], [2.5]).collections[0].get_offsets().tolist()
    [[2.5, 0.5]]
    """
    who = "plot.residuals"
    truth, answers = (check_targets(who, y, len(y_true)) for y in (y_true, y_pred))
    if not truth.size == answers.size == len(truth):
        raise ValueError(f"{who}: takes one output, but got {truth.shape} and {answers.shape}")
    marks, ax = Marks(who, len(truth)), axes(ax)
    truth, answers = truth.ravel()[marks.rows], answers.ravel()[marks.rows]
    marks.explain(ax, marks.scatter(ax, answers, truth - answers))
    ax.axhline(0, **GUIDE).set_color("0.2")  # Grey would be lost among the dots.
    ax.locator_params(axis="x", nbins=5)  # Prices and the like have long labels.
    ax.set(xlabel="predicted", ylabel="true \N{MINUS SIGN} predicted")
    return ax


def decision_regions(
    model: Any, X: Any, y: Any = None, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """The label that a fitted classifier or clustering gives each point of the plane, under X.

    X is (samples, 2), and its dots are coloured by `y`, or else by the model. `model` has a
    `predict` method, or is a network in evaluation mode that maps float32 rows to logits. `names`
    labels the axes.

    >>> X, y = [[0, 0], [1, 1]], ["low", "high"]
    >>> ax = decision_regions(emery.tree.DecisionTreeClassifier().fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['high', 'low']
    """
    who = "plot.decision_regions"
    points = check_matrix(who, X)
    if points.shape[1] != 2:
        raise ValueError(f"{who}: X must have 2 columns, but has {points.shape[1]}")
    across, up = _names(who, X, names, 2)
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.08 * (high - low), 0.5)
    low, high = low - margin, high + margin
    centres = low + (high - low) * (np.arange(_GRID_STEPS)[:, None] + 0.5) / _GRID_STEPS
    grid = np.stack(np.meshgrid(*centres.T), axis=-1).reshape(-1, 2).astype(points.dtype)
    labels = np.asarray(_classify(who, model, points, X) if y is None else detached(y))
    answers = _classify(who, model, grid, X)
    if labels.dtype.kind == "f":  # Classes, even if there are enough to pass for amounts.
        labels = check_labels(who, labels).astype(np.int64)
    marks, ax = Marks(who, len(points), labels), axes(ax)
    colours = marks.palette[marks.group(answers)].reshape(_GRID_STEPS, _GRID_STEPS, 4)
    extent = (low[0], high[0], low[1], high[1])
    ax.imshow(colours, origin="lower", extent=extent, aspect="auto", alpha=0.2)
    marks.explain(ax, marks.scatter(ax, *points[marks.rows].T))
    ax.set(xlabel=across, ylabel=up)
    return ax


def pairs(
    X: Any, y: Any = None, *, names: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Each column of X against each other, with their histograms on the diagonal.

    X is (samples, 2 to 8 features), and may hold NaN. `y` colours the rows. The panels divide `ax`
    among them, and are its `child_axes`, row by row.

    >>> len(pairs(*emery.datasets.load_iris(return_X_y=True)).child_axes)
    10
    """
    who = "plot.pairs"
    points = check_matrix(who, X, allow_nan=True)
    size = points.shape[1]
    if not 2 <= size <= _MOST_PAIRED_COLUMNS:
        raise ValueError(
            f"{who}: X must have 2 to {_MOST_PAIRED_COLUMNS} columns, but has {size}; "
            "choose some, or see plot.projection"
        )
    titles = _names(who, X, names, size, longest=18)
    marks = Marks(who, len(points), y, _MOST_PAIRED_DOTS)
    sample = points[marks.rows]
    ax = axes(ax, (2.5 + 1.4 * size, 1.5 + 1.4 * size))
    ax.set_axis_off()
    side = (1 - _PANEL_GAP) / size
    tops: dict[int, Axes] = {}
    for row, column in np.transpose(np.tril_indices(size)).tolist():
        box = (column / size, 1 - (row + 1) / size, side, side)
        panel = axes(ax.inset_axes(box, sharex=tops.get(column)))
        panel.locator_params(nbins=3)
        panel.tick_params(labelsize="x-small", labelbottom=row == size - 1, labelleft=column == 0)
        if row == column:
            tops[column] = panel
            _histograms(panel, sample[:, column], marks)
        else:
            dots = marks.scatter(panel, sample[:, column], sample[:, row], scale=0.4)
        if row == size - 1:
            panel.set_xlabel(titles[column], size="small")
        if column == 0 and row:
            panel.set_ylabel(titles[row], size="small")
        panel.xaxis.offsetText.set(size="x-small", visible=row == size - 1)
        panel.yaxis.offsetText.set(size="x-small", visible=column == 0)
    marks.explain(ax, dots)
    if legend := ax.get_legend():  # The upper triangle is empty.
        legend.set_loc("upper right")
    return ax


def projection(X: Any, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The rows of X on their first two principal components, coloured by `y`.

    X is (samples, features), and is not scaled. A sparse X is not centred either. Two columns,
    such as another method's embedding, are drawn as they are.

    >>> projection(*emery.datasets.load_iris(return_X_y=True)).get_xlabel()
    'component 1 (92% of the variance)'
    """
    who = "plot.projection"
    points = check_matrix(who, X, sparse=True)
    if min(points.shape) < 2:
        raise ValueError(f"{who}: X needs 2 rows and 2 columns, but has shape {points.shape}")
    marks = Marks(who, points.shape[0], y)
    sample = points[marks.rows]
    if points.shape[1] == 2:
        plane, titles = densified(sample), _names(who, X, None, 2)
    else:
        method = (TruncatedSVD if is_sparse(X) else PCA)(2, random_state=0)
        plane = method.fit_transform(sample)
        shares = enumerate(method.explained_variance_ratio_, 1)
        titles = [f"component {i} ({share:.0%} of the variance)" for i, share in shares]
    ax = axes(ax)
    marks.explain(ax, marks.scatter(ax, *plane.T))
    ax.set(xlabel=titles[0], ylabel=titles[1])
    return ax


def _names(who: str, X: Any, names: Any, count: int, longest: int = 40) -> list[str]:
    names = column_names(X) if names is None else names
    if names is None:
        return [f"x[{column}]" for column in range(count)]
    if len(names) != count:
        raise ValueError(f"{who}: names must name {count} columns, but has {len(names)} entries")
    return [plain(name, longest) for name in names]


def _classify(who: str, model: Any, points: NDArray[Any], X: Any) -> NDArray[Any]:
    """The model's labels for `points`, which it gets in a frame if X is one."""
    if hasattr(model, "predict"):
        if (names := column_names(X)) is not None:
            points = type(X)(dict(zip(names, points.T, strict=True)))
        return check_labels(who, model.predict(points), "the model's output", len(points))
    if not callable(model):
        raise TypeError(f"{who}: model must predict or be a network, but is {type(model).__name__}")
    with emery.no_grad():
        logits = np.asarray(model(emery.tensor(points, dtype=emery.float32)))
    logits = logits.reshape(len(points), -1)
    labels: NDArray[Any] = logits.argmax(axis=1) if logits.shape[1] > 1 else 1 * (logits[:, 0] > 0)
    return labels


def _histograms(panel: Axes, column: NDArray[Any], marks: Marks) -> None:
    known = ~np.isnan(column)
    edges = bin_edges(column[known], _BINS)
    for group in np.unique(marks.groups):
        counts, _ = np.histogram(column[known & (marks.groups == group)], edges)
        panel.stairs(counts, edges, fill=True, color=marks.palette[group], alpha=0.5, linewidth=0)
    panel.set_yticks([])
    panel.spines["left"].set_visible(False)
