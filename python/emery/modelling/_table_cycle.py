"""The cycle once a table is typed: split, compare, test and report."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._labels import find_places
from emery.modelling._features import expand
from emery.modelling._leaks import find_leaks
from emery.modelling._report import Outcomes, Report, Subgroup
from emery.modelling._scores import make_report, score_outcomes
from emery.modelling._search import CRITERIA, Part, search, suitable_models
from emery.modelling._split import split_units
from emery.modelling._table_model import Fitted
from emery.modelling._targets import as_labels, order_classes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

DEFAULT_SECONDS = 30.0

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.1
_FEW_UNITS = 5000  # Below this, a tenth is too few to choose by, and validation gets a fifth.
_FEWEST_UNITS = 5
_FEW_TEST_UNITS = 10
_MOST_SUBGROUPS = 30
_NUMBER_BANDS = 4


class Problem(NamedTuple):
    """A typed table whose every row has a target."""

    typed: Any
    kinds: dict[str, str]  # Of the input columns.
    targets: NDArray[Any]  # Floats or strings.
    task: str
    units: NDArray[np.intp]  # Numbered from 0. Rows of one unit stay on one side of every split.
    order: Sequence[Any] | None = None


def solve(
    problem: Problem,
    model: str | None = None,
    *,
    seconds: float = DEFAULT_SECONDS,
    seed: int = 0,
    progress: bool = False,
) -> tuple[Report, Fitted]:
    """Choose a model on validation rows, and score it once on test rows."""
    typed, kinds, truth, task, units, order = problem
    models = suitable_models(task, kinds) if model is None else [model]
    regression = task == "regression"
    truth = truth if regression else as_labels(truth)
    rows = split(units, None if regression else truth, seed)
    classes = None if regression else order_classes(truth[rows["train"]], task, order)
    if classes is not None and len(classes) < 2:
        raise ValueError(f"train: needs two classes, but the training rows have only {classes[0]}")
    targets = truth if classes is None else find_places(classes, truth)
    inputs = expand(typed, kinds)
    parts = {name: Part(inputs.iloc[chosen], targets[chosen]) for name, chosen in rows.items()}
    train, validation = parts["train"], parts["validation"]
    found = search(task, models, train, validation, seconds=seconds, seed=seed, progress=progress)
    fitted = Fitted(task, classes, found.features, found.estimator)
    outcomes = {name: fitted.answer(part.inputs, truth[rows[name]]) for name, part in parts.items()}

    notes = [f"Models were compared by validation {CRITERIA[task].replace('_', ' ')}."]
    if found.cut_short:
        notes.append(f"The time limit of {seconds:g} s cut the search short; see --time-limit.")
    warnings = [
        f"{name!r} alone gives the target away. If it will not be known when you predict, "
        "the scores are too good; leave it out with --ignore."
        for name in find_leaks(typed, kinds, targets, rows["train"])
    ]
    winner = next(trial.model for trial in found.trials if trial.chosen)
    report = make_report(task, winner, outcomes, seed, units[rows["test"]])
    warnings += doubts(report, truth, units[rows["test"]])
    return report._replace(
        comparison=found.trials, notes=notes, warnings=warnings, test_rows=rows["test"].tolist()
    ), fitted


def doubts(report: Report, truth: NDArray[Any], test_units: NDArray[np.intp]) -> list[str]:
    """Warnings that any kind of data may call for. `truth` has the targets of every part."""
    warnings = []
    if report.classes and (unseen := np.setdiff1d(truth, report.classes)).size:
        warnings.append(f"No training row has the labels {unseen[:10].tolist()}.")
    if (independent := len(np.unique(test_units))) < _FEW_TEST_UNITS:
        warnings.append(f"The scores are rough: the number of test cases is only {independent}.")
    low, high = report.interval
    if low <= report.baseline[report.metric] <= high:
        warnings.append("The baseline lies within the interval, so the model may be no better.")
    return warnings


def score_subgroups(task: str, outcomes: Outcomes, cells: Any) -> list[Subgroup]:
    """Scores for each value of a typed column. Many numbers are banded, and rare labels pooled."""
    import pandas as pd

    if cells.nunique() <= _MOST_SUBGROUPS:
        codes, values = cells.factorize(sort=True)
        names = [str(value).removesuffix(".0") for value in values]
    elif cells.dtype.kind in "fM":
        codes = pd.qcut(cells, _NUMBER_BANDS, duplicates="drop").factorize(sort=True)[0]
        bands = (cells[codes == code] for code in range(codes.max() + 1))
        names = [f"{band.min()} to {band.max()}" for band in bands]
    else:
        names = cells.value_counts().index[:_MOST_SUBGROUPS].tolist()
        codes = find_places(np.array(names), cells.to_numpy())
        codes[(codes < 0) & cells.notna().to_numpy()] = len(names)
        names.append("(others)")
    subgroups = []
    for code, name in [*enumerate(names), (-1, "(missing)")]:
        if (rows := np.flatnonzero(codes == code)).size:
            scores = score_outcomes(task, outcomes.take(rows))
            subgroups.append(Subgroup(cells.name, name, len(rows), scores))
    return subgroups


def split(
    units: NDArray[np.intp], labels: NDArray[Any] | None, seed: int
) -> dict[str, NDArray[np.intp]]:
    if (count := units.max() + 1) < _FEWEST_UNITS:
        raise ValueError(
            f"train: needs at least {_FEWEST_UNITS} different rows or groups to train, validate "
            f"and test on, but has {count}"
        )
    validation = _VALIDATION_SHARE * (2 if count < _FEW_UNITS else 1)
    return split_units(units, labels, {"validation": validation, "test": _TEST_SHARE}, seed)
