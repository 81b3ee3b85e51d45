"""How a classifier's answers compare with the true labels."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery import metrics
from emery._inputs import check_array, detached
from emery._labels import check_labels, encode_labels, find_labels
from emery._parameters import BOOLEAN, check_argument
from emery.plot._style import GUIDE, axes, commonest, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

    Problem = tuple[str, NDArray[np.bool_], NDArray[Any]]  # A name, its rows, and their scores.

_MOST_CLASSES = 30
_MOST_CLASSES_WITH_NUMBERS = 15
_LETTERS_ACROSS = 44  # Roughly what fits side by side under a matrix, in the usual font.


def confusion_matrix(
    y_true: Any, y_pred: Any, *, labels: Any = None, normalize: bool = False, ax: Axes | None = None
) -> Axes:
    """How often each true class (row) was given each label (column).

    A cell is shaded by its share of the row, so that rare classes show, and holds its count, or
    that share if `normalize`. `labels` lists every class, in order. Past 30 classes, the rarest
    are pooled.

    >>> ax = confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> [cell.get_text() for cell in ax.texts]
    ['1', '0', '1', '1']
    """
    who = "plot.confusion_matrix"
    check_argument(who, "normalize", normalize, BOOLEAN)
    names, counts = _count_pairs(who, y_true, y_pred, labels)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax, size = axes(ax), len(names)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    if size <= _MOST_CLASSES_WITH_NUMBERS:
        widest = len("100%" if normalize else f"{counts.max():,}")
        points = min(11, 380 / (size * max(widest, 3)))
        for (row, column), share in np.ndenumerate(shares):
            text = f"{share:.0%}" if normalize else f"{counts[row, column]:,}"
            colour = "white" if share > 0.55 else "black" if share else "0.65"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=points)
    else:
        scale = ax.inset_axes((1.03, 0, 0.04, 1))
        ax.figure.colorbar(image, cax=scale, label="share of the true class")
    crowded = size * (max(map(len, names)) + 1) > _LETTERS_ACROSS
    angle = 0 if not crowded else 45 if size <= _MOST_CLASSES_WITH_NUMBERS else 90
    slanted: dict[str, Any] = {"ha": "right", "rotation_mode": "anchor"} if angle == 45 else {}
    ax.set_xticks(range(size), names, rotation=angle, **slanted)
    ax.set_yticks(range(size), names)
    ax.tick_params(length=0, labelsize=min(10, 200 / size))
    ax.spines[:].set_visible(False)
    ax.set(xlabel="predicted", ylabel="true")
    return ax


def roc_curve(
    y_true: Any,
    y_score: Any,
    *,
    classes: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The true against the false positive rate, with the area under the curve in the legend.

    `y_score` is (samples, classes), or (samples,) for the second of two classes. `classes` names
    the columns, as a model's `classes_` does, and is by default the sorted labels. Of more than two
    classes, the ten commonest are each drawn against the rest. `name` tells models apart.

    >>> roc_curve(["no", "no", "yes", "yes"], [0.1, 0.4, 0.35, 0.8]).lines[0].get_label()
    'yes (AUC 0.750)'
    """
    problems, title = _against_the_rest("plot.roc_curve", y_true, y_score, classes, name)
    ax = axes(ax)
    for label, truth, scores in problems:
        false, true, _ = metrics.roc_curve(truth, scores)
        ax.plot(false, true, label=f"{label} (AUC {metrics.auc(false, true):.3f})")
    ax.plot([0, 1], [0, 1], **GUIDE)
    return _finish(ax, "false positive rate", "true positive rate", title, "lower right")


def precision_recall_curve(
    y_true: Any,
    y_score: Any,
    *,
    classes: Any = None,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall, with the average precision in the legend.

    The arguments are `roc_curve`'s. With two classes, a dashed line shows what guessing achieves.

    >>> precision_recall_curve([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).lines[0].get_label()
    '1 (AP 0.833)'
    """
    who = "plot.precision_recall_curve"
    problems, title = _against_the_rest(who, y_true, y_score, classes, name)
    ax, areas = axes(ax), []
    for label, truth, scores in problems:
        precision, recall, _ = metrics.precision_recall_curve(truth, scores, drop_intermediate=True)
        area = -(np.diff(recall) * precision[:-1]).sum()
        areas.append(area)
        ax.plot(recall, precision, drawstyle="steps-post", label=f"{label} (AP {area:.3f})")
    if len(problems) == 1:
        ax.axhline(problems[0][1].mean(), **GUIDE)
    empty_corner = "lower left" if np.mean(areas) > 0.5 else "upper right"
    return _finish(ax, "recall", "precision", title, empty_corner)


def _count_pairs(who: str, y_true: Any, y_pred: Any, labels: Any) -> tuple[list[str], NDArray[Any]]:
    truth = check_labels(who, detached(y_true), "y_true")
    answers = check_labels(who, detached(y_pred), "y_pred", len(truth))
    if (truth.dtype.kind in "biuf") != (answers.dtype.kind in "biuf"):
        raise ValueError(
            f"{who}: y_true and y_pred must both be strings or both numbers, "
            f"but start with {truth[:1].tolist()} and {answers[:1].tolist()}"
        )
    both = np.concatenate([truth, answers])
    if labels is None:
        classes, codes = encode_labels(both)
    else:
        classes = check_labels(who, labels, "labels")
        codes = find_labels(who, both, classes)
    if len(classes) <= _MOST_CLASSES:
        names = [plain(label) for label in classes]
    else:
        kept = commonest(np.bincount(codes[: len(truth)], None, len(classes)), _MOST_CLASSES - 1)
        places = np.full(len(classes), len(kept))
        places[kept] = range(len(kept))
        names = [*map(plain, classes[kept]), f"{len(classes) - len(kept):,} others"]
        codes = places[codes]
    return names, metrics.confusion_matrix(*codes.reshape(2, -1), labels=np.arange(len(names)))


def _against_the_rest(
    who: str, y_true: Any, y_score: Any, classes: Any, name: str | None
) -> tuple[list[Problem], str | None]:
    """The two-class problems to draw, and a note if some classes are left out."""
    truth = check_labels(who, detached(y_true), "y_true")
    scores = check_array(who, y_score, "y_score")
    present, codes = encode_labels(truth)
    if len(present) < 2:
        raise ValueError(f"{who}: y_true must hold two classes or more, but has only {present[0]}")
    classes = present if classes is None else check_labels(who, classes, "classes")
    rows, columns = len(truth), len(classes)
    if scores.shape not in [(rows, columns), *[(rows,), (rows, 1)] * (columns == 2)]:
        raise ValueError(
            f"{who}: y_score must have shape ({rows}, {columns}), a column for each class, "
            f"but has shape {scores.shape}; classes= names the columns"
        )
    code_of = {label: code for code, label in enumerate(present.tolist())}
    found = np.array([code_of.get(label, -1) for label in classes.tolist()])
    counts = np.where(found >= 0, np.bincount(codes)[found], 0)
    drawn = [column for column in ([1] if columns == 2 else commonest(counts)) if counts[column]]
    if not drawn:
        raise ValueError(f"{who}: classes {classes} do not match the labels in y_true, {present}")
    scores = scores.reshape(rows, -1)
    prefix = "" if name is None else f"{plain(name)}: "
    problems = [
        (prefix + plain(classes[i]), codes == found[i], scores[:, -1 if columns == 2 else i])
        for i in drawn
    ]
    partial = columns > 2 and len(drawn) < columns
    return problems, f"the {len(drawn)} commonest of {columns:,} classes" if partial else None


def _finish(ax: Axes, across: str, up: str, title: str | None, corner: Any) -> Axes:
    ax.set(xlabel=across, ylabel=up, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.legend(loc=corner, title=title, fontsize="small", title_fontsize="small", edgecolor="none")
    return ax
