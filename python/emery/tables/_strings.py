"""Passes columns of text between pandas and the core.

Where pandas keeps its strings in Arrow's layout, they need never be Python objects.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from emery import _core
from emery._lazy import import_optional


def split_text(
    data: bytes, separator: str, quoted: bool, row_starts: NDArray[np.int64], width: int
) -> pd.DataFrame:
    """The cells of delimited text as trimmed strings, or NaN."""
    strings = pd.Series(dtype=str).dtype
    as_objects = not _is_arrow(strings)
    columns = _core.split_columns(data, separator, quoted, row_starts, width, as_objects)
    if as_objects:
        return pd.DataFrame(dict(enumerate(columns)), dtype=strings)
    arrow, arrays = import_optional("pyarrow", "pandas"), []
    for text, offsets in columns:
        is_filled = np.packbits(offsets[1:] > offsets[:-1], bitorder="little")
        buffers = map(arrow.py_buffer, (offsets, text, is_filled))
        cells = arrow.LargeStringArray.from_buffers(len(row_starts), *buffers)
        arrays.append(pd.array(cells, strings, copy=False))
    return pd.DataFrame(dict(enumerate(arrays)), copy=False)


def read_plain_numbers(values: Any) -> NDArray[np.float64]:
    """(2, values) for a pandas array: each under a decimal point and a decimal comma, or NaN."""
    if not (_is_arrow(values.dtype) and len(values)):
        return _core.read_plain_objects(values.to_numpy(object).tolist())
    parts = []
    for chunk in filter(len, values.__arrow_array__().cast("large_string").chunks):
        _, offsets, text = chunk.buffers()
        offsets = np.frombuffer(offsets, np.int64, chunk.offset + len(chunk) + 1)[chunk.offset :]
        parts.append(_core.read_plain_column(np.frombuffer(text or b"", np.uint8), offsets))
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def _is_arrow(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) and dtype.storage == "pyarrow"
