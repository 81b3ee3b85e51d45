"""The models that are tried on a table, and the choice between them."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import emery
from emery._messages import tell
from emery.modelling._features import columns_of, make_features
from emery.modelling._report import Outcomes, Trial
from emery.modelling._scores import choose_labels, score_outcomes

if TYPE_CHECKING:
    from collections.abc import Mapping

    from numpy.typing import NDArray

STYLES = {"linear": "sparse", "boosting": "trees", "forest": "trees", "ordinal": "dense"}

# Log loss moves with every row, so it ranks classifiers more steadily than accuracy does.
CRITERIA = {"classification": "log_loss", "regression": "rmse", "ordinal": "mean_steps_off"}

# Each model's settings, the most promising first.
_SETTINGS: dict[str, list[dict[str, Any]]] = {
    "linear": [{"penalty": penalty} for penalty in (1.0, 0.1, 10.0, 0.01)],
    "boosting": [
        {"learning_rate": 0.1, "max_leaf_nodes": 31},
        {"learning_rate": 0.1, "max_leaf_nodes": 8, "min_samples_leaf": 5},
        {"learning_rate": 0.05, "max_leaf_nodes": 63, "max_features": 0.5},
    ],
    "forest": [{"min_samples_leaf": 3}, {"min_samples_leaf": 10}],
    "ordinal": [{"hidden_layer_sizes": (100,)}, {"hidden_layer_sizes": ()}],
}
_BOOSTING_STAGES = (30, 100, 300, 600, 1000)  # The clock is read after this many rounds.
_ROWS_PER_TREE = 20_000
_ORDINAL_ROW_VISITS = 1_000_000


class Part(NamedTuple):
    """Rows from `expand`, with their targets: numbers, or places among the classes."""

    inputs: Any
    targets: NDArray[Any]


class Search(NamedTuple):
    """The winner, the transformer that feeds it, and how it was chosen."""

    features: Any
    estimator: Any
    trials: list[Trial]
    cut_short: bool


def suitable_models(task: str, kinds: Mapping[str, str]) -> list[str]:
    """Trees see only the commonest words, so they sit out if there is nothing but text."""
    trees = [] if set(kinds.values()) == {"text"} else ["boosting", "forest"]
    return [*(["ordinal"] if task == "ordinal" else []), "linear", *trees]


def search(
    task: str,
    models: list[str],
    train: Part,
    validation: Part,
    *,
    seconds: float,
    seed: int,
    progress: bool,
) -> Search:
    """Try every model once before any is tuned. The first fit runs whatever the time limit."""
    deadline = time.monotonic() + seconds
    plan = [(turn, name, each) for name in models for turn, each in enumerate(_SETTINGS[name])]
    prepared: dict[str, tuple[Any, Part, Part]] = {}
    last_cost: dict[str, float] = {}
    trials: list[Trial] = []
    best, winner, cut_short = 0, (None, None), False
    for _, name, settings in sorted(plan, key=lambda entry: entry[0]):
        if trials and time.monotonic() + last_cost.get(name, 0) > deadline:
            cut_short = True
            continue
        if (style := STYLES[name]) not in prepared:
            prepared[style] = _prepare(style, train, validation)
        features, known, held_out = prepared[style]
        start = time.monotonic()
        estimator = _make(task, name, settings, train, seed)
        if name == "boosting":
            cut_short |= not _boost(estimator, known, held_out, deadline)
        else:
            estimator.fit(*known)
        last_cost[name] = time.monotonic() - start
        scores = score_outcomes(task, _outcomes(task, estimator, held_out))
        trials.append(Trial(name, dict(settings), scores, last_cost[name]))
        loss = scores[criterion := CRITERIA[task]]
        if len(trials) == 1 or loss < trials[best].validation[criterion]:
            best, winner = len(trials) - 1, (features, estimator)
        if progress:
            tell(f"{name}: validation {criterion.replace('_', ' ')} {loss:.4f}")
    trials[best] = trials[best]._replace(chosen=True)
    return Search(*winner, trials, cut_short)


def _prepare(style: str, train: Part, validation: Part) -> tuple[Any, Part, Part]:
    features = make_features(train.inputs, style)
    known = Part(features.fit_transform(train.inputs), train.targets)
    return features, known, Part(features.transform(validation.inputs), validation.targets)


def _make(task: str, name: str, settings: dict[str, Any], train: Part, seed: int) -> Any:
    rows, regression = len(train.targets), task == "regression"
    options = {**settings, "random_state": seed % 2**32}
    if name == "linear":
        if regression:
            return emery.linear_model.Ridge(alpha=settings["penalty"])
        return emery.linear_model.LogisticRegression(C=1 / settings["penalty"], max_iter=1000)
    if name == "ordinal":
        return emery.neural_network.OrdinalClassifier(
            max_iter=min(max(_ORDINAL_ROW_VISITS // rows, 2), 50), **options
        )
    if name == "forest":
        options["max_samples"] = min(rows, _ROWS_PER_TREE)
        if regression:
            return emery.ensemble.RandomForestRegressor(max_features=0.5, **options)
        return emery.ensemble.RandomForestClassifier(**options)
    coded = list(range(len(columns_of(train.inputs, "category"))))
    options |= {"categorical_features": coded or None, "early_stopping": True, "warm_start": True}
    if regression:
        # The tolerance has the target's unit squared, so any but 0 stops small targets early.
        return emery.ensemble.HistGradientBoostingRegressor(tol=0.0, n_iter_no_change=20, **options)
    return emery.ensemble.HistGradientBoostingClassifier(l2_regularization=1.0, **options)


def _boost(estimator: Any, known: Part, held_out: Part, deadline: float) -> bool:
    """Add trees until the validation loss stops falling. Return False if the time ran out first."""
    seen = held_out.targets >= 0 if held_out.targets.dtype.kind == "i" else slice(None)
    watched = {"X_val": held_out.inputs[seen], "y_val": held_out.targets[seen]}
    affordable = math.inf
    for stage in _BOOSTING_STAGES:
        rounds, start = int(min(stage, affordable)), time.monotonic()
        estimator.set_params(max_iter=rounds).fit(*known, **watched)
        if estimator.n_iter_ < rounds or rounds == _BOOSTING_STAGES[-1]:
            return True
        # A stage runs the earlier trees again, so its cost goes with all the rounds so far.
        now = time.monotonic()
        affordable = rounds * (deadline - now) / (now - start)
        if rounds < stage or affordable < rounds + 1:
            break
    return False


def _outcomes(task: str, estimator: Any, part: Part) -> Outcomes:
    if task == "regression":
        return Outcomes(part.targets, estimator.predict(part.inputs))
    probabilities = np.asarray(estimator.predict_proba(part.inputs), float)
    predicted = choose_labels(task, probabilities, estimator.classes_)
    return Outcomes(part.targets, predicted, probabilities, estimator.classes_)
