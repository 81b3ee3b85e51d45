"""PyTorch's collective calls, on tensors and on objects. Every rank must make the same ones."""

from __future__ import annotations

import enum
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import emery
from emery import Tensor, _core
from emery.distributed._group import resolve
from emery.distributed._world import ProcessGroup

if TYPE_CHECKING:
    from numpy.typing import NDArray

Group: TypeAlias = ProcessGroup | None

_HALVES = emery.float16, emery.bfloat16


class ReduceOp(enum.Enum):
    """How the ranks' values are combined. On bools, SUM and MAX are "or"; PRODUCT and MIN "and"."""

    SUM, AVG, PRODUCT, MIN, MAX, BAND, BOR, BXOR = range(8)


_BITWISE = ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR
_IN_MPI = {"AVG": "SUM", "PRODUCT": "PROD"}
_ON_BOOLS = {"SUM": "LOR", "MAX": "LOR", "BOR": "LOR", "BXOR": "LXOR"}


class Work:
    """What `async_op=True` returns. The call has already finished."""

    def wait(self, timeout: object = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Replace `tensor`, on every rank, by the combination of all the ranks' tensors.

    >>> emery.distributed.init_process_group()
    >>> count = emery.tensor([3])
    >>> emery.distributed.all_reduce(count)
    >>> emery.distributed.destroy_process_group()
    >>> count
    tensor([3])
    """
    world = resolve("all_reduce", group)
    _combine("all_reduce", world, _writable("all_reduce", tensor), op)
    return Work() if async_op else None


def reduce(
    tensor: Tensor,
    dst: int,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """`all_reduce`, but only the tensor of rank `dst` changes."""
    world = resolve("reduce", group)
    is_mine = _is_own_rank("reduce", world, "dst", dst)
    target = _writable("reduce", tensor) if is_mine else _readable("reduce", tensor).clone()
    _combine(f"reduce to rank {dst}", world, target, op)
    return Work() if async_op else None


def broadcast(tensor: Tensor, src: int, group: Group = None, async_op: bool = False) -> Work | None:
    """Copy the tensor of rank `src` into that of every other."""
    world = resolve("broadcast", group)
    is_mine = _is_own_rank("broadcast", world, "src", src)
    tensor = _readable("broadcast", tensor) if is_mine else _writable("broadcast", tensor)
    world.meet(f"broadcast from rank {src} of {_describe(tensor)}")
    copy_from_rank(world, tensor, src)
    return Work() if async_op else None


def barrier(group: Group = None, async_op: bool = False, device_ids: Any = None) -> Work | None:
    """Wait until every rank has called this."""
    resolve("barrier", group).meet("barrier")
    return Work() if async_op else None


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Copy each rank's `tensor` into its entry of `tensor_list`, on every rank."""
    _gather("all_gather", resolve("all_gather", group), tensor_list, tensor)
    return Work() if async_op else None


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """`all_gather` into one tensor, which joins or stacks the ranks' along its first axis."""
    who = "all_gather_into_tensor"
    world, output, part = (
        resolve(who, group),
        _writable(who, output_tensor),
        _readable(who, input_tensor),
    )
    if output.numel() != world.size() * part.numel():
        raise ValueError(
            f"{who}: the output must hold {world.size()} of {_describe(part)}, "
            f"but is {_describe(output)}"
        )
    packed = output.contiguous()
    _gather(who, world, packed.view(world.size(), *part.shape).unbind(), part)
    if packed is not output:
        output.copy_(packed)
    return Work() if async_op else None


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int = 0,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """`all_gather`, but only rank `dst` gives a list and receives the tensors."""
    world = resolve("gather", group)
    if not _is_own_rank("gather", world, "dst", dst):
        gather_list = emery.stack([_readable("gather", tensor)] * world.size()).unbind()
    _gather(f"gather to rank {dst}", world, gather_list, tensor)
    return Work() if async_op else None


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Put each rank's `obj` in its entry of `object_list`, on every rank. It travels by pickle."""
    who = "all_gather_object"
    world = resolve(who, group)
    _check_list(who, world, object_list)[:] = world.gather_objects(who, obj)


def gather_object(
    obj: Any, object_gather_list: list[Any] | None = None, dst: int = 0, group: Group = None
) -> None:
    """`all_gather_object`, but only rank `dst` gives a list and receives the objects."""
    who = "gather_object"
    world = resolve(who, group)
    is_mine = _is_own_rank(who, world, "dst", dst)
    received = _check_list(who, world, object_gather_list) if is_mine else []
    received[:] = world.gather_objects(f"{who} to rank {dst}", obj)


def broadcast_object_list(
    object_list: list[Any], src: int = 0, group: Group = None, device: Any = None
) -> None:
    """Replace the entries of every rank's list by those of rank `src`. They travel by pickle."""
    who = "broadcast_object_list"
    world = resolve(who, group)
    _is_own_rank(who, world, "src", src)
    purpose = f"{who} from rank {src} of length {len(object_list)}"
    object_list[:] = world.broadcast_object(purpose, object_list, src)


def reduce_tensor(
    world: ProcessGroup,
    tensor: Tensor,
    operation: str,
    divisor: int = 1,
    source: Tensor | None = None,
) -> None:
    """Combine `source`, by default `tensor`, into `tensor`, once the ranks have met."""
    packed = _arithmetic(tensor)
    given = None if source is None else _flat(_arithmetic(source))
    world.reduce_array(_flat(packed), operation, divisor, given)
    if packed is not tensor:
        tensor.copy_(packed)


def copy_from_rank(world: ProcessGroup, tensor: Tensor, source: int) -> None:
    """Broadcast in place, once the ranks have met."""
    packed = (tensor.float() if tensor.dtype is emery.bfloat16 else tensor).contiguous()
    world.broadcast_array(_flat(packed), source)
    if packed is not tensor and world.rank() != source:
        tensor.copy_(packed)


def _combine(who: str, world: ProcessGroup, tensor: Tensor, op: ReduceOp) -> None:
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{who}: op must be a ReduceOp, but is {op!r}")
    name = op.name
    if op in _BITWISE if tensor.is_floating_point() else op is ReduceOp.AVG:
        raise TypeError(f"{who}: ReduceOp.{name} is not defined for {tensor.dtype}")
    world.meet(f"{who} ({name}) of {_describe(tensor)}")
    is_bool = tensor.dtype is emery.bool
    operation = _ON_BOOLS.get(name, "LAND") if is_bool else _IN_MPI.get(name, name)
    reduce_tensor(world, tensor, operation, world.size() if op is ReduceOp.AVG else 1)


def _gather(who: str, world: ProcessGroup, outputs: Any, tensor: Tensor) -> None:
    targets = [_writable(who, output) for output in _check_list(who, world, outputs)]
    tensor, own = _readable(who, tensor), targets[world.rank()]
    if (own.dtype, own.numel()) != (tensor.dtype, tensor.numel()):
        raise ValueError(
            f"{who}: this rank's output must match its input, {_describe(tensor)}, "
            f"but is {_describe(own)}"
        )
    own.copy_(tensor.reshape(own.shape))
    for source, target in enumerate(targets):
        world.meet(f"{who} of {_describe(target)} from rank {source}")
        copy_from_rank(world, target, source)


def _check_list(who: str, world: ProcessGroup, entries: Any) -> Any:
    if not isinstance(entries, list | tuple) or len(entries) != world.size():
        found = len(entries) if isinstance(entries, list | tuple) else type(entries).__name__
        raise ValueError(
            f"{who}: needs a list of {world.size()}, one for each rank, but got {found}"
        )
    return entries


def _is_own_rank(who: str, world: ProcessGroup, name: str, rank: int) -> bool:
    if not 0 <= operator.index(rank) < world.size():
        raise ValueError(f"{who}: {name} must be from 0 to {world.size() - 1}, but is {rank}")
    return rank == world.rank()


def _readable(who: str, tensor: Tensor) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{who}: needs a Tensor, but got {type(tensor).__name__}")
    return tensor.detach()


def _writable(who: str, tensor: Tensor) -> Tensor:
    """As in PyTorch the write has no history, but a backward pass that needed the values fails."""
    target = _readable(who, tensor)
    _core.begin_write(target)
    return target


def _arithmetic(tensor: Tensor) -> Tensor:
    """Contiguous, and widened if it has 16-bit floats, which MPI lacks."""
    return (tensor.float() if tensor.dtype in _HALVES else tensor).contiguous()


def _flat(packed: Tensor) -> NDArray[Any]:
    return packed.numpy().reshape(-1)


def _describe(tensor: Tensor) -> str:
    return f"{tensor.numel()} {tensor.dtype} elements"
