"""The fitted tree that decision trees, forests, boosting and isolation share."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, check_matrix

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Native code walks a checked copy of these, so a change to them would have no effect.
_ROUTING = "children_left children_right feature threshold missing_go_to_left category_set".split()
_ARRAYS = [
    *_ROUTING,
    *"left_categories n_node_samples weighted_n_node_samples impurity value".split(),
]


class Tree:
    """A binary tree as arrays with one entry for each node, numbered depth first from the root.

    A row goes to `children_left[i]` if its `feature[i]` is at most `threshold[i]`, or is NaN and
    `missing_go_to_left[i]`. In boosting, a `category_set[i]` other than -1 names the bit set in
    `left_categories` that decides instead. A leaf's children are -1. `value` has the shape (nodes,
    outputs, classes), holds class shares or means, and may be changed in place.
    """

    children_left: NDArray[np.int64]
    children_right: NDArray[np.int64]
    feature: NDArray[np.int64]
    threshold: NDArray[np.float64]
    missing_go_to_left: NDArray[np.uint8]
    category_set: NDArray[np.int64]
    left_categories: NDArray[np.uint8]
    n_node_samples: NDArray[np.int64]
    weighted_n_node_samples: NDArray[np.float64]
    impurity: NDArray[np.float64]
    value: NDArray[np.float64]

    _saved_fields = ()

    def __init__(self, n_features: int, n_classes: Any, **arrays: Any) -> None:
        if arrays.keys() != set(_ARRAYS):
            raise ValueError(f"Tree: needs the arrays {_ARRAYS}, but got {list(arrays)}")
        self.n_features = n_features
        self.n_classes = np.asarray(n_classes, np.int64)
        self.n_outputs = len(self.n_classes)
        self.max_n_classes = max(self.n_classes.tolist())
        self.node_count = len(arrays["feature"])
        shape = self.node_count, self.n_outputs, self.max_n_classes
        arrays["value"] = np.require(arrays["value"], np.float64, ["C", "A"]).reshape(shape)
        self._checked = _core.CheckedTree(arrays, n_features)
        for name in _ROUTING:
            arrays[name].setflags(write=False)
        vars(self).update(arrays)

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """The constructor's arguments, which are all that a copy or a saved file needs."""
        return {name: getattr(self, name) for name in ("n_features", "n_classes", *_ARRAYS)}

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Tree, **self.get_params()), ()

    def __deepcopy__(self, memo: Any) -> Tree:
        return self._replace(value=self.value.copy())

    def _replace(self, **changes: Any) -> Tree:
        return Tree(**self.get_params() | changes)

    @property
    def max_depth(self) -> int:
        return int(self._checked.depths().max())

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    def compute_node_depths(self) -> NDArray[np.int64]:
        """The number of nodes from the root to each node, both included."""
        return self._checked.depths() + 1

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """How much the splits on each feature lower the impurity."""
        inner = self.children_left >= 0
        cost = self.impurity * self.weighted_n_node_samples / self.weighted_n_node_samples[0]
        gains = cost[inner] - cost[self.children_left[inner]] - cost[self.children_right[inner]]
        importances = np.bincount(self.feature[inner], gains, self.n_features).astype(np.float64)
        return as_shares(importances) if normalize else importances

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The leaf of each row."""
        return find_leaves([self], check_matrix("Tree", X, allow_nan=True, sparse=True))[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix that marks the nodes which each row passes."""
        from scipy.sparse import csr_matrix

        inner = np.flatnonzero(self.children_left >= 0)
        parents = np.full(self.node_count, -1)
        parents[self.children_left[inner]] = parents[self.children_right[inner]] = inner
        nodes = self.apply(X)
        ends = self.compute_node_depths()[nodes].cumsum()
        path, places = np.empty(ends[-1], np.int64), ends - 1
        while len(nodes):
            path[places] = nodes
            places, nodes = places[nodes > 0] - 1, parents[nodes[nodes > 0]]
        return csr_matrix((np.ones_like(path), path, np.r_[0, ends]), (len(ends), self.node_count))


def find_leaves(trees: Iterable[Tree], x: Matrix) -> NDArray[np.int64]:
    """Each row's leaf in each tree, as (rows, trees)."""
    return _core.find_leaves(tuple([tree._checked for tree in trees]), *stored_parts(x))


def sum_leaves(trees: Iterable[Tree], x: Matrix, columns: int) -> NDArray[np.float64]:
    """Add up the values of each row's leaves. Trees with fewer than `columns` take turns."""
    sums = np.zeros((x.shape[0], columns))
    _core.add_leaf_values(tuple([tree._checked for tree in trees]), *stored_parts(x), sums)
    return sums


def stored_parts(x: Matrix) -> tuple[Floats, Any]:
    """The stored values and, if they are sparse rows, where they lie."""
    if isinstance(x, np.ndarray):
        return x, None
    return x.data, (x.indptr, x.indices.astype(np.int32, copy=False), x.shape[1])


def check_trees(who: str, trees: Any, features: int, classes: list[int]) -> None:
    """Raise ValueError unless what a file holds are trees of this shape, at least one."""
    if not trees or not all(
        isinstance(tree, Tree) and (tree.n_features, tree.n_classes.tolist()) == (features, classes)
        for tree in trees
    ):
        raise ValueError(
            f"{who}: needs trees of {features} features and {classes} values in a leaf"
        )


def as_shares(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    total: float = amounts.sum()
    return amounts / total if total > 0 else amounts
