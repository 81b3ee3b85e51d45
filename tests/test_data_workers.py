import multiprocessing
import os
import random
import subprocess
import sys
import time

import numpy as np
import pytest

import emery
from emery.utils.data import DataLoader, IterableDataset, TensorDataset, get_worker_info


class Computed:
    def __init__(self, sample, length=8):
        self.sample, self.length = sample, length

    def __getitem__(self, index):
        return self.sample(index)

    def __len__(self):
        return self.length


class Shards(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        return iter(range(100 * info.id, 100 * info.id + 3 + 4 * info.id))


@pytest.fixture(autouse=True)
def workers():
    """Lists the test's own child processes, of which it must leave none. joblib keeps its own."""
    earlier = set(multiprocessing.active_children())

    def find():
        return set(multiprocessing.active_children()) - earlier

    yield find
    assert not find()


def values(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_workers_change_nothing_but_the_process(context):
    def epoch(**options):
        emery.manual_seed(2)
        dataset = TensorDataset(emery.randn(50, 20_000), emery.arange(50).bfloat16())
        batches = list(DataLoader(dataset, 8, shuffle=True, **options))
        return [(x.add_(1).numpy().tobytes(), y.dtype, y.tolist()) for x, y in batches], emery.rand(
            1
        ).item()

    assert epoch(num_workers=2, multiprocessing_context=context) == epoch()


def test_workers_run_at_the_same_time_and_deliver_in_order():
    barrier = multiprocessing.Barrier(3, timeout=20)

    def sample(index):
        barrier.wait()
        time.sleep(0.01 * (index % 3 == 0))
        return index

    assert list(DataLoader(Computed(sample, 9), None, num_workers=3)) == list(range(9))


def test_workers_are_seeded_apart_and_reproducibly():
    def sample(_):
        assert emery.get_num_threads() == 1 and get_worker_info().seed == emery.initial_seed()
        return emery.tensor([emery.rand(1).item(), random.random(), np.random.rand()])

    def two_epochs():
        emery.manual_seed(5)
        loader = DataLoader(Computed(sample, 4), None, num_workers=2)
        return values(loader) + values(loader)

    drawn = two_epochs()
    assert len(np.unique(drawn)) == 24
    assert two_epochs() == drawn


def test_each_worker_streams_its_own_copy():
    assert values(DataLoader(Shards(), 2, num_workers=2)) == [
        [0, 1],
        [100, 101],
        [2],
        [102, 103],
        [104, 105],
        [106],
    ]


def test_worker_init_fn_prepares_the_workers_dataset():
    def prepare(worker):
        get_worker_info().dataset.sample = lambda _: worker

    assert list(DataLoader(Computed(None, 4), None, num_workers=2, worker_init_fn=prepare)) == [
        0,
        1,
        0,
        1,
    ]


def test_persistent_workers_outlive_whole_and_broken_epochs():
    dataset = Computed(lambda index: (index, os.getpid()))
    loader = DataLoader(dataset, None, num_workers=2, persistent_workers=True)
    first = list(loader)
    next(iter(loader))
    assert list(loader) == first
    assert len({pid for _, pid in first} - {os.getpid()}) == 2
    streams = DataLoader(Shards(), 2, num_workers=2, persistent_workers=True)
    assert values(streams) == values(streams) != []


def test_prefetch_factor_bounds_the_requests():
    indices = iter(range(100))
    batches = iter(DataLoader(range(100), None, sampler=indices, num_workers=2, prefetch_factor=3))
    assert (next(batches), next(indices)) == (0, 7)


def test_an_early_break_ends_even_busy_workers(workers):
    for _ in DataLoader(Computed(lambda index: time.sleep(60 * index)), None, num_workers=2):
        assert len(workers()) == 2
        break
    assert not workers()


def test_an_exception_arrives_in_its_turn_with_its_traceback():
    batches = iter(DataLoader(Computed(lambda index: 6 // (index - 1)), None, num_workers=2))
    assert next(batches) == -6
    with pytest.raises(ZeroDivisionError, match=r"(?s)worker process 1.*index - 1"):
        next(batches)
    assert next(batches) == 6


def raise_local_error(_):
    class LocalError(Exception):
        pass

    raise LocalError("cannot travel")


@pytest.mark.parametrize(
    ("sample", "options", "error", "message"),
    [
        (raise_local_error, {}, RuntimeError, "LocalError: cannot travel"),
        (lambda _: (i for i in ()), {}, TypeError, "pickle"),
        (abs, {"worker_init_fn": {}.pop}, KeyError, "worker process 0"),
        (lambda _: os._exit(3), {}, RuntimeError, "exited unexpectedly with code 3"),
        (lambda index: os._exit(4) if index else time.sleep(60), {}, RuntimeError, "code 4"),
        (lambda _: next(iter(())), {}, RuntimeError, "StopIteration"),
        (lambda _: time.sleep(60), {"timeout": 0.05}, RuntimeError, "timed out"),
    ],
)
def test_failures_reach_the_caller(sample, options, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(Computed(sample), None, num_workers=2, **options))


@pytest.mark.parametrize("ending", ["", "import os; os._exit(0)"])
def test_workers_end_with_their_parent(ending):
    start = (
        "import emery; it = iter(emery.utils.data.DataLoader(range(99), num_workers=2)); next(it)"
    )
    # The workers inherit the pipes, which therefore close only once all of them have gone.
    run = subprocess.run(
        [sys.executable, "-c", f"{start}\n{ending}"], capture_output=True, timeout=30
    )
    assert (run.returncode, run.stderr) == (0, b"")
