"""Scores, their interval and the diagnosis, for each task."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import metrics
from emery._labels import find_places
from emery.model_selection import diagnose
from emery.modelling._report import Outcomes, Report, Scores

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import NDArray

METRICS = {"classification": "accuracy", "regression": "r2", "ordinal": "mean_steps_off"}

_RESAMPLES = 1000
_MOST_BUNDLES = 1000  # More rows are resampled in bundles, so the bootstrap's cost is bounded.
_Z_95 = 1.96

# Shares of the way from the baseline to a perfect score.
_WIDE_GAP, _SLIGHT_GAIN = 0.15, 0.25
_REMEDIES = {
    "overfitting": "training rows score well above validation rows, so more data may help",
    "underfitting": "even training rows score near the baseline, so look for better features "
    "or a more flexible model",
    "good fit": "validation rows score about as well as training rows, so further gains "
    "need better features or another model",
}


def make_report(
    task: str,
    model: str,
    parts: Mapping[str, Outcomes],
    seed: int,
    test_units: NDArray[Any] | None = None,
) -> Report:
    """Judge the outcomes of "train", "validation" and "test". Rows of one unit are dependent."""
    known, test, metric = parts["train"].truth, parts["test"], METRICS[task]
    train, validation = (score_outcomes(task, parts[name]) for name in ("train", "validation"))
    trivial = score_outcomes(task, baseline_outcomes(task, known, parts["validation"]))
    return Report(
        task=task,
        model=model,
        baseline=score_outcomes(task, baseline_outcomes(task, known, test)),
        train=train,
        validation=validation,
        test=score_outcomes(task, test),
        rows={name: len(parts[name].truth) for name in ("train", "validation", "test")},
        classes=[] if test.classes is None else test.classes.tolist(),
        seed=int(seed),
        metric=metric,
        interval=_interval(task, test, test_units),
        diagnosis=_diagnose(trivial[metric], train[metric], validation[metric], task != "ordinal"),
        outcomes=test,
    )


def choose_labels(task: str, probabilities: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
    """The likeliest class or, of ordered ones, the median, which is the fewest steps off."""
    preference = probabilities.cumsum(axis=1) >= 0.5 if task == "ordinal" else probabilities
    return np.asarray(classes[preference.argmax(axis=1)])


def baseline_outcomes(task: str, known: NDArray[Any], like: Outcomes) -> Outcomes:
    """Answers from the mean of the `known` targets, or from how common each class is."""
    truth, classes = like.truth, like.classes
    if classes is None:
        return Outcomes(truth, np.full(len(truth), known.mean()))
    shares = np.bincount(find_places(classes, known), minlength=len(classes)) / len(known)
    probabilities = np.tile(shares, (len(truth), 1))
    return Outcomes(truth, choose_labels(task, probabilities, classes), probabilities, classes)


def score_outcomes(task: str, outcomes: Outcomes) -> Scores:
    """The task's scores. A class that training never saw counts as missed."""
    truth, predicted, probabilities, classes = outcomes
    if probabilities is None or classes is None:
        return {
            "r2": metrics.r2_score(truth, predicted) if len(truth) > 1 else 0.0,
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "mae": metrics.mean_absolute_error(truth, predicted),
        }
    places, hits = find_places(classes, truth), truth == predicted
    _, codes, counts = np.unique(truth, return_inverse=True, return_counts=True)
    of_truth = np.where(places < 0, 0.0, probabilities[np.arange(len(truth)), places])
    scores = {
        "accuracy": float(hits.mean()),
        "balanced_accuracy": float(np.mean(np.bincount(codes, hits) / counts)),
        "log_loss": float(-np.log(of_truth.clip(np.finfo(float).eps)).mean()),
    }
    if task == "ordinal":
        return {"mean_steps_off": float(_steps_off(outcomes).mean()), **scores}
    return scores


def _steps_off(outcomes: Outcomes) -> NDArray[Any]:
    classes = np.asarray(outcomes.classes)
    truth, predicted = (find_places(classes, labels) for labels in outcomes[:2])
    return np.where(truth < 0, len(classes), abs(truth - predicted))


def _interval(task: str, outcomes: Outcomes, units: NDArray[Any] | None) -> tuple[float, float]:
    truth, predicted, *_ = outcomes
    rows = len(truth)
    if task == "regression":
        errors, spread = np.square(truth - predicted), np.square(truth - truth.mean())
        low, high = _bootstrap_ratio(errors, spread, units)
        return 1 - high, 1 - low
    if task == "ordinal":
        return _bootstrap_ratio(_steps_off(outcomes), np.ones(rows), units)
    low, high = _bootstrap_ratio(truth == predicted, np.ones(rows), units)
    # The bootstrap has no width when every answer is right, so it is widened to Wilson's interval.
    share, pull = float(np.mean(truth == predicted)), _Z_95**2 / rows
    centre = (share + pull / 2) / (1 + pull)
    reach = math.sqrt(pull * (share * (1 - share) + pull / 4)) / (1 + pull)
    return min(low, max(centre - reach, 0.0)), max(high, min(centre + reach, 1.0))


def _bootstrap_ratio(
    above: NDArray[Any], below: NDArray[Any], units: NDArray[Any] | None
) -> tuple[float, float]:
    """The 95% interval of sum(above) / sum(below), from resampling whole units."""
    random = np.random.default_rng(0)
    codes = np.arange(len(above)) if units is None else np.unique(units, return_inverse=True)[1]
    bundles = random.permutation(codes.max() + 1)[codes] % _MOST_BUNDLES
    count = bundles.max() + 1
    draws = random.integers(count, size=(_RESAMPLES, count))
    top, bottom = (np.bincount(bundles, terms)[draws].sum(axis=1) for terms in (above, below))
    ratios = np.divide(top, bottom, out=np.sign(top), where=bottom > 0)
    low, high = np.quantile(ratios, [0.025, 0.975])
    return float(low), float(high)


def _diagnose(baseline: float, train: float, validation: float, rising: bool) -> dict[str, str]:
    perfect = float(rising)
    if baseline == perfect:
        return {"verdict": "unknown", "remedy": "use more data; the validation targets are alike"}
    found = diagnose(baseline, train, validation, greater_is_better=rising, target=perfect)
    # Noise keeps any model from a perfect score, so falling short of one is not underfitting.
    if found.gap > _WIDE_GAP:
        verdict = "overfitting"
    elif 1 - found.shortfall < _SLIGHT_GAIN:
        verdict = "underfitting"
    else:
        verdict = "good fit"
    return {"verdict": verdict, "remedy": _REMEDIES[verdict]}
