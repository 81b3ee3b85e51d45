"""Prepares columns for boosting: categories become codes, and numbers get the edges of bins."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from emery._inputs import Floats, check_matrix, check_shape, column_names

if TYPE_CHECKING:
    from numpy.typing import NDArray

# From the index of a categorical column to its distinct values, in order.
Categories: TypeAlias = "dict[int, NDArray[Any]]"

MOST_BINS = 255
_MOST_ROWS_FOR_EDGES = 200_000


def find_categories(who: str, X: Any, chosen: Any, max_bins: int) -> Categories:
    """The categories of the columns that `categorical_features` chooses."""
    if isinstance(chosen, str):
        kinds = map(str, X.dtypes) if hasattr(X, "columns") else ()
        chosen = [i for i, kind in enumerate(kinds) if kind.lower().startswith(("categor", "enum"))]
    if chosen is None or not len(chosen):
        return {}
    columns, found = _split_columns(who, X), {}
    for index in _find_indices(who, np.asarray(chosen), column_names(X), len(columns)):
        values = columns[index]
        if values.dtype == object:
            present = (
                value for value in set(values.tolist()) if value is not None and value == value
            )
            found[index] = np.array(sorted(present), object)
        else:
            found[index] = np.unique(values[values == values])
        if len(found[index]) > max_bins:
            raise ValueError(
                f"{who}: a categorical column may have max_bins={max_bins} categories, "
                f"but column {index} has {len(found[index])}"
            )
    return found


def encode_categories(who: str, X: Any, categories: Categories) -> Any:
    """X with each category's index in its place. Missing and unknown categories become NaN."""
    if not categories:
        return X
    columns = _split_columns(who, X)
    encoded = np.empty((len(columns[0]), len(columns)))
    for index, values in enumerate(columns):
        known = categories.get(index)
        if known is None:
            encoded[:, index] = check_matrix(who, values[:, None], allow_nan=True)[:, 0]
        elif len(known) and known.dtype.kind in "biuf" and values.dtype.kind in "biuf":
            places = known.searchsorted(values).clip(max=len(known) - 1)
            encoded[:, index] = np.where(known[places] == values, places, np.nan)
        else:
            codes = {value: code for code, value in enumerate(known.tolist())}
            encoded[:, index] = [codes.get(value, np.nan) for value in values.tolist()]
    return encoded


def find_edges(
    x: Floats,
    weights: Floats | None,
    categories: Categories,
    bins: int,
    random: np.random.Generator,
) -> NDArray[np.float64]:
    """The upper ends of each column's bins, as (features, MOST_BINS), padded with infinity."""
    rows = None if weights is None else np.flatnonzero(weights)
    if (count := len(x if rows is None else rows)) > _MOST_ROWS_FOR_EDGES:
        drawn = np.sort(random.choice(count, _MOST_ROWS_FOR_EDGES, replace=False))
        rows = drawn if rows is None else rows[drawn]
    if rows is not None:
        x, weights = x.take(rows, axis=0), None if weights is None else weights[rows]
    edges = np.full((x.shape[1], MOST_BINS), np.inf)
    for index, column in enumerate(x.T):
        if index in categories:
            own = np.arange(len(categories[index]) - 1) + 0.5
        else:
            own = _divide_evenly(column, weights, bins)
        edges[index, : len(own)] = own
    return edges


def find_quantiles(ordered: Floats, weights: Floats | None, shares: Any) -> Any:
    """Quantiles of ascending values. One that falls between two of them is their mean."""
    if weights is None:
        reach = shares * len(ordered)
        places = np.ceil(reach).astype(np.int64) - 1, np.floor(reach).astype(np.int64)
    else:
        ends = weights.cumsum()
        places = ends.searchsorted(shares * ends[-1]), ends.searchsorted(shares * ends[-1], "right")
    return sum(ordered.take(place, mode="clip").astype(np.float64) / 2 for place in places)


def _divide_evenly(column: Floats, weights: Floats | None, bins: int) -> Any:
    if weights is None:
        ordered = np.sort(column)
    else:
        order = column.argsort()
        ordered, weights = column[order], weights[order]
    present = ordered.searchsorted(ordered.dtype.type(np.inf))  # NaN sorts after everything.
    ordered, weights = ordered[:present], None if weights is None else weights[:present]
    rises = ordered[1:] > ordered[:-1]
    if np.count_nonzero(rises) >= bins:
        return np.unique(find_quantiles(ordered, weights, np.arange(1, bins) / bins))
    below, above = ordered[:-1][rises].astype(np.float64), ordered[1:][rises].astype(np.float64)
    # The middle of two neighbouring doubles may round up to the larger.
    return np.minimum(below / 2 + above / 2, np.nextafter(above, -np.inf))


def _split_columns(who: str, X: Any) -> list[NDArray[Any]]:
    if not hasattr(X, "columns"):
        X = np.asarray(X, object if isinstance(X, list | tuple) else None)
    check_shape(who, X)
    if isinstance(X, np.ndarray):
        return list(X.T)
    if not hasattr(X, "iloc"):
        return [column.to_numpy() for column in X.get_columns()]
    return [_from_pandas(column) for _, column in X.items()]


def _from_pandas(column: Any) -> NDArray[Any]:
    values: NDArray[Any] = column.to_numpy()
    return np.where(column.isna(), np.array(None), values) if values.dtype == object else values


def _find_indices(who: str, chosen: NDArray[Any], names: Any, count: int) -> list[int]:
    listed = chosen.tolist()
    if chosen.dtype == bool and chosen.shape == (count,):
        return [index for index, is_chosen in enumerate(listed) if is_chosen]
    if chosen.ndim == 1 and chosen.dtype.kind in "iu" and all(0 <= i < count for i in listed):
        return sorted(listed)
    if chosen.ndim == 1 and names is not None and set(listed) <= set(names):
        return [index for index, name in enumerate(names) if name in listed]
    raise ValueError(
        f"{who}: categorical_features must be a mask of the {count} columns, or list their "
        f"indices or names, but is {listed}"
    )
