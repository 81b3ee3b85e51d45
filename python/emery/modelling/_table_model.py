from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._messages import tell
from emery.base import BaseEstimator
from emery.modelling._features import INPUT_KINDS, expand
from emery.modelling._report import Outcomes, Scores
from emery.modelling._scores import METRICS, choose_labels, score_outcomes
from emery.modelling._targets import as_labels

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.tables import Schema

_PREDICTION_BATCH = 50_000


class Fitted(NamedTuple):
    """A transformer, and the estimator that it feeds, which knows classes by their places."""

    task: str
    classes: NDArray[Any] | None
    features: Any
    estimator: Any

    def answer(self, inputs: Any, truth: NDArray[Any] | None = None) -> Outcomes:
        """The outcomes for a frame from `expand`."""
        method = self.estimator.predict if self.classes is None else self.estimator.predict_proba
        starts = range(0, len(inputs), _PREDICTION_BATCH)
        batches = (inputs.iloc[start : start + _PREDICTION_BATCH] for start in starts)
        answers = np.concatenate([method(self.features.transform(each)) for each in batches])
        answers, truth = answers.astype(float), np.empty(0) if truth is None else truth
        if self.classes is None:
            return Outcomes(truth, answers)
        labels = choose_labels(self.task, answers, self.classes)
        return Outcomes(truth, labels, answers, self.classes)


@dataclass(eq=False, repr=False)
class TableModel:
    """What `train` makes of a table: a model, with the parsing and preprocessing that it needs.

    Its methods take a pandas DataFrame or a path. Columns are matched by name, and others ignored.

    Attributes:
        schema: The type of each column of the training table, and the name of the target.
        inputs: The names of the columns that the model takes.
        classes: The labels (if ordinal, lowest first), or None for regression.
        features, estimator: The fitted transformer and the winning estimator.

    >>> import pandas as pd
    >>> table = pd.DataFrame({"height": range(150, 200), "size": ["S"] * 25 + ["L"] * 25})
    >>> _, model = emery.modelling.train(table, "linear", target="size")
    >>> model.predict(pd.DataFrame({"height": [152, 198]})).tolist()
    ['S', 'L']
    """

    schema: Schema
    inputs: list[str]
    task: str
    classes: NDArray[Any] | None
    features: Any
    estimator: Any

    def __post_init__(self) -> None:
        if not all(isinstance(part, BaseEstimator) for part in (self.features, self.estimator)):
            raise ValueError("TableModel: features and estimator must be estimators")
        if not all(self.schema[name].kind in INPUT_KINDS for name in self.inputs):
            raise ValueError(f"TableModel: the kind of each input must be one of {INPUT_KINDS}")
        taught = getattr(self.estimator, "classes_", None)
        if self.task not in METRICS or np.shape(self.classes) != np.shape(taught):  # type: ignore[arg-type]
            raise ValueError("TableModel: the task and the classes must be the estimator's")

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def predict(self, table: Any) -> NDArray[Any]:
        """The label or the number for each row, (rows,).

        A file's rows are those that `tables.read_table` gives, so blank ones are passed over, with
        a message. `apply` keeps their places.
        """
        return self._answer(self._read(table)).predicted

    def predict_proba(self, table: Any) -> NDArray[np.float64]:
        """The probability of each of `classes`, (rows, classes)."""
        if self.classes is None:
            raise ValueError("TableModel: a model for regression gives no probabilities")
        return np.asarray(self._answer(self._read(table)).probabilities)

    def apply(
        self,
        table: Any,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
        **reading: Any,
    ) -> tuple[Any, Scores | None]:
        """A DataFrame of predictions and probabilities, and the scores of rows that have a target.

        A file's rows without data, such as blank ones, keep their places and are NaN throughout.
        The options are those of `tables.read_table` and `Schema.parse`.
        """
        import pandas as pd

        frame, notation = (
            self._read(table, **reading),
            {"decimal": decimal, "date_order": date_order},
        )
        outcomes = self._answer(frame, **notation)
        columns = {"prediction": outcomes.predicted}
        if self.classes is not None:
            names = (f"probability_{label}" for label in self.classes)
            columns.update(zip(names, np.asarray(outcomes.probabilities).T, strict=True))
        predictions = pd.DataFrame(columns, frame.index)
        if frame is not table and len(skipped := _skipped_rows(frame)):
            # Predictions that are pasted beside the file would otherwise slip at each of these.
            labels = {"prediction": object} if self.classes is not None else {}
            predictions = predictions.astype(labels).reindex(frame.index.union(skipped))
        return predictions, self._score(frame, outcomes, **notation)

    def _read(self, table: Any, **reading: Any) -> Any:
        if not isinstance(table, str | os.PathLike):
            return check_frame("TableModel", table)
        frame = self.schema.read(table, **reading)
        if len(skipped := _skipped_rows(frame)):
            tell(
                "Rows that hold no data get no prediction: "
                f"{len(skipped):,}, first row {skipped[0]}."
            )
        return frame

    def _answer(self, frame: Any, **notation: Any) -> Outcomes:
        typed = self.schema.parse(frame, self.inputs, **notation)
        inputs = expand(typed, {name: self.schema[name].kind for name in self.inputs})
        return Fitted(self.task, self.classes, self.features, self.estimator).answer(inputs)

    def _score(self, frame: Any, outcomes: Outcomes, **notation: Any) -> Scores | None:
        try:
            truth = self.schema.parse(frame, [str(self.schema.target)], **notation).iloc[:, 0]
        except (
            ValueError
        ):  # Predicting needs no target, so an absent or unreadable one is no error.
            return None
        if not (known := np.flatnonzero(truth.notna())).size:
            return None
        values = truth.to_numpy()[known]
        labelled = outcomes._replace(truth=outcomes.predicted).take(known)
        values = values if self.classes is None else as_labels(values)
        return score_outcomes(self.task, labelled._replace(truth=values))


def _skipped_rows(frame: Any) -> NDArray[np.intp]:
    """The rows of a file, from below its header to its last data, that were not read."""
    first = frame.attrs.get("first_row", 1)
    is_skipped = np.ones(frame.index[-1] + 1 - first, bool)
    is_skipped[frame.index - first] = False
    return np.asarray(first + np.flatnonzero(is_skipped))


def check_frame(who: str, table: Any) -> Any:
    import pandas as pd

    if not isinstance(table, pd.DataFrame):
        raise TypeError(
            f"{who}: a table must be a path or a pandas DataFrame, but is {type(table).__name__}"
        )
    if table.empty:
        raise ValueError(f"{who}: the table must have rows and columns, but is {table.shape}")
    return table
