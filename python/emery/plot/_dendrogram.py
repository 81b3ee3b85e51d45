"""The tree of a hierarchical clustering."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._parameters import check_argument, integer
from emery.plot._style import COLOURS, GREY, axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def dendrogram(
    model: Any, *, labels: Any = None, max_leaves: int = 30, ax: Axes | None = None
) -> Axes:
    """The merges of a fitted `AgglomerativeClustering`, with a colour for each of its clusters.

    The model needs `compute_distances=True` or a `distance_threshold`. `labels` names the rows.
    Only the top of the tree is drawn, down to `max_leaves` branches, which show their sizes.

    >>> model = emery.cluster.AgglomerativeClustering(compute_distances=True).fit([[0], [9], [1]])
    >>> [leaf.get_text() for leaf in dendrogram(model, labels=["a", "b", "c"]).get_yticklabels()]
    ['b', 'a', 'c']
    """
    who = "plot.dendrogram"
    check_argument(who, "max_leaves", max_leaves, integer(2))
    if not hasattr(model, "distances_") or len(model.children_) != len(model.labels_) - 1:
        raise ValueError(
            f"{who}: model must be an AgglomerativeClustering that was fitted with "
            f"compute_distances=True and has its full tree, but is {model!r}"
        )
    rows, children = len(model.labels_), model.children_.tolist()
    names = range(rows) if labels is None else np.asarray(labels)
    if len(names) != rows:
        raise ValueError(f"{who}: labels must name {rows} rows, but has {len(names)} entries")
    sizes, clusters = [1] * rows, model.labels_.tolist()
    for left, right in children:
        sizes.append(sizes[left] + sizes[right])
        clusters.append(clusters[left] if clusters[left] == clusters[right] else None)
    first = max(rows, len(sizes) - max_leaves + 1)  # The lowest node whose merge is drawn.
    leaves = _leaves_in_order(children, rows, first)
    ax = axes(ax)
    places = {leaf: (0.0, float(place)) for place, leaf in enumerate(leaves)}
    for node in range(first, len(sizes)):
        (x0, y0), (x1, y1) = (places[child] for child in children[node - rows])
        height, cluster = model.distances_[node - rows], clusters[node]
        colour = GREY if cluster is None else COLOURS[cluster % len(COLOURS)]
        ax.plot([x0, height, height, x1], [y0, y0, y1, y1], color=colour)
        places[node] = height, (y0 + y1) / 2
    titles = [plain(names[leaf]) if leaf < rows else f"{sizes[leaf]:,} rows" for leaf in leaves]
    ax.set_yticks(range(len(leaves)), titles, size=min(10, 240 / len(leaves)))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set(xlabel="distance", xlim=(0, None), ylim=(len(leaves) - 0.5, -0.5))
    return ax


def _leaves_in_order(children: list[list[int]], rows: int, first: int) -> list[int]:
    """The nodes that hang from the merges `first` and above, so that no two branches cross."""
    leaves, waiting = [], [2 * rows - 2]
    while waiting:
        if (node := waiting.pop()) < first:
            leaves.append(node)
        else:
            waiting += reversed(children[node - rows])
    return leaves
