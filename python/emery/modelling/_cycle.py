"""Training and prediction for any kind of data. Each kind imports what it needs when it comes."""

from __future__ import annotations

import os
import pickle
from typing import TYPE_CHECKING, Any

import emery
from emery import modelling
from emery._files import check_writable
from emery.modelling._listing import is_class_folder, is_input
from emery.modelling._report import Report, Scores
from emery.modelling._sources import Source, is_part_of, is_table
from emery.modelling._table_model import TableModel
from emery.modelling._tables import TableOptions, refuse_table_options, train_table

if TYPE_CHECKING:
    pass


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
        from emery.modelling._page import check_report_path

        check_output("train", report, data)
        check_report_path(report, output)
    trained: tuple[Report, Any]
    if is_table(data):
        if epochs is not None:
            raise ValueError("train: epochs are for networks; a table takes --time-limit")
        trained = train_table(data, model, table_options, seed, progress)
    elif is_class_folder(data):
        from emery.modelling._folders import train_folder

        trained = train_folder(data, model, options, epochs, seed, progress)
    else:
        from emery.modelling._network_cycle import train_network

        predictor = modelling.Predictor(model, epochs=epochs, seed=seed, progress=progress)
        trained = train_network(predictor, data, options)
    if output is not None:
        emery.save(trained[1], output)
    if report is not None:
        modelling.write_report(
            trained[0], report, source=data if isinstance(data, str | os.PathLike) else None
        )
    return trained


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
    elif isinstance(model, modelling.FolderModel):
        encoding = options.pop("encoding", None) if model.kind == "texts" else None
        refuse_table_options("predict", options)
        predictions, scores = model.apply(data, encoding=encoding)
    elif isinstance(model, modelling.Predictor):
        from emery.modelling._network_cycle import label_examples

        refuse_table_options("predict", options)
        predictions, scores = label_examples(model, data)
    else:
        raise ValueError(f"predict: {file} must hold a model saved by emery train, but does not")
    if output is not None:
        import pandas as pd

        from emery.tables import write_table

        is_frame = isinstance(predictions, pd.DataFrame)
        write_table(predictions if is_frame else pd.DataFrame({"prediction": predictions}), output)
    return predictions, scores


def check_output(who: str, output: Source, *inputs: Any) -> None:
    paths = [each for each in inputs if isinstance(each, str | os.PathLike)]
    if any(is_part_of(output, path) or is_input(output, path) for path in paths):
        raise ValueError(f"{who}: the output {output} is one of the data's files or the model's")
    check_writable(output)
