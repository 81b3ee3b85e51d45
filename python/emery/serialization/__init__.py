"""`emery.save` and `emery.load`. docs/saved-files.md describes the format."""

from __future__ import annotations

import contextlib
import json
import os
from typing import IO, Any, TypeAlias

import numpy as np

from emery._files import replacing
from emery._types import device, require_cpu
from emery.serialization import _container
from emery.serialization._decoder import Decoder
from emery.serialization._encoder import Encoder

__all__ = ["FORMAT_VERSION", "load", "save"]

File: TypeAlias = str | os.PathLike[str] | IO[bytes]

FORMAT_VERSION = 1
_VERSION = "emery.version"
_STRUCTURE = "emery.structure"
# Other readers refuse a header of over 100 MB, so a long structure is stored as a byte tensor.
_LONGEST_INLINE_STRUCTURE = 8 << 20
_SIGNS_OF_DAMAGE = ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError


def save(obj: Any, f: File) -> None:
    """Write `obj` to a path or a binary file object, in the safetensors format.

    Tensors, arrays, plain Python values, containers of these, and Emery's estimators and ready
    models are stored as data. Any other part is pickled, and then loads only with
    `weights_only=False`. If writing to a path fails, the file that was there stays whole.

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
        weights_only: Unless this is False, no code from the file runs, and a file with pickled
            parts raises `pickle.UnpicklingError`.
        mmap: Has no effect; the values are always read into memory.

    A damaged file, or one from a newer Emery, raises ValueError.
    """
    if isinstance(map_location, str | device):
        require_cpu(map_location)
    opened = open(f, "rb") if isinstance(f, str | os.PathLike) else _borrow("load", f, "read")  # noqa: SIM115
    with opened as file:
        who = f"load: {getattr(file, 'name', 'the file')}"
        entries, metadata = _container.read(file, who)
    if _VERSION not in metadata:
        return {name: _container.to_tensor(entries.pop(name)) for name in list(entries)}
    if metadata[_VERSION] != str(FORMAT_VERSION):
        raise ValueError(
            f"{who} has format version {metadata[_VERSION]}, but this Emery reads versions up to "
            f"{FORMAT_VERSION}; upgrade Emery"
        )
    decoder = Decoder(entries, who, trusted=weights_only is False)
    try:
        return decoder.decode(
            json.loads(metadata.get(_STRUCTURE) or decoder.take_bytes(_STRUCTURE))
        )
    except _SIGNS_OF_DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{who} is damaged: {cause}") from error


def _borrow(who: str, file: IO[bytes], method: str) -> contextlib.nullcontext[IO[bytes]]:
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"{who}: needs a path or a binary file, but got {type(file).__name__}")
    return contextlib.nullcontext(file)
