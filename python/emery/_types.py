"""The small value types that tensors describe themselves with. The extension imports these."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, SupportsIndex, TypeAlias, overload

Ints: TypeAlias = int | Sequence[int]


class dtype(enum.Enum):
    """The type of a tensor's elements."""

    bool = "bool"
    uint8 = "uint8"
    int8 = "int8"
    int16 = "int16"
    int32 = "int32"
    int64 = "int64"
    float16 = "float16"
    bfloat16 = "bfloat16"
    float32 = "float32"
    float64 = "float64"

    def __init__(self, name: str) -> None:
        self.is_floating_point = "float" in name
        self.is_signed = name not in ("bool", "uint8")
        self.itemsize = int("".join(filter(str.isdigit, name)) or 8) // 8

    def __repr__(self) -> str:
        return f"emery.{self.name}"

    __str__ = __repr__
    __hash__ = object.__hash__


class finfo:
    """The limits of a floating-point dtype."""

    def __init__(self, type: dtype = dtype.float32) -> None:
        if not type.is_floating_point:
            raise TypeError(f"finfo: needs a floating-point dtype, but got {type}; use iinfo")
        self.bits = 8 * type.itemsize
        exponent_bits = {dtype.float16: 5, dtype.float64: 11}.get(type, 8)
        largest_exponent = 2 ** (exponent_bits - 1) - 1
        self.eps = 2.0 ** (exponent_bits + 1 - self.bits)
        self.max = (2 - self.eps) * 2.0**largest_exponent
        self.min = -self.max
        self.resolution = 10.0 ** math.ceil(math.log10(self.eps))
        self.tiny = self.smallest_normal = 2.0 ** (1 - largest_exponent)


class iinfo:
    """The limits of an integer dtype."""

    def __init__(self, type: dtype) -> None:
        if type.is_floating_point or type is dtype.bool:
            raise TypeError(f"iinfo: needs an integer dtype, but got {type}")
        self.bits = 8 * type.itemsize
        self.min = -(2 ** (self.bits - 1)) if type.is_signed else 0
        self.max = self.min + 2**self.bits - 1


class memory_format(enum.Enum):
    """Accepted wherever PyTorch takes one. Emery's kernels choose their own layout."""

    contiguous_format = enum.auto()
    channels_last = enum.auto()
    preserve_format = enum.auto()


def asks_for_contiguous(format: object) -> bool:
    return format is memory_format.contiguous_format


class layout(enum.Enum):
    """How elements are stored. Emery has no sparse layouts."""

    strided = enum.auto()


class Size(tuple[int, ...]):
    """The shape of a tensor."""

    __slots__ = ()

    def numel(self) -> int:
        return math.prod(self)

    def __add__(self, other: tuple[Any, ...]) -> Size:
        return Size((*self, *other)) if isinstance(other, tuple) else NotImplemented

    def __repr__(self) -> str:
        return f"emery.Size({list(self)})"

    if TYPE_CHECKING:  # The extension supplies this method.

        @overload
        def __getitem__(self, key: SupportsIndex) -> int: ...
        @overload
        def __getitem__(self, key: slice) -> Size: ...
        def __getitem__(self, key: Any) -> Any: ...


class device:
    """Where a tensor lives. Any device can be named, but only the CPU can be used.

    >>> emery.device("cuda:1").type
    'cuda'
    """

    __slots__ = ("index", "type")
    _KNOWN = ("cpu", "cuda", "mps", "xpu", "xla", "hip", "meta")

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        name, _, number = (f"cuda:{type}" if isinstance(type, int) else str(type)).partition(":")
        if name not in self._KNOWN or (number and not number.isdigit()):
            raise RuntimeError(f"device: expected a name such as 'cpu', but got {type!r}")
        self.type = name
        self.index = int(number) if number else index

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"


CPU = device("cpu")


def require_cpu(target: str | int | device | None) -> None:
    if not isinstance(target, device):
        if target is None or target == "cpu":
            return
        target = device(target)
    if target.type != "cpu":
        raise RuntimeError(f"Emery runs on the CPU only, so the device '{target}' cannot be used")


class OutOfMemoryError(MemoryError, RuntimeError):
    """A tensor is too large for the memory that is left."""
