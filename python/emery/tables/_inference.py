"""Decides what each column of a table holds."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from emery.tables._cells import Cells, Mask
from emery.tables._names import find_column
from emery.tables._notation import NOTATIONS, Reading, customary_way, given_ways, shared_ways
from emery.tables._schema import Column, Schema

_STRAY_SHARE = 0.05  # Of the cells of a column that still counts as numbers or dates.
_MANY = 20  # Fewer distinct values say little about whether values repeat.
_MOST_PHRASES = 100  # That are categories rather than text.
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$)|[a-z]I[dD]$")
_ZERO_LED = re.compile(r"0\d+")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{2}")


def infer_schema(
    frame: pd.DataFrame,
    *,
    target: str | None = None,
    kinds: Mapping[str, str] | None = None,
    missing: Iterable[str] = (),
    decimal: str | None = None,
    date_order: str | None = None,
) -> Schema:
    """Settle the type of each column of `frame`, which comes from `read_table` or from anywhere.

    Args:
        target: The column to predict, which is never taken for an identifier or for free text.
        kinds: The kinds of some columns, by name, in place of what their values suggest.
        missing: Words that mark a missing value, besides NA, ? and the like.
        decimal: "." or ",", for numbers such as 1,234 that do not show it.
        date_order: "dmy" or "mdy", for dates such as 01/02/2024 that do not show it.

    >>> import pandas as pd
    >>> frame = pd.DataFrame({"zip": ["02134", "10001"], "sold": ["1/2/2024", "25/2/2024"]})
    >>> [(column.kind, column.notation) for column in infer_schema(frame).columns]
    [('category', None), ('date', 'dmy')]
    """
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError("infer_schema: each column needs a name of its own")
    target = None if target is None else find_column(names, target)
    chosen = {find_column(names, name): kind for name, kind in (kinds or {}).items()}
    missing = (missing,) if isinstance(missing, str) else tuple(missing)
    given, separator = given_ways(decimal, date_order), frame.attrs.get("separator")

    columns, readings = {}, []
    for name, (_, values) in zip(names, frame.items(), strict=True):
        cells = Cells(values, missing)
        kind = "category" if isinstance(values.dtype, pd.CategoricalDtype) else None
        if kind := chosen.get(name, kind):
            reason, reading = "as given", Reading(name, cells, kind) if kind in NOTATIONS else None
        else:
            kind, reason, reading = _decide(name, cells, name == target, len(names))
        if gaps := int((cells.codes < 0).sum()) * (kind != "empty"):
            reason += f"; {gaps:,} missing"
        categories = _commonest_spellings(cells) if kind == "category" else ()
        columns[name] = Column(name, kind, reason, categories=categories)
        if reading:
            readings.append(reading)

    shared = shared_ways(readings)
    for reading in readings:
        name, kind = reading.name, reading.kind
        way = given[kind] or reading.evident or shared[kind]
        way = reading.settle(way or customary_way(reading, separator))
        remark = {",": "; decimal comma", "dmy": "; day first", "mdy": "; month first"}
        columns[name] = Column(name, kind, columns[name].reason + remark.get(way or "", ""), way)
    header = bool(frame.attrs.get("header", True))
    return Schema(tuple(columns.values()), target, missing, header, separator)


def _decide(
    name: str, cells: Cells, is_target: bool, width: int
) -> tuple[str, str, Reading | None]:
    """The column's kind, the reason, and its values if they are numbers or dates."""
    if not len(cells.values):
        return "empty", "no values", None
    is_complete = (cells.codes >= 0).all()
    if is_complete and len(cells.values) < _MANY and len(set(cells.keys)) == 1:
        return "constant", "the same in every row", None
    is_mostly_distinct = 2 * len(cells.values) > cells.counts.sum()
    if _IDENTIFIER_NAME.search(name) and is_mostly_distinct and not is_target:
        return "identifier", "named like one, and its values seldom repeat", None

    doubt, sample = "", cells if cells.is_plain.all() else cells.sample()
    for kind in NOTATIONS:
        if sample is not cells and not Reading(name, sample, kind).understood.any():
            continue
        reading = Reading(name, cells, kind)
        strays = cells.strays(reading.understood)
        if not _are_few(strays, reading):
            if cells.count(reading.understood) > cells.count(strays):
                doubt = f"; not {kind}s because of {cells.locate(strays)}"
            continue
        if kind == "number" and not is_target:
            if _are_codes(cells):
                doubt = "; codes with leading zeros"
                break
            if width > 2 and _counts_rows(reading):
                return "identifier", "counts the rows", None
        reason = f"{reading.understood.sum():,} distinct values"
        if strays.any():
            reason += f"; {cells.locate(strays)} read as missing"
        return kind, reason, reading
    kind, reason = _decide_for_words(cells, is_target)
    return kind, reason + doubt, None


def _are_few(strays: Mask, reading: Reading) -> bool:
    """Whether the cells that are no numbers, or no dates, are slips in a column of those."""
    good, bad = reading.cells.count(reading.understood), reading.cells.count(strays)
    is_a_marker = strays.sum() <= 2 and reading.understood.sum() >= _MANY  # Such as "unknown".
    return bool(is_a_marker or (good > bad and bad <= max(1, _STRAY_SHARE * (good + bad))))


def _are_codes(cells: Cells) -> bool:
    """Whether leading zeros matter. One 07 among numbers of all lengths is only a slip."""
    padded = sum(bool(_ZERO_LED.fullmatch(text)) for text in cells.text_of(~cells.is_plain))
    if not padded or any("." in text or "," in text for text in cells.text):
        return False
    is_one_length = len({len(text) for text in cells.text if text.isdecimal()}) == 1
    return padded > (0 if is_one_length else max(1, _STRAY_SHARE * len(cells.text)))


def _counts_rows(reading: Reading) -> bool:
    values = reading.cells.spread(reading.under(None), np.nan)
    return len(values) >= _MANY and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def _decide_for_words(cells: Cells, is_target: bool) -> tuple[str, str]:
    filled = cells.counts.sum()
    seldom_repeat = 2 * len(cells.values) > filled
    if not is_target:
        # In scripts without spaces, a word is about two characters.
        spaced = [_UNSPACED_SCRIPT.sub(" word ", text) for text in cells.sample().text]
        words = np.mean([len(text.split()) for text in spaced])
        if words >= 3 and (seldom_repeat or len(cells.values) > _MOST_PHRASES):
            return "text", f"about {words:.0f} words each"
        if seldom_repeat and len(cells.values) > _MANY:
            return "identifier", f"{len(cells.values):,} distinct values in {filled:,} rows"
    distinct = len(set(cells.keys))
    reason = f"{distinct:,} {'category' if distinct == 1 else 'categories'}"
    spellings = len(set(cells.text))
    return "category", reason + (f" in {spellings:,} spellings" if spellings > distinct else "")


def _commonest_spellings(cells: Cells) -> tuple[str, ...]:
    spellings: dict[str, str] = {}
    for position in np.argsort(-cells.counts, kind="stable"):
        spellings.setdefault(cells.keys[position], cells.text[position])
    return tuple(sorted(spellings.values()))
