"""Reads dates with the day or the month first. Only whole dates count: "May" and "3/4" do not."""

import re
import unicodedata
from typing import Any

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
    r"(?:(?:T|,? +)(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:\.(?P<fraction>\d{1,6})\d*)?)? ?(?P<half>[ap]m)?"
    r" ?(?:Z|UTC|GMT)?(?:(?P<side>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_PATTERNS = tuple(
    re.compile(date + _TIME, re.IGNORECASE)
    for date in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        # 1.2.10 is a version.
        rf"(?!\d\.\d\d?\.\d\d$)(?P<day>\d\d?)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark){_YEAR}",
        rf"{_WEEKDAY}{_DAY}\.?[- /]{_NAME},?[- /]{_YEAR}",
        rf"{_WEEKDAY}{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
    )
)
_SHAPE = bytes.maketrans(b"123456789", b"0" * 9)
_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")
_NO_DATE = np.datetime64("NaT", "us")
_CENTURY_PIVOT = 69  # As in POSIX: 68 is 2068, and 69 is 1969.


def read_dates(cells: Cells) -> dict[str, NDArray[np.datetime64]]:
    """Under each order, the distinct values as dates, with NaT for those that are none.

    A time with an offset becomes UTC.
    """
    if cells.values.dtype.kind == "M":
        return dict.fromkeys(("dmy", "mdy"), np.asarray(cells.values, "datetime64[us]"))
    # Dates that differ only in their digits have one shape, which is matched once for them all.
    texts = np.fromiter(map(_in_ascii, cells.text), object, len(cells.text))
    codes, shapes = pd.factorize(np.array([text.translate(_SHAPE) for text in texts], object))
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    dates = np.full((2, len(texts)), _NO_DATE)
    for shape, start, end in zip(shapes, [0, *ends], ends, strict=False):
        if match := next(
            filter(None, (each.fullmatch(shape.decode()) for each in _PATTERNS)), None
        ):
            alike = order[start:end]
            letters = np.frombuffer(b"".join(texts[alike]), np.uint8).reshape(len(alike), -1)
            dates[:, alike] = _read_alike(letters, match)
    return {"dmy": dates[0], "mdy": dates[1]}


def _in_ascii(text: str) -> bytes:
    if not text.isascii():
        text = _FOREIGN_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text)
    return text.encode("ascii", "replace")


def _read_alike(letters: NDArray[np.uint8], match: re.Match[str]) -> list[NDArray[np.datetime64]]:
    """Dates (count, length) with their parts where `match` has them: day first, and month first."""

    def part(name: str) -> Any:
        digits = letters[:, slice(*match.span(name))].astype(np.int64) - ord("0")
        return digits @ 10 ** np.arange(digits.shape[1])[::-1]

    year, month, day, hour, minute, second, zone_hour, zone_minute = map(
        part, "year month day hour minute second zone_hour zone_minute".split()
    )
    if len(match["year"]) == 2:
        year += np.where(year < _CENTURY_PIVOT, 2000, 1900)
    if match["month"].isalpha():
        month = np.full_like(day, _MONTH_NUMBERS.get(match["month"].lower(), 0))
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "pm")
    offset = (60 * zone_hour + zone_minute) * (-1 if match["side"] == "-" else 1)
    microseconds = (60 * (60 * hour + minute - offset) + second) * 10**6
    microseconds += part("fraction") * 10 ** (6 - len(match["fraction"] or ""))
    is_time = (np.maximum(hour, zone_hour) < 24) & (np.max([minute, second, zone_minute], 0) < 60)

    def dates(month: Any, day: Any, is_possible: Any = True) -> NDArray[np.datetime64]:
        months = (12 * (year - 1970) + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1)
        is_date = (year > 0) & (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
        moments = days + microseconds.astype("timedelta64[us]")
        return np.where(is_date & is_time & is_possible, moments, _NO_DATE)

    if not (mark := match.groupdict().get("mark")):
        return [dates(month, day)] * 2
    # Those who write dates with points put the day first.
    return [dates(month, day), dates(day, month, (mark != ".") | (month > 12))]
