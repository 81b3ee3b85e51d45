"""Splits an object into a JSON structure and named arrays. `_decoder` is the inverse.

A node is null, a boolean, a number, a string, or a list `[tag, *arguments]`. Objects that can
change are numbered in the order in which they are met, and a later meeting is `["ref", number]`.
"""

from __future__ import annotations

import io
import math
import pickle
import sys
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import Tensor
from emery.serialization import _classes, _container
from emery.serialization._container import is_plain

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import NDArray

_MAPPING_TAGS = {kind: tag for tag, kind in _classes.MAPPINGS.items()}
_COLLECTION_TAGS = {kind: tag for tag, kind in _classes.COLLECTIONS.items()}
_TYPE_NAMES = {kind: name for name, kind in _classes.TYPES.items()}
_LONGEST_PATH = 1000  # Of an entry's name, which lies in the header.


class Encoder:
    def __init__(self, reserved: str) -> None:
        self.entries: dict[str, _container.Entry] = {}
        self._reserved = (reserved, _container.METADATA)
        # Each object is kept beside its number, so that its id and its memory are not reused.
        self._met: dict[int, tuple[int, Any]] = {}
        self._memories: dict[tuple[Any, ...], str] = {}

    def encode(self, value: Any, path: str = "") -> Any:
        """The node for `value`. Its arrays are named after `path`, the keys that lead to it."""
        kind = type(value)
        if value is None or kind in (bool, str):
            return value
        if kind is int:
            return value if value.bit_length() < 64 else ["int", hex(value)]
        if kind is float:
            return value if math.isfinite(value) else ["float", repr(value)]
        if id(value) in self._met:
            return self._repeat(value, path)
        return (
            self._value(value, path)
            or self._collection(value, path)
            or self._data(value, path)
            or self._listed_object(value, path)
            or self._search_setting(value, path)
            or self._pickle(value, path)
        )

    def _value(self, value: Any, path: str) -> list[Any] | None:
        kind = type(value)
        if kind is bytes:
            return ["bytes", self._store_bytes(value, path)]
        if kind is complex:
            return ["complex", repr(value)]
        if kind is range:
            return ["range", *self._items((value.start, value.stop, value.step), path)]
        if kind is slice:
            return ["slice", *self._items((value.start, value.stop, value.step), path)]
        if kind is type and value in _TYPE_NAMES:
            return ["type", _TYPE_NAMES[value]]
        if kind is np.ufunc and value is vars(np).get(name := value.__name__):
            return ["ufunc", name]
        if kind is emery.dtype:
            return ["dtype", value.name]
        if kind is emery.device:
            return ["device", str(value)]
        if isinstance(value, np.dtype) and is_plain(value):
            return ["numpy_dtype", value.str]
        if isinstance(value, np.generic) and is_plain(value.dtype):
            array = np.asarray(value)
            return ["scalar", array.dtype.str, array.tobytes().hex()]
        return None

    def _collection(self, value: Any, path: str) -> list[Any] | None:
        kind = type(value)
        if kind in _COLLECTION_TAGS:
            return [_COLLECTION_TAGS[kind], *self._items(value, path)]
        if kind is list:
            return ["list", *self._items(self._meet(value), path)]
        if kind in _MAPPING_TAGS:
            pairs = [
                [self.encode(key, path), self.encode(item, _join(path, key))]
                for key, item in self._meet(value).items()
            ]
            return [_MAPPING_TAGS[kind], *pairs]
        return None

    def _data(self, value: Any, path: str) -> list[Any] | None:
        kind = type(value)
        if _is_plain_tensor(value):
            tag = "tensor" if kind is Tensor else "parameter"
            return [tag, self._store_tensor(self._meet(value), path), value.requires_grad]
        if kind in (np.ndarray, np.memmap):
            return self._array(value, path)
        if kind.__name__ in _classes.SPARSE and kind.__module__.startswith("scipy.sparse"):
            parts = self._meet(value).data.copy(), value.indices.copy(), value.indptr.copy()
            return ["sparse", kind.__name__, list(value.shape), *self._items(parts, path)]
        if kind.__name__ == "MaskedArray" and kind is np.ma.MaskedArray:
            fields = [self._meet(value).data, np.ma.getmaskarray(value)]
            # NumPy's default does not fit every dtype, and then cannot be set.
            if str(value.fill_value) != str(np.ma.default_fill_value(value)):
                fields.append(value.fill_value)
            return ["masked_array", *self._items(fields, path)]
        if _is_index_of_strings(value):
            return ["pandas_index", *self._items((self._meet(value).tolist(), value.name), path)]
        if kind is bytearray:
            return ["bytearray", self._store_bytes(self._meet(value), path)]
        if kind is emery.Generator:
            return ["generator", self.encode(self._meet(value).get_state(), path)]
        if kind.__name__ == "RandomState" and kind is np.random.RandomState:
            state = value.get_state(legacy=False)
            if state["bit_generator"] == "MT19937":
                self._meet(value)
                return ["random_state", self.encode(state, path)]
        return None

    def _array(self, array: NDArray[Any], path: str) -> list[Any] | None:
        if array.dtype == object or array.dtype == np.dtypes.StringDType():
            items = self._items(self._meet(array).ravel().tolist(), path)
            return ["object_array", array.dtype.char, list(array.shape), items]
        if not is_plain(array.dtype):
            return None
        self._meet(array)
        if array.dtype in _container.DTYPES.values():
            return ["array", self._store(array, path)]
        name = self._store_bytes(array.tobytes(), path)
        return ["raw_array", array.dtype.str, list(array.shape), name]

    def _listed_object(self, value: Any, path: str) -> list[Any] | None:
        if name := _classes.find_name(type(value), _classes.ESTIMATORS):
            return self._estimator(value, name, path)
        if (name := _classes.find_name(type(value), _classes.MODELS)) and value._is_as_built():
            arguments, state, modes = self._meet(value)._saved_parts()
            return ["model", name, self.encode(arguments, path), self.encode(state, path), modes]
        if name := _classes.find_name(type(value), _classes.REBUILT):
            if not _loads_as_data(value, arguments := value.__getstate__(), {}):
                return self._pickle_changed(value, path)
            self._meet(value)
            return ["rebuilt", name, self.encode(arguments, path)]
        return None

    def _estimator(self, value: Any, name: str, path: str) -> list[Any]:
        params, state = value.get_params(deep=False), value.__getstate__() or {}
        fields = {key: state[key] for key in value._saved_fields if key in state}
        if fields and not _loads_as_data(value, params, fields):
            if value.__sklearn_is_fitted__():
                return self._pickle_changed(value, path)
            fields = {}  # They are what a failed fit left.
        self._meet(value)
        node = ["estimator", name, self.encode(params, path), self.encode(fields, path)]
        output = value._chosen_output() if hasattr(value, "set_output") else None
        return [*node, output] if output else node

    def _search_setting(self, value: Any, path: str) -> list[Any] | None:
        """A splitter, a scorer, a metric or a distribution."""
        name = _classes.find_name(type(value), _classes.SETTINGS)
        if name and _loads_as_data(value, vars(value), {}):
            return ["settings", name, self.encode(dict(vars(self._meet(value))), path)]
        if isinstance(value, FunctionType) and _classes.find_metric(value.__name__) is value:
            return ["metric", self._meet(value).__name__]
        if type(value).__name__ in ("rv_continuous_frozen", "rv_discrete_frozen"):
            family = value.dist
            is_listed = type(_classes.find_distribution(family.name)) is type(family)
            if is_listed and _classes.are_numbers(*value.args, *value.kwds.values()):
                arguments = self._meet(value).args, dict(value.kwds)
                return ["distribution", family.name, *self._items(arguments, path)]
        return None

    def _pickle_changed(self, value: Any, path: str) -> list[Any]:
        """For a listed object that `load` would refuse as data, as it may after `set_params`."""
        try:
            pickle.loads(pickle.dumps(value))
        except ValueError as error:  # Refused now, while it and any older file still exist.
            where = path or "the object"
            raise ValueError(f"save: {where} would not load again ({error})") from error
        return self._pickle(value, path)

    def _pickle(self, value: Any, path: str) -> list[Any]:
        encoder, stream = self, io.BytesIO()

        class Pickler(pickle.Pickler):
            def persistent_id(self, part: Any) -> Any:
                """Tensors stay outside the pickle, where other objects can share them."""
                if not _is_plain_tensor(part):
                    return None
                met = encoder._met.get(id(part))
                return ["ref", met[0]] if met else encoder.encode(part, path)

        Pickler(stream, protocol=5).dump(self._meet(value))
        kind = f"{type(value).__module__}.{type(value).__qualname__}"
        return ["pickle", kind, self._store_bytes(stream.getvalue(), path)]

    def _items(self, items: Iterable[Any], path: str) -> list[Any]:
        return [self.encode(item, _join(path, index)) for index, item in enumerate(items)]

    def _meet(self, value: Any) -> Any:
        self._met[id(value)] = len(self._met), value
        return value

    def _repeat(self, value: Any, path: str) -> list[Any]:
        if _is_plain_tensor(value):
            self._store_tensor(value, path)
        return ["ref", self._met[id(value)][0]]

    def _store_tensor(self, tensor: Tensor, path: str) -> str:
        """The first entry for this memory. Other readers know no ties, so each key gets a copy."""
        name = self._store(_container.from_tensor(tensor), path)
        memory = tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()
        return self._memories.setdefault(memory, name)

    def _store_bytes(self, data: bytes, path: str) -> str:
        return self._store(np.frombuffer(data, np.uint8), path)

    def _store(self, entry: _container.Entry, path: str) -> str:
        name = path[:_LONGEST_PATH].encode(errors="replace").decode() or "value"
        while name in self.entries or name in self._reserved:
            name += f"#{len(self.entries)}"
        self.entries[name] = entry
        return name


class _PickleFinder(Encoder):
    found: tuple[str, Any] | None = None

    def _pickle(self, value: Any, path: str) -> list[Any]:
        self.found = self.found or (path, value)
        return ["pickle"]


def find_pickled(obj: Any) -> tuple[str, Any] | None:
    """The first part of `obj` that `save` would pickle, after the keys that lead to it."""
    finder = _PickleFinder(reserved="")
    finder.encode(obj)
    return finder.found


def _loads_as_data(value: Any, arguments: dict[str, Any], fields: dict[str, Any]) -> bool:
    try:
        _classes.rebuild(type(value), arguments, fields)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False
    return True


def _join(path: str, key: Any) -> str:
    part = str(key) if isinstance(key, str | int) else "item"
    return f"{path}.{part}" if path else part


def _is_plain_tensor(value: Any) -> bool:
    return (
        isinstance(value, Tensor)
        and (type(value) is Tensor or type(value) is emery.nn.Parameter)
        and not vars(value)
    )


def _is_index_of_strings(value: Any) -> bool:
    """Such as `frame.columns`, by which a ColumnTransformer's columns are often chosen."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and type(value) is pandas.Index and value.inferred_type == "string"
