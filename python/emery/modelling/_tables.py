"""From a user's table to a problem that `solve` can take, with an account of each decision."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._parameters import NONE, above, check_argument, integer, one_of
from emery.modelling._features import check_size
from emery.modelling._report import ColumnChoice, Report
from emery.modelling._scores import METRICS
from emery.modelling._search import STYLES
from emery.modelling._split import join_units
from emery.modelling._table_cycle import DEFAULT_SECONDS, Problem, score_subgroups, solve
from emery.modelling._table_model import TableModel, check_frame
from emery.modelling._targets import tell_task

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.tables import Schema


@dataclass(frozen=True)
class TableOptions:
    """The arguments of `train` that only tables have. docs/command.md describes them."""

    target: str | None = None
    task: str | None = None
    order: Sequence[Any] | None = None
    group: str | None = None
    by: str | Sequence[str] = ()
    ignore: str | Sequence[str] = ()
    time_limit: float = DEFAULT_SECONDS
    header: bool | None = None
    separator: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None


def train_table(
    data: Any, model: str | None, options: TableOptions, seed: int = 0, progress: bool = False
) -> tuple[Report, TableModel]:
    """`train` for a path to a table, or a DataFrame."""
    from emery.tables import find_column

    asked = _check_task(model, options)
    check_argument("train", "time_limit", options.time_limit, above(0))
    check_argument("train", "seed", seed, integer(0))
    remarks: list[str] = []
    frame = read("train", data, options, remarks)
    if options.target is None:
        names = ", ".join(map(str, frame.columns[:30]))
        raise ValueError(f"train: name the column to predict with --target; the table has {names}")
    target = find_column(frame.columns, options.target)
    group, by, ignored = (
        [find_column(frame.columns, name) for name in as_list(names)]
        for names in (options.group, options.by, options.ignore)
    )
    if target in (*group, *ignored):
        raise ValueError(f"train: the target {target!r} cannot be the group, or be ignored")
    schema = infer(frame, target, group, [name for name in ignored if name not in by], options)
    roles = dict.fromkeys(ignored, "left out: as asked")
    roles |= dict.fromkeys(group, "left out: its groups stay together") | {target: "the target"}
    kinds = {c.name: c.kind for c in schema.columns if c.is_used and c.name not in roles}
    if not kinds:
        causes = "; ".join(f"{c.name}: {roles.get(c.name, c.reason)}" for c in schema.columns[:10])
        raise ValueError(f"train: no column is left to predict from ({causes}); see --kind")

    typed = schema.parse(frame, [column.name for column in schema.columns], report=remarks.append)
    columns = describe(schema, typed, roles)
    labelled = np.flatnonzero(typed[target].notna())
    if unlabelled := len(typed) - len(labelled):
        first = typed.index[typed[target].isna()][0]
        remarks.append(f"Rows left out for lack of a target: {unlabelled:,}, first row {first}.")
        typed = typed.iloc[labelled]
    targets = typed[target].to_numpy()
    _check_target(schema, target, targets, asked)
    task, why = tell_task(target, targets, asked)
    if task == "regression":
        check_size(typed[target])
    order = _order(frame, target, options) if task == "ordinal" else None
    units = _find_units(typed, [*kinds, target], group, remarks)

    problem = Problem(typed, kinds, targets, task, units, order)
    report, fitted = solve(problem, model, seconds=options.time_limit, seed=seed, progress=progress)
    tested = typed.iloc[report.test_rows]
    subgroups = [
        each for name in by for each in score_subgroups(task, report.outcomes, tested[name])
    ]
    report = report._replace(
        target=target,
        columns=columns,
        subgroups=subgroups,
        notes=[why, *remarks, *report.notes],
        test_rows=labelled[report.test_rows].tolist(),
    )
    return report, TableModel(schema, list(kinds), *fitted)


def _check_task(model: str | None, options: TableOptions) -> str | None:
    """The task that the arguments name or imply."""
    check_argument("train", "model for a table", model, NONE | one_of(*STYLES))
    check_argument("train", "task", options.task, NONE | one_of(*METRICS))
    if model != "ordinal" and options.order is None:
        return options.task
    if options.task not in (None, "ordinal"):
        raise ValueError(f"train: --order and --model ordinal do not suit the task {options.task}")
    return "ordinal"


def as_list(names: Any) -> list[Any]:
    return [] if names is None else [names] if isinstance(names, str | int) else list(names)


def read(who: str, data: Any, options: TableOptions, remarks: list[str]) -> Any:
    from emery.tables import read_table

    if not isinstance(data, str | os.PathLike):
        return check_frame(who, data).rename(columns=str)
    return read_table(
        data,
        header=options.header,
        separator=options.separator,
        encoding=options.encoding,
        sheet=options.sheet,
        report=remarks.append,
    )


def infer(
    frame: Any, target: str | None, group: list[str], ignored: list[str], options: TableOptions
) -> Schema:
    from emery.tables import infer_schema

    # A column that the model does not take must not fail for an ambiguous notation.
    unread = dict.fromkeys(ignored, "identifier") | dict.fromkeys(group, "category")
    return infer_schema(
        frame,
        target=target,
        kinds={**unread, **options.kinds},
        missing=options.missing,
        decimal=options.decimal,
        date_order=options.date_order,
    )


def describe(schema: Schema, typed: Any, roles: Mapping[str, str]) -> list[ColumnChoice]:
    choices, missing = [], typed.isna().sum().to_dict()
    for column in schema.columns:
        used = column.is_used and column.name not in roles
        reason = roles.get(column.name, column.reason if used else f"left out: {column.reason}")
        choices.append(ColumnChoice(column.name, column.kind, used, reason, missing[column.name]))
    return choices


def _check_target(schema: Schema, name: str, values: NDArray[Any], task: str | None) -> None:
    column = schema[name]
    if not len(values):
        raise ValueError(f"train: the target {name!r} has no values")
    if column.kind == "date" or (task == "regression" and column.kind != "number"):
        needed = "numbers" if task == "regression" else "numbers or labels"
        raise ValueError(
            f"train: the target {name!r} must hold {needed}, but is of the kind {column.kind} "
            f"({column.reason}); see --kind"
        )


def _order(frame: Any, target: str, options: TableOptions) -> Sequence[Any] | None:
    dtype = frame[target].dtype
    if options.order is None and getattr(dtype, "ordered", False):
        return list(dtype.categories)
    return options.order


def _find_units(
    typed: Any, compared: list[str], group: list[str], remarks: list[str]
) -> NDArray[np.intp]:
    """Number the sets of rows that must not straddle a split: duplicates, and groups."""
    units = _number_rows(typed[compared])
    rows = len(units)
    if 2 * (units.max() + 1) < rows and math.prod(typed[compared].nunique().tolist()) < rows**2:
        # With so few possible rows, many agree by chance, and an identifier may tell them apart.
        units = _number_rows(typed)
        if 2 * (units.max() + 1) < rows:
            remarks.append("If equal rows are separate cases, add a column of identifiers.")
    if repeats := rows - units.max() - 1:
        remarks.append(f"Rows that repeat another, and stay on its side of the split: {repeats:,}.")
    for name in group:
        codes = typed[name].factorize()[0]
        alone = codes.max() + 1 + np.arange(len(codes))
        units = join_units(units, np.where(codes < 0, alone, codes))
        remarks.append(f"Groups by {name!r}, of which none is split: {units.max() + 1:,}.")
    return units


def _number_rows(frame: Any) -> NDArray[np.intp]:
    """Equal rows get equal numbers, from 0 in their order of appearance."""
    import pandas as pd

    return np.asarray(pd.util.hash_pandas_object(frame, index=False).factorize()[0])


def refuse_table_options(who: str, options: dict[str, Any]) -> None:
    if options:
        raise ValueError(f"{who}: only a table takes {', '.join(options)}, and this data is none")
