"""Rebuilds an object from what `_encoder` made of it, trusting nothing that it reads."""

from __future__ import annotations

import contextlib
import io
import pickle
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import Tensor
from emery._lazy import import_optional
from emery.serialization import _classes, _container

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MT19937_WORDS = 624


class Decoder:
    """A tag is read by `_read_<tag>`, or is in one of the tables."""

    def __init__(self, entries: dict[str, _container.Entry], who: str, trusted: bool) -> None:
        self._entries = entries
        self._who = who
        self._trusted = trusted
        self._met: dict[int, Any] = {}
        self._next_number = 0
        self._tensors: dict[str, Tensor] = {}

    def decode(self, node: Any) -> Any:
        if not isinstance(node, list):
            return node
        tag, *arguments = node
        if tag in _VALUES:
            return _VALUES[tag](*map(self.decode, arguments))
        if tag in _classes.COLLECTIONS:
            return _classes.COLLECTIONS[tag](map(self.decode, arguments))
        if tag == "bytes":
            return self.take_bytes(*arguments)
        if tag == "ref":
            return self._met[arguments[0]]
        number, self._next_number = self._next_number, self._next_number + 1
        # Containers are registered before they are filled, because they may hold themselves.
        if tag == "list":
            items = self._met[number] = []
            items.extend(map(self.decode, arguments))
        elif tag in _classes.MAPPINGS:
            mapping = self._met[number] = _classes.MAPPINGS[tag]()
            for pair in arguments:
                key, value = map(self.decode, pair)
                mapping[key] = value
        elif reader := getattr(self, f"_read_{tag}", None):
            self._met[number] = reader(*arguments)
        else:
            raise ValueError(f"it holds a value of the unknown kind {tag!r}")
        return self._met[number]

    def take_bytes(self, name: str) -> bytes:
        # An entry is used up, so that naming it again and again cannot multiply its size.
        return self._entries.pop(name).tobytes()

    def _read_bytearray(self, name: str) -> bytearray:
        return bytearray(self.take_bytes(name))

    def _read_tensor(self, name: str, requires_grad: bool) -> Tensor:
        if name not in self._tensors:
            self._tensors[name] = _container.to_tensor(self._entries.pop(name))
        return self._tensors[name].detach().requires_grad_(requires_grad)

    def _read_parameter(self, name: str, requires_grad: bool) -> Tensor:
        parameter: Tensor = emery.nn.Parameter(self._read_tensor(name, False), requires_grad)
        return parameter

    def _read_array(self, name: str) -> NDArray[Any]:
        return self._entries.pop(name)

    def _read_raw_array(self, dtype: str, shape: list[int], name: str) -> NDArray[Any]:
        return _from_bytes(dtype, self._read_bytearray(name)).reshape(shape)

    def _read_object_array(self, kind: str, shape: list[int], items: list[Any]) -> NDArray[Any]:
        array = np.fromiter(map(self.decode, items), object, len(items)).reshape(shape)
        return array.astype("T") if kind == "T" else array

    def _read_sparse(self, name: str, shape: list[int], *parts: Any) -> Any:
        from scipy import sparse

        if name not in _classes.SPARSE:
            raise ValueError(f"it holds a sparse matrix of the unknown kind {name!r}")
        matrix = getattr(sparse, name)(tuple(map(self.decode, parts)), tuple(shape))
        matrix.check_format(full_check=True)  # SciPy indexes with the arrays unchecked.
        return matrix

    def _read_masked_array(self, data: Any, mask: Any) -> Any:
        return np.ma.MaskedArray(self.decode(data), self.decode(mask))

    def _read_pandas_index(self, items: Any, name: Any) -> Any:
        pandas = import_optional("pandas", self._who)
        return pandas.Index(self.decode(items), name=self.decode(name))

    def _read_settings(self, name: str, arguments: Any) -> Any:
        return _classes.find_class(name, _classes.SETTINGS)(**self.decode(arguments))

    def _read_rebuilt(self, name: str, arguments: Any) -> Any:
        return _classes.find_class(name, _classes.REBUILT)(**self.decode(arguments))

    def _read_metric(self, name: str) -> Any:
        if (metric := _classes.find_metric(name)) is None:
            raise ValueError(f"it names the unknown metric {name!r}")
        return metric

    def _read_distribution(self, name: str, arguments: Any, options: Any) -> Any:
        if (family := _classes.find_distribution(name)) is None:
            raise ValueError(f"it names the unknown distribution {name!r}")
        return family(*self.decode(arguments), **self.decode(options))

    def _read_generator(self, state: Any) -> emery.Generator:
        generator = emery.Generator()
        generator.set_state(self.decode(state))
        return generator

    def _read_random_state(self, node: Any) -> np.random.RandomState:
        state, random = self.decode(node), np.random.RandomState()
        if not 0 <= state["state"]["pos"] <= _MT19937_WORDS:  # NumPy indexes with it unchecked.
            raise ValueError("a RandomState's position lies outside its state")
        random.set_state(state)
        return random

    def _read_estimator(self, name: str, params: Any, fitted: Any, output: Any = None) -> Any:
        estimator = _classes.find_class(name, _classes.ESTIMATORS)(**self.decode(params))
        fields = dict(self.decode(fitted))
        if unknown := fields.keys() - estimator._saved_fields:
            raise ValueError(f"{name} has no fields {sorted(unknown)}")
        if fields:
            vars(estimator).update(fields)
            estimator._check_loaded()
        return estimator if output is None else estimator.set_output(transform=output)

    def _read_model(self, name: str, arguments: Any, state: Any, modes: list[bool]) -> Any:
        kind = _classes.find_class(name, _classes.MODELS)
        return kind._from_saved_parts(self.decode(arguments), dict(self.decode(state)), modes)

    def _read_pickle(self, kind: str, name: str) -> Any:
        if not self._trusted:
            raise pickle.UnpicklingError(
                f"{self._who} holds a pickled {kind}, and unpickling can run any code; "
                "if you trust the file, pass weights_only=False"
            )
        decode = self.decode

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, node: Any) -> Any:
                return decode(node)

        return Unpickler(io.BytesIO(self.take_bytes(name))).load()


def _plain_dtype(text: str) -> np.dtype[Any]:
    with contextlib.suppress(SyntaxError):
        if _container.is_plain(dtype := np.dtype(text)):
            return dtype
    raise ValueError(f"it names the dtype {text!r}, which is never saved")


def _from_bytes(dtype: str, data: bytearray) -> NDArray[Any]:
    array = np.frombuffer(data, _plain_dtype(dtype))
    if array.dtype.kind == "U" and (array.view(f"{array.dtype.str[0]}u4") > sys.maxunicode).any():
        raise ValueError("a string holds something that is not a character")
    return array


def _find_ufunc(name: str) -> np.ufunc:
    if not isinstance(found := vars(np).get(name), np.ufunc):
        raise ValueError(f"it names the function {name!r}, which is not one of NumPy's ufuncs")
    return found


_VALUES: dict[str, Callable[..., Any]] = {
    "int": lambda digits: int(digits, 16),
    "float": float,
    "complex": complex,
    "range": range,
    "slice": slice,
    "type": _classes.TYPES.__getitem__,
    "ufunc": _find_ufunc,
    "dtype": emery.dtype,
    "device": emery.device,
    "numpy_dtype": _plain_dtype,
    "scalar": lambda dtype, digits: _from_bytes(dtype, bytearray.fromhex(digits))[0],
}
