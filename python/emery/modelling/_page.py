"""A report as one HTML page that needs nothing else: no script, and no other file."""

from __future__ import annotations

import html
import os
from typing import TYPE_CHECKING, Any

import emery
from emery._files import replacing
from emery._lazy import import_optional
from emery.modelling._figures import draw_figures

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Mapping, Sequence

    from emery.modelling._report import Report
    from emery.modelling._sources import Source

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
  max-width: 60rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem; line-height: 1.25 }
h2 { font-size: 1.2rem; margin: 2.2rem 0 .6rem }
.lead { font-size: 1.15rem }
.warning { background: #fff5dc; border-left: 4px solid #d99400; padding: .5rem .8rem }
.table { overflow-x: auto }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #dde2e8; text-align: left;
  vertical-align: top; max-width: 26rem }
th { border-bottom-color: #1c2430; vertical-align: bottom }
.number { text-align: right }
td.number { white-space: nowrap }
.marked { background: #e9f2fb; font-weight: 600 }
.figures { display: grid; gap: 1.5rem 2rem;
  grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
figure { margin: 0 }
img { width: 100% }
figcaption, footer { color: #566170; font-size: .88rem }
footer { margin-top: 2.5rem }
@media (max-width: 30rem) {
  table { font-size: .8rem }
  th, td { padding: .3rem .35rem; max-width: 9rem }
  table:has(.marked) td { white-space: nowrap; max-width: none }
}
"""
_SCORE_NAMES = {"r2": "R²", "rmse": "RMSE", "mae": "MAE"}


def check_report_path(path: Source, model_path: Source | None) -> None:
    """Raise before training what would spoil the page or the saved model after it."""
    _require_matplotlib()
    if model_path is not None and os.path.realpath(path) == os.path.realpath(model_path):
        raise ValueError(f"train: the report and the model need a file each, but both are {path}")


def write_report(report: Report, path: Source, *, source: Source | None = None) -> None:
    """Write what `train` found as one HTML page, with its tables and plots.

    `source` is the data's name or path, for the title. A failure leaves `path` as it was.

    >>> write_report(emery.modelling.train("iris")[0], "iris.html", source="iris")
    """
    _require_matplotlib()
    title = f"Predicting {report.target or 'the class'}"
    if source is not None:
        title += f" in {os.path.basename(os.path.abspath(source))}"
    lines = [
        '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        _element("title", title),
        f"<style>{_STYLE}</style>\n</head>\n<body>",
        _element("h1", title),
        *_verdict(report),
        *_scores(report),
        *_plots(report),
        *_comparison(report),
        *_data(report),
        _element("footer", f"Made by Emery {emery.__version__}, with seed {report.seed}."),
        "</body>\n</html>\n",
    ]
    with replacing(path) as file:
        file.write("\n".join(lines).encode(errors="replace"))  # File names may be undecodable.


def _require_matplotlib() -> None:
    import_optional("matplotlib", "the HTML report")


def _verdict(report: Report) -> Iterator[str]:
    first, *others = report.conclusions()
    yield _element("p", first, "lead")
    yield _element("p", " ".join(others))
    yield from (_element("p", warning, "warning") for warning in report.warnings)


def _scores(report: Report) -> Iterator[str]:
    yield _element("h2", f"Scores of the {report.model} model")
    sizes = {**report.rows, "baseline": report.rows["test"]}
    rows = [
        {"": part, "rows": size, **_named(getattr(report, part))} for part, size in sizes.items()
    ]
    yield _table(rows, marked=list(sizes).index("test"))
    for column in dict.fromkeys(group.column for group in report.subgroups):
        yield _element("h2", f"Test scores by {column}")
        groups = (group for group in report.subgroups if group.column == column)
        yield _table([{"": g.value, "rows": g.rows, **_named(g.scores)} for g in groups])


def _plots(report: Report) -> Iterator[str]:
    yield _element("h2", "Plots")
    yield '<div class="figures">'
    for picture in draw_figures(report):
        image = f'<img alt="{html.escape(picture.name)}" src="{picture.address}">'
        yield f"<figure>{image}{_element('figcaption', picture.caption)}</figure>"
    yield "</div>"


def _comparison(report: Report) -> Iterator[str]:
    if not report.comparison:
        return
    yield _element("h2", "Models on the validation rows")
    rows = [
        {
            "model": trial.model + " (chosen)" * trial.chosen,
            **_named(trial.validation),
            "seconds": trial.seconds,
            "settings": ", ".join(f"{name}={value}" for name, value in trial.settings.items()),
        }
        for trial in report.comparison
    ]
    chosen = next((place for place, trial in enumerate(report.comparison) if trial.chosen), None)
    yield _table(rows, chosen, {"seconds": "{:.2f}"})


def _data(report: Report) -> Iterator[str]:
    yield _element("h2", "Data")
    classes = f", with {len(report.classes):,} classes" if report.classes else ""
    task = "ordinal regression" if report.task == "ordinal" else report.task
    yield _element("p", f"{sum(report.rows.values()):,} rows were used for {task}{classes}.")
    if report.notes:
        yield f"<ul>{''.join(_element('li', note) for note in report.notes)}</ul>"
    if report.columns:
        rows = [{"column": c.name, "kind": c.kind, "decision": c.reason} for c in report.columns]
        yield _table(rows)


def _table(
    rows: Sequence[Mapping[str, Any]],
    marked: int | None = None,
    formats: Mapping[str, str] | None = None,
) -> str:
    """The rows' keys are the headings. Numbers are set to the right, alike down each column."""
    headings = list(rows[0])
    kinds = ["" if isinstance(cell, str) else "number" for cell in rows[0].values()]
    forms = {name: _format([row[name] for row in rows]) for name in headings} | dict(formats or {})

    def line(tag: str, cells: Iterable[str], kind: str = "") -> str:
        inner = "".join(_element(tag, *cell) for cell in zip(cells, kinds, strict=True))
        return f"<tr{_class(kind)}>{inner}</tr>\n"

    body = "".join(
        line("td", (forms[name].format(row[name]) for name in headings), "marked" * (i == marked))
        for i, row in enumerate(rows)
    )
    head = line("th", headings)
    return f'<div class="table"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def _format(cells: Sequence[Any]) -> str:
    if isinstance(cells[0], str):
        return "{}"
    if all(isinstance(cell, int) for cell in cells):
        return "{:,}"
    largest = max(map(abs, cells))
    if 0 < largest < 1e-2 or largest >= 1e12:
        return "{:.3e}"
    return "{:,.0f}" if largest >= 1e4 else "{:,.2f}" if largest >= 100 else "{:.4f}"


def _named(scores: Mapping[str, float]) -> dict[str, float]:
    return {_words(name): score for name, score in scores.items()}


def _words(name: str) -> str:
    return _SCORE_NAMES.get(name, name.replace("_", " "))


def _element(tag: str, text: str, kind: str = "") -> str:
    """The only way by which text enters the page, so that none is read as markup."""
    return f"<{tag}{_class(kind)}>{html.escape(text)}</{tag}>"


def _class(kind: str) -> str:
    return f' class="{kind}"' if kind else ""
