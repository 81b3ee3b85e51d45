"""Making tensors from other objects and the reverse; casts, devices, pickling and copying."""

from __future__ import annotations

import copy
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core, _types
from emery._core import Tensor
from emery._tensor.attach import attribute, method, method_named
from emery._types import CPU, Size, require_cpu

if TYPE_CHECKING:
    from numpy.typing import NDArray


def as_tensor(
    data: Any, dtype: _types.dtype | None = None, device: _types.device | str | None = None
) -> Tensor:
    """`data` as a tensor, sharing its memory and history where that is possible.

    >>> array = np.zeros(2, np.float32)
    >>> emery.as_tensor(array)[0] = 1
    >>> array
    array([1., 0.], dtype=float32)
    """
    require_cpu(device)
    if isinstance(data, np.ndarray):
        data = _core.share_or_copy(data)
    elif not isinstance(data, Tensor):
        return _core.tensor(data, dtype=dtype)
    return data if dtype is None else _core.cast(data, dtype)


def from_dlpack(ext_tensor: Any) -> Tensor:
    """A tensor on the memory of any CPU array that has `__dlpack__`, such as PyTorch's."""
    return _core.from_numpy(np.from_dlpack(ext_tensor))


def is_tensor(obj: object) -> bool:
    """Whether `obj` is a `Tensor`."""
    return isinstance(obj, Tensor)


def _construct(element_type: _types.dtype, args: tuple[Any, ...]) -> Tensor:
    """The arguments of `Tensor(...)` are either sizes or one collection of values."""
    if len(args) == 1 and not isinstance(args[0], numbers.Integral | Size):
        if isinstance(args[0], float):
            raise TypeError("Tensor: needs sizes or a sequence, but got a float; use tensor()")
        return as_tensor(args[0], element_type)
    return _core.empty(*(args or (0,)), dtype=element_type)


@method
def __new__(cls: type[Tensor], *args: Any, device: Any = None) -> Tensor:
    require_cpu(device)
    keeps_type = len(args) == 1 and isinstance(args[0], Tensor)
    made = args[0].view_as(args[0]) if keeps_type else _construct(_core.get_default_dtype(), args)
    return made if cls is Tensor else _core.make_subclass(cls, made)


class TypedTensor:
    """A constructor such as `FloatTensor`, which `isinstance` and `Tensor.type` also accept."""

    def __init__(self, name: str, element_type: _types.dtype) -> None:
        self.name = f"emery.{name}Tensor"
        self.dtype = element_type
        _TYPED[element_type] = self

    def __call__(self, *args: Any, device: Any = None) -> Tensor:
        require_cpu(device)
        return _construct(self.dtype, args)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, Tensor) and instance.dtype is self.dtype

    def __or__(self, other: Any) -> Any:
        """For annotations such as `LongTensor | None`."""
        return Tensor | other

    __ror__ = __or__

    def __repr__(self) -> str:
        return self.name


_TYPED: dict[_types.dtype, TypedTensor] = {}
BoolTensor = TypedTensor("Bool", _types.dtype.bool)
ByteTensor = TypedTensor("Byte", _types.dtype.uint8)
CharTensor = TypedTensor("Char", _types.dtype.int8)
ShortTensor = TypedTensor("Short", _types.dtype.int16)
IntTensor = TypedTensor("Int", _types.dtype.int32)
LongTensor = TypedTensor("Long", _types.dtype.int64)
HalfTensor = TypedTensor("Half", _types.dtype.float16)
BFloat16Tensor = TypedTensor("BFloat16", _types.dtype.bfloat16)
FloatTensor = TypedTensor("Float", _types.dtype.float32)
DoubleTensor = TypedTensor("Double", _types.dtype.float64)


def set_default_tensor_type(t: TypedTensor | str) -> None:
    """The older spelling of `set_default_dtype`."""
    _core.set_default_dtype(_core.empty(0).type(t).dtype)


def requested_dtype(args: tuple[Any, ...], dtype: Any, device: Any) -> _types.dtype | None:
    """The dtype that the arguments of a `to` call ask for. Any device must be the CPU."""
    for argument in args:
        if isinstance(argument, (_types.device, str)):  # The commonest, and the quickest to test.
            require_cpu(argument)
        elif isinstance(argument, (_types.dtype, type)):
            dtype = argument
        elif isinstance(argument, Tensor):
            dtype = argument.dtype
        elif not isinstance(argument, bool):
            require_cpu(argument)
    if device is not None:
        require_cpu(device)
    return dtype  # type: ignore[no-any-return]


@method
def to(
    self: Tensor,
    *args: Any,
    dtype: _types.dtype | None = None,
    device: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """This tensor with another dtype. Takes a dtype, a device (the CPU), both, or a tensor."""
    dtype = requested_dtype(args, dtype, device)
    result = self if dtype is None else _core.cast(self, dtype)
    if copy and result is self:
        return result.clone(memory_format=memory_format)
    repacks = result is not self and _types.asks_for_contiguous(memory_format)
    return result.contiguous() if repacks else result


@method_named("type")
def _type(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of this tensor's type, or the tensor converted to the given one."""
    if dtype is None:
        return _TYPED[self.dtype].name
    if isinstance(dtype, str):
        named = (typed for typed in _TYPED.values() if typed.name[5:] == dtype[5:])
        dtype = next(named, dtype)
    return _core.cast(
        self, _core.get_default_dtype() if dtype is Tensor else getattr(dtype, "dtype", dtype)
    )


@method
def new(self: Tensor, *args: Any, device: Any = None) -> Tensor:
    """Like `Tensor(...)`, with this tensor's dtype."""
    return _TYPED[self.dtype](*args, device=device)


@method
def cpu(self: Tensor) -> Tensor:
    """The tensor itself, which is always on the CPU."""
    return self


@method
def cuda(self: Tensor, device: Any = None, non_blocking: bool = False) -> Tensor:
    """Raises an error, since Emery runs only on the CPU."""
    return self.to("cuda")


@method
def pin_memory(self: Tensor) -> Tensor:
    """The tensor itself: there is no device to pin memory for."""
    return self


@attribute
def device(self: Tensor) -> _types.device:
    """Always the CPU."""
    return CPU


def _never(self: Tensor) -> bool:
    """Always False: tensors are dense, and on the CPU."""
    return False


for _name in ("is_cuda", "is_meta", "is_mps", "is_sparse"):
    setattr(Tensor, _name, property(_never))


@attribute
def is_cpu(self: Tensor) -> bool:
    """Always True."""
    return True


@method
def is_complex(self: Tensor) -> bool:
    """Always False: there are no complex dtypes."""
    return False


@method
def get_device(self: Tensor) -> int:
    """Always -1, which stands for the CPU."""
    return -1


@attribute
def layout(self: Tensor) -> _types.layout:
    """Always `strided`."""
    return _types.layout.strided


@attribute
def itemsize(self: Tensor) -> int:
    """The bytes in one element."""
    return self.element_size()


@attribute
def nbytes(self: Tensor) -> int:
    """The bytes in all the elements."""
    return self.numel() * self.element_size()


@method
def __iter__(self: Tensor) -> Iterator[Tensor]:
    if self.ndim == 0:
        raise TypeError("a tensor with no dimensions cannot be iterated over")
    # Unbinding joins the rows' gradients in one step, but makes all the rows at once.
    return iter(self.unbind()) if self.requires_grad else map(self.__getitem__, range(len(self)))


@method
def __reversed__(self: Tensor) -> Tensor:
    return self.flip(0) if self.ndim else self


@method
def __contains__(self: Tensor, element: Tensor | float) -> bool:
    return bool(_core.eq(self, element).any())


# NumPy's operators then leave `array + tensor` to the tensor.
Tensor.__array_priority__ = 1000


@method
def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
    return np.asarray(self.numpy(), dtype, copy=copy)


@method
def __array_wrap__(
    self: Tensor, array: Any, context: Any = None, return_scalar: bool = False
) -> Tensor:
    return _core.share_or_copy(np.asarray(array))


@method
def __dlpack__(self: Tensor, **options: Any) -> Any:
    if self.requires_grad:
        raise BufferError("a tensor that requires grad cannot be exported; use tensor.detach()")
    return self.numpy().__dlpack__(**options)


@method
def __dlpack_device__(self: Tensor) -> tuple[int, int]:
    return (1, 0)


def _rebuild(cls: type[Tensor], array: Any, dtype: _types.dtype, requires_grad: bool) -> Tensor:
    tensor: Tensor = _core.make_subclass(cls, _core.tensor(array, dtype=dtype), requires_grad)
    return tensor


@method
def __reduce_ex__(self: Tensor, protocol: Any) -> tuple[Any, ...]:
    values = self.detach()
    array = (values.float() if self.dtype is _types.dtype.bfloat16 else values).numpy()
    return _rebuild, (type(self), array, self.dtype, self.requires_grad), self.__dict__ or None


@method
def __copy__(self: Tensor) -> Tensor:
    twin: Tensor = _core.make_subclass(type(self), self, self.requires_grad)
    twin.__dict__.update(self.__dict__)
    return twin


@method
def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only leaf tensors can be copied; use tensor.detach() first")
    twin: Tensor = _core.make_subclass(type(self), self.detach().clone(), self.requires_grad)
    memo[id(self)] = twin
    twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
    if self.grad is not None and type(self) is Tensor:
        twin.grad = self.grad.detach().clone()
    return twin
