"""What was settled about each column, and the parsing of any table in that same way."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery._messages import tell
from emery.tables._cells import Cells, category_key
from emery.tables._names import ColumnFinder, find_column, listing, nearest
from emery.tables._notation import NOTATIONS, Reading, customary_way, given_ways, shared_ways
from emery.tables._reading import read_table

KINDS = ("number", "category", "date", "text", "identifier", "constant", "empty")
_USED_KINDS = KINDS[:4]


class _Record:
    """A dataclass that `emery.save` stores as its constructor's arguments."""

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@dataclass(frozen=True)
class Column(_Record):
    """One column's type.

    Attributes:
        kind: "number", "category", "date" or "text"; or "identifier", "constant" or "empty" for a
            column to leave out.
        reason: One line on why.
        notation: The decimal mark ("." or ",") or the order of dates ("dmy" or "mdy"), if known.
        categories: The commonest spelling of each category.
    """

    name: str
    kind: str
    reason: str = ""
    notation: str | None = None
    categories: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise ValueError(f"a column's kind is one of {KINDS}, but got {self.kind!r}")
        if not all(isinstance(text, str) for text in (self.name, self.reason, *self.categories)):
            raise ValueError("a column's name, reason and categories must be strings")
        if self.kind in NOTATIONS:
            NOTATIONS[self.kind].check(self.notation)

    @property
    def is_used(self) -> bool:
        return self.kind in _USED_KINDS


@dataclass(frozen=True)
class Schema(_Record):
    """The columns of a table, as `infer_schema` found them. `schema[name]` is one of them.

    Attributes:
        target: The column that a table to predict for may lack.
        missing: Further words that mark a missing value.
        header, separator: How the file was laid out.
    """

    columns: tuple[Column, ...]
    target: str | None = None
    missing: tuple[str, ...] = ()
    header: bool = True
    separator: str | None = None

    def __post_init__(self) -> None:
        if not all(isinstance(column, Column) for column in self.columns):
            raise ValueError("a schema's columns must be Column objects")

    def __getitem__(self, name: str) -> Column:
        return self._named.get(name) or self._named[find_column(self._named, name)]

    @cached_property
    def _named(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def read(self, path: str | os.PathLike[str], **options: Any) -> pd.DataFrame:
        """`read_table` for a file like the first one, which may be too short to show its layout."""
        if options.get("header") is None:
            options["header"] = self.header
        if not options["header"] and len(self.columns) == 2 and not options.get("separator"):
            options["separator"] = self.separator  # The commas in a lone text separate nothing.
        inputs = [c.name for c in self.columns if c.is_used and c.name != self.target]
        return read_table(path, lone_column=inputs[0] if len(inputs) == 1 else None, **options)

    def parse(
        self,
        frame: pd.DataFrame,
        names: Iterable[str] | None = None,
        *,
        decimal: str | None = None,
        date_order: str | None = None,
        report: Callable[[str], None] = tell,
    ) -> pd.DataFrame:
        """The columns `names` (by default all that are not left out), with `frame`'s index.

        Numbers become float64, dates datetime64, and the rest strings, with NaN or NaT where a
        value is missing. A cell that is no number or date counts as missing, and `report` gets its
        row. The saved notations hold unless the table shows others, or `decimal` or `date_order`
        name them.
        """
        if names is None:
            names = [column.name for column in self.columns if column.is_used]
        wanted = [self[name] for name in names]
        given, separator = given_ways(decimal, date_order), frame.attrs.get("separator")
        parsed, readings = {}, []
        for column, position in zip(wanted, self._find(frame, wanted), strict=True):
            cells = Cells(frame.iloc[:, position], self.missing, may_repeat=column.kind == "number")
            if column.kind in NOTATIONS:
                readings.append(Reading(column.name, cells, column.kind))
            else:
                text = _respell(cells, column.categories) if column.categories else cells.text
                parsed[column.name] = pd.Series(cells.spread(text, np.nan), dtype=object)
        shared = shared_ways(readings)
        for reading in readings:
            kind, saved = reading.kind, self[reading.name].notation
            if kind == "number" and separator not in (None, self.separator):
                saved = None  # Another dialect may have another decimal mark.
            custom = None if saved else customary_way(reading, separator)
            guesses = (shared[kind], saved) if kind == "number" else (saved, shared[kind])
            way = reading.settle(given[kind], reading.evident, *guesses, custom)
            if kind == "date" and saved and way != saved and not given[kind]:
                report(
                    f"the dates in column {reading.name!r} are {way}, where training had {saved}"
                )
            parsed[reading.name] = _convert(reading, way, report)
        ordered = {column.name: parsed[column.name] for column in wanted}
        return pd.DataFrame(ordered, pd.RangeIndex(len(frame))).set_axis(frame.index)

    def _find(self, frame: pd.DataFrame, wanted: Sequence[Column]) -> list[int]:
        has_names = frame.attrs.get("header", True)
        present = [str(name) for name in frame.columns] if has_names else self._names_for(frame)
        finder = ColumnFinder(present)
        found = {column.name: finder.find(column.name) for column in wanted}
        if absent := [name for name, position in found.items() if position is None]:
            raise ValueError(self._describe_absence(absent, present))
        return [position for column in wanted if (position := found[column.name]) is not None]

    def _describe_absence(self, absent: list[str], present: list[str]) -> str:
        known = ColumnFinder(column.name for column in self.columns)
        unknown = [name for name in present if known.find(name) is None]
        parts = [f"the table lacks the column{'s' * (len(absent) > 1)} {listing(absent)}"]
        if similar := nearest(unknown, absent[0]):
            parts.append(f"did you mean {similar!r}?")
        elif unknown == present:
            parts.append(f"it has {listing(present)}; pass --no-header if that is a row of data")
        return "; ".join(parts)

    def _names_for(self, frame: pd.DataFrame) -> list[str]:
        """Without a header the columns go by position, with or without the target."""
        names = [column.name for column in self.columns]
        if not self.header and self.columns[-1].kind == "empty":  # From trailing separators.
            names.pop()
        width = frame.shape[1]
        if width > len(names) and frame.iloc[:, len(names) :].isna().all(axis=None):
            width = len(names)
        for layout in names, [name for name in names if name != self.target]:
            if len(layout) == width:
                return layout
        raise ValueError(
            f"a table without a header needs the {len(names)} columns that training had, with or "
            f"without the target, but this one has {width}"
        )


def _convert(reading: Reading, way: str | None, report: Callable[[str], None]) -> NDArray[Any]:
    cells, values = reading.cells, reading.under(way)
    strays = cells.strays(~pd.isna(values))
    if strays.any():
        problem = f"column {reading.name!r} holds {reading.kind}s, but has {cells.locate(strays)}"
        if strays.all() and cells.counts.sum() > 1:
            raise ValueError(problem)
        report(f"{problem}; read as missing")
    return cells.spread(values, None)


def _respell(cells: Cells, categories: Sequence[str]) -> NDArray[np.object_]:
    """Each value as training spelt it. The spellings of an unseen category are merged too."""

    def worn(key: str) -> str:
        """Spreadsheets drop leading zeros."""
        return key.lstrip("0") if key.isdecimal() else key

    spellings = {category_key(category): category for category in categories}
    worn_spellings = {worn(key): category for key, category in spellings.items()}
    for key, text in zip(cells.keys, cells.text, strict=True):
        spellings.setdefault(key, worn_spellings.get(worn(key), text))
    return np.array([spellings[key] for key in cells.keys], object)
