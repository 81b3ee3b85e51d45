"""Settles what 1,234 and 01/02/2024 mean, once for a whole column."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery.tables._cells import Cells, Mask
from emery.tables._dates import read_dates
from emery.tables._numbers import read_numbers

Readings = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Notation:
    """A kind of value that can be written in two ways."""

    read: Callable[[Cells], Readings]
    ways: tuple[str, str]
    option: str
    question: str

    def check(self, way: str | None) -> str | None:
        if way is not None and way not in self.ways:
            raise ValueError(f"{self.option} needs one of {self.ways}, but got {way!r}")
        return way


NOTATIONS = {
    "number": Notation(
        read_numbers, (".", ","), "--decimal", "whether the decimal mark is a point or a comma"
    ),
    "date": Notation(
        read_dates, ("dmy", "mdy"), "--date-order", "whether the day or the month comes first"
    ),
}


class Reading:
    """A column's distinct values as numbers or as dates, read in both ways."""

    def __init__(self, name: str, cells: Cells, kind: str) -> None:
        self.name, self.cells, self.kind = name, cells, kind
        self.notation = NOTATIONS[kind]
        self.values = self.notation.read(cells)
        first, second = (~pd.isna(values) for values in self.values.values())
        self.understood = first | second
        lead = cells.count(first) - cells.count(second)
        # The way that makes sense of more cells, if one does.
        self.evident = self.notation.ways[int(lead < 0)] if lead else None

    def settle(self, *ways: str | None) -> str | None:
        """The first of `ways` that is known. None will do only if the way makes no difference."""
        if way := next(filter(None, ways), None):
            return way
        if (doubtful := self._doubtful).any():
            options = " or ".join(f"{self.notation.option} {way}" for way in self.notation.ways)
            raise ValueError(
                f"column {self.name!r} does not show {self.notation.question} "
                f"({self.cells.locate(doubtful)}); pass {options}"
            )
        return None

    def under(self, way: str | None) -> NDArray[Any]:
        return self.values[way or self.notation.ways[0]]

    @property
    def has_points_only(self) -> bool:
        return not any("," in text for text in self.cells.text_of(self._doubtful))

    @property
    def _doubtful(self) -> Mask:
        """The values to which the way makes a difference."""
        first, second = self.values.values()
        return np.asarray(self.understood & (first != second))


def shared_ways(readings: list[Reading]) -> dict[str, str | None]:
    """For each kind, the way on which all the columns that show one agree."""
    shown = {
        kind: {reading.evident for reading in readings if reading.kind == kind} - {None}
        for kind in NOTATIONS
    }
    return {kind: ways.pop() if len(ways) == 1 else None for kind, ways in shown.items()}


def customary_way(reading: Reading, separator: str | None) -> str | None:
    """A point is the decimal mark, unless the separator leaves room for a decimal comma."""
    if reading.kind != "number" or separator == ";":
        return None
    return "." if separator == "," or reading.has_points_only else None


def given_ways(decimal: str | None, date_order: str | None) -> dict[str, str | None]:
    ways = {"number": decimal, "date": date_order}
    return {kind: NOTATIONS[kind].check(way) for kind, way in ways.items()}
