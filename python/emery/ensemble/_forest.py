"""Random forests."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core, _sklearn
from emery._parameters import BOOLEAN, CALLABLE, NONE, Rule, Seed, above, one_of
from emery._rows import take_rows
from emery.ensemble._members import MEMBER_RULES, Members
from emery.tree import DecisionTreeClassifier, DecisionTreeRegressor
from emery.tree._base import Classifying, Problem, Regressing, SupervisedTrees, count_of
from emery.tree._structure import Tree, as_shares, find_leaves, sum_leaves

if TYPE_CHECKING:
    from numpy.typing import NDArray

_FOREST_RULES = {**MEMBER_RULES, "oob_score": BOOLEAN | CALLABLE, "max_samples": NONE | above(0)}
_OUT_OF_BAG = ("oob_score_", "oob_decision_function_", "oob_prediction_")


class _Forest(Members, SupervisedTrees):
    _saved_fields = (*SupervisedTrees._saved_fields, "estimators_", "_bagging", *_OUT_OF_BAG)
    _member: ClassVar[Any]

    oob_score: bool | Callable[[Any, Any], float]
    max_samples: float | None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees on X, (rows, features), and y, (rows,) or (rows, outputs).

        With `bootstrap`, the weights are the rows' chances of being drawn.
        """
        x = self._begin_fit(X)
        if not self.bootstrap and (self.oob_score or self.max_samples is not None):
            raise ValueError(f"{self._name}: oob_score and max_samples need bootstrap=True")
        kept, seeds = self._plan_members(x.shape[1])
        problem = self._read_problem(x, y, sample_weight)
        if kept and kept[0].tree_.n_classes.tolist() != self._leaf_shape():
            raise ValueError(f"{self._name}: with warm_start, y must keep its outputs and classes")
        rows = x.shape[0]
        draws = rows if self.bootstrap else 0
        if self.max_samples is not None:
            total = rows if problem.weights is None else problem.weights.sum()
            draws = count_of(self.max_samples, total)
        balanced = self.bootstrap and getattr(self, "class_weight", None) == "balanced_subsample"
        trees = self._grow(problem, seeds, "bucketed", draws, bool(balanced))
        template = self.estimator_
        self.estimators_ = kept + [
            self._make_member(template, tree, seed) for tree, seed in zip(trees, seeds, strict=True)
        ]
        self._bagging = rows, None if problem.weights is None else problem.weights.copy(), draws
        for name in _OUT_OF_BAG:
            vars(self).pop(name, None)
        if self.oob_score:
            self._score_out_of_bag(problem)
        return self._end_fit(X, x.shape[1])

    def apply(self, X: Any) -> NDArray[np.int64]:
        """The number of each row's leaf in each tree, as (rows, trees)."""
        x = self._check_new_data(X)
        return find_leaves(self._trees(), x)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """The trees' `decision_path`s side by side, and the column at which each begins."""
        from scipy.sparse import hstack

        x = self._check_new_data(X)
        paths = [tree.decision_path(x) for tree in self._trees()]
        return hstack(paths, "csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimator_(self) -> Any:
        """An unfitted tree with the forest's settings."""
        shared = self._member._rules.keys() - {"splitter", "class_weight", "random_state"}
        return self._member(**{name: getattr(self, name) for name in shared})

    @property
    def estimators_samples_(self) -> list[NDArray[np.int64]]:
        """The rows that each tree drew, in ascending order."""
        self._check_fitted()
        return [np.repeat(np.arange(len(counts)), counts) for counts in self._draw_counts()]

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """Each feature's share of the fall in impurity, averaged over the trees."""
        self._check_fitted()
        return as_shares(np.sum([tree.compute_feature_importances() for tree in self._trees()], 0))

    def _trees(self) -> list[Tree]:
        return [member.tree_ for member in self.estimators_]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        match getattr(self, "_bagging", None):
            case int(rows), None | np.ndarray(), int(draws) if rows > 0 and draws >= 0:
                return
        raise ValueError(f"{self._name}: needs the rows, weights and draws that its trees had")

    def _make_member(self, template: Any, tree: Tree, seed: int) -> Any:
        member = object.__new__(self._member)
        vars(member).update(vars(template), random_state=seed)
        return member._adopt(tree)

    def _draw_counts(self) -> Iterator[NDArray[np.int64]]:
        """How often each tree drew each row, replayed from its seed."""
        rows, weights, draws = self._bagging
        for member in self.estimators_:
            counts = _core.bootstrap_counts(
                rows, weights if draws else None, draws, member.random_state
            )
            yield counts.astype(np.int64)

    def _score_out_of_bag(self, problem: Problem) -> None:
        trees, rows = self._trees(), problem.x.shape[0]
        sums, votes = np.zeros((rows, trees[0].value[0].size)), np.zeros((rows, 1))
        for tree, counts in zip(trees, self._draw_counts(), strict=True):
            if len(unseen := np.flatnonzero(counts == 0)):
                sums[unseen] += sum_leaves([tree], take_rows(problem.x, unseen), sums.shape[1])
                votes[unseen] += 1
        if not votes.all():
            message = f"{self._name}: every tree drew {(votes == 0).sum()} of the rows, which "
            _sklearn.warn(UserWarning, message + "thus have no out-of-bag score; use more trees")
        means = (sums / np.maximum(votes, 1)).reshape(rows, self.n_outputs_, -1)
        truth, predicted = problem.targets, self._record_out_of_bag(means)
        if self.n_outputs_ == 1:
            truth, predicted = truth[:, 0], predicted[:, 0]
        score = self.oob_score if callable(self.oob_score) else self._default_metric()
        self.oob_score_ = score(truth, predicted)

    def _record_out_of_bag(self, means: NDArray[np.float64]) -> NDArray[Any]:
        """Keep the mean leaves, and return the values or class indices, as (rows, outputs)."""
        raise NotImplementedError

    def _default_metric(self) -> Callable[[Any, Any], float]:
        raise NotImplementedError


class RandomForestClassifier(_Forest, Classifying):
    """Averages the class shares of trees that each see a random draw of rows and features.

    >>> X, y = emery.datasets.load_iris(return_X_y=True)
    >>> forest = RandomForestClassifier(oob_score=True, random_state=0).fit(X, y)
    >>> forest.oob_score_ > 0.9
    True
    """

    _member = DecisionTreeClassifier
    _rules: ClassVar[Mapping[str, Rule]] = {
        **Classifying._rules,
        **_FOREST_RULES,
        "class_weight": Classifying._rules["class_weight"] | one_of("balanced_subsample"),
    }

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        class_weight: Any = None,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
    ) -> None:
        self._keep(locals())

    def _make_member(self, template: Any, tree: Tree, seed: int) -> Any:
        member = super()._make_member(template, tree, seed)
        # As in scikit-learn, a member predicts indices into the forest's classes.
        indices = [np.arange(count, dtype=np.float64) for count in self._leaf_shape()]
        member.classes_ = indices if self.n_outputs_ > 1 else indices[0]
        member.n_classes_ = self.n_classes_
        return member

    def _record_out_of_bag(self, means: NDArray[np.float64]) -> NDArray[Any]:
        self.oob_decision_function_ = means.swapaxes(1, 2) if self.n_outputs_ > 1 else means[:, 0]
        return np.asarray(means.argmax(axis=2))

    def _default_metric(self) -> Callable[[Any, Any], float]:
        return lambda truth, guess: float((truth == guess).reshape(len(truth), -1).all(1).mean())


class RandomForestRegressor(_Forest, Regressing):
    """Averages the predictions of trees that each see a random draw of rows and features.

    >>> X = np.linspace(0, 3, 100)[:, None]
    >>> RandomForestRegressor(random_state=0).fit(X, X[:, 0] ** 2).predict([[2]]).round()
    array([4.])
    """

    _member = DecisionTreeRegressor
    _rules: ClassVar[Mapping[str, Rule]] = {**Regressing._rules, **_FOREST_RULES}

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        oob_score: bool | Callable[[Any, Any], float] = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
        ccp_alpha: float = 0.0,
        max_samples: float | None = None,
        monotonic_cst: None = None,
    ) -> None:
        self._keep(locals())

    def _record_out_of_bag(self, means: NDArray[np.float64]) -> NDArray[Any]:
        self.oob_prediction_ = self._answer(means[:, :, 0])
        return means[:, :, 0]

    def _default_metric(self) -> Callable[[Any, Any], float]:
        from emery.metrics import r2_score

        return lambda truth, guess: float(r2_score(truth, guess))
