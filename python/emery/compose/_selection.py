"""The ways to choose columns: by name, position, slice, mask or function."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

import numpy as np

from emery._frames import frame_library
from emery._inputs import Names
from emery._parameters import integer

# One position gives a vector, and a list of them a table.
Positions: TypeAlias = "int | list[int]"


class make_column_selector:
    """Choose the columns of a pandas frame by a pattern in their names, and by their dtypes.

    `dtype_include` and `dtype_exclude` mean what they do to `DataFrame.select_dtypes`.

    >>> import pandas as pd
    >>> make_column_selector(dtype_include="number")(pd.DataFrame({"age": [3], "name": ["Al"]}))
    ['age']
    """

    _saved_fields = ()

    def __init__(
        self, pattern: str | None = None, *, dtype_include: Any = None, dtype_exclude: Any = None
    ) -> None:
        self.pattern = pattern
        self.dtype_include = dtype_include
        self.dtype_exclude = dtype_exclude

    def __call__(self, df: Any) -> list[Any]:
        if frame_library(df) != "pandas":
            raise ValueError(f"make_column_selector: needs a pandas frame, but got {type(df)}")
        if self.dtype_include is not None or self.dtype_exclude is not None:
            df = df.iloc[:1].select_dtypes(self.dtype_include, self.dtype_exclude)
        return [name for name in df.columns if re.search(self.pattern or "", str(name))]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return dict(vars(self))


def find_positions(who: str, chosen: Any, names: Names | None, width: int) -> Positions:
    """The positions of the chosen columns. A slice of names includes its end."""
    if isinstance(chosen, slice):
        start, stop = chosen.start, chosen.stop
        if isinstance(start, str):
            start = _find_names(who, [start], names)[0]
        if isinstance(stop, str):
            stop = _find_names(who, [stop], names)[0] + 1
        return list(range(width)[start : stop : chosen.step])
    single = isinstance(chosen, str) or not np.iterable(chosen)
    items = [chosen] if single else list(chosen)
    if all(isinstance(item, str) for item in items):
        found = _find_names(who, items, names) if items else []
    elif len(items) == width and all(isinstance(item, bool | np.bool_) for item in items):
        return np.flatnonzero(items).tolist()
    elif all(type(i) is not bool and integer(-width, width - 1).accepts(i) for i in items):
        found = [int(item) % width for item in items]
    else:
        raise ValueError(
            f"{who}: columns must be names, positions below {width}, a slice or a mask of "
            f"{width} booleans, but are {chosen!r}"
        )
    return found[0] if single else found


def as_list(positions: Positions) -> list[int]:
    return positions if isinstance(positions, list) else [positions]


def take_columns(table: Any, positions: Positions) -> Any:
    if not hasattr(table, "iloc"):
        return table[:, positions]
    return (
        table.take(positions, axis=1) if isinstance(positions, list) else table.iloc[:, positions]
    )


def _find_names(who: str, wanted: list[str], names: Names | None) -> list[int]:
    if names is None:
        raise ValueError(f"{who}: choosing {wanted} needs a frame whose columns have names")
    places = {name: place for place, name in enumerate(names)}
    if missing := [name for name in wanted if name not in places]:
        raise ValueError(f"{who}: columns are missing: {missing}; X has {names}")
    if len(places) < len(names) and (twice := [n for n in wanted if (names == n).sum() > 1]):
        raise ValueError(f"{who}: chosen names must be unique, but X repeats {twice}")
    return [places[name] for name in wanted]
