"""The cycle for arrays, built-in data and IDX files, on which a network is trained."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_array, column_names
from emery._labels import check_labels
from emery._parameters import check_parameters
from emery.modelling._predictor import Predictor
from emery.modelling._report import Outcomes, Report, Scores
from emery.modelling._scores import choose_labels, make_report, score_outcomes
from emery.modelling._sources import Examples, Source, read_examples
from emery.modelling._split import split_rows
from emery.modelling._tables import refuse_table_options

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TASK = "classification"
_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1


def train_network(
    predictor: Predictor, data: Source | tuple[Any, Any], options: dict[str, Any]
) -> tuple[Report, Predictor]:
    check_parameters(predictor, predictor._rules)
    seed = predictor.seed
    sets = _labelled_sets(data)
    refuse_table_options("train", options)
    parts = _split(sets, seed)
    predictor.fit(*parts["train"], validation=parts["validation"])
    outcomes = {name: _outcomes(predictor, *part) for name, part in parts.items()}
    name = type(predictor.network_).__name__.lower()
    report = make_report(_TASK, name, outcomes, seed)._replace(
        official_test=len(sets) == 2,
        epochs=len(predictor.history_["loss"]),
        best_epoch=predictor.best_epoch_,
        history=predictor.history_,
    )
    if not isinstance(data, str | os.PathLike) and (names := column_names(data[0])) is not None:
        predictor.feature_names_in_ = names
    return report, predictor


def label_examples(predictor: Predictor, data: Source) -> tuple[NDArray[Any], Scores | None]:
    *_, (inputs, truth) = read_examples(data).values()
    if truth is None:
        return predictor.predict(inputs), None
    outcomes = _outcomes(predictor, inputs, truth)
    return outcomes.predicted, score_outcomes(_TASK, outcomes)


def score(predictor: Predictor, X: Any, y: Any) -> Scores:
    """The report's scores for labelled data. A class that training never saw counts as missed."""
    return score_outcomes(_TASK, _outcomes(predictor, X, y))


def _outcomes(predictor: Predictor, X: Any, y: Any) -> Outcomes:
    probabilities, classes = predictor.predict_proba(X), predictor.classes_
    labels = check_labels("score", y, rows=len(probabilities))
    return Outcomes(labels, choose_labels(_TASK, probabilities, classes), probabilities, classes)


def _labelled_sets(data: Source | tuple[Any, Any]) -> list[Examples]:
    if not isinstance(data, str | os.PathLike):
        if not isinstance(data, tuple | list) or len(data) != 2:
            raise TypeError(
                f"train: data must be a name, a path or a pair (X, y), but is {type(data).__name__}"
            )
        X, y = data
        inputs = np.atleast_1d(check_array("train", X))
        return [Examples(inputs, check_labels("train", y, rows=len(inputs)))]
    first, *others = read_examples(data).values()
    if first.labels is None:
        raise ValueError(
            f"train: {data} has no labels to train on; "
            "give a folder with a file like train-labels-idx1-ubyte beside the images"
        )
    return [first, *(found for found in others if found.labels is not None)]


def _split(sets: list[Examples], seed: int) -> dict[str, Examples]:
    """A second set is the test set. Otherwise one is drawn from the first, like validation data."""
    pool, *official = sets
    shares = {"validation": _VALIDATION_SHARE}
    if not official:
        shares["test"] = _TEST_SHARE
    rows = split_rows(np.asarray(pool.labels), shares, seed)
    parts = {name: pool.take(chosen) for name, chosen in rows.items()}
    return {"test": official[0], **parts} if official else parts
