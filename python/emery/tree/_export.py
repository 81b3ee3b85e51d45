"""A decision tree as text, or as a figure."""

from __future__ import annotations

import colorsys
from collections.abc import Iterator
from typing import Any

import numpy as np

from emery._lazy import import_optional
from emery.tree._structure import Tree


def export_text(
    decision_tree: Any,
    *,
    feature_names: Any = None,
    class_names: Any = None,
    max_depth: int = 10,
    spacing: int = 3,
    decimals: int = 2,
    show_weights: bool = False,
) -> str:
    """The rules of a fitted tree, in scikit-learn's layout.

    >>> tree = emery.tree.DecisionTreeClassifier().fit([[1], [2]], ["low", "high"])
    >>> print(export_text(tree, feature_names=["price"]), end="")
    |--- price <= 1.50
    |   |--- class: low
    |--- price >  1.50
    |   |--- class: high
    """
    tree = _fitted_tree("export_text", decision_tree)
    features = _names("export_text", "feature", feature_names, tree.n_features, "feature_{}")
    classes = getattr(decision_tree, "classes_", None) if tree.n_outputs == 1 else None
    if classes is not None and class_names is not None:
        classes = _names("export_text", "class", class_names, len(classes), "")

    def describe_leaf(node: int) -> str:
        values = tree.value[node, 0] if tree.n_outputs == 1 else tree.value[node, :, 0]
        if classes is None:
            return f"value: [{', '.join(f'{value:.{decimals}f}' for value in values)}]"
        weights = (f"{w:.{decimals}f}" for w in values * tree.weighted_n_node_samples[node])
        shown = f"weights: [{', '.join(weights)}] " if show_weights else ""
        return f"{shown}class: {classes[values.argmax()]}"

    lines, depths = [], tree.compute_node_depths()
    for node, depth, parent in _descend(tree, max_depth + 1):
        indent = f"|{' ' * spacing}"
        if depth:
            name, sign = features[tree.feature[parent]], "<=" if node == parent + 1 else "> "
            test = f"{name} {sign} {tree.threshold[parent]:.{decimals}f}"
            lines.append(f"{indent * (depth - 1)}|{'-' * spacing} {test}\n")
        if tree.children_left[node] < 0:
            lines.append(f"{indent * depth}|{'-' * spacing} {describe_leaf(node)}\n")
        elif depth > max_depth:
            last = node
            while tree.children_right[last] >= 0:
                last = tree.children_right[last]
            height = depths[node : last + 1].max() - depth
            lines.append(f"{indent * depth}|{'-' * spacing} truncated branch of depth {height}\n")
    return "".join(lines)


def plot_tree(
    decision_tree: Any,
    *,
    max_depth: int | None = None,
    feature_names: Any = None,
    class_names: Any = None,
    label: str = "all",
    filled: bool = False,
    impurity: bool = True,
    node_ids: bool = False,
    proportion: bool = False,
    rounded: bool = False,
    precision: int = 3,
    ax: Any = None,
    fontsize: float | None = None,
) -> list[Any]:
    """Draw a fitted tree with matplotlib, and return the annotation of each node.

    A row goes left where a node's test holds. `label` says which boxes name their figures: "all",
    "root" or "none". `filled` colours a box by its class and purity, or by its value.
    """
    tree = _fitted_tree("plot_tree", decision_tree)
    if label not in ("all", "root", "none"):
        raise ValueError(f"plot_tree: label must be 'all', 'root' or 'none', but is {label!r}")
    features = _names("plot_tree", "feature", feature_names, tree.n_features, "x[{}]")
    classifies, classes = hasattr(decision_tree, "classes_"), []
    if classifies and tree.n_outputs == 1 and class_names is not None and class_names is not False:
        given = None if class_names is True else class_names
        classes = _names("plot_tree", "class", given, tree.max_n_classes, "y[{}]")

    def describe(node: int) -> str:
        values, samples = tree.value[node].squeeze(), tree.n_node_samples[node]
        if classifies and not proportion:
            values = values * tree.weighted_n_node_samples[node]
        values = values.round(precision)
        figures = (
            {decision_tree.criterion: tree.impurity[node].round(precision)} if impurity else {}
        )
        figures["samples"] = f"{samples / tree.n_node_samples[0]:.1%}" if proportion else samples
        is_whole = classifies and not proportion and not (values % 1).any()
        figures["value"] = (values.astype(np.int64) if is_whole else values).tolist()
        if classes:
            figures["class"] = classes[tree.value[node].argmax()]
        named = label == "all" or (label == "root" and node == 0)
        lines = [f"{'node ' * named}#{node}"] if node_ids else []
        if tree.children_left[node] >= 0:
            lines.append(
                f"{features[tree.feature[node]]} <= {tree.threshold[node].round(precision)}"
            )
        return "\n".join(lines + [f"{key} = " * named + str(v) for key, v in figures.items()])

    if ax is None:
        import_optional("matplotlib", "plot_tree")
        ax = import_optional("matplotlib.pyplot", "plot_tree").gca()
    ax.clear()
    ax.set_axis_off()
    deepest = tree.node_count if max_depth is None else max_depth
    nodes = list(_descend(tree, deepest + 1))
    places, columns, levels = _lay_out(tree, nodes)
    colours = _colours(tree, classifies) if filled else np.ones((tree.node_count, 3))
    boxes = [
        ax.annotate(
            describe(node) if depth <= deepest else "(...)",
            places[parent],
            places[node],
            xycoords="axes fraction",
            ha="center",
            va="center",
            fontsize=fontsize,
            zorder=3 + levels - depth,  # A parent's box hides the start of its children's arrows.
            bbox={"fc": colours[node], "boxstyle": "round" if rounded else "square"},
            arrowprops={"arrowstyle": "<-"} if depth else None,
        )
        for node, depth, parent in nodes
    ]
    if fontsize is None:
        _fit_text(ax, boxes, columns, levels)
    return boxes


def _fitted_tree(who: str, estimator: Any) -> Tree:
    if not hasattr(estimator, "get_n_leaves"):
        raise TypeError(f"{who}: needs a decision tree, but got {type(estimator).__name__}")
    estimator.get_n_leaves()  # Raises unless it is fitted.
    tree: Tree = estimator.tree_
    return tree


def _names(who: str, kind: str, given: Any, count: int, pattern: str) -> list[Any]:
    if given is not None and len(given) != count:
        raise ValueError(f"{who}: {kind}_names must have {count} entries, but has {len(given)}")
    return [pattern.format(i) for i in range(count)] if given is None else list(given)


def _descend(tree: Tree, deepest: int) -> Iterator[tuple[int, int, int]]:
    """Each node down to a depth, in order, with its depth and its parent. The root is its own."""
    pending = [(0, 0, 0)]
    while pending:
        node, depth, parent = pending.pop()
        yield node, depth, parent
        if tree.children_left[node] >= 0 and depth < deepest:
            pending += [(tree.children_right[node], depth + 1, node), (node + 1, depth + 1, node)]


def _lay_out(
    tree: Tree, nodes: list[tuple[int, int, int]]
) -> tuple[dict[int, tuple[float, float]], int, int]:
    """Places in the unit square: the ends side by side, and each parent between its children."""
    parents = {parent for _, depth, parent in nodes if depth}
    ends = [node for node, _, _ in nodes if node not in parents]
    across = {node: (column + 0.5) / len(ends) for column, node in enumerate(ends)}
    for node in sorted(parents, reverse=True):
        across[node] = (across[node + 1] + across[tree.children_right[node]]) / 2
    levels = 1 + max(depth for _, depth, _ in nodes)
    places = {node: (across[node], 1 - (depth + 0.5) / levels) for node, depth, _ in nodes}
    return places, len(ends), levels


def _colours(tree: Tree, classifies: bool) -> Any:
    values, count = tree.value[:, 0], tree.max_n_classes
    hues = np.array([colorsys.hsv_to_rgb((0.07 + k / count) % 1, 0.7, 0.9) for k in range(count)])
    if classifies:
        strength = (values.max(axis=1) - 1 / count) / (1 - 1 / max(count, 2))
    else:
        strength = (values[:, 0] - values.min()) / (np.ptp(values) or 1)
    return 1 - strength.clip(0, 1)[:, None] * (1 - hues[values.argmax(axis=1)])


def _fit_text(ax: Any, boxes: list[Any], columns: int, levels: int) -> None:
    """Choose the largest font at which no box outgrows its cell."""
    ax.figure.draw_without_rendering()
    largest = np.max([box.get_bbox_patch().get_window_extent().size for box in boxes], axis=0)
    cell = ax.get_window_extent().size / (columns, levels) * (0.95, 0.75)
    size = boxes[0].get_fontsize() * (cell / largest).min()
    for box in boxes:
        box.set_fontsize(size)
