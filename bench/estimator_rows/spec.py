"""What a row is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from bench.estimator_rows.data import Data, Pair

SMALL, LARGE, ONE_ROW = SIZES = ("150 rows", "large", "one row")
SMALL_ROWS = 150
DTYPES = ("float32", "float64")

# `find("linear_model.Ridge")` is that class of the library that is being timed.
Find = Callable[[str], Any]
Calls = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Row:
    """`name` is a path in both libraries, and `variant` tells rows of one name apart.

    `data` comes from `data.py`, or is any such function. `rows` gives the large size, at which
    scikit-learn should need about 0.2 s. `params` are keyword arguments, or a function of `find`
    that makes them. The summaries of both libraries' results must agree to `tolerance`. Where
    scikit-learn lacks the name, `stand_in` gives the path and parameters of its nearest work.
    """

    name: str
    data: Data
    params: Mapping[str, Any] | Callable[[Find], Mapping[str, Any]] = field(default_factory=dict)
    rows: int = 100_000
    features: int = 20
    variant: str = ""
    tolerance: float = 1e-3
    stand_in: tuple[str, Mapping[str, Any]] | None = None

    @property
    def id(self) -> str:
        return f"{self.name.rpartition('.')[2]} {self.variant}".strip()

    @property
    def module(self) -> str:
        return self.name.partition(".")[0]

    @cached_property
    def has_floats(self) -> bool:
        return any(map(_has_floats, _generate(self.data, SMALL_ROWS, self.features)))

    def calls(self, library: str, size: str, dtype: str) -> Calls:
        """What to time, by name, in the order in which it must first be called."""

        def find(path: str) -> Any:
            module, _, attribute = path.rpartition(".")
            return getattr(import_module(f"{library}.{module}"), attribute)

        rows = self.rows if size == LARGE else SMALL_ROWS
        X, y = (_cast(part, dtype) for part in _generate(self.data, rows, self.features))
        name, params = self.name, self.params(find) if callable(self.params) else self.params
        if self.stand_in and library != "emery":
            name, params = self.stand_in
        return self._calls(find(name), params, X, y, size)

    def _calls(self, found: Any, params: Mapping[str, Any], X: Any, y: Any, size: str) -> Calls:
        raise NotImplementedError


@dataclass(frozen=True)
class Function(Row):
    """Times `function(X, y, **params)`, or `call(function, X, y, **params)`."""

    call: Callable[..., Any] = lambda function, X, y, **params: function(X, y, **params)

    def _calls(self, found: Any, params: Mapping[str, Any], X: Any, y: Any, size: str) -> Calls:
        return {} if size == ONE_ROW else {self.id: lambda: self.call(found, X, y, **params)}


@dataclass(frozen=True)
class Estimator(Row):
    """Times `fit(X, y)` and `method(X)`, by default `predict` or else `transform`.

    `queries` limits the rows that `method` is given. If `y` is None, `fit` gets X alone.
    """

    method: str = ""
    queries: int | None = None

    def _calls(self, found: Any, params: Mapping[str, Any], X: Any, y: Any, size: str) -> Calls:
        estimator = found(**params)
        name = self.method or ("predict" if hasattr(estimator, "predict") else "transform")
        queries = X[: 1 if size == ONE_ROW else self.queries]

        def fit() -> None:
            estimator.fit(*([X] if y is None else [X, y]))

        use = {f"{self.id} {name}": lambda: getattr(estimator, name)(queries)}
        if size == ONE_ROW:
            fit()
            return use
        return {f"{self.id} fit": fit, **use}


@lru_cache(maxsize=2)
def _generate(data: Data, rows: int, features: int) -> Pair:
    return data(np.random.default_rng(0), rows, features)


def _has_floats(part: Any) -> bool:
    dtypes = part.dtypes if hasattr(part, "columns") else [getattr(part, "dtype", None)]
    return any(getattr(dtype, "kind", "") == "f" for dtype in dtypes)


def _cast(part: Any, dtype: str) -> Any:
    if hasattr(part, "columns"):
        return part.astype(dict.fromkeys(part.select_dtypes("float").columns, dtype))
    return part.astype(dtype, copy=False) if _has_floats(part) else part


def summary(result: Any) -> list[float]:
    """Stands in for a result too large to send back: each array's size and mean magnitude."""
    if isinstance(result, dict):
        result = [result[key] for key in sorted(result) if "time" not in key]
    if isinstance(result, tuple | list):
        return [number for part in result for number in summary(part)]
    if result is None or isinstance(result, str):
        return []
    array = np.asarray(result.data if hasattr(result, "nnz") else result)
    if array.dtype.kind in "OU":
        array = np.strings.str_len(array.astype(str))
    size = float(np.prod(np.shape(result)))
    return [size, float(np.nansum(np.abs(array[~np.isinf(array)], dtype=float))) / size]
