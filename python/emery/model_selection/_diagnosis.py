"""Tells why a model errs."""

from __future__ import annotations

import functools
from typing import Any, Literal, NamedTuple

import numpy as np

from emery._inputs import check_targets
from emery._labels import check_labels
from emery._parameters import (
    NONE,
    SEED,
    Seed,
    check_argument,
    integer,
    make_random_state,
    one_of,
    real,
)
from emery._rows import count_rows
from emery.base import is_classifier
from emery.metrics._common import encode_together
from emery.model_selection._parallel import Jobs
from emery.model_selection._trials import Problem

Verdict = Literal["underfitting", "overfitting", "good fit"]

_REMEDIES: dict[Verdict, str] = {
    "underfitting": "use a more flexible model, better features, less regularisation or more steps",
    "overfitting": "use more data, more regularisation, a simpler model or early stopping",
    "good fit": "score it once on the test data",
}


class BiasVariance(NamedTuple):
    """The expected loss over training sets, and its parts. The bias includes the labels' noise."""

    loss: float
    bias: float
    variance: float


class Diagnosis(NamedTuple):
    """A verdict and its usual remedy, with the shares of the range that it rests on."""

    verdict: Verdict
    remedy: str
    shortfall: float  # From the training score to the target.
    gap: float  # From the validation score to the training score.


def bias_variance(
    estimator: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    loss: str | None = None,
    n_rounds: int = 100,
    random_state: Seed = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> BiasVariance:
    """Split the test loss by fitting on `n_rounds` bootstrap samples of the training rows.

    Each test row has a main prediction: the fits' mean for "squared" loss, and their commonest
    label for "zero_one" loss, a classifier's default. The bias is the loss of the main prediction,
    and the variance the fits' mean loss against it (Domingos, 2000). For squared loss the two add
    up to the loss. For zero-one loss they need not, since variance helps where the bias is 1.

    >>> X, y = emery.datasets.make_regression(40, 2, noise=1, random_state=0)
    >>> model = emery.linear_model.LinearRegression()
    >>> parts = bias_variance(model, X[:20], y[:20], X[20:], y[20:])
    >>> round(parts.bias + parts.variance, 9) == round(parts.loss, 9)
    True
    """
    who = "bias_variance"
    check_argument(who, "loss", loss, NONE | one_of("squared", "zero_one"))
    check_argument(who, "n_rounds", n_rounds, integer(2))
    check_argument(who, "random_state", random_state, SEED)
    of_labels = loss == "zero_one" if loss else is_classifier(estimator)
    rows = count_rows(who, X_test, y_test)
    truth = check_labels(who, y_test, "y_test") if of_labels else check_targets(who, y_test, rows)
    problem, random = (
        Problem(who, estimator, X_train, y_train, None),
        make_random_state(random_state),
    )
    samples = (random.randint(problem.rows, size=problem.rows) for _ in range(n_rounds))
    predict = functools.partial(_predict, problem, X_test)
    predictions = np.reshape(
        Jobs(who, n_jobs, verbose).run(predict, samples, n_rounds), (-1, *truth.shape)
    )
    if of_labels:
        classes, (truth, codes) = encode_together(truth, check_labels(who, predictions.ravel()))
        predictions = codes.reshape(n_rounds, rows)
        places = (predictions + len(classes) * np.arange(rows)).ravel()
        main = np.bincount(places, minlength=rows * len(classes)).reshape(rows, -1).argmax(1)
    else:
        main = predictions.mean(0, np.float64)
    pairs = (predictions, truth), (main, truth), (predictions, main)
    return BiasVariance(*(float(np.mean(a != b if of_labels else (a - b) ** 2)) for a, b in pairs))


def diagnose(
    baseline: float,
    train: float,
    validation: float,
    *,
    greater_is_better: bool = True,
    target: float | None = None,
    tolerance: float = 0.15,
) -> Diagnosis:
    """Judge a model from one metric of a trivial baseline, and of the model on both sets of rows.

    Distances count as shares of the range from `baseline` to `target`, the best that the data
    allow: by default 1 for a score, and 0 for a loss or a negated one. The fit is good if both the
    training score's shortfall and the validation gap are within `tolerance`. Otherwise the larger
    decides: the shortfall for underfitting, and the gap for overfitting.

    >>> diagnose(baseline=0.5, train=0.99, validation=0.7).verdict
    'overfitting'
    >>> diagnose(baseline=9.0, train=7.9, validation=8.1, greater_is_better=False).verdict
    'underfitting'
    """
    if target is None:
        target = float(greater_is_better and max(baseline, train, validation) > 0)
    scores = {"baseline": baseline, "train": train, "validation": validation, "target": target}
    for name, score in scores.items():
        check_argument("diagnose", name, score, real())
    check_argument("diagnose", "tolerance", tolerance, real(0))
    reach = target - baseline
    if reach == 0 or (reach > 0) != greater_is_better:
        raise ValueError(
            f"diagnose: the target, {target}, must be better than the baseline, {baseline}; "
            "set target or greater_is_better"
        )
    shortfall, gap = float((target - train) / reach), float((train - validation) / reach)
    verdict: Verdict = "overfitting" if gap > shortfall else "underfitting"
    if max(shortfall, gap) <= tolerance:
        verdict = "good fit"
    return Diagnosis(verdict, _REMEDIES[verdict], shortfall, gap)


def _predict(problem: Problem, X: Any, sample: Any) -> Any:
    model = problem.make({})
    problem.fit(model, sample)
    return np.asarray(model.predict(X))
