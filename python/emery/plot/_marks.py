"""Rows as dots: which of them are drawn, how large, and in what colour."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import detached
from emery._labels import check_labels, encode_labels
from emery.plot._style import COLOURS, GREY, commonest, legend_beside, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import NDArray

_MOST_DOTS = 10_000
_MOST_VECTOR_DOTS = 1_000  # More would bloat an SVG or a PDF, so they go in as one image.


class Marks:
    """A fixed random sample of the rows, coloured by class or, if `y` has fractions, by value.

    Attributes:
        rows: The rows to draw. Their order is random, so that no class covers another.
        names: Each colour's entry in the legend. Past ten classes, the rarest share the last.
        groups: The colour of each of `rows`, as a place in `names`.
    """

    def __init__(self, who: str, count: int, y: Any = None, most: int = _MOST_DOTS) -> None:
        self.rows = np.random.default_rng(0).choice(count, min(count, most), replace=False)
        self.names: list[str] = []
        self.groups = np.zeros(len(self.rows), np.intp)
        self._count, self._amounts = count, None
        self._places: dict[Any, int] = {}
        if y is None:
            return
        given = np.asarray(detached(y))
        if given.shape == (count,) and given.dtype.kind == "f" and _are_amounts(given):
            self._amounts = given[self.rows]
            return
        labels = check_labels(who, given, rows=count)
        classes, codes = encode_labels(labels)
        kept = classes[commonest(np.bincount(codes))].tolist()
        self._places = {label: place for place, label in enumerate(kept)}
        self.names = [plain(label) for label in kept]
        if others := len(classes) - len(kept):
            self.names.append(f"{others:,} other{'s' * (others > 1)}")
        groups = self.group(labels[self.rows])
        grey_first = np.argsort(groups < len(COLOURS), kind="stable")
        self.rows, self.groups = self.rows[grey_first], groups[grey_first]

    @property
    def palette(self) -> NDArray[Any]:
        """The RGBA colour of each group, (groups, 4)."""
        from matplotlib.colors import to_rgba_array

        colours: NDArray[Any] = to_rgba_array([*COLOURS, GREY])
        return colours

    def group(self, labels: NDArray[Any]) -> NDArray[np.intp]:
        """The group of each label. One without a colour of its own is grey."""
        return np.array([self._places.get(label, len(COLOURS)) for label in labels.tolist()])

    def scatter(self, ax: Axes, across: Any, up: Any, scale: float = 1) -> Any:
        """Draw the sample, given the coordinates of each of `rows`."""
        count = len(self.rows)
        return ax.scatter(
            across,
            up,
            c=self.palette[self.groups] if self._amounts is None else self._amounts,
            s=scale * np.clip(400 / count**0.5, 5, 28),
            alpha=np.clip(30 / count**0.5, 0.4, 0.85),
            linewidths=0,
            rasterized=count > _MOST_VECTOR_DOTS,
        )

    def explain(self, ax: Axes, dots: Any) -> None:
        """Add the legend or the colour scale, and say so if rows were left out."""
        from matplotlib.lines import Line2D

        if self._amounts is not None:
            ax.figure.colorbar(dots, cax=ax.inset_axes((1.03, 0, 0.035, 1)))
        elif self.names:
            keys = zip(self.names, self.palette, strict=False)
            legend_beside(ax, [Line2D([], [], ls="", marker="o", c=c, label=n) for n, c in keys])
        if len(self.rows) < self._count:
            note = f"{len(self.rows):,} of {self._count:,} rows"
            ax.set_title(note, loc="right", size="small", color="0.4")


def _are_amounts(y: NDArray[Any]) -> bool:
    distinct = np.unique(y)
    return len(distinct) > len(COLOURS) or bool((distinct != distinct.round()).any())
