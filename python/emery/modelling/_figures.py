"""The plots of a report, as images that a page can hold."""

from __future__ import annotations

import base64
import io
import warnings
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emery import plot
from emery.plot._style import bin_edges

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from matplotlib.axes import Axes

    from emery.modelling._report import Outcomes, Report

_INCHES = (5.0, 4.2)
_DOTS_PER_INCH = 160  # Of the parts that are not vectors.
# Text is left to the browser, which has fonts for every script. The salt fixes the SVG's names.
_SVG_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "emery", "font.size": 11}


class Picture(NamedTuple):
    name: str
    caption: str
    address: str  # A data URL.


def draw_figures(report: Report) -> list[Picture]:
    """The plots that suit the report's task, whatever the caller's matplotlib settings."""
    import matplotlib.style

    with matplotlib.style.context(["default", _SVG_STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return [*_pictures(report.outcomes), *_training(report)]


def _training(report: Report) -> Iterator[Picture]:
    if history := report.history:
        yield _picture(
            "Training",
            "A validation loss that rises while the training loss falls is overfitting. "
            "These losses include label smoothing, so they exceed the log loss above.",
            lambda ax: plot.history(history, best_epoch=report.best_epoch, ax=ax),
        )


def _pictures(outcomes: Outcomes) -> Iterator[Picture]:
    truth, predicted, probabilities, classes = outcomes
    if classes is None:
        yield _picture(
            "Residuals",
            "Of the test rows. A slope or a bend is something that the model misses.",
            lambda ax: plot.residuals(truth, predicted, ax=ax),
        )
        yield _picture(
            "The target",
            "How the test rows' values and their predictions are spread.",
            lambda ax: _histograms(ax, outcomes),
        )
        return
    present = np.unique(truth)
    labels = np.concatenate([classes, present[~np.isin(present, classes)]])
    yield _picture(
        "Confusion matrix",
        "Test rows that were answered rightly lie on the diagonal. Shades are shares of a row.",
        lambda ax: plot.confusion_matrix(truth, predicted, labels=labels, ax=ax),
    )
    if (
        len(present) < 2
        or not np.isin(classes[1:] if len(classes) == 2 else classes, present).any()
    ):
        return  # A curve needs rows inside and outside its class.
    yield _picture(
        "ROC curve",
        "The nearer the top left corner, the better. Guessing gives the dashed line.",
        lambda ax: plot.roc_curve(truth, probabilities, classes=classes, ax=ax),
    )
    yield _picture(
        "Precision and recall",
        "How many of the rows flagged as a class belong to it, as more of the class is found.",
        lambda ax: plot.precision_recall_curve(truth, probabilities, classes=classes, ax=ax),
    )


def _histograms(ax: Axes, outcomes: Outcomes) -> Axes:
    edges = bin_edges(np.concatenate(outcomes[:2]), 30)
    ax.hist(outcomes.truth, edges.tolist(), alpha=0.5, label="true")
    ax.hist(outcomes.predicted, edges.tolist(), histtype="step", linewidth=1.5, label="predicted")
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(axis="x", nbins=5)
    ax.set(xlabel="target", ylabel="rows")
    ax.legend(frameon=False)
    return ax


def _picture(name: str, advice: str, draw: Callable[[Axes], Axes]) -> Picture:
    from matplotlib.figure import Figure

    figure = Figure(_INCHES, layout="constrained")
    draw(figure.add_subplot())
    figure.savefig(svg := io.BytesIO(), format="svg", dpi=_DOTS_PER_INCH, metadata={"Date": None})
    encoded = base64.b64encode(svg.getvalue()).decode()
    return Picture(name, f"{name}. {advice}", f"data:image/svg+xml;base64,{encoded}")
