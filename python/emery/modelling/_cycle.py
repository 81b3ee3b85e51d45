from __future__ import annotations

import os
import pickle
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery._files import check_writable
from emery._inputs import check_array, column_names
from emery._labels import check_labels
from emery._parameters import check_parameters
from emery.modelling._predictor import Predictor
from emery.modelling._report import Outcomes, Report, Scores
from emery.modelling._scores import choose_labels, make_report, score_outcomes
from emery.modelling._sources import Examples, Source, is_part_of, read_examples
from emery.modelling._split import split_rows

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TASK = "classification"
_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1


def train(
    data: Source | tuple[Any, Any],
    model: str | None = None,
    *,
    epochs: int | None = None,
    seed: int = 0,
    output: Source | None = None,
    progress: bool = False,
) -> tuple[Report, Predictor]:
    """Split the data, fit a baseline, train a classifier, and score it once on the test data.

    `data` is "digits", "iris", a folder of IDX files, or arrays `(X, y)`. The predictor is saved to
    `output`, if there is one, which is checked before training. The other arguments are
    `Predictor`'s, and the seed also decides the split.

    >>> report, predictor = train("iris")
    >>> report.test["accuracy"] > 2 * report.baseline["accuracy"]
    True
    >>> predictor.predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
    ['setosa']
    """
    predictor = Predictor(model, epochs=epochs, seed=seed, progress=progress)
    check_parameters(predictor, predictor._rules)
    if output is not None:
        _check_output(output, data)
    sets = _labelled_sets(data)
    parts = _split(sets, seed)
    predictor.fit(*parts["train"], validation=parts["validation"])
    outcomes = {name: _outcomes(predictor, *part) for name, part in parts.items()}
    name = type(predictor.network_).__name__.lower()
    report = make_report(_TASK, name, outcomes, seed)._replace(
        official_test=len(sets) == 2,
        epochs=len(predictor.history_["loss"]),
        best_epoch=predictor.best_epoch_,
    )
    if not isinstance(data, str | os.PathLike) and (names := column_names(data[0])) is not None:
        predictor.feature_names_in_ = names
    if output is not None:
        emery.save(predictor, output)
    return report, predictor


def predict(file: Source, data: Source) -> tuple[NDArray[Any], Scores | None]:
    """A saved predictor's labels for `data`, and its scores if the true labels are there.

    `data` is what `read_examples` takes. Of a folder with two sets, the test set is used.
    """
    try:
        predictor = emery.load(file)
    except pickle.UnpicklingError:
        predictor = None
    if not isinstance(predictor, Predictor):
        raise ValueError(f"predict: {file} must hold a model saved by emery train, but does not")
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


def _check_output(output: Source, data: Source | tuple[Any, Any]) -> None:
    if isinstance(data, str | os.PathLike) and is_part_of(output, data):
        raise ValueError(f"train: the output {output} is one of the data's files")
    check_writable(output)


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
