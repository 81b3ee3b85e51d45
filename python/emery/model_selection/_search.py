"""Chooses an estimator's parameters by cross-validation."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    ESTIMATOR,
    N_JOBS,
    NONE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    check_argument,
    check_parameters,
    instance_of,
    integer,
)
from emery.base import BaseEstimator, Tags, available_if
from emery.model_selection._candidates import ParameterGrid, ParameterSampler, Settings
from emery.model_selection._parallel import Jobs
from emery.model_selection._trials import ERROR_SCORE, SCORING, Problem, Scoring, Trials

if TYPE_CHECKING:
    from numpy.typing import NDArray

_GRIDS = instance_of("a dict or a list of dicts", dict, list, tuple)
_CV = Rule("a splitter or splits", lambda cv: hasattr(cv, "split") or isinstance(cv, Iterable))
_BEST_FIELDS = ("best_estimator_", "best_index_", "best_params_", "best_score_", "refit_time_")


def _from_best(name: str) -> Callable[..., Any]:
    """A method that the best estimator answers, and that exists only if that has it."""

    def method(self: _Search, X: Any) -> Any:
        return getattr(self._best(), name)(X)

    def exists(self: _Search) -> bool:
        return bool(self.refit) and hasattr(getattr(self, "best_estimator_", self.estimator), name)

    method.__name__, method.__doc__ = name, f"The best estimator's `{name}`."
    return available_if(exists)(method)


class _Search(BaseEstimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "estimator": ESTIMATOR,
        "scoring": SCORING,
        "n_jobs": N_JOBS,
        "refit": BOOLEAN | CALLABLE | instance_of("a score's name", str),
        "cv": NONE | integer(2) | _CV,
        "verbose": VERBOSE,
        "pre_dispatch": integer(1) | instance_of("a formula", str),
        "error_score": ERROR_SCORE,
        "return_train_score": BOOLEAN,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *_BEST_FIELDS,
        *("cv_results_", "n_splits_", "multimetric_"),
    )

    estimator: Any
    scoring: Any
    n_jobs: int | None
    refit: Any
    cv: Any
    verbose: int
    pre_dispatch: int | str
    error_score: float | str
    return_train_score: bool

    predict = _from_best("predict")
    predict_proba = _from_best("predict_proba")
    predict_log_proba = _from_best("predict_log_proba")
    decision_function = _from_best("decision_function")
    score_samples = _from_best("score_samples")
    transform = _from_best("transform")
    inverse_transform = _from_best("inverse_transform")

    def fit(self, X: Any, y: Any = None, *, groups: Any = None, **params: Any) -> Self:
        """Score every candidate on the same splits, and refit the best on all rows.

        `params` go to the estimator's `fit`, and a `sample_weight` among them to the scores too.
        """
        check_parameters(self, self._rules)
        problem = Problem(self._name, self.estimator, X, y, params)
        scoring = Scoring(self._name, self.estimator, self.scoring)
        if scoring.is_several:
            self._deciding_score(scoring.scorers)
        candidates, splits = list(self._candidates()), problem.split(self.cv, groups)
        trials = Trials(problem, scoring, self.error_score, self.return_train_score)
        if params.get("sample_weight") is not None and self._scores_take_weights(scoring):
            trials.score_params = {"sample_weight": params["sample_weight"]}
        jobs = Jobs(self._name, self.n_jobs, self.verbose, self.pre_dispatch)
        plan = [(settings, split) for settings in candidates for split in splits]
        columns, _ = trials.run(jobs, plan, (len(candidates), len(splits)))

        for name in self._saved_fields:
            vars(self).pop(name, None)
        names = [name.removeprefix("test_") for name in columns if name.startswith("test_")]
        self.multimetric_ = scoring.is_several or names != ["score"]
        self.n_splits_ = len(splits)
        results = _tabulate(candidates, columns)
        if self.refit or not self.multimetric_:
            self._choose(results, self._deciding_score(names) if self.multimetric_ else "score")
        if self.refit:
            self._refit(problem)
        self.cv_results_ = results
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> float:
        """The best estimator's score, of the kind that chose it."""
        best = self._best()
        scores = Scoring(self._name, best, self.scoring)(best, X, y, **params)
        return scores[self._deciding_score(scores) if self.multimetric_ else "score"]

    @property
    def classes_(self) -> Any:
        return self._best().classes_

    @property
    def scorer_(self) -> Any:
        self._check_fitted()
        scoring = Scoring(self._name, self.estimator, self.scoring)
        return scoring.scorers if scoring.is_several else scoring.scorers["score"]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cv_results_")

    @property
    def _estimator_type(self) -> str | None:
        return _sklearn.estimator_type(self.estimator)

    @property
    def _tags(self) -> Tags:
        return _sklearn.read_tags(self.estimator)

    def _candidates(self) -> Iterable[Settings]:
        raise NotImplementedError

    def _best(self) -> Any:
        self._check_fitted()
        if not hasattr(self, "best_estimator_"):
            raise AttributeError(f"{self._name}: with refit=False there is no best_estimator_")
        return self.best_estimator_

    def _deciding_score(self, names: Iterable[str]) -> Any:
        if self.refit and not callable(self.refit) and self.refit not in names:
            raise ValueError(
                f"{self._name}: with several scores, refit must be False, a callable or one of "
                f"{list(names)}, but is {self.refit!r}"
            )
        return self.refit

    def _scores_take_weights(self, scoring: Scoring) -> bool:
        for scorer in scoring.scorers.values():
            if not _takes_weights(self.estimator.score if self.scoring is None else scorer):
                _sklearn.warn(UserWarning, f"{self._name}: the scores ignore sample_weight")
                return False
        return True

    def _choose(self, results: dict[str, Any], name: str) -> None:
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            last = len(results["params"]) - 1
            check_argument(self._name, "what refit returns", self.best_index_, integer(0, last))
        else:
            self.best_index_ = int(results[f"rank_test_{name}"].argmin())
            self.best_score_ = float(results[f"mean_test_{name}"][self.best_index_])
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, problem: Problem) -> None:
        best, start = problem.make(self.best_params_), perf_counter()
        best.fit(*([problem.X] if problem.y is None else [problem.X, problem.y]), **problem.params)
        self.best_estimator_, self.refit_time_ = best, perf_counter() - start
        for name in BaseEstimator._saved_fields:
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))

    def _check_loaded(self) -> None:
        """Only the best estimator computes, and it has checked itself."""
        check_argument(
            self._name, "cv_results_", vars(self).get("cv_results_"), instance_of("a dict", dict)
        )
        if hasattr(self, "best_estimator_"):
            check_argument(self._name, "best_estimator_", self.best_estimator_, ESTIMATOR)


class GridSearchCV(_Search):
    """Tries every combination in `param_grid`, and then acts as the estimator with the best.

    `refit` is whether to fit that on all rows; among several scores, the name of the one that
    decides; or a function from `cv_results_` to the best index. `cross_validate` explains the rest.

    >>> X = np.repeat([[0], [5], [9]] * 2, 2, axis=1)
    >>> GridSearchCV(emery.cluster.KMeans(), {"n_clusters": [1, 3]}, cv=2).fit(X).best_params_
    {'n_clusters': 3}
    """

    _rules: ClassVar[dict[str, Rule]] = {**_Search._rules, "param_grid": _GRIDS}

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        error_score: float | str = math.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator, self.param_grid, self.scoring = estimator, param_grid, scoring
        self.n_jobs, self.refit, self.cv, self.verbose = n_jobs, refit, cv, verbose
        self.pre_dispatch, self.error_score = pre_dispatch, error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> Iterable[Settings]:
        return ParameterGrid(self.param_grid)


class RandomizedSearchCV(_Search):
    """Like `GridSearchCV`, but tries `n_iter` settings drawn by `ParameterSampler`.

    >>> search = RandomizedSearchCV(emery.cluster.KMeans(), {"n_clusters": range(1, 9)}, n_iter=3)
    >>> len(search.fit(np.eye(10)).cv_results_["params"])
    3
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **_Search._rules,
        "param_distributions": _GRIDS,
        "n_iter": integer(1),
        "random_state": SEED,
    }

    def __init__(
        self,
        estimator: Any,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
        random_state: Seed = None,
        error_score: float | str = math.nan,
        return_train_score: bool = False,
    ) -> None:
        self.estimator, self.param_distributions = estimator, param_distributions
        self.n_iter, self.scoring, self.n_jobs, self.refit = n_iter, scoring, n_jobs, refit
        self.cv, self.verbose, self.pre_dispatch = cv, verbose, pre_dispatch
        self.random_state, self.error_score = random_state, error_score
        self.return_train_score = return_train_score

    def _candidates(self) -> Iterable[Settings]:
        return ParameterSampler(
            self.param_distributions, self.n_iter, random_state=self.random_state
        )


def _takes_weights(scorer: Any) -> bool:
    if hasattr(scorer, "_accept_sample_weight"):
        return bool(scorer._accept_sample_weight())
    return "sample_weight" in inspect.signature(scorer).parameters


def _tabulate(candidates: list[Settings], columns: dict[str, NDArray[Any]]) -> dict[str, Any]:
    """`cv_results_`, from arrays of (candidates, splits)."""

    def summarise(name: str) -> dict[str, Any]:
        with np.errstate(invalid="ignore"):
            return {f"mean_{name}": columns[name].mean(1), f"std_{name}": columns[name].std(1)}

    times = ("fit_time", "score_time")
    results = summarise(times[0]) | summarise(times[1])
    for name in dict.fromkeys(name for settings in candidates for name in settings):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    for name in (name for name in columns if name not in times):
        results |= {f"split{i}_{name}": each.copy() for i, each in enumerate(columns[name].T)}
        results |= summarise(name)
        if name.startswith("test_"):
            losses = -results[f"mean_{name}"]  # NaN sorts last, and ties share the best rank.
            results[f"rank_{name}"] = 1 + np.sort(losses).searchsorted(losses).astype(np.int32)
    return results


def _parameter_column(candidates: list[Settings], name: str) -> Any:
    """Each candidate's value, masked where it has none."""
    values = [settings[name] for settings in candidates if name in settings]
    are_numbers = all(isinstance(value, int | float | np.number) for value in values)
    given = np.array(values) if are_numbers else np.fromiter(values, object, len(values))
    present = np.array([name in settings for settings in candidates])
    column = np.zeros(len(candidates), given.dtype)
    column[present] = given
    return np.ma.MaskedArray(column, ~present)
