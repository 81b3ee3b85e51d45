"""`emery.save` and `emery.load`. docs/saved-files.md describes the format."""

from __future__ import annotations

import contextlib
import json
import math
import os
from collections.abc import Iterator
from typing import IO, Any, TypeAlias

import numpy as np

from emery._files import replacing
from emery._types import device, require_cpu
from emery.serialization import _container
from emery.serialization._budget import Budget, OverBudgetError
from emery.serialization._decoder import Decoder, PickledPartError
from emery.serialization._decoder import check_random_state as check_random_state
from emery.serialization._encoder import Encoder
from emery.serialization._encoder import find_pickled as find_pickled

__all__ = ["FORMAT_VERSION", "load", "save"]

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

FORMAT_VERSION = 1
_VERSION = "emery.version"
_STRUCTURE = "emery.structure"
# Other readers refuse a header of over 100 MB, so a long structure is stored as a byte tensor.
_LONGEST_INLINE_STRUCTURE = 8 << 20
_LONGEST_CAUSE = 500  # A cause may quote the file.


def save(obj: Any, f: File) -> None:
    """Write `obj` to a path or a binary file object, in the safetensors format.

    Tensors, arrays, plain Python values, containers of these, and Emery's estimators and ready
    models are stored as data. Any other part is pickled, as is an estimator whose parameters no
    longer agree with its fit, and then loads only with `weights_only=False`. If writing to a path
    fails, the file that was there stays whole.

    >>> import io
    >>> file = io.BytesIO()
    >>> emery.save({"step": 3, "weight": emery.ones(2)}, file)
    >>> emery.load(io.BytesIO(file.getvalue()))
    {'step': 3, 'weight': tensor([1., 1.])}
    """
    opened = replacing(f) if isinstance(f, str | os.PathLike) else _borrow("save", f, "write")
    encoder = Encoder(reserved=_STRUCTURE)
    structure = json.dumps(encoder.encode(obj), separators=(",", ":"), allow_nan=False)
    metadata = {_VERSION: str(FORMAT_VERSION)}
    if len(structure) <= _LONGEST_INLINE_STRUCTURE:
        metadata[_STRUCTURE] = structure
    else:
        encoder.entries[_STRUCTURE] = np.frombuffer(structure.encode(), np.uint8)
    with opened as file:
        _container.write(file, encoder.entries, metadata)


def load(
    f: File, map_location: Any = None, *, weights_only: bool | None = True, mmap: bool | None = None
) -> Any:
    """Read what `save` wrote, or any other safetensors file as a dict of tensors.

    Args:
        f: A path or a binary file object.
        map_location: Everything loads on the CPU, and naming another device is an error.
        weights_only: Unless this is False, no code from the file runs, and loading takes time
            and memory in proportion to the file's size.
        mmap: Has no effect; the values are always read into memory.

    A file that is damaged, is from a newer Emery or needs `weights_only=False` raises ValueError.
    For one with pickled parts, that error is also a `pickle.UnpicklingError`.
    """
    if isinstance(map_location, str | device):
        require_cpu(map_location)
    return _load(f, trusted=weights_only is False, is_strict=False)


def load_state(f: File) -> Any:
    """`load` for plain data that Emery itself goes on to walk, and which so must be finite."""
    return _load(f, trusted=False, is_strict=True)


@contextlib.contextmanager
def blaming(fault: str, *unless: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong while a file's values are put to use into a ValueError.

    They reach NumPy, SciPy and many constructors, so the kinds of error cannot be listed.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, (ImportError, MemoryError, *unless)):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{fault}: {cause[:_LONGEST_CAUSE]}") from error


def _load(f: File, trusted: bool, is_strict: bool) -> Any:
    opened = open(f, "rb") if isinstance(f, str | os.PathLike) else _borrow("load", f, "read")  # noqa: SIM115
    with opened as file:
        who = f"load: {getattr(file, 'name', 'the file')}"
        entries, metadata, size = _container.read(file, who)
    if _VERSION not in metadata:
        with blaming(f"{who} holds a tensor that Emery cannot"):
            return {name: _container.to_tensor(entries.pop(name)) for name in list(entries)}
    if metadata[_VERSION] != str(FORMAT_VERSION):
        raise ValueError(
            f"{who} has format version {metadata[_VERSION]:.20}, but this Emery reads versions up "
            f"to {FORMAT_VERSION}; upgrade Emery"
        )
    decoder = Decoder(entries, who, Budget(math.inf if trusted else size, is_strict), trusted)
    try:
        with blaming(f"{who} is damaged", OverBudgetError, PickledPartError):
            structure = metadata.get(_STRUCTURE) or entries.pop(_STRUCTURE).tobytes()
            return decoder.decode(json.loads(structure))
    except OverBudgetError as error:
        raise ValueError(f"{who} {error}; if you trust the file, pass weights_only=False") from None


def _borrow(who: str, file: IO[bytes], method: str) -> contextlib.nullcontext[IO[bytes]]:
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"{who}: needs a path or a binary file, but got {type(file).__name__}")
    return contextlib.nullcontext(file)
