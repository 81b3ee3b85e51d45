"""What the modelling cycle returns, whatever the data was."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from numpy.typing import NDArray

Scores = dict[str, float]


class ColumnChoice(NamedTuple):
    """What was decided for one column, and why."""

    name: str
    kind: str
    used: bool  # Whether the model takes it as an input.
    reason: str
    missing: int


class Trial(NamedTuple):
    """One of the models that were compared."""

    model: str
    settings: dict[str, Any]
    validation: Scores
    seconds: float
    chosen: bool = False


class Subgroup(NamedTuple):
    """The test rows that share one value of a column."""

    column: str
    value: str
    rows: int
    scores: Scores


class Outcomes(NamedTuple):
    """A model's answers for some rows, beside the truth. Regression has no probabilities."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: NDArray[Any] | None = None  # (rows, classes)
    classes: NDArray[Any] | None = None

    def take(self, rows: NDArray[Any]) -> Outcomes:
        probabilities = None if self.probabilities is None else self.probabilities[rows]
        return Outcomes(self.truth[rows], self.predicted[rows], probabilities, self.classes)


class Report(NamedTuple):
    """What `train` did and found. `summary()` is ready for JSON."""

    task: str  # "classification", "regression" or "ordinal".
    model: str
    baseline: Scores  # On the test rows, from the training targets alone.
    train: Scores
    validation: Scores
    test: Scores
    rows: dict[str, int]
    classes: list[Any]
    seed: int
    metric: str  # The score that the interval and the diagnosis are about.
    interval: tuple[float, float]  # 95%, for the test score.
    diagnosis: dict[str, str]  # "verdict" and "remedy".
    outcomes: Outcomes  # Of the test rows.
    official_test: bool = False  # Whether the test set came with the data, or was drawn from it.
    epochs: int | None = None
    best_epoch: int | None = None
    history: dict[str, list[float]] | None = None  # A network's scores after each epoch.
    target: str | None = None
    columns: Sequence[ColumnChoice] = ()
    comparison: Sequence[Trial] = ()
    subgroups: Sequence[Subgroup] = ()
    notes: Sequence[str] = ()  # What else was decided.
    warnings: Sequence[str] = ()  # Reasons to doubt the scores.
    test_rows: Sequence[int] = ()  # Of a table: positions among its rows, from 0.

    def summary(self) -> dict[str, Any]:
        """The fields as plain data, but for those with an entry for each test row or epoch."""
        fields = self._asdict()
        del fields["history"], fields["outcomes"], fields["test_rows"]
        for name in ("columns", "comparison", "subgroups"):
            fields[name] = [record._asdict() for record in fields[name]]
        return fields

    def conclusions(self) -> Iterator[str]:
        """The findings in sentences, with the test score first."""
        metric, (low, high) = self.metric, self.interval
        yield (
            f"Test {metric.replace('_', ' ')} {self.test[metric]:.4f} "
            f"(95% interval {low:.4f} to {high:.4f}), "
            f"against {self.baseline[metric]:.4f} for the baseline."
        )
        origin = (
            "the data's own test set" if self.official_test else "drawn from the data at random"
        )
        yield f"The test rows are {origin}."
        answers = {"regression": "mean training target", "ordinal": "median training class"}
        answer = answers.get(self.task, "commonest training class")
        yield f"The baseline answers them with the {answer}."
        yield f"Diagnosis: {self.diagnosis['verdict']}; {self.diagnosis['remedy']}."
