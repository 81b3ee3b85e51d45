"""Tables whose columns may differ in type: pandas and Polars frames, and arrays of objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._inputs import check_dense, check_shape, is_sparse
from emery._lazy import import_optional

if TYPE_CHECKING:
    from numpy.typing import NDArray

_FEW_ROWS = 300  # With fewer, numbering a column's values costs more than it saves.


class Coded(NamedTuple):
    """A column: `values[codes]` with each value used, or without codes the values themselves."""

    values: NDArray[Any]
    codes: NDArray[np.intp] | None = None

    @property
    def rows(self) -> int:
        return len(self.values if self.codes is None else self.codes)

    def spread(self, results: NDArray[Any]) -> NDArray[Any]:
        """A result for each row, from one for each of `values`."""
        return results if self.codes is None else results.take(self.codes)


def frame_library(data: Any) -> str | None:
    """The name of the library whose data frame this is: "pandas" or "polars"."""
    if type(data) is np.ndarray or not hasattr(data, "columns"):
        return None
    if hasattr(data, "iloc"):
        return "pandas"
    return "polars" if hasattr(data, "get_columns") else None


def as_table(who: str, data: Any) -> NDArray[Any]:
    """Return `data` as a dense matrix of numbers, strings or objects that is not empty."""
    data = check_dense(who, data)
    try:
        table = as_values(data)
    except ValueError as error:
        raise ValueError(f"{who}: X must be a table with rows of one length: {error}") from None
    if table.dtype.kind == "U" and isinstance(data, list | tuple):
        table = np.array(data, dtype=object)  # Numbers beside strings stay numbers.
    elif hasattr(data, "filled") and np.ma.is_masked(data):
        table = np.where(
            data.mask, np.nan, table if table.dtype.kind in "biuf" else table.astype("O")
        )
    if table.dtype.kind == "c":
        raise ValueError(f"{who}: Complex data not supported")
    check_shape(who, table)
    return table


def split_columns(who: str, data: Any) -> list[Coded]:
    """The columns of a table, each in its own dtype."""
    library = frame_library(data)
    if library is None:
        return list(map(Coded, as_table(who, data).T))
    check_shape(who, data)
    if library == "polars":
        return [Coded(column.to_numpy()) for column in data.get_columns()]
    return [_code_column(column) for _, column in data.items()]


def _code_column(column: Any) -> Coded:
    """pandas numbers categories and Arrow's strings without making an object for each row."""
    dtype = column.dtype
    is_arrow_text = dtype.type is str and getattr(dtype, "storage", None) == "pyarrow"
    if len(column) < _FEW_ROWS or not (is_arrow_text or dtype.name == "category"):
        return Coded(as_values(column))
    codes, distinct = column.array.factorize(use_na_sentinel=False)
    return Coded(as_values(type(column)(distinct)), codes)


def make_frame(who: str, library: str, table: Any, names: list[str] | None, source: Any) -> Any:
    """`table` as a frame of that library. It gets a pandas `source`'s index unless it has one."""
    if is_sparse(table):
        raise ValueError(
            f"{who}: a {library} frame cannot hold sparse data; pass sparse_output=False "
            "where there is that parameter, or call set_output(transform='default')"
        )
    module = import_optional(library, f"{who}: set_output")
    if frame_library(table) == library:
        frame = table.clone() if library == "polars" else table.copy(deep=False)
        if names is not None:
            frame.columns = names
        return frame
    names = list(table.columns) if names is None and frame_library(table) else names
    values = np.asarray(table)
    if library == "polars":
        rows = values.tolist() if values.dtype == object else values
        return module.DataFrame(rows, schema=names, orient="row", infer_schema_length=None)
    index = source.index if isinstance(source, module.DataFrame | module.Series) else None
    return module.DataFrame(values, index, names, copy=False)


def as_values(data: Any) -> NDArray[Any]:
    """Like `np.asarray`, but with NaN in place of `pd.NA`, which cannot be compared."""
    values: NDArray[Any] = np.asarray(data)
    if values.dtype == object and hasattr(data, "iloc"):
        dtypes = data.dtypes.tolist() if data.ndim == 2 else [data.dtype]
        if any(not isinstance(getattr(dtype, "na_value", np.nan), float) for dtype in dtypes):
            return np.where(data.isna(), np.nan, values)
    return values
