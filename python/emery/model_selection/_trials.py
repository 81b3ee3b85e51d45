"""Fits an estimator on some rows and scores it on others: the step that all evaluation shares."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery import _sklearn
from emery._labels import check_labels, missing_targets
from emery._parameters import (
    CALLABLE,
    NONE,
    check_argument,
    instance_of,
    one_of,
)
from emery._rows import count_rows, take_rows
from emery.base import clone, is_classifier, is_regressor
from emery.exceptions import FitFailedWarning
from emery.metrics import get_scorer
from emery.metrics._scorers import Scorer
from emery.model_selection._folds import KFold, Rows, Split, Splitter, StratifiedKFold

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.model_selection._parallel import Jobs

SCORING = NONE | CALLABLE | instance_of("a name or several", str, list, tuple, set, dict)
ERROR_SCORE = one_of("raise") | instance_of("a number", float, Real)


class _GivenSplits(Splitter):
    def __init__(self, splits: Iterable[Any]) -> None:
        self.splits = [(_as_rows(train), _as_rows(test)) for train, test in splits]
        self.n_splits = len(self.splits)

    def _split(self, rows: int, y: Any, groups: Any) -> Any:
        return iter(self.splits)


def check_cv(cv: Any = 5, y: Any = None, *, classifier: bool = False) -> Any:
    """The splitter that `cv` stands for: itself, pairs (train, test), or a number of folds.

    Folds, 5 for None, are stratified if a classifier is to learn a vector of labels.

    >>> check_cv(3, [0, 1, 1], classifier=True)
    StratifiedKFold(n_splits=3, random_state=None, shuffle=False)
    """
    if cv is None or isinstance(cv, Integral):
        kind: Any = KFold
        if classifier and y is not None:
            with contextlib.suppress(ValueError):
                check_labels("check_cv", y)
                kind = StratifiedKFold
        return kind(5 if cv is None else cv)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise ValueError(f"cv must be a count, a splitter or pairs (train, test), but is {cv!r}")
    return cv if hasattr(cv, "split") else _GivenSplits(cv)


def _as_rows(given: Any) -> Rows:
    rows = np.asarray(given)
    return rows.nonzero()[0] if rows.dtype == bool else rows


class Problem:
    """The data and their splits. A fit argument with one value for each row is split too."""

    def __init__(
        self, who: str, estimator: Any, X: Any, y: Any, params: Mapping[str, Any] | None
    ) -> None:
        if y is None and (is_classifier(estimator) or is_regressor(estimator)):
            raise missing_targets(who)
        self.who, self.estimator, self.y = who, estimator, y
        self.X = X.tocsr() if hasattr(X, "tocsr") else X
        self.rows = count_rows(who, X, y)
        self.params = dict(params or {})

    def split(self, cv: Any, groups: Any) -> list[Split]:
        splitter = check_cv(cv, self.y, classifier=is_classifier(self.estimator))
        if not (splits := list(splitter.split(self.X, self.y, groups))):
            raise ValueError(f"{self.who}: cv gave no splits; an iterator can be used only once")
        return splits

    def make(self, settings: Mapping[str, Any]) -> Any:
        model = clone(self.estimator)
        return model.set_params(**clone(dict(settings), safe=False)) if settings else model

    def take(self, model: Any, rows: Rows, train: Rows) -> tuple[Any, Any]:
        """X and y of these rows. Of distances or kernels, only those to training rows are kept."""
        X = take_rows(self.X, rows)
        if _sklearn.read_tags(model).pairwise:
            if np.shape(self.X) != (self.rows, self.rows):
                raise ValueError(
                    f"{self.who}: a precomputed X must be square, but has shape {np.shape(self.X)}"
                )
            X = (X if hasattr(X, "tocsr") else np.asarray(X))[:, train]
        return X, take_rows(self.y, rows)

    def fit(self, model: Any, train: Rows) -> tuple[Any, Any]:
        """Fit on these rows, and return them."""
        X, y = self.take(model, train, train)
        model.fit(*_without_missing_target(X, y), **self.take_params(self.params, train))
        return X, y

    def take_params(self, params: Mapping[str, Any], rows: Rows) -> dict[str, Any]:
        return {k: take_rows(v, rows) if self._is_by_row(v) else v for k, v in params.items()}

    def _is_by_row(self, value: Any) -> bool:
        with contextlib.suppress(TypeError, ValueError):
            return not isinstance(value, str) and count_rows(self.who, value) == self.rows
        return False


class Scoring:
    """One or several scores by name, from a `scoring` argument. A single one is called "score"."""

    def __init__(self, who: str, estimator: Any, scoring: Any) -> None:
        check_argument(who, "scoring", scoring, SCORING)
        if scoring is None and not hasattr(estimator, "score"):
            raise TypeError(f"{who}: needs scoring, because {estimator!r} has no score method")
        self.is_several = isinstance(scoring, list | tuple | set | dict)
        if not self.is_several:
            scoring = {"score": scoring}
        elif not scoring or not all(isinstance(name, str) for name in scoring):
            raise ValueError(f"{who}: several scores need names, but scoring is {scoring!r}")
        elif not isinstance(scoring, dict):
            scoring = {name: name for name in scoring}
        self.scorers = {name: get_scorer(each) or _own_score for name, each in scoring.items()}

    def __call__(self, model: Any, X: Any, y: Any, **options: Any) -> dict[str, float]:
        outputs: dict[str, Any] = {}
        scores: dict[str, Any] = {}
        for name, scorer in self.scorers.items():
            if type(scorer) is Scorer:
                score = scorer.score(outputs, model, X, y, **options)
            else:
                score = scorer(model, *_without_missing_target(X, y), **options)
            scores |= score if isinstance(score, dict) else {name: score}
        return {name: float(score) for name, score in scores.items()}


def _own_score(model: Any, X: Any, y: Any = None, **options: Any) -> Any:
    return model.score(*_without_missing_target(X, y), **options)


def _without_missing_target(X: Any, y: Any) -> list[Any]:
    """Without labels, a function need not have a parameter for them."""
    return [X] if y is None else [X, y]


class Trial(NamedTuple):
    """What one fit gave. Scores that could not be had are absent."""

    test: dict[str, float]
    train: dict[str, float]
    fit_time: float
    score_time: float
    model: Any
    fit_error: Exception | None
    score_error: str | None


@dataclass
class Trials:
    """Runs a fit for each pair of settings and split."""

    problem: Problem
    scoring: Scoring
    error_score: Any
    score_train: bool
    keep_models: bool = False
    score_params: Mapping[str, Any] = field(default_factory=dict)

    def run(
        self, jobs: Jobs, plan: Sequence[tuple[Mapping[str, Any], Split]], shape: tuple[int, ...]
    ) -> tuple[dict[str, NDArray[Any]], list[Any]]:
        """Arrays of this shape, for "fit_time", "test_score" and so on, and the models."""
        check_argument(jobs.who, "error_score", self.error_score, ERROR_SCORE)
        trials = jobs.run(self._try, plan, len(plan))
        self._report_errors(trials)
        columns = {name: [getattr(t, name) for t in trials] for name in ("fit_time", "score_time")}
        for name in next((trial.test for trial in trials if trial.test), self.scoring.scorers):
            for part in ["test", *["train"] * self.score_train]:
                scores = [getattr(trial, part).get(name, self.error_score) for trial in trials]
                columns[f"{part}_{name}"] = scores
        arrays = {name: np.array(values, float).reshape(shape) for name, values in columns.items()}
        return arrays, [trial.model for trial in trials]

    def _try(self, step: tuple[Mapping[str, Any], Split]) -> Trial:
        settings, (train, test) = step
        model, start = self.problem.make(settings), perf_counter()
        kept = model if self.keep_models else None
        try:
            fitted_on = self.problem.fit(model, train)
        except Exception as error:
            if self.error_score == "raise":
                raise
            return Trial({}, {}, perf_counter() - start, 0, kept, error.with_traceback(None), None)
        fitted = scored = perf_counter()
        tested, trained, failure = {}, {}, None
        try:
            tested = self._score(model, self.problem.take(model, test, train), test)
            scored = perf_counter()
            trained = self._score(model, fitted_on, train) if self.score_train else {}
        except Exception as error:
            if self.error_score == "raise":
                raise
            failure = _describe(error)
        return Trial(tested, trained, fitted - start, scored - fitted, kept, None, failure)

    def _score(self, model: Any, data: tuple[Any, Any], rows: Rows) -> dict[str, float]:
        return self.scoring(model, *data, **self.problem.take_params(self.score_params, rows))

    def _report_errors(self, trials: list[Trial]) -> None:
        who, errors = self.problem.who, [t.fit_error for t in trials if t.fit_error is not None]
        if len(errors) == len(trials):
            kind = TypeError if isinstance(errors[0], TypeError) else ValueError
            raise kind(f"{who}: all the {len(trials)} fits failed:{_tally(map(_describe, errors))}")
        outcome = f"of {len(trials)} fits, whose score is {self.error_score}"
        if errors:
            details = _tally(map(_describe, errors))
            _sklearn.warn(
                FitFailedWarning, f"{who}: fitting failed in {len(errors)} {outcome}:{details}"
            )
        if failures := [trial.score_error for trial in trials if trial.score_error]:
            details = _tally(failures)
            _sklearn.warn(
                UserWarning, f"{who}: scoring failed in {len(failures)} {outcome}:{details}"
            )


def _describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _tally(messages: Iterable[str]) -> str:
    return "".join(f"\n{count} x {message}" for message, count in Counter(messages).items())
