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
from emery.modelling._folder_model import FolderModel
from emery.modelling._folders import train_folder
from emery.modelling._listing import is_class_folder, is_input
from emery.modelling._page import check_report_path, write_report
from emery.modelling._predictor import Predictor
from emery.modelling._report import Outcomes, Report, Scores
from emery.modelling._scores import choose_labels, make_report, score_outcomes
from emery.modelling._sources import Examples, Source, is_part_of, is_table, read_examples
from emery.modelling._split import split_rows
from emery.modelling._table_model import TableModel
from emery.modelling._tables import TableOptions, train_table

if TYPE_CHECKING:
    from numpy.typing import NDArray

_TASK = "classification"
_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1


def train(
    data: Any,
    model: str | None = None,
    *,
    epochs: int | None = None,
    seed: int = 0,
    output: Source | None = None,
    report: Source | None = None,
    progress: bool = False,
    **options: Any,
) -> tuple[Report, Any]:
    """Split the data, fit a baseline, choose a model on validation rows, and test it once.

    A table (a path or a DataFrame) needs `target=`, and gives a `TableModel`; its further `options`
    are the command's, as docs/command.md lists them. "digits", "iris", a folder of IDX files and
    arrays `(X, y)` give a `Predictor`. The model is saved to `output`, and an HTML page to
    `report`; both are checked before training. The seed decides the split and the training.
    A folder with a subfolder of images, recordings or texts for each class gives a `FolderModel`.

    >>> report, predictor = train("iris")
    >>> report.test["accuracy"] > 2 * report.baseline["accuracy"]
    True
    >>> predictor.predict([[5.1, 3.5, 1.4, 0.2]]).tolist()
    ['setosa']
    """
    table_options = TableOptions(**options)
    if output is not None:
        check_output("train", output, data)
    if report is not None:
        check_output("train", report, data)
        check_report_path(report, output)
    trained: tuple[Report, Any]
    if is_table(data):
        if epochs is not None:
            raise ValueError("train: epochs are for networks; a table takes --time-limit")
        trained = train_table(data, model, table_options, seed, progress)
    elif is_class_folder(data):
        trained = train_folder(data, model, options, epochs, seed, progress)
    else:
        predictor = Predictor(model, epochs=epochs, seed=seed, progress=progress)
        trained = _train_network(predictor, data, options)
    if output is not None:
        emery.save(trained[1], output)
    if report is not None:
        write_report(
            trained[0], report, source=data if isinstance(data, str | os.PathLike) else None
        )
    return trained


def _train_network(
    predictor: Predictor, data: Source | tuple[Any, Any], options: dict[str, Any]
) -> tuple[Report, Predictor]:
    check_parameters(predictor, predictor._rules)
    seed = predictor.seed
    sets = _labelled_sets(data)
    _refuse_table_options("train", options)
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


def predict(
    file: Source, data: Any, *, output: Source | None = None, **options: Any
) -> tuple[Any, Scores | None]:
    """A saved model's predictions for `data`, and its scores if the truth is there.

    A table's model takes a path or a DataFrame, with the `options` of `TableModel.apply`, and gives
    a DataFrame. A network takes what `read_examples` does, and gives an array of labels; of a
    folder with two sets, it uses the test set. The predictions are also written to any `output`.
    A `FolderModel` takes one file or a folder, and gives a DataFrame.
    """
    if output is not None:
        check_output("predict", output, file, data)
    try:
        model = emery.load(file)
    except pickle.UnpicklingError:
        model = None
    if isinstance(model, TableModel):
        predictions, scores = model.apply(data, **options)
    elif isinstance(model, FolderModel):
        encoding = options.pop("encoding", None) if model.kind == "texts" else None
        _refuse_table_options("predict", options)
        predictions, scores = model.apply(data, encoding=encoding)
    elif isinstance(model, Predictor):
        _refuse_table_options("predict", options)
        predictions, scores = _label_examples(model, data)
    else:
        raise ValueError(f"predict: {file} must hold a model saved by emery train, but does not")
    if output is not None:
        import pandas as pd

        from emery.tables import write_table

        is_frame = isinstance(predictions, pd.DataFrame)
        write_table(predictions if is_frame else pd.DataFrame({"prediction": predictions}), output)
    return predictions, scores


def _label_examples(predictor: Predictor, data: Source) -> tuple[NDArray[Any], Scores | None]:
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


def _refuse_table_options(who: str, options: dict[str, Any]) -> None:
    if options:
        raise ValueError(f"{who}: only a table takes {', '.join(options)}, and this data is none")


def check_output(who: str, output: Source, *inputs: Any) -> None:
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    if any(is_part_of(output, path) or is_input(output, path) for path in paths):
        raise ValueError(f"{who}: the output {output} is one of the data's files or the model's")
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
