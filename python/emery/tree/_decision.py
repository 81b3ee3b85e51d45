"""Single decision trees."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._bunch import Bunch
from emery._parameters import Rule, Seed, make_random_state, one_of
from emery.base import clone
from emery.tree._base import Classifying, Regressing, SupervisedTrees
from emery.tree._structure import Tree, find_leaves

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SPLITTERS = {"splitter": one_of("best", "random")}


class _DecisionTree(SupervisedTrees):
    _saved_fields = (*SupervisedTrees._saved_fields, "tree_", "max_features_")

    splitter: str

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree on X, (rows, features), and y, (rows,) or (rows, outputs)."""
        problem = self._read_problem(self._begin_fit(X), y, sample_weight)
        seed = make_random_state(self.random_state).randint(2**31 - 1)
        (tree,) = self._grow(problem, [seed], self.splitter)
        return self._adopt(tree)._end_fit(X, tree.n_features)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf in `tree_`."""
        x = self._check_new_data(X)
        return find_leaves([self.tree_], x)[:, 0]

    def decision_path(self, X: Any) -> Any:
        """A sparse (rows, nodes) matrix that marks the nodes which each row passes."""
        x = self._check_new_data(X)
        return self.tree_.decision_path(x)

    def get_depth(self) -> int:
        """The most splits between the root and a leaf."""
        self._check_fitted()
        return self.tree_.max_depth

    def get_n_leaves(self) -> int:
        """The number of leaves."""
        self._check_fitted()
        return self.tree_.n_leaves

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the fall in impurity."""
        self._check_fitted()
        return self.tree_.compute_feature_importances()

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which branches go, and the leaves' total `impurities` after each."""
        return _pruning_path(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_)

    def _adopt(self, tree: Tree) -> Self:
        self.tree_ = tree
        self.n_features_in_, self.n_outputs_ = tree.n_features, tree.n_outputs
        self.max_features_ = self._features_per_split(tree.n_features)
        return self

    def _trees(self) -> list[Tree]:
        return [self.tree_]


class DecisionTreeClassifier(_DecisionTree, Classifying):
    """Classifies by a tree of tests, each the best threshold on one feature. X may hold NaN.

    >>> X, y = emery.datasets.load_iris(return_X_y=True)
    >>> tree = DecisionTreeClassifier(max_depth=2).fit(X[:, 2:], y)
    >>> tree.predict_proba([[5.0, 1.5]]).round(3)
    array([[0.   , 0.907, 0.093]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**Classifying._rules, **_SPLITTERS}

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
    ) -> None:
        self._keep(locals())


class DecisionTreeRegressor(_DecisionTree, Regressing):
    """Predicts the mean target of the training rows that pass the same tests. X may hold NaN.

    >>> DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [0, 1, 6, 8]).predict([[7]])
    array([7.])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**Regressing._rules, **_SPLITTERS}

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: Seed = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float = 0.0,
        monotonic_cst: None = None,
    ) -> None:
        self._keep(locals())


def _pruning_path(tree: Tree) -> Bunch:
    """Breiman's weakest-link pruning: cut the branch that gains the least for each leaf."""
    left, right = tree.children_left, tree.children_right
    cost = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]
    gains, splits = np.zeros(tree.node_count), np.zeros(tree.node_count, np.int64)
    parents, prices = np.full(tree.node_count, -1), np.full(tree.node_count, np.inf)
    for node in np.flatnonzero(left >= 0)[::-1]:
        a, b = left[node], right[node]
        parents[a] = parents[b] = node
        gains[node] = cost[node] - cost[a] - cost[b] + gains[a] + gains[b]
        splits[node] = 1 + splits[a] + splits[b]
        prices[node] = gains[node] / splits[node]
    ends = np.arange(tree.node_count) + 2 * splits + 1  # A branch's nodes are consecutive.
    alphas, impurities = [0.0], [cost[left < 0].sum()]
    while prices[cut := prices.argmin()] < np.inf:
        alphas.append(max(prices[cut], alphas[-1]))
        impurities.append(impurities[-1] + gains[cut])
        prices[cut : ends[cut]] = np.inf
        node = cut
        while (node := parents[node]) >= 0:
            gains[node] -= gains[cut]
            splits[node] -= splits[cut]
            prices[node] = gains[node] / splits[node]
    return Bunch(ccp_alphas=np.array(alphas), impurities=np.array(impurities))
