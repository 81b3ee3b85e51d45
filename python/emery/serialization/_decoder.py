"""Rebuilds an object from what `_encoder` made of it, trusting nothing that it reads."""

from __future__ import annotations

import io
import math
import pickle
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

import emery
from emery import Tensor
from emery._lazy import import_optional
from emery.serialization import _classes, _container
from emery.serialization._budget import CYCLE, ITEM_BYTES, Budget, Extent

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MT19937_WORDS, _PHILOX_WORDS = 624, 4
# Only what `dtype.str` gives. NumPy's parser takes far more, and divides by a unit of time of zero.
_DTYPE_TEXT = re.compile(r"[<>|]([biufcSU]\d{1,9}|[mM]8(\[([1-9]\d{0,8})?[A-Za-z]{1,2}\])?)")


class PickledPartError(pickle.UnpicklingError, ValueError):
    """PyTorch raises the first of these, and every other refusal of a file is the second."""


class Decoder:
    """A tag is read by `_read_<tag>`, or is in one of the tables."""

    def __init__(
        self, entries: dict[str, _container.Entry], who: str, budget: Budget, trusted: bool
    ) -> None:
        self._entries = entries
        self._who = who
        self._budget = budget
        self._trusted = trusted
        self._met: dict[int, tuple[Any, Extent]] = {}
        self._next_number = 0
        self._tensors: dict[str, tuple[Tensor, Extent]] = {}

    def decode(self, node: Any) -> Any:
        if type(node) is str:
            self._budget.add(len(node))
        elif type(node) is list:
            return self._decode_tagged(*node)
        elif type(node) is dict:
            raise ValueError("it holds a JSON object, which is never saved")
        return node

    def _decode_tagged(self, tag: str, *arguments: Any) -> Any:
        if tag == "ref":
            return self._repeat(*self._met[arguments[0]])
        start, number = self._budget.open(), None
        self._budget.add(ITEM_BYTES * len(arguments))
        if tag in _VALUES:
            value = _VALUES[tag](*map(self.decode, arguments))
            if tag == "range":
                self._budget.imply(ITEM_BYTES * max(0, (value.stop - value.start) // value.step))
        elif tag in _classes.COLLECTIONS:
            items = list(map(self.decode, arguments))
            if tag.endswith("set"):
                self._budget.check_keys(items)
            value = _classes.COLLECTIONS[tag](items)
        elif tag == "bytes":
            value = self._take(*arguments).tobytes()
        else:
            number, self._next_number = self._next_number, self._next_number + 1
            value = self._decode_numbered(number, tag, arguments)
        extent = self._budget.close(start)
        if number is not None:
            self._met[number] = value, extent
        return value

    def _decode_numbered(self, number: int, tag: str, arguments: tuple[Any, ...]) -> Any:
        # Containers are registered before they are filled, because they may hold themselves.
        value: Any
        if tag == "list":
            self._met[number] = (value := []), CYCLE
            value.extend(map(self.decode, arguments))
        elif tag in _classes.MAPPINGS:
            self._met[number] = (value := _classes.MAPPINGS[tag]()), CYCLE
            pairs = [(self.decode(key), self.decode(item)) for key, item in arguments]
            self._budget.check_keys([key for key, _ in pairs])
            value.update(dict(pairs))
        elif reader := getattr(self, f"_read_{tag}", None):
            was_strict = self._budget.is_strict
            self._budget.is_strict |= tag not in ("array", "sparse", "tensor", "parameter")
            value = reader(*arguments)
            self._budget.is_strict = was_strict
        else:
            raise ValueError(f"it holds a value of the unknown kind {tag!r}")
        return value

    def _repeat(self, value: Any, extent: Extent) -> Any:
        self._budget.repeat(extent)
        return value

    def _take(self, name: str) -> _container.Entry:
        # An entry is used up, so that naming it again and again cannot multiply its size.
        entry = self._entries.pop(name)
        self._budget.add(entry.nbytes)
        return self._count_if_empty(entry)

    def _count_if_empty(self, array: NDArray[Any]) -> NDArray[Any]:
        if not array.size:
            self._budget.imply(ITEM_BYTES * math.prod(filter(None, array.shape)))
        return array

    def _read_bytearray(self, name: str) -> bytearray:
        return bytearray(self._take(name).tobytes())

    def _read_tensor(self, name: str, requires_grad: bool) -> Tensor:
        if name in self._tensors:
            tensor: Tensor = self._repeat(*self._tensors[name])
        else:
            start = self._budget.open()
            tensor = _container.to_tensor(self._take(name))
            self._tensors[name] = tensor, self._budget.close(start)
        return tensor.detach().requires_grad_(requires_grad)

    def _read_parameter(self, name: str, requires_grad: bool) -> Tensor:
        parameter: Tensor = emery.nn.Parameter(self._read_tensor(name, False), requires_grad)
        return parameter

    def _read_array(self, name: str) -> NDArray[Any]:
        if (array := self._take(name)).dtype.names:
            raise ValueError(f"{name!r} is bfloat16, which only a tensor can be")
        return array

    def _read_raw_array(self, dtype: str, shape: list[int], name: str) -> NDArray[Any]:
        return self._count_if_empty(_from_bytes(dtype, self._read_bytearray(name)).reshape(shape))

    def _read_object_array(self, kind: str, shape: list[int], items: list[Any]) -> NDArray[Any]:
        self._budget.add(ITEM_BYTES * len(items))
        array = np.fromiter(map(self.decode, items), object, len(items)).reshape(shape)
        self._count_if_empty(array)
        return array.astype("T") if kind == "T" else array

    def _read_sparse(self, name: str, shape: list[int], *parts: Any) -> Any:
        from scipy import sparse

        if name not in _classes.SPARSE:
            raise ValueError(f"it holds a sparse matrix of the unknown kind {name!r}")
        data, indices, starts = arrays = list(map(self.decode, parts))
        if not all(type(array) is np.ndarray and array.ndim == 1 for array in arrays):
            raise ValueError("a sparse matrix must be made of three vectors")
        matrix = getattr(sparse, name)((data, indices, starts), tuple(shape))
        self._budget.imply(max(matrix.shape))
        matrix.check_format(full_check=True)  # SciPy indexes with the arrays unchecked.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # Its check skips this if all is zero.
            raise ValueError("a sparse matrix's rows or columns overlap")
        return matrix

    def _read_masked_array(self, data: Any, mask: Any, fill: Any = None) -> Any:
        return np.ma.MaskedArray(self.decode(data), self.decode(mask), fill_value=self.decode(fill))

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
        arguments, options = self.decode(arguments), self.decode(options)
        if not _classes.are_numbers(*arguments, *options.values()):
            raise ValueError(f"the arguments of the distribution {name!r} must be numbers")
        return family(*arguments, **options)

    def _read_generator(self, state: Any) -> emery.Generator:
        generator = emery.Generator()
        generator.set_state(self.decode(state))
        return generator

    def _read_random_state(self, node: Any) -> np.random.RandomState:
        random = np.random.RandomState()
        random.set_state(check_random_state(self.decode(node)))
        return random

    def _read_estimator(self, name: str, params: Any, fitted: Any, output: Any = None) -> Any:
        kind = _classes.find_class(name, _classes.ESTIMATORS)
        estimator = _classes.rebuild(kind, self.decode(params), dict(self.decode(fitted)))
        return estimator if output is None else estimator.set_output(transform=output)

    def _read_model(self, name: str, arguments: Any, state: Any, modes: list[bool]) -> Any:
        kind = _classes.find_class(name, _classes.MODELS)
        return kind._from_saved_parts(self.decode(arguments), dict(self.decode(state)), modes)

    def _read_pickle(self, kind: str, name: str) -> Any:
        if not self._trusted:
            raise PickledPartError(
                f"{self._who} holds a pickled {kind!s:.200}, and unpickling can run any code; "
                "if you trust the file, pass weights_only=False"
            )
        decode = self.decode

        class Unpickler(pickle.Unpickler):
            def persistent_load(self, node: Any) -> Any:
                return decode(node)

        return Unpickler(io.BytesIO(self._take(name).tobytes())).load()


def check_random_state(state: Any) -> Any:
    """The saved state of one of NumPy's generators, which index with its position unchecked."""
    match state:
        case {"bit_generator": "Philox"}:
            position, end = state["buffer_pos"], _PHILOX_WORDS
        case {"bit_generator": "MT19937"}:
            position, end = state["state"]["pos"], _MT19937_WORDS
        case {"bit_generator": str()}:
            return state
        case _:  # The older form, a sequence.
            position, end = state[2], _MT19937_WORDS
    if type(position) is not int or not 0 <= position <= end:
        raise ValueError("a random generator's position lies outside its state")
    return state


def _plain_dtype(text: str) -> np.dtype[Any]:
    if not _DTYPE_TEXT.fullmatch(text):
        raise ValueError(f"it names the dtype {text!r}, which is never saved")
    return np.dtype(text)


def _from_bytes(dtype: str, data: bytearray) -> NDArray[Any]:
    array = np.frombuffer(data, _plain_dtype(dtype))
    if array.dtype.kind == "U" and (array.view(f"{array.dtype.str[0]}u4") > sys.maxunicode).any():
        raise ValueError("a string holds something that is not a character")
    if array.dtype == bool:
        return array.view(np.uint8).astype(bool)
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
