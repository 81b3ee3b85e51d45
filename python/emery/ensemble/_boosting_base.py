"""The fit that boosting's classifier and regressor share: iterations, and when to stop them."""

from __future__ import annotations

import copy
import itertools
import math
from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._inputs import Floats, check_column_count
from emery._messages import tell
from emery._parameters import (
    ARRAY,
    BOOLEAN,
    CALLABLE,
    NONE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    above,
    check_parameters,
    instance_of,
    integer,
    make_random_state,
    one_of,
    real,
)
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClassifierMixin
from emery.ensemble._columns import (
    MOST_BINS,
    Categories,
    encode_categories,
    find_categories,
    find_edges,
)
from emery.ensemble._objective import Rows
from emery.tree._base import NO_CONSTRAINTS, UNLIMITED, KeepsArguments
from emery.tree._structure import Tree, check_trees, sum_leaves

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

# With more rows than this, `early_stopping="auto"` stops early, and a scorer sees only this many.
_MANY_ROWS = 10_000


class Boosting(KeepsArguments):
    """A subclass chooses the loss, and turns scores into answers."""

    _tags = Tags(allow_nan=True)
    _rules: ClassVar[Mapping[str, Rule]] = {
        "learning_rate": above(0),
        "max_iter": integer(1),
        "max_leaf_nodes": NONE | integer(2),
        "max_depth": NONE | integer(1),
        "min_samples_leaf": integer(1),
        "l2_regularization": real(0),
        "max_features": above(0, most=1),
        "max_bins": integer(2, MOST_BINS),
        "categorical_features": NONE | one_of("from_dtype") | ARRAY,
        "monotonic_cst": NO_CONSTRAINTS,
        "interaction_cst": NO_CONSTRAINTS,
        "warm_start": BOOLEAN,
        "early_stopping": BOOLEAN | one_of("auto"),
        "scoring": NONE | instance_of("the name of a score", str) | CALLABLE,
        "validation_fraction": NONE | integer(1) | above(0, below=1),
        "n_iter_no_change": integer(1),
        "tol": real(0),
        "verbose": VERBOSE,
        "random_state": SEED,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *("classes_", "do_early_stopping_", "train_score_", "validation_score_"),
        *("_trees", "_baseline", "_categories", "_seed"),
    )

    loss: str
    learning_rate: float
    max_iter: int
    max_leaf_nodes: int | None
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    categorical_features: Any
    warm_start: bool
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | None
    n_iter_no_change: int
    tol: float
    verbose: int
    random_state: Seed
    _trees: list[Tree]  # Iteration by iteration, one for each column of the scores.
    _baseline: Floats
    _categories: Categories

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Add trees until `max_iter` or, with early stopping, until the score stops rising.

        Early stopping watches `X_val` and `y_val`, or else holds out `validation_fraction` of X.
        """
        check_parameters(self, self._rules)
        resumes = self.warm_start and self.__sklearn_is_fitted__()
        if not resumes:
            self._mark_unfitted()
            chosen = self.categorical_features
            self._categories = find_categories(self._name, X, chosen, self.max_bins)
            self._seed = make_random_state(self.random_state).randint(2**31 - 1)
        elif self.max_iter < self.n_iter_:
            raise ValueError(
                f"{self._name}: with warm_start, max_iter must be at least the {self.n_iter_} "
                f"iterations so far, but is {self.max_iter}"
            )
        x = self._check_new_data(X) if resumes else self._check_data(X)
        train, validation = self._read_rows(x, y, sample_weight, is_first=not resumes), None
        is_given = X_val is not None or y_val is not None
        is_wanted = is_given or len(x) > _MANY_ROWS
        self.do_early_stopping_ = (
            is_wanted if self.early_stopping == "auto" else bool(self.early_stopping)
        )
        random = np.random.default_rng(self._seed)
        if is_given:
            if not self.do_early_stopping_:
                raise ValueError(f"{self._name}: X_val and y_val need early stopping, which is off")
            x_val = self._check_data(X_val)
            check_column_count(self._name, x.shape[1], x_val.shape[1])
            validation = self._read_rows(x_val, y_val, sample_weight_val, is_first=False)
        elif self.do_early_stopping_ and self.validation_fraction is not None:
            train, validation = self._hold_out(train, self.validation_fraction, random)
        if not resumes:
            self._trees, self._baseline = [], train.best_constant()
            self.train_score_ = self.validation_score_ = np.empty(0)
        self._boost(train, validation, random)
        return self._end_fit(X, x.shape[1])

    def predict(self, X: Any) -> NDArray[Any]:
        """The label or value of each row."""
        return self._answer(self._scores(self._check_new_data(X)))

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """What `predict` would give after each iteration."""
        return map(self._answer, self._staged_scores(X))

    @property
    def n_iter_(self) -> int:
        """The number of iterations that were run."""
        return len(self._trees) // self.n_trees_per_iteration_

    @property
    def n_trees_per_iteration_(self) -> int:
        """The number of classes if there are more than two, and otherwise 1."""
        self._check_fitted()
        return len(self._baseline)

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Which features are categorical, or None if none is."""
        self._check_fitted()
        return self._categorical_mask(self.n_features_in_) if self._categories else None

    def _read_rows(self, x: Floats, y: Any, sample_weight: Any, *, is_first: bool) -> Rows:
        raise NotImplementedError

    def _answer(self, scores: Floats) -> NDArray[Any]:
        raise NotImplementedError

    def _check_data(self, X: Any, dtype: DTypeLike | None = None) -> Any:
        return super()._check_data(encode_categories(self._name, X, self._categories), dtype)

    def _categorical_mask(self, features: int) -> NDArray[np.bool_]:
        return np.array([index in self._categories for index in range(features)])

    def _scores(self, x: Floats) -> Floats:
        return sum_leaves(self._trees, x, len(self._baseline)) + self._baseline

    def _staged_scores(self, X: Any) -> Iterator[Floats]:
        x, columns = self._check_new_data(X), len(self._baseline)
        stages = (self._trees[i : i + columns] for i in range(0, len(self._trees), columns))
        sums = itertools.accumulate(sum_leaves(trees, x, columns) for trees in stages)
        return (total + self._baseline for total in sums)

    def _hold_out(self, rows: Rows, amount: float, random: np.random.Generator) -> list[Rows]:
        """Split the rows in two, with the same shares of the classes in each."""
        count = len(rows.x)
        held = int(amount) if isinstance(amount, Integral) else math.ceil(amount * count)
        if held >= count:
            raise ValueError(f"{self._name}: validation_fraction leaves none of the {count} rows")
        order = random.permutation(count)
        if isinstance(self, ClassifierMixin):
            labels = rows.y.astype(np.min_scalar_type(rows.loss.columns))
            order = order[labels[order].argsort(kind="stable")]
        is_held = np.zeros(count, bool)
        is_held[order[(2 * np.arange(held) + 1) * count // (2 * held)]] = True
        x, y, weights = rows.x, rows.y, rows.weights
        return [
            Rows(rows.loss, x.take(part, 0), y[part], None if weights is None else weights[part])
            for part in (np.flatnonzero(~is_held), np.flatnonzero(is_held))
        ]

    def _make_booster(self, train: Rows, random: np.random.Generator) -> _core.Booster:
        features = train.x.shape[1]
        return _core.Booster(
            train.x,
            find_edges(train.x, train.weights, self._categories, self.max_bins, random),
            self._categorical_mask(features),
            max_leaf_nodes=self.max_leaf_nodes or UNLIMITED,
            max_depth=self.max_depth or UNLIMITED,
            min_samples_leaf=self.min_samples_leaf,
            max_features=math.ceil(self.max_features * features),
            l2_regularization=self.l2_regularization,
            learning_rate=self.learning_rate,
        )

    def _boost(self, train: Rows, validation: Rows | None, random: np.random.Generator) -> None:
        booster, columns = self._make_booster(train, random), train.loss.columns
        watched = [train] if validation is None else [train, validation]
        for rows in watched:
            rows.scores[:] = self._scores(rows.x).T
        start = len(self._trees) // columns
        # A warm start scores its first state again.
        histories = [list(self.train_score_[:-1]), list(self.validation_score_[:-1])]
        for iteration in range(start, self.max_iter + 1):
            losses = [rows.differentiate() for rows in watched]
            if self.verbose:
                shown = ", ".join(f"{loss:.5f}" for loss in losses)
                tell(f"{self._name}: loss after {iteration} iterations: {shown}")
            if self.do_early_stopping_:
                for rows, loss, history in zip(watched, losses, histories, strict=False):
                    is_loss = self.scoring == "loss"
                    history.append(-loss if is_loss else self._score_rows(rows, rows is train))
                if iteration > start and self._has_stalled(histories[len(watched) - 1]):
                    break
            if iteration == self.max_iter:
                break
            grown: list[Tree] = []  # Ctrl-C must leave only whole iterations in the model.
            for column, scores in enumerate(train.scores):
                seed = (self._seed << 32) + iteration * columns + column
                arrays = booster.grow(train.gradients[column], train.hessians[column], seed, scores)
                tree = Tree(train.x.shape[1], [1], **arrays)
                if train.loss.name == "quantile":
                    train.refit_leaves(tree, self.learning_rate)
                grown.append(tree)
                if validation is not None:
                    validation.scores[column] += sum_leaves([tree], validation.x, 1)[:, 0]
            self._trees += grown
        self.train_score_, self.validation_score_ = map(np.array, histories)

    def _has_stalled(self, history: list[float]) -> bool:
        patience = self.n_iter_no_change
        return (
            len(history) > patience
            and max(history[-patience:]) <= history[-patience - 1] + self.tol
        )

    def _score_rows(self, rows: Rows, is_training: bool) -> float:
        """Apply `scoring` to the model so far, without walking its trees again."""
        from emery.metrics import get_scorer

        part = slice(None, None, math.ceil(len(rows.x) / _MANY_ROWS) if is_training else 1)
        x, y = np.ascontiguousarray(rows.x[part]), rows.y[part]
        model: Any = copy.copy(self)
        model._categories, model.n_features_in_ = {}, x.shape[1]  # These rows are encoded already.
        model._scores = lambda given: rows.scores.T[part] if given is x else self._scores(given)
        if hasattr(self, "classes_"):
            y = self.classes_[y.astype(np.int64)]
        scorer = type(self).score if self.scoring is None else get_scorer(self.scoring)  # type: ignore[attr-defined]
        weights = {} if rows.weights is None else {"sample_weight": rows.weights[part]}
        return float(scorer(model, x, y, **weights))

    def _check_loaded(self) -> None:
        super()._check_loaded()
        classes = len(getattr(self, "classes_", ()))
        self._check_field("_baseline", (classes if classes > 2 else 1,), np.float64)
        check_trees(self._name, self._trees, self.n_features_in_, [1])
        if len(self._trees) % len(self._baseline):
            raise ValueError(
                f"{self._name}: needs {len(self._baseline)} trees for each iteration, "
                f"but has {len(self._trees)} in all"
            )
