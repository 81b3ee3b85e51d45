"""The options that only tables have. Each goes to Python as a keyword, and only if it is given."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

_PREFIX = "table."

AddOption = Callable[..., None]


def given_options(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {
        name.removeprefix(_PREFIX): value
        for name, value in vars(arguments).items()
        if name.startswith(_PREFIX) and value is not None
    }
    if "kinds" in options:
        options["kinds"] = dict(options["kinds"])
    return options


def add_modelling(command: argparse.ArgumentParser) -> None:
    add = _section(command, "modelling a table")
    add("--target", "COLUMN", "the column to predict, by name or by position from 1")
    tasks = ["classification", "regression", "ordinal"]
    add("--task", None, "default: told from the target", choices=tasks)
    add("--order", "LOW,...,HIGH", "of an ordinal target", type=lambda text: text.split(","))
    add("--group", "COLUMN", "rows that share its value stay on one side of each split")
    add("--by", "COLUMN", "score each of its values; may be repeated", action="append")
    add("--time-limit", "SECONDS", "for comparing models; default: 30", type=float)


def add_reading(command: argparse.ArgumentParser) -> AddOption:
    add = _section(command, "reading a table (by default, the file shows these)")
    add("--header", None, "whether a row names the columns", action=argparse.BooleanOptionalAction)
    add("--separator", "CHARACTER", "one character, or tab")
    add("--encoding", "NAME", "such as cp1252 or utf-16; default: UTF-8")
    add("--sheet", "NAME", "of a workbook")
    add("--decimal", "MARK", "a point or a comma", choices=[".", ","])
    add("--date-order", None, "day or month first", choices=["dmy", "mdy"])
    return add


def add_typing(add: AddOption) -> None:
    kinds = "number, category, date, text or identifier; may be repeated"
    add("--kind", "COLUMN=KIND", kinds, keyword="kinds", action="append", type=_pair)
    add("--ignore", "COLUMN", "leave it out; may be repeated", action="append")
    add("--missing", "WORD", "marks a missing value; may be repeated", action="append")


def _section(command: argparse.ArgumentParser, title: str) -> AddOption:
    section = command.add_argument_group(title)

    def add(flag: str, metavar: str | None, text: str, keyword: str = "", **rest: Any) -> None:
        name = _PREFIX + (keyword or flag[2:].replace("-", "_"))
        rest |= {"metavar": metavar} if metavar else {}  # Some actions take none.
        section.add_argument(flag, dest=name, help=text, **rest)

    return add


def _pair(text: str) -> tuple[str, str]:
    column, _, kind = text.rpartition("=")
    if not column:
        raise argparse.ArgumentTypeError(f"must be like zip=category, but is {text!r}")
    return column, kind
