"""Reads dates with the day or the month first. Only whole dates count: "May" and "3/4" do not."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery.tables._cells import Cells

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, 9)
}
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>\d{4}|\d\d)"
_NAME, _WEEKDAY = r"(?P<month>[a-z]{3,9})\.?", r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:\.\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)
_YEAR_FIRST, _YEAR_LAST, *_NAMED = (
    re.compile(date + _TIME, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        # 1.2.10 is a version.
        rf"(?!\d\.\d\d?\.\d\d$)(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}",
        rf"{_WEEKDAY}{_DAY}\.?[- /]{_NAME},?[- /]{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
    )
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?")
_CENTURY_PIVOT = 69  # As in POSIX: 68 is 2068, and 69 is 1969.


def read_dates(cells: Cells) -> dict[str, NDArray[np.datetime64]]:
    """Under each order, the distinct values as dates, with NaT for those that are none.

    A time with an offset becomes UTC.
    """
    if cells.values.dtype.kind == "M":
        return dict.fromkeys(("dmy", "mdy"), cells.values.astype("datetime64[us]"))
    pairs = [_spell_in_iso(text) for text in cells.text]
    day_first, month_first = ([pair[side] for pair in pairs] for side in (0, 1))
    dates = _convert(day_first)
    return {"dmy": dates, "mdy": dates if month_first == day_first else _convert(month_first)}


def _convert(spellings: list[str]) -> NDArray[np.datetime64]:
    dates = pd.to_datetime(spellings, format="ISO8601", utc=True, errors="coerce")
    return np.asarray(dates.tz_localize(None), "datetime64[us]")


def _spell_in_iso(text: str) -> tuple[str, str]:
    if _ISO.fullmatch(text):
        return text, text
    if match := _YEAR_LAST.fullmatch(text):
        day, month = int(match["day"]), int(match["month"])
        # Those who write dates with points put the day first.
        swapped = _iso(match, day, month) if match["mark"] != "." or month > 12 else ""
        return _iso(match, month, day), swapped
    if match := _YEAR_FIRST.fullmatch(text):
        month = int(match["month"])
    elif match := _NAMED[0].fullmatch(text) or _NAMED[1].fullmatch(text):
        month = _MONTH_NUMBERS.get(match["month"].lower(), 0)
    else:
        return "", ""
    spelling = _iso(match, month, int(match["day"]))
    return spelling, spelling


def _iso(match: re.Match[str], month: int, day: int) -> str:
    year = int(match["year"])
    if len(match["year"]) == 2:
        year += 2000 if year < _CENTURY_PIVOT else 1900
    date = f"{year:04}-{month:02}-{day:02}"
    if not match["hour"]:
        return date
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    return f"{date}T{hour:02}{match['rest']}{match['zone'] or ''}"
