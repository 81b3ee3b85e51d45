import functools
import os
import subprocess
import sys

import pytest

import emery
from emery import distributed as dist
from emery._threads import share_of_cpus

Op = dist.ReduceOp
FLOATS = emery.float16, emery.bfloat16, emery.float32, emery.float64
INTEGERS = emery.uint8, emery.int8, emery.int16, emery.int32, emery.int64
ARITHMETIC = {
    Op.SUM: emery.add,
    Op.PRODUCT: emery.mul,
    Op.MIN: emery.minimum,
    Op.MAX: emery.maximum,
}
BITWISE = {Op.BAND: emery.bitwise_and, Op.BOR: emery.bitwise_or, Op.BXOR: emery.bitwise_xor}


def values(rank, dtype=emery.float32):
    return ((emery.arange(12).view(3, 4) * (rank + 1) + rank) % 5).to(dtype)


def on_every_rank(value):
    gathered = [None] * dist.get_world_size()
    dist.all_gather_object(gathered, value)
    return gathered


def check_environment(rank, size):
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"
    assert [int(os.environ[name]) for name in names] == [rank, rank, size, size]
    assert emery.get_num_threads() == max(1, share_of_cpus(1) // size)


def check_a_child_of_a_rank_is_no_rank(rank, size):
    if rank == 0:
        program = "import emery.distributed as d; d.init_process_group()"
        child = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
        assert "mpiexec did not start this process" in child.stderr


def check_initialising_again(rank, size):
    dist.destroy_process_group()
    with pytest.raises(ValueError, match=f"world_size is 7, but mpiexec made it {size}"):
        dist.init_process_group("nccl", world_size=7, rank=rank)
    dist.init_process_group("nccl", world_size=size, rank=rank)
    assert (dist.get_rank(dist.group.WORLD), dist.get_world_size()) == (rank, size)


def check_reductions_of_every_dtype(rank, size):
    for dtype in (*FLOATS, *INTEGERS, emery.bool):
        for op, combine in (ARITHMETIC if dtype in FLOATS else ARITHMETIC | BITWISE).items():
            tensor = values(rank, dtype)
            dist.all_reduce(tensor, op)
            expected = functools.reduce(combine, (values(r, dtype) for r in range(size)))
            assert emery.equal(tensor, expected), (dtype, op)


def check_reductions_of_any_layout(rank, size):
    mean = sum(values(r) for r in range(size)) / size
    whole = values(rank)
    assert dist.all_reduce(whole.T[::2], Op.AVG, async_op=True).wait()
    assert emery.allclose(whole[:, ::2], mean[:, ::2])
    assert emery.equal(whole[:, 1::2], values(rank)[:, 1::2])
    for shape in ((), (0, 3), (40_001,), (300_001,)):
        base = emery.randint(9, shape)
        tensor = base + rank
        dist.all_reduce(tensor)
        assert emery.equal(tensor, size * base + sum(range(size)))
        for op, added in ((Op.AVG, (size - 1) / 2), (Op.MAX, size - 1)):
            tensor = (base + rank).float()
            dist.all_reduce(tensor, op)
            assert emery.equal(tensor, base.float() + added)
    tensor = values(rank)
    dist.reduce(tensor, 1, Op.AVG)
    assert emery.allclose(tensor, mean if rank == 1 else values(rank))


def check_broadcast_and_gather(rank, size):
    for dtype in (*FLOATS, emery.int64, emery.bool):
        tensor, expected = values(rank, dtype).T, [values(r, dtype).T for r in range(size)]
        parts, joined = [emery.empty_like(tensor) for _ in expected], tensor.repeat(size, 1)
        dist.all_gather(parts, tensor)
        dist.all_gather_into_tensor(joined, tensor)
        dist.broadcast(tensor, 1)
        assert all(
            map(
                emery.equal, [*parts, joined, tensor], [*expected, emery.cat(expected), expected[1]]
            )
        )
    parts = [emery.empty(1) for _ in range(size)] if rank == 1 else None
    dist.gather(emery.full((1,), float(rank)), parts, dst=1)
    assert parts is None or emery.cat(parts).tolist() == list(range(size))


def check_objects(rank, size):
    assert on_every_rank({"rank": rank}) == [{"rank": r} for r in range(size)]
    entries, gathered = [rank, emery.full((2,), rank)], [None] * size if rank == 0 else None
    dist.broadcast_object_list(entries, src=1)
    dist.gather_object(rank, gathered)
    assert (entries[0], entries[1].tolist()) == (1, [1, 1])
    assert gathered in (None, list(range(size)))


def check_a_reduction_counts_as_a_write(rank, size):
    weight = emery.ones(2, requires_grad=True)
    loss = (weight * weight).sum()
    dist.all_reduce(weight)
    assert weight.tolist() == [size, size]
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()
