"""Cross-validated scores, predictions and curves."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _sklearn
from emery._inputs import is_sparse
from emery._labels import check_labels, encode_labels, find_labels
from emery._parameters import Seed, make_random_state
from emery._rows import take_rows
from emery.model_selection._folds import Split
from emery.model_selection._parallel import Jobs
from emery.model_selection._trials import Problem, Scoring, Trials

if TYPE_CHECKING:
    from numpy.typing import NDArray

# What a class gets in the output of a model that never saw it.
_ABSENT = {"predict_proba": 0.0, "predict_log_proba": -np.inf, "decision_function": -np.inf}


def cross_validate(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: float | str = math.nan,
) -> dict[str, Any]:
    """Fit a copy of the estimator on each split, and give each split's scores and seconds by name.

    Args:
        scoring: A scorer's name, `scorer(estimator, X, y)`, a list of names or a dict of either.
            By default, the estimator's `score`.
        cv: What `check_cv` takes. `groups` is for the splitter.
        n_jobs: The number of processes, which share the cores; -1 is one for each.
        params: Arguments of `fit`. Those with a value for each row are split with the rows.
        error_score: The score of a fit that fails, with a warning; or "raise".

    >>> X, y = emery.datasets.load_iris(return_X_y=True)
    >>> sorted(cross_validate(emery.cluster.KMeans(3), X, return_train_score=True))
    ['fit_time', 'score_time', 'test_score', 'train_score']
    """
    who = "cross_validate"
    problem, scores = Problem(who, estimator, X, y, params), Scoring(who, estimator, scoring)
    splits = problem.split(cv, groups)
    trials = Trials(problem, scores, error_score, return_train_score, return_estimator)
    jobs = Jobs(who, n_jobs, verbose, pre_dispatch)
    columns, models = trials.run(jobs, [({}, split) for split in splits], (-1,))
    results: dict[str, Any] = columns
    if return_estimator:
        results["estimator"] = models
    if return_indices:
        results["indices"] = dict(zip(("train", "test"), zip(*splits, strict=True), strict=True))
    return results


def cross_val_score(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    error_score: float | str = math.nan,
) -> NDArray[Any]:
    """One score for each split. The arguments are those of `cross_validate`.

    >>> cross_val_score(emery.cluster.KMeans(1), [[0], [0], [2], [2]], cv=2).tolist()
    [-8.0, -8.0]
    """
    problem = Problem("cross_val_score", estimator, X, y, params)
    trials = Trials(problem, _one_score(problem, scoring), error_score, score_train=False)
    plan: Any = [({}, split) for split in problem.split(cv, groups)]
    return trials.run(Jobs(problem.who, n_jobs, verbose, pre_dispatch), plan, (-1,))[0][
        "test_score"
    ]


def cross_val_predict(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    groups: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Mapping[str, Any] | None = None,
    pre_dispatch: int | str = "2*n_jobs",
    method: str = "predict",
) -> Any:
    """Each row's output of `method`, from the fit that did not see it; see `cross_validate`.

    >>> cross_val_predict(emery.cluster.KMeans(1), [[0], [3]], cv=2, method="transform").tolist()
    [[3.0], [3.0]]
    """
    problem = Problem("cross_val_predict", estimator, X, y, params)
    splits = problem.split(cv, groups)
    tested = np.concatenate([test for _, test in splits])
    places = np.full(problem.rows, -1)
    places[tested] = np.arange(len(tested))
    if len(tested) != problem.rows or places.min() < 0:
        raise ValueError(f"{problem.who}: cv must test each row exactly once, but {cv} does not")
    classes = None
    if method in _ABSENT and y is not None and np.ndim(y) == 1:
        classes = encode_labels(check_labels(problem.who, y))[0]
    predict = functools.partial(_predict, problem, method, classes)
    parts = Jobs(problem.who, n_jobs, verbose, pre_dispatch).run(predict, splits, len(splits))
    if isinstance(parts[0], list):  # One array for each output.
        return [take_rows(_stack(each), places) for each in zip(*parts, strict=True)]
    return take_rows(_stack(parts), places)


def validation_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    param_name: str,
    param_range: Iterable[Any],
    groups: Any = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    error_score: float | str = math.nan,
    params: Mapping[str, Any] | None = None,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The training and test scores, (values, splits), as one parameter takes each value.

    >>> model, X = emery.cluster.KMeans(), np.arange(20)[:, None]
    >>> validation_curve(model, X, None, param_name="n_clusters", param_range=[1, 2])[1].shape
    (2, 5)
    """
    problem = Problem("validation_curve", estimator, X, y, params)
    trials = Trials(problem, _one_score(problem, scoring), error_score, score_train=True)
    splits = problem.split(cv, groups)
    plan = [({param_name: value}, split) for value in param_range for split in splits]
    jobs = Jobs(problem.who, n_jobs, verbose, pre_dispatch)
    results, _ = trials.run(jobs, plan, (-1, len(splits)))
    return results["train_score"], results["test_score"]


def learning_curve(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: int | str = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Seed = None,
    error_score: float | str = math.nan,
    return_times: bool = False,
    params: Mapping[str, Any] | None = None,
) -> tuple[NDArray[Any], ...]:
    """The numbers of training rows, and the training and test scores, (sizes, splits), at each.

    `train_sizes` are counts, or shares of a split's training rows, of which the first are used
    unless `shuffle`. `return_times` adds the seconds of fitting and of scoring.

    >>> learning_curve(emery.cluster.KMeans(1), np.eye(10), None, train_sizes=[0.5, 1.0])[0]
    array([4, 8])
    """
    problem = Problem("learning_curve", estimator, X, y, params)
    if exploit_incremental_learning:
        raise ValueError(f"{problem.who}: only exploit_incremental_learning=False is supported")
    trials = Trials(problem, _one_score(problem, scoring), error_score, score_train=True)
    splits = problem.split(cv, groups)
    sizes = _count_sizes(train_sizes, len(splits[0][0]))
    if shuffle:
        random = make_random_state(random_state)
        splits = [(random.permutation(train), test) for train, test in splits]
    plan: Any = [({}, (train[:size], test)) for size in sizes for train, test in splits]
    jobs = Jobs(problem.who, n_jobs, verbose, pre_dispatch)
    results, _ = trials.run(jobs, plan, (-1, len(splits)))
    names = ["train_score", "test_score", *["fit_time", "score_time"] * return_times]
    return sizes, *(results[name] for name in names)


def _one_score(problem: Problem, scoring: Any) -> Scoring:
    scores = Scoring(problem.who, problem.estimator, scoring)
    if scores.is_several:
        raise ValueError(f"{problem.who}: takes one score, not {scoring}; see cross_validate")
    return scores


def _count_sizes(train_sizes: Any, most: int) -> NDArray[Any]:
    sizes = np.asarray(train_sizes)
    are_shares = sizes.dtype.kind == "f"
    limit = 1 if are_shares else most
    if sizes.min() <= 0 or sizes.max() > limit:
        raise ValueError(
            f"learning_curve: train_sizes must be above 0 and at most {limit}, but are {sizes}"
        )
    return np.unique((sizes * most).astype(int).clip(1) if are_shares else sizes)


def _predict(problem: Problem, method: str, classes: NDArray[Any] | None, split: Split) -> Any:
    (train, test), model = split, problem.make({})
    problem.fit(model, train)
    output = getattr(model, method)(problem.take(model, test, train)[0])
    if classes is None or len(seen := getattr(model, "classes_", classes)) == len(classes):
        return output
    finding = f"{problem.who}: a fit saw only {len(seen)} of the {len(classes)} classes"
    if output.shape[1:] != (len(seen),):
        raise ValueError(f"{finding}, so its {method} cannot be matched; stratify the folds")
    _sklearn.warn(RuntimeWarning, f"{finding}; stratify the folds")
    widened = np.full((len(output), len(classes)), _ABSENT[method], output.dtype)
    widened[:, find_labels(problem.who, seen, classes)] = output
    return np.nan_to_num(widened)


def _stack(parts: Any) -> Any:
    if not is_sparse(parts[0]):
        return np.concatenate(parts)
    import scipy.sparse

    return scipy.sparse.vstack(parts)
