"""The largest tables that are read. A table is held in memory whole."""

MAX_BYTES = 2**30
MAX_ROWS = 10_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 100_000_000
MAX_CELL_CHARACTERS = 131_072  # In a text file, where more point to a quote that was never closed.


def check_bytes(size: int) -> None:
    if size > MAX_BYTES:
        raise ValueError(f"it holds more than {MAX_BYTES:,} bytes, the limit for a table")


def check_shape(rows: int, columns: int) -> None:
    for count, limit, unit in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > limit:
            raise ValueError(f"it has {count:,} {unit}, but the limit is {limit:,}")
