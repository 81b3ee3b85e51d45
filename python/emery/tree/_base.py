"""What decision trees and forests share: their parameters, their targets and their answers."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, check_weights
from emery._labels import weigh_rows
from emery._parameters import (
    CLASS_WEIGHT,
    NONE,
    SEED,
    Rule,
    Seed,
    above,
    instance_of,
    integer,
    one_of,
    real,
)
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClassifierMixin, RegressorMixin
from emery.tree._structure import Tree, check_trees, stored_parts, sum_leaves

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

UNLIMITED = 2**62
NO_CONSTRAINTS = Rule("None, since constraints are not supported", NONE.accepts)

# The numbers of `Criterion` and `Search` in grower.h.
_CRITERIA = {
    "gini": 0,
    "entropy": 1,
    "log_loss": 1,
    "squared_error": 2,
    "friedman_mse": 2,
    "poisson": 3,
}
_SEARCHES = {"best": 0, "bucketed": 1, "random": 2}


class Problem(NamedTuple):
    """Checked training data."""

    x: Matrix
    targets: Floats  # (rows, outputs): numbers, or indices of classes.
    weights: NDArray[np.float64] | None
    classes: list[int] | None = None  # How many each output has.


class KeepsArguments(BaseEstimator):
    """For constructors with too many arguments to store one by one."""

    def _keep(self, arguments: Mapping[str, Any]) -> None:
        """Store the constructor's arguments, given its `locals()`."""
        vars(self).update({name: value for name, value in arguments.items() if name != "self"})


class TreeModel(KeepsArguments):
    """An estimator whose trees compare features as float32, as scikit-learn's do."""

    _tags = Tags(sparse=True, allow_nan=True)

    def _begin_fit(self, X: Any, dtype: DTypeLike | None = None) -> Any:
        x = super()._begin_fit(X)
        if not getattr(self, "warm_start", False):
            # The old trees would double the memory, and outlive a fit that is cut short.
            for name in self._saved_fields:
                vars(self).pop(name, None)
        return x

    def _check_data(self, X: Any, dtype: DTypeLike | None = None) -> Any:
        return super()._check_data(X, np.float32)


class SupervisedTrees(TreeModel):
    """One tree or a forest. A subclass lists its trees, and predicts the mean of their leaves."""

    _tags = Tags(sparse=True, allow_nan=True, multi_output=True, multi_label=True)
    _rules: ClassVar[Mapping[str, Rule]] = {
        "max_depth": NONE | integer(1),
        "min_samples_split": integer(2)
        | Rule("a fraction", lambda v: not isinstance(v, Integral) and above(0, most=1).accepts(v)),
        "min_samples_leaf": integer(1) | above(0, below=1),
        "min_weight_fraction_leaf": real(0, 0.5),
        "max_features": NONE | integer(1) | above(0, most=1) | one_of("sqrt", "log2"),
        "max_leaf_nodes": NONE | integer(2),
        "min_impurity_decrease": real(0),
        "random_state": SEED,
        "ccp_alpha": real(0),
        "monotonic_cst": NO_CONSTRAINTS,
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        *("n_outputs_", "classes_", "n_classes_"),
    )

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    random_state: Seed
    ccp_alpha: float
    n_outputs_: int

    def _trees(self) -> list[Tree]:
        raise NotImplementedError

    def _read_problem(self, x: Matrix, y: Any, sample_weight: Any) -> Problem:
        """Check the targets and weights, and record the outputs and classes."""
        raise NotImplementedError

    def _answer(self, means: NDArray[np.float64]) -> Any:
        """The predictions, given the mean values of leaves as (rows, outputs x classes)."""
        raise NotImplementedError

    def _leaf_shape(self) -> list[int]:
        return [1] * self.n_outputs_

    def predict(self, X: Any) -> NDArray[Any]:
        """The label or value of each row: (rows,), or (rows, outputs) if there are several."""
        predicted: NDArray[Any] = self._answer(self._mean_leaves(X))
        return predicted

    def _mean_leaves(self, X: Any) -> NDArray[np.float64]:
        """The mean values of each row's leaves, as (rows, outputs x classes)."""
        x, trees = self._check_new_data(X), self._trees()
        means = sum_leaves(trees, x, trees[0].n_outputs * trees[0].max_n_classes)
        if len(trees) > 1:
            means /= float(len(trees))
        return means

    def _features_per_split(self, features: int) -> int:
        chosen = self.max_features
        if isinstance(chosen, str):
            return max(1, int((math.sqrt if chosen == "sqrt" else math.log2)(features)))
        return features if chosen is None else min(features, count_of(chosen, features))

    def _grow(
        self, problem: Problem, seeds: Any, search: str, draws: int = 0, balanced: bool = False
    ) -> list[Tree]:
        rows, features = problem.x.shape
        least_split, least_leaf = (
            int(least) if isinstance(least, Integral) else math.ceil(least * rows)
            for least in (self.min_samples_split, self.min_samples_leaf)
        )
        grown = _core.grow_trees(
            *stored_parts(problem.x),
            problem.targets,
            classes=max(problem.classes or [0]),
            weights=problem.weights,
            seeds=np.asarray(seeds, np.uint64),
            draws=draws,
            balances_classes=balanced,
            criterion=_CRITERIA[self.criterion],
            search=_SEARCHES[search],
            max_depth=self.max_depth or UNLIMITED,
            min_samples_split=least_split,
            min_samples_leaf=least_leaf,
            max_features=self._features_per_split(features),
            max_leaf_nodes=self.max_leaf_nodes or 0,
            min_weight_fraction_leaf=self.min_weight_fraction_leaf,
            min_impurity_decrease=self.min_impurity_decrease,
            ccp_alpha=self.ccp_alpha,
        )
        shape = problem.classes or [1] * problem.targets.shape[1]
        return [Tree(features, shape, **arrays) for arrays in grown]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        trees = self._trees()
        if not trees or self.n_outputs_ != trees[0].n_outputs:
            raise ValueError(f"{self._name}: needs trees that have n_outputs_ outputs")
        check_trees(self._name, trees, self.n_features_in_, self._leaf_shape())


class Classifying(ClassifierMixin, SupervisedTrees):
    """Trees whose leaves hold the shares of the classes."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SupervisedTrees._rules,
        "criterion": one_of("gini", "entropy", "log_loss"),
        "class_weight": CLASS_WEIGHT | instance_of("a list of dicts", list),
    }

    class_weight: Any
    classes_: Any
    n_classes_: Any

    def predict_proba(self, X: Any) -> Any:
        """Each class's probability as (rows, classes); a list of those for several outputs."""
        shares = self._mean_leaves(X)
        if self.n_outputs_ == 1:
            return shares
        shares = shares.reshape(len(shares), self.n_outputs_, -1)
        return [shares[:, output, :count] for output, count in enumerate(self.n_classes_)]

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`."""
        shares = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return np.log(shares) if self.n_outputs_ == 1 else list(map(np.log, shares))

    def _read_problem(self, x: Matrix, y: Any, sample_weight: Any) -> Problem:
        classes, codes = self._encode_outputs(y, x.shape[0])
        chosen, outputs = self.class_weight, len(classes)
        if not isinstance(chosen, list) and (outputs == 1 or not isinstance(chosen, Mapping)):
            # Such a forest balances each tree's draw, and only without draws the whole data.
            if chosen == "balanced_subsample":
                chosen = None if getattr(self, "bootstrap", False) else "balanced"
            chosen = [chosen] * outputs
        elif len(chosen) != outputs or not all(isinstance(part, Mapping) for part in chosen):
            raise ValueError(
                f"{self._name}: class_weight must list a dict for each of the {outputs} outputs, "
                f"but is {chosen}"
            )
        weights = sample_weight
        for by_class, labels, column in zip(chosen, classes, codes.T, strict=True):
            weights = weigh_rows(self._name, by_class, labels, column, weights)
        counts = [len(labels) for labels in classes]
        self.n_outputs_ = outputs
        self.classes_, self.n_classes_ = (classes, counts) if outputs > 1 else (*classes, *counts)
        return Problem(x, codes.astype(np.float64), weights, counts)

    def _answer(self, means: NDArray[np.float64]) -> Any:
        if self.n_outputs_ == 1:
            return self.classes_.take(means.argmax(1))
        best = means.reshape(len(means), self.n_outputs_, -1).argmax(axis=2).T
        return np.stack([c[codes] for c, codes in zip(self.classes_, best, strict=True)], axis=1)

    def _leaf_shape(self) -> list[int]:
        return list(map(len, [self.classes_] if self.n_outputs_ == 1 else self.classes_))


class Regressing(RegressorMixin, SupervisedTrees):
    """Trees whose leaves hold the means of the targets."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **SupervisedTrees._rules,
        "criterion": one_of("squared_error", "friedman_mse", "poisson"),
    }

    def _read_problem(self, x: Matrix, y: Any, sample_weight: Any) -> Problem:
        targets = self._check_targets(y, x.shape[0]).reshape(x.shape[0], -1)
        if self.criterion == "poisson":
            check_counts(self._name, targets)
        self.n_outputs_ = targets.shape[1]
        return Problem(x, targets, check_weights(self._name, sample_weight, x.shape[0]))

    def _answer(self, means: NDArray[np.float64]) -> Any:
        return means[:, 0] if self.n_outputs_ == 1 else means


def count_of(amount: float, whole: float) -> int:
    """An integer as it is, or a fraction of `whole`, rounded down to no less than 1."""
    return int(amount) if isinstance(amount, Integral) else max(1, int(amount * whole))


def check_counts(who: str, targets: Floats) -> None:
    if targets.min() < 0 or not targets.any():
        raise ValueError(
            f"{who}: Poisson regression needs a y that is never negative and not all zero, "
            f"but it runs from {targets.min()} to {targets.max()}"
        )
