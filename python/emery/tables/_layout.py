"""Finds the table in a grid of cells: below any title, with or without a header."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery.tables._cells import GAPS, MISSING, Mask, as_text
from emery.tables._names import numbered, quoted

_SAMPLED_ROWS, _SAMPLED_ROWS_IF_WIDE, _WIDE = 200, 20, 50
_FIGURES = r"[-+]?[.,]?\d[\d\s.,:/-]*(?:[eE][-+]?\d+)?"  # A number or a date.
# Values that are no plain figures. m2, 1/s and 1000 t are not among them, since they can be units.
_VALUE = re.compile(
    r"""[^a-z]*\d[^a-z]*                     # $5, 5%
      | (?!1/\D|10*\D+[23]?$) [-+]?\d.*       # 5 kg, 3 May 2020
      | [a-z]+\.?\s\d[\d\s.,]*                # USD 5, May 3, 2020
      | [-+]?inf(?:inity)? | unknown | \#\S+[!?]  # The last is a spreadsheet's error.
    """,
    re.IGNORECASE | re.VERBOSE,
)
_NUMBERED = re.compile(r"column\d+")
_NAME = re.compile(r"\w+(?:[ .-]\w+)?")
_TOTALS = ("total", "totals", "grand total", "sum")


def find_table(
    grid: pd.DataFrame,
    widths: NDArray[np.int32] | None,
    header: bool | None,
    report: Callable[[str], None],
) -> pd.DataFrame:
    """The named columns of `grid`, whose rows had `widths` cells if they came from a text file.

    The grid's cells have no spaces around them, and are NaN where empty.
    """
    grid = grid.set_axis(pd.RangeIndex(1, len(grid) + 1)).dropna(how="all")
    if grid.empty:
        raise ValueError("it is empty")
    sample = grid.head(_SAMPLED_ROWS_IF_WIDE if grid.shape[1] > _WIDE else _SAMPLED_ROWS)
    text = np.frompyfunc(as_text, 1, 1)(sample.to_numpy(object))
    top = pd.DataFrame(text, sample.index, dtype=object)
    if start := _count_title_rows(top, header):
        report(f"the table starts at row {top.index[start]}; what is above it is left out")
    top, grid = top.iloc[start:], grid.iloc[start:]
    first = top.iloc[0].tolist()
    if all(_NUMBERED.fullmatch(name) for name in first):
        header = True  # The names that a table without a header got have been written out.
    elif header is None and not (header := _has_header(top, report)):
        report(
            f"row {top.index[0]} looks like data, so the columns are named column1 and so on "
            "(--header overrides this)"
        )
    if header:
        if has_units := _begins_with_units(top.iloc[1:]):
            report(f"row {top.index[1]} holds units or descriptions, and is left out")
        grid = _name_columns(grid.iloc[1 + has_units :], first)
    else:
        width = len(first) if widths is None else np.bincount(widths[grid.index - 1]).argmax()
        _check_nothing_beyond(grid, int(width), "most rows have")
        grid = grid.iloc[:, :width].rename(columns=numbered)
    grid = _without_total(grid, report)
    if widths is not None and len(short := grid.index[widths[grid.index - 1] < grid.shape[1]]):
        others = f" and {len(short) - 1:,} more" if len(short) > 1 else ""
        report(f"too few cells in row {short[0]}{others}; the last columns count as missing there")
    grid.attrs.update(header=header, first_row=int(top.index[0]) + bool(header))
    return grid


def _are_figures(text: pd.DataFrame) -> NDArray[np.bool_]:
    cells = pd.Series(text.to_numpy().ravel(), dtype=object)
    return np.asarray(cells.str.fullmatch(_FIGURES), bool).reshape(text.shape)


def _count_title_rows(top: pd.DataFrame, header: bool | None) -> int:
    """Titles and notes fill fewer cells than the table's rows."""
    filled, figures = (top != "").to_numpy(), _are_figures(top)
    counts = filled.sum(axis=1)
    usual = np.quantile(counts, 0.75, method="higher")
    all_words = figures.sum(axis=1) == 0
    start = 0
    while counts[start] < usual:
        wider = start + int(np.argmax(counts[start:] >= usual))
        is_alone = counts[start] == 1 and all_words[start] and (filled[start, 0] or usual > 2)
        # A header that leaves its first column unnamed is no title.
        is_above_header = (
            header is not False
            and all_words[wider]
            and (filled[start, 0] or 2 * counts[start] <= usual)
            and figures[wider:].any()
        )
        if not (is_alone or is_above_header):
            break
        start += 1
    return start


def _classify(top: pd.DataFrame) -> tuple[Mask, Mask, Mask]:
    """Which cells are figures, which are words, and which columns have more figures below row 1."""
    figures = _are_figures(top)
    known = np.array([[cell.casefold() not in MISSING for cell in row] for row in top.to_numpy()])
    words = known & ~figures
    return figures, words, figures[1:].sum(axis=0) > words[1:].sum(axis=0)


def _begins_with_units(body: pd.DataFrame) -> bool:
    """Whether the first row has words above figures, and nothing that could be data."""
    if len(body) < 2 or _are_figures(body.iloc[:1]).any():
        return False
    (_, words, numeric_below), cells = _classify(body), body.to_numpy()
    said = words[0] & [cell.casefold() not in GAPS for cell in cells[0]]
    units = [cell for cell in cells[0][said & numeric_below] if not _VALUE.fullmatch(cell)]
    # A word that recurs is a category, or marks a gap.
    is_data = said & (cells[1:] == cells[0]).any(axis=0)
    # One word above figures may be a slip, unless it is all that the row has or is in brackets.
    is_plain = len(units) == 1 and (units[0][0] in "([" or said.sum() == 1 < len(said))
    return bool((len(units) > 1 or is_plain) and not is_data.any())


def _has_header(top: pd.DataFrame, report: Callable[[str], None]) -> bool:
    """Whether the first row is unlike those below it. In doubt, it is a header."""
    (figures, words, numeric_below), cells = _classify(top), top.to_numpy()
    if (words[0] & numeric_below).any():
        return True
    recurring = words[0] & (cells[1:] == cells[0]).any(axis=0)
    if recurring.any() and not (cells[1:] == cells[0]).all(axis=1).any():
        # The header "spam,text" also has a word that recurs, so the other columns get a vote.
        others = cells.T[words[0] & ~recurring]
        if figures[0].any() or sum(map(_is_named, others)) < recurring.sum():
            return False
        report(
            f"row {top.index[0]} is taken for the header, though {quoted(cells[0][recurring][0])} "
            "is also a value below it (--no-header overrides this)"
        )
    numbers = cells[0][figures[0]].tolist()
    if len(numbers) > 1 and all(number.isdecimal() for number in numbers):
        # Years, or pandas' default names, count up by one.
        counts_up = (np.diff([float(number) for number in numbers]) == 1).all()
        return bool(counts_up and (float(numbers[0]) > 1000 or numbers[0] == "0"))
    return not numbers


def _is_named(column: NDArray[np.object_]) -> bool:
    """Whether a first cell that does not recur is a name, above sentences or repeating values."""
    first, *below = column
    if not _NAME.fullmatch(first):
        return False
    are_sentences = np.median([len(cell.split()) for cell in below]) > len(first.split()) + 1
    return bool(are_sentences or 2 * len(set(below)) <= len(below))


def _name_columns(body: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    width = max(position for position, name in enumerate(names) if name) + 1
    _check_nothing_beyond(body, width, "the header names")
    kept = [place for place in range(width) if names[place] or body.iloc[:, place].notna().any()]
    names = [" ".join(names[place].split()) or numbered(place) for place in kept]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{count} columns are named {quoted(name)}; rename them, or pass --no-header if the "
            "first row holds data"
        )
    body = (body.iloc[:, kept] if len(kept) < body.shape[1] else body).set_axis(names, axis=1)
    # Files that were joined end to end repeat their header.
    if len(names) == 1 or not (is_suspect := body[names[-1]] == names[-1]).any():
        return body
    suspects = body[is_suspect]
    return body.drop(suspects.index[(suspects == names).all(axis=1)])


def _check_nothing_beyond(body: pd.DataFrame, width: int, standard: str) -> None:
    extra = body.iloc[:, width:].dropna(how="all")
    if not extra.empty:
        cell = quoted(as_text(extra.iloc[0].dropna().iloc[0]))
        raise ValueError(
            f"row {extra.index[0]} has {cell} beyond the {width} columns that {standard}; put "
            "quotes around a cell that holds the separator, or name another with --separator"
        )


def _without_total(body: pd.DataFrame, report: Callable[[str], None]) -> pd.DataFrame:
    if len(body) > 2 and body.shape[1] > 1:
        last = body.iloc[-1].dropna()
        label = as_text(last.iloc[0])
        if label.casefold().rstrip(":") in _TOTALS and (body[last.index[0]] == label).sum() == 1:
            report(f"row {body.index[-1]} is a total, and is left out")
            return body.iloc[:-1]
    return body
