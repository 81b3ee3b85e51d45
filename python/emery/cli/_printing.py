"""The report as text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from emery.modelling import Clustering, Report
    from emery.modelling._report import ColumnChoice


def format_report(report: Report) -> str:
    return "\n\n".join(filter(None, _paragraphs(report)))


def format_clustering(found: Clustering) -> str:
    best = len(found.clusters)
    tried = [[k, score, "*" * (k == best)] for k, score in found.silhouettes.items()]
    paragraphs = [_column_table(found.columns), _table(["k", "silhouette", ""], tried)]
    for label, (rows, contrasts) in enumerate(found.clusters):
        title = f"Cluster {label}: {rows:,} row{'s' * (rows > 1)} ({rows / len(found.labels):.0%})"
        lines = [
            [f"  {column}", measure, *(_amount(measure, value) for value in values)]
            for column, measure, *values in contrasts
        ]
        paragraphs.append(_table([title, "", "here", "elsewhere"], lines))
    return "\n\n".join(filter(None, [*paragraphs, "\n".join(found.notes)]))


def words(name: str) -> str:
    return name.replace("_", " ")


def _paragraphs(report: Report) -> Iterator[str]:
    names = [words(name) for name in report.test]
    yield _column_table(report.columns)
    yield "\n".join(report.notes)
    trials = []
    for trial in report.comparison:
        settings = ", ".join(f"{words(name)} {value}" for name, value in trial.settings.items())
        label = f"{'*' if trial.chosen else ' '} {trial.model}"
        trials.append([label, *trial.validation.values(), settings])
    yield _table(["on validation", *names, "settings"], trials)
    yield _headline(report)
    sizes = {**report.rows, "baseline": report.rows["test"]}
    yield _table(
        ["", "rows", *names],
        [[part, rows, *getattr(report, part).values()] for part, rows in sizes.items()],
    )
    yield "\n".join(report.conclusions())
    yield _table(
        ["test rows with", "rows", *names],
        [[f"{g.column} = {g.value}", g.rows, *g.scores.values()] for g in report.subgroups],
    )
    yield "\n".join(f"Warning: {warning}" for warning in report.warnings)


def _column_table(columns: Sequence[ColumnChoice]) -> str:
    return _table(
        ["column", "kind", "decision"],
        [[each.name, each.kind, each.reason] for each in columns],
    )


def _amount(measure: str, value: float | str | None) -> str:
    if not isinstance(value, float):
        return value or "missing"
    if measure.startswith("share"):
        return f"{value:.0%}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _headline(report: Report) -> str:
    subject = f"{len(report.classes)} classes" if report.classes else "regression"
    if report.epochs is None:
        return f"{report.model.capitalize()} model for {subject} (seed {report.seed})"
    return (
        f"{report.model.upper()} for {subject}, "
        f"with the weights of epoch {report.best_epoch} of {report.epochs} (seed {report.seed})"
    )


def _table(header: list[str], rows: Sequence[Sequence[Any]]) -> str:
    """Text is aligned to the left and numbers to the right. Without rows there is no table."""
    if not rows:
        return ""
    columns = []
    for title, cells in zip(header, zip(*rows, strict=True), strict=True):
        texts = [title, *map(_cell, cells)]
        pad, width = str.ljust if isinstance(cells[0], str) else str.rjust, max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return "".join(letter if letter.isprintable() else " " for letter in value)
    return f"{value:,}" if isinstance(value, int) else f"{value:,.4f}"
