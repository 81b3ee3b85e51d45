"""Named arrays in a safetensors file."""

from __future__ import annotations

import json
from typing import IO, TYPE_CHECKING, Any, TypeAlias

import numpy as np
import safetensors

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
_LENGTH_BYTES = 8
_PYTORCH_MAGICS = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")  # Its zip format, and its older pickle.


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
    bits = entry.view(np.uint16).astype(np.uint32) << 16
    return emery.as_tensor(np.asarray(bits).view(np.float32), emery.bfloat16)


def pack(entries: dict[str, Entry], metadata: dict[str, str]) -> bytes:
    # safetensors takes bare addresses, so the arrays must be row-major and outlive the call.
    arrays = {name: np.asarray(entry, order="C") for name, entry in entries.items()}
    specs = {
        name: safetensors.TensorSpec(
            dtype="bfloat16" if array.dtype == _BFLOAT16 else array.dtype.name,
            shape=array.shape,
            data_ptr=array.ctypes.data,
            data_len=array.nbytes,
        )
        for name, array in arrays.items()
    }
    # Hugging Face's loaders refuse metadata that does not name a tensor layout.
    return safetensors.serialize(specs, {"format": "pt", **metadata})


def unpack(file: IO[bytes], who: str) -> tuple[dict[str, Entry], dict[str, str]]:
    """A file's entries and metadata. Every size is checked against the bytes that are there."""
    start = file.read(_LENGTH_BYTES + 1)
    _check_start(start, who)
    content = start + file.read()
    try:
        parts = dict(safetensors.deserialize(content))  # type: ignore[no-untyped-call]
    except safetensors.SafetensorError as error:
        raise ValueError(f"{who} is truncated or damaged: {error}") from None
    header_end = _LENGTH_BYTES + int.from_bytes(start[:_LENGTH_BYTES], "little")
    header = json.loads(content[_LENGTH_BYTES:header_end])
    metadata = header.pop("__metadata__", None) or {}
    return {name: _entry(parts[name], f"{who}: {name!r}") for name in header}, metadata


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


def _entry(part: dict[str, Any], who: str) -> Entry:
    if part["dtype"] not in DTYPES:
        raise ValueError(f"{who} has dtype {part['dtype']}, but Emery reads {', '.join(DTYPES)}")
    try:
        array = np.frombuffer(part["data"], DTYPES[part["dtype"]]).reshape(part["shape"])
    except ValueError:
        raise ValueError(f"{who} has the impossible shape {part['shape']}") from None
    if array.dtype == bool:  # Kernels count on every boolean being 0 or 1.
        np.not_equal(array.view(np.uint8), 0, out=array)
    return array
