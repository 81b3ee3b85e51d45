"""Matches the names of columns as people type them."""

import difflib
import re
import unicodedata
from collections.abc import Iterable

_MOST_LISTED = 12


def find_column(names: Iterable[object], wanted: str) -> str:
    """The name that `wanted` means: itself, another spelling, or a position counted from 1.

    Letter case, spaces, hyphens and underscores do not matter. If there is no such column, the
    ValueError suggests the nearest name.

    >>> find_column(["Sale Price", "Area"], "sale_price"), find_column(["a", "b"], "2")
    ('Sale Price', 'b')
    """
    known, wanted = [str(name) for name in names], str(wanted)
    if (position := ColumnFinder(known).find(wanted)) is not None:
        return known[position]
    if wanted.isdecimal() and 1 <= int(wanted) <= len(known):
        return known[int(wanted) - 1]
    similar = nearest(known, wanted)
    hint = f"did you mean {similar!r}?" if similar else f"the columns are {listing(known)}"
    raise ValueError(f"there is no column {wanted!r}; {hint}")


class ColumnFinder:
    def __init__(self, names: Iterable[object]) -> None:
        self._names = [str(name) for name in names]
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self._names):
            self._positions.setdefault(_plain(name), []).append(position)

    def find(self, wanted: str) -> int | None:
        alike = self._positions.get(_plain(wanted), [])
        matches = [position for position in alike if self._names[position] == wanted] or alike
        if len(matches) > 1:
            rivals = listing([self._names[position] for position in matches])
            raise ValueError(f"{wanted!r} could be any of the columns {rivals}")
        return matches[0] if matches else None


def nearest(names: list[str], wanted: str) -> str | None:
    spellings = {_plain(name): name for name in names}
    matches = difflib.get_close_matches(_plain(wanted), spellings, n=1)
    return spellings[matches[0]] if matches else None


def listing(names: list[str]) -> str:
    rest = len(names) - _MOST_LISTED
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + (f" and {rest} more" if rest > 0 else "")


def quoted(text: str) -> str:
    """A user's text, fit for a one-line message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def numbered(position: int) -> str:
    """The name of a column that the file does not name."""
    return f"column{position + 1}"


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())
