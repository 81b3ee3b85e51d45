"""What the plots share: axes, colours, legends and the treatment of users' text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._lazy import import_optional

if TYPE_CHECKING:
    from collections.abc import Sequence

    from matplotlib.axes import Axes
    from numpy.typing import NDArray

GREY = "#999999"
# Matplotlib's usual colours without their grey, which is kept for guides and for "others".
COLOURS = ("C0", "C1", "C2", "C3", "C4", "C5", "C6", "C8", "C9", "navy")
GUIDE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1}


def axes(ax: Axes | None, size: tuple[float, float] | None = None) -> Axes:
    """`ax`, or a new figure's, without the two sides of its frame that carry no scale."""
    if ax is None:
        import_optional("matplotlib", "emery.plot")
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot()
    elif not hasattr(ax, "spines"):
        raise TypeError(f"emery.plot: ax must be one matplotlib Axes, but is {type(ax).__name__}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plain(value: object, longest: int = 24) -> str:
    """`value` as one short line that matplotlib shows as it is, neither as a formula nor hidden."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    if len(text) > longest:  # Long names tend to differ at one of their ends.
        tail = longest // 3
        text = f"{text[: longest - tail - 1]}…{text[-tail:]}"
    text = text.replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


def commonest(counts: NDArray[Any], most: int = len(COLOURS)) -> NDArray[np.intp]:
    """The places of the `most` largest counts, in their own order."""
    return np.sort(np.argsort(-counts, kind="stable")[:most])


def legend_beside(ax: Axes, handles: Sequence[Any]) -> None:
    """A legend to the right, where it hides no data."""
    ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def bin_edges(numbers: NDArray[Any], bins: int) -> NDArray[Any]:
    """A histogram's edges, also for numbers that differ only by rounding, which NumPy refuses."""
    low, high = (float(numbers.min()), float(numbers.max())) if numbers.size else (0, 0)
    if high - low <= 1e-12 * abs(high):
        margin = abs(high) / 10 or 0.5
        low, high = low - margin, high + margin
    return np.linspace(low, high, bins + 1)
