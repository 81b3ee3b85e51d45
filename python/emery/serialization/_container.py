"""Named arrays in a safetensors file: a header's length, the header in JSON, and their bytes.

The safetensors package handles file objects and bfloat16 only through copies of the whole file, so
this module moves the bytes straight between the file and the arrays.
"""

from __future__ import annotations

import io
import json
import math
import zlib
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

import emery
from emery import Tensor

if TYPE_CHECKING:
    from numpy.typing import NDArray

Entry: TypeAlias = "NDArray[Any]"

# NumPy has no bfloat16, so its bits travel under a dtype that nothing else here has.
_BFLOAT16 = np.dtype([("bfloat16", "<u2")])
DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": _BFLOAT16,
}
_CODES = {dtype: code for code, dtype in DTYPES.items()}
METADATA = "__metadata__"
CHECKSUM = "emery.checksum"
_LENGTH_BYTES = 8
_MOST_DIMENSIONS = 64
_PAGE_WORDS = 512
_TRANSFER_BYTES = 1 << 20  # Bounds the copies that a compressing file object makes.
_WIDENED_AT_ONCE = 1 << 16  # bfloat16 values pass through float32 in blocks that stay in cache.
_PYTORCH_MAGICS = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")  # Its zip format, and its older pickle.


class _Slot(NamedTuple):
    """An entry as the header describes it. Its offsets count from the header's end."""

    name: str
    dtype: np.dtype[Any]
    shape: list[int]
    start: int
    end: int


class Contents(NamedTuple):
    entries: dict[str, Entry]
    metadata: dict[str, str]
    size: int


def is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether `dtype.str` describes it fully, and its elements hold no pointers."""
    return dtype.kind in "biufcmMSU"


def from_tensor(tensor: Tensor) -> Entry:
    if tensor.dtype is not emery.bfloat16:
        return tensor.detach().numpy()
    bits = tensor.detach().float().numpy().view(np.uint32) >> 16
    return np.asarray(bits, np.uint16).view(_BFLOAT16)


def to_tensor(entry: Entry) -> Tensor:
    if entry.dtype != _BFLOAT16:
        return emery.as_tensor(entry)
    bits = entry.view(np.uint16).ravel()
    tensor = emery.empty(len(bits), dtype=emery.bfloat16)
    for start in range(0, len(bits), _WIDENED_AT_ONCE):
        block = slice(start, start + _WIDENED_AT_ONCE)
        tensor[block] = emery.as_tensor((bits[block].astype(np.uint32) << 16).view(np.float32))
    return tensor.view(entry.shape).detach()


def write(file: IO[bytes], entries: dict[str, Entry], metadata: dict[str, str]) -> None:
    """Write the header and then each entry, from its own memory if that is row-major."""
    # Hugging Face's loaders refuse metadata that does not name a tensor layout.
    metadata = {"format": "pt", **metadata}
    digests = {name: _digest(_bytes_of(entry)) for name, entry in entries.items()}
    metadata[CHECKSUM] = _checksum(entries, digests, metadata)
    header: dict[str, Any] = {METADATA: metadata}
    # With the widest elements first, every entry is aligned for readers that map the file.
    names, end = sorted(entries, key=lambda name: -entries[name].itemsize), 0
    for name in names:
        entry = entries[name]
        start, end = end, end + entry.nbytes
        code = _CODES[entry.dtype]
        header[name] = {"dtype": code, "shape": entry.shape, "data_offsets": (start, end)}
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    _write_all(file, memoryview(len(text).to_bytes(_LENGTH_BYTES, "little") + text))
    for name in names:
        if _write_all(file, _bytes_of(entries[name])) != digests[name]:
            raise RuntimeError(
                f"save: {name!r} changed while it was being written, so the file would fail its "
                "checksum; save a copy of what another thread is changing"
            )


def read(file: IO[bytes], who: str) -> Contents:
    """A file's entries and metadata. Every size is checked against the bytes that are there."""
    if not (hasattr(file, "seekable") and file.seekable()):
        file = io.BytesIO(file.read())
    origin = file.tell()
    _check_start(start := file.read(_LENGTH_BYTES + 1), who)
    file.seek(0, io.SEEK_END)
    size = file.tell() - origin - _LENGTH_BYTES
    file.seek(origin + _LENGTH_BYTES)
    try:
        header_size = int.from_bytes(start[:_LENGTH_BYTES], "little")
        if header_size > size:
            raise ValueError(f"its header needs {header_size:,} bytes, but only {size:,} follow")
        header = json.loads(file.read(header_size))
        metadata = dict(header.pop(METADATA, None) or {})
        if not all(isinstance(text, str) for pair in metadata.items() for text in pair):
            raise ValueError("its metadata must be strings")
        slots = [_slot(name, fields) for name, fields in header.items()]
        slots.sort(key=lambda slot: (slot.start, slot.end))
        _check_tiling(slots, size - header_size)
        entries, digests = {}, {}
        for slot in slots:
            entries[slot.name], digests[slot.name] = _read_entry(file, slot, CHECKSUM in metadata)
        if CHECKSUM in metadata and metadata[CHECKSUM] != _checksum(entries, digests, metadata):
            raise ValueError(f"it has changed since it was saved, and fails its {CHECKSUM}")
    except NotImplementedError as error:
        raise ValueError(f"{who}: {error!s:.500}") from None
    except (RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"{who} is truncated or damaged: {error!s:.500}") from None
    return Contents({name: entries[name] for name in header}, metadata, size)


def _check_start(start: bytes, who: str) -> None:
    if start[_LENGTH_BYTES:] == b"{":
        return
    if start.startswith(_PYTORCH_MAGICS):
        raise ValueError(
            f"{who} looks like a file from torch.save, which Emery does not read; convert its "
            "state dict with safetensors.torch.save_file(torch.load('old.pt'), 'new.safetensors')"
        )
    if len(start) <= _LENGTH_BYTES:
        raise ValueError(f"{who} is truncated: it has only {len(start)} bytes")
    raise ValueError(f"{who} is neither an Emery nor a safetensors file: it starts with {start!r}")


def _slot(name: str, fields: Any) -> _Slot:
    match fields:
        case {"dtype": str(code), "shape": [*shape], "data_offsets": [int(start), int(end)]}:
            if code not in DTYPES:
                raise NotImplementedError(
                    f"{name!r} has dtype {code}, but Emery reads {', '.join(DTYPES)}"
                )
            is_shape = all(type(size) is int and size >= 0 for size in shape)
            is_shape &= len(shape) <= _MOST_DIMENSIONS
            if is_shape and math.prod(shape) * DTYPES[code].itemsize == end - start:
                return _Slot(name, DTYPES[code], shape, start, end)
    raise ValueError(f"{name!r} lacks a dtype, shape and offsets that agree: {fields}")


def _check_tiling(slots: list[_Slot], size: int) -> None:
    end = 0
    for slot in slots:
        if slot.start != end:
            raise ValueError(f"{slot.name!r} starts at byte {slot.start:,}, and not at {end:,}")
        end = slot.end
    if end != size:
        raise ValueError(f"its tensors need exactly {end:,} bytes, but it has {size:,}")


def _read_entry(file: Any, slot: _Slot, is_checked: bool) -> tuple[Entry, int]:
    """The entry and, if it `is_checked`, its digest."""
    array, digest = np.empty(slot.shape, slot.dtype), 0
    for block in _blocks(_bytes_of(array)):
        rest = block
        while rest:
            if not (count := file.readinto(rest)):
                raise ValueError(f"it ends inside {slot.name!r}")
            rest = rest[count:]
        if is_checked:  # While the block is in the cache.
            digest = _digest(block, digest)
    if array.dtype == bool:  # Kernels count on every boolean being 0 or 1.
        np.not_equal(array.view(np.uint8), 0, out=array)
    return array, digest


def _digest(data: memoryview, earlier: int = 0) -> int:
    """The CRC-32 of the 64-bit sum of each whole page, followed by the remaining bytes.

    A CRC of every byte would take longer than reading them.
    """
    pages = len(data) // (8 * _PAGE_WORDS)
    if pages:
        words = np.frombuffer(data, "<u8", pages * _PAGE_WORDS).reshape(pages, _PAGE_WORDS)
        earlier = zlib.crc32(words.sum(axis=1).data, earlier)
    return zlib.crc32(data[8 * _PAGE_WORDS * pages :], earlier)


def _checksum(entries: dict[str, Entry], digests: dict[str, int], metadata: dict[str, str]) -> str:
    """Covers what a file means, so it survives another program's layout of the same entries."""
    checksum = 0
    for key in sorted(metadata.keys() - {CHECKSUM}):
        checksum = zlib.crc32(f"{key}={metadata[key]}\n".encode(errors="replace"), checksum)
    for name, entry in sorted(entries.items()):
        line = f"{name}={_CODES[entry.dtype]}{list(entry.shape)}{digests[name]}\n"
        checksum = zlib.crc32(line.encode(errors="replace"), checksum)
    return f"{checksum:08x}"


def _write_all(file: IO[bytes], data: memoryview) -> int:
    """Returns the digest of the data as they were just after being written."""
    digest = 0
    for block in _blocks(data):
        rest = block
        while rest:
            # An unbuffered file may take only a part, and a home-made one may report nothing.
            rest = rest[file.write(rest) or len(rest) :]
        digest = _digest(block, digest)
    return digest


def _blocks(data: memoryview) -> list[memoryview]:
    return [data[start : start + _TRANSFER_BYTES] for start in range(0, len(data), _TRANSFER_BYTES)]


def _bytes_of(array: Entry) -> memoryview:
    return array.ravel().view(np.uint8).data
