"""Isolation forests (Liu, Ting and Zhou, 2008)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._inputs import Matrix, check_weights
from emery._parameters import Rule, Seed, above, integer, one_of
from emery._rows import take_rows
from emery.base import OutlierMixin
from emery.ensemble._members import MEMBER_RULES, Members
from emery.tree import DecisionTreeRegressor
from emery.tree._base import Problem, count_of
from emery.tree._structure import Tree, check_trees, sum_leaves

if TYPE_CHECKING:
    from numpy.typing import NDArray

_AUTO_SAMPLES = 256


class IsolationForest(OutlierMixin, Members):
    """Finds outliers as the rows that few random splits set apart. X may hold NaN.

    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> IsolationForest(random_state=0).fit(X).predict([[0, 0], [6, 6]])
    array([ 1, -1])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **MEMBER_RULES,
        "max_samples": one_of("auto") | integer(1) | above(0, most=1),
        "contamination": one_of("auto") | above(0, most=0.5),
        "max_features": integer(1) | above(0, most=1),
    }
    _saved_fields = (
        *Members._saved_fields,
        *("estimators_", "estimators_features_", "estimators_samples_"),
        *("max_samples_", "offset_", "_path_lengths"),
    )

    max_samples: float | str
    contamination: float | str
    max_features: float
    estimators_features_: list[NDArray[np.int64]]
    estimators_samples_: list[NDArray[np.int64]]
    # Each member again, reading the columns of the whole X, with path lengths as its values.
    _path_lengths: list[Tree]

    def __init__(
        self,
        *,
        n_estimators: int = 100,
        max_samples: float | str = "auto",
        contamination: float | str = "auto",
        max_features: float = 1.0,
        bootstrap: bool = False,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Grow the trees on X, (rows, features). The weights are the rows' chances to be drawn."""
        x = self._begin_fit(X)
        count = x.shape[0]
        weights = check_weights(self._name, sample_weight, count)
        features = count_of(self.max_features, x.shape[1])
        if features > x.shape[1]:
            raise ValueError(f"{self._name}: max_features is {features}, but X has {x.shape[1]}")
        kept, seeds = self._plan_members(x.shape[1])
        self.max_samples_ = self._count_samples(count if weights is None else (weights > 0).sum())
        if not kept:
            self.estimators_, self.estimators_features_, self.estimators_samples_ = [], [], []
            self._path_lengths = []
        chances = None if weights is None else weights / weights.sum()
        for seed in seeds:
            random = np.random.default_rng(seed)
            rows = random.choice(count, self.max_samples_, self.bootstrap, chances, shuffle=False)
            columns = np.arange(x.shape[1])
            if features < len(columns):
                columns = np.sort(random.permutation(columns)[:features])
            self._add_member(x, rows, columns, seed)
        self.offset_ = -0.5
        if not isinstance(self.contamination, str):
            self.offset_ = float(np.quantile(self._score(x), self.contamination))
        return self._end_fit(X, x.shape[1])

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """A score from -1 to 0 for each row. The lower it is, the more unusual the row."""
        return self._score(self._check_new_data(X))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """The scores less `offset_`, which makes those of outliers negative."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> NDArray[np.int64]:
        """-1 for each outlier, and 1 for each other row."""
        return np.where(self.decision_function(X) < 0, -1, 1)

    def _count_samples(self, rows: int) -> int:
        if isinstance(self.max_samples, str):
            return min(_AUTO_SAMPLES, int(rows))
        if (wanted := count_of(self.max_samples, rows)) > rows:
            message = f"{self._name}: max_samples is {wanted}, so all the {rows} rows are used"
            _sklearn.warn(UserWarning, message)
        return min(wanted, int(rows))

    def _add_member(self, x: Matrix, rows: Any, columns: Any, seed: int) -> None:
        depth = math.ceil(math.log2(max(len(rows), 2)))
        member = DecisionTreeRegressor(
            splitter="random", max_features=1, max_depth=depth, random_state=seed
        )
        # With a different target for each row, only equal rows share a leaf before the last level.
        targets = rows.astype(np.float64)[:, None]
        sample = take_rows(x, rows)
        if len(columns) < x.shape[1]:
            sample = sample[:, columns]
        (tree,) = member._grow(Problem(sample, targets, None), [seed], "random")
        lengths = tree.compute_node_depths() - 1 + _mean_path_length(tree.n_node_samples)
        self._path_lengths.append(
            tree._replace(
                n_features=x.shape[1], feature=columns[tree.feature.clip(0)], value=lengths
            )
        )
        self.estimators_.append(member._adopt(tree))
        self.estimators_features_.append(columns)
        self.estimators_samples_.append(rows)

    def _score(self, x: Matrix) -> NDArray[np.float64]:
        lengths = sum_leaves(self._path_lengths, x, 1)[:, 0]
        usual = len(self._path_lengths) * _mean_path_length(self.max_samples_)
        return np.negative(np.exp2(lengths / -usual)) if usual else np.full(len(lengths), -0.5)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        check_trees(self._name, self._path_lengths, self.n_features_in_, [1])


def _mean_path_length(rows: Any) -> Any:
    """How many more random splits would isolate one of so many rows, on average."""
    harmonic = np.log(np.maximum(rows - 1, 1)) + np.euler_gamma
    return np.where(rows > 2, 2 * harmonic - 2 * (rows - 1) / rows, rows - 1)
