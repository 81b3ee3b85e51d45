"""Tensors as Python objects: conversion, memory sharing, copying, printing and limits."""

import copy
import gc
import pickle

import numpy as np
import pytest

import emery
from emery import _core
from tests.helpers import unaligned

DTYPES = list(emery.dtype)


def test_numpy_shares_memory_both_ways_and_outlives_its_source():
    array = np.arange(6.0).reshape(2, 3)
    tensor = emery.from_numpy(array.T[::2])
    tensor += 1
    assert array.tolist() == [[1, 1, 3], [4, 4, 6]]
    view = (tensor * 2)[1].numpy()
    del array, tensor
    gc.collect()
    emery.zeros(2, 2, dtype=emery.float64)
    assert view.tolist() == [6, 12]


def test_dlpack_shares_memory_with_torch(torch):
    ours = emery.zeros(2, 3).t()
    theirs = torch.from_dlpack(ours)
    emery.from_dlpack(theirs)[0] = 1
    assert ours.tolist() == theirs.tolist() == [[1, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("layout", "obstacle"),
    [
        (lambda a: a[::-1].copy()[::-1], "negative stride"),
        (lambda a: a.astype(">f4"), "byte order"),
        (unaligned, "aligned"),
        (lambda a: np.rec.fromarrays([a, a.astype("u1")])["f0"], "strides"),
    ],
)
def test_odd_arrays_are_copied_but_never_pretend_to_be_shared(layout, obstacle):
    array = layout(np.arange(5, dtype=np.float32))
    for convert in (emery.tensor, emery.as_tensor, emery.Tensor, emery.zeros(5).add):
        assert convert(array).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(ValueError, match=obstacle):
        emery.from_numpy(array)


@pytest.mark.parametrize(
    "write",
    [
        lambda x: x.__setitem__(0, 1),
        lambda x: x.__setitem__([0], 1),
        lambda x: x.data[1:].mul_(2),
        lambda x: x.normal_(),
        lambda x: emery.add(x, x, out=x),
    ],
)
def test_read_only_memory_refuses_writes(tmp_path, write):
    np.save(tmp_path / "x.npy", np.ones(3))
    x = emery.from_numpy(np.load(tmp_path / "x.npy", mmap_mode="r"))
    with pytest.raises(RuntimeError, match="read-only"):
        write(x)
    assert not x.numpy().flags.writeable


def test_overlapping_writes_read_the_old_values():
    x = emery.tensor([[0, 1], [2, 3]])
    x += x.t()
    assert x.tolist() == [[0, 3], [3, 6]]
    y = emery.arange(100_000)
    y[1:] = y[:-1]
    assert emery.equal(y[1:], emery.arange(99_999))
    z = emery.tensor([2, 0, 1])
    z[z] = z
    assert z.tolist() == [0, 1, 2]
    with pytest.raises(RuntimeError, match="expand"):
        emery.zeros(1).expand(3).add_(1)


def test_write_with_a_bad_index_changes_nothing():
    x = emery.zeros(3)
    with pytest.raises(IndexError, match=r"index 3 .* size 3"):
        x[[0, 3]] = 1
    assert x.tolist() == [0, 0, 0]


def test_one_element_tensor_is_a_number():
    two, half = emery.tensor([2]), emery.tensor(0.5, requires_grad=True)
    assert (f"{half:.2f} {two:03d} {half}", int(half), float(two)) == ("0.50 002 0.5", 0, 2)
    assert [1, 2, 3][:two] == [1, 2] and emery.arange(5)[:two].tolist() == [0, 1]
    assert emery.tensor([two, half]).tolist() == [2, 0.5]
    assert emery.zeros(two, np.int32(3)).shape == (2, 3)
    assert two > 1 and 2 in two
    with pytest.raises(RuntimeError, match="ambiguous"):
        bool(emery.ones(2))


def test_type_promotion_matches_torch(torch):
    def operands(lib):
        types = [getattr(lib, dtype.name) for dtype in DTYPES]
        return [lib.ones(shape, dtype=dtype) for shape in ((2,), ()) for dtype in types]

    def table(lib):
        pairs = [(a, b) for a in operands(lib) for b in [*operands(lib), True, 2, 2.5]]
        return [
            [str(r.dtype).split(".")[1], r.double().tolist()]
            for a, b in pairs
            for r in (a * b, b / a, a == b)
        ]

    assert table(emery) == table(torch)


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.Tensor(np.arange(3)),
        lambda lib: lib.Tensor([[1, 2]]),
        lambda lib: lib.Tensor(2, 3).zero_(),
        lambda lib: lib.Tensor(),
        lambda lib: lib.LongTensor([1.7]),
        lambda lib: lib.FloatTensor(lib.ones(2, 1).shape).fill_(1),
        lambda lib: lib.tensor([np.float64(1), 2]),
        lambda lib: lib.tensor([np.ones(2, np.float32)] * 2),
        lambda lib: lib.tensor(np.int32(4)),
        lambda lib: np.float64(2) * lib.ones(2),
        lambda lib: np.exp(lib.zeros(2)),
        lambda lib: lib.arange(6).view(2, 3)[np.array([1, 0]), np.int64(2)],
        lambda lib: lib.arange(4)[range(1, 3)],
        lambda lib: lib.arange(4)[True],
        lambda lib: lib.arange(4)[[]],
        lambda lib: sum(lib.arange(6).view(2, 3)),
        lambda lib: 7 // lib.arange(1, 4) + 7 % lib.arange(1, 4) - 2 ** lib.arange(3) ^ 1,
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_conversions_match_torch(torch, make):
    ours, theirs = make(emery), make(torch)
    assert (ours.dtype.name, ours.shape, ours.tolist()) == (
        str(theirs.dtype)[6:],
        theirs.shape,
        theirs.tolist(),
    )


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", DTYPES)
def test_copies_are_equal_and_independent(duplicate, dtype):
    x = emery.arange(6).view(2, 3).t().to(dtype).requires_grad_(dtype.is_floating_point)
    x.note = ["kept"]
    twin, tied = duplicate([x, x])
    assert twin is tied and emery.equal(twin, x)
    assert (twin.dtype, twin.requires_grad, twin.note) == (dtype, x.requires_grad, ["kept"])
    twin.data.zero_()
    assert x.any()


@pytest.mark.parametrize(
    "make",
    [
        lambda lib: lib.tensor([[1.5, -2], [30, 4]]),
        lambda lib: lib.tensor([1e-5, 1, float("nan")]).double(),
        lambda lib: lib.ones(2, requires_grad=True),
        lambda lib: lib.arange(30),
        lambda lib: lib.arange(2000.0).view(2, 10, 100) % 7,
        lambda lib: lib.tensor([True, False]),
        lambda lib: lib.tensor(3, dtype=lib.uint8),
        lambda lib: lib.zeros(0, 3),
        lambda lib: lib.ones(2, 3).shape[1:],
    ],
)
def test_printing_matches_torch(torch, make):
    assert repr(make(emery)).split() == repr(make(torch)).replace("torch", "emery").split()


def test_only_the_cpu_can_be_used():
    x = emery.ones(2, device=emery.device("cpu"))
    assert x.to(x.device, non_blocking=True).cpu() is x
    for move in (x.cuda, lambda: x.to("cuda:0"), lambda: emery.ones(2, device="mps")):
        with pytest.raises(RuntimeError, match="CPU only"):
            move()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: emery.empty(2**50), MemoryError, r"not enough memory.*GB"),
        (lambda: emery.ones(2**40, 2**40), RuntimeError, "more elements than memory"),
        (lambda: emery.ones([1] * 13), RuntimeError, "at most 12"),
        (lambda: emery.ones(2).sum(dims=0), TypeError, "sum: .* 'dims'"),
        (lambda: emery.ones(2).view("a"), TypeError, "view: size must be .* str"),
        (lambda: emery.exp(np.ones(2), 1), TypeError, "at most 1"),
        (lambda: emery.ones(2) + None, TypeError, "unsupported operand"),
        (lambda: emery.tensor(["a"]), TypeError, "str"),
        (lambda: emery.tensor(np.array([None])), TypeError, "object"),
        (lambda: emery.tensor([1, [2]]), ValueError, "expected a number"),
        (lambda: emery.tensor([300], dtype=emery.uint8), RuntimeError, "overflow"),
        (lambda: emery.tensor(2**70), OverflowError, "too big"),
    ],
)
def test_bad_input_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_more_than_two_billion_elements():
    count = 2**31 + 16
    x = emery.ones(count, dtype=emery.uint8)
    x[-1] = 7
    assert (x.sum().item(), x.argmax().item(), x[[count - 1]].item()) == (count + 6, count - 1, 7)


def test_cache_stays_bounded_when_shapes_keep_changing():
    _core.empty_cache()
    for megabytes in range(1, 400, 3):
        emery.empty(megabytes << 18)
    assert _core.cached_bytes() <= 2**30
    _core.empty_cache()
    assert _core.cached_bytes() == 0
