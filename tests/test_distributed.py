"""Jobs of several ranks under mpiexec, and what their parts do in one process."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import emery
from emery import distributed as dist
from emery import nn
from emery.utils.data import DataLoader
from emery.utils.data.distributed import DistributedSampler
from tests.ranks.__main__ import CHECKS

ROOT = Path(__file__).parents[1]
MPIEXEC = Path(sysconfig.get_path("scripts"), "mpiexec")
SECONDS = 300  # Three ranks on two busy cores spin while they wait for each other.


def launch(ranks, *arguments):
    """The finished job. mpiexec itself ends one that hangs, so that no rank is left behind."""
    pytest.importorskip("mpi4py")
    environment = {k: v for k, v in os.environ.items() if k != "OMP_NUM_THREADS"}
    job = subprocess.run(
        [MPIEXEC, "-n", str(ranks), sys.executable, *map(str, arguments)],
        cwd=ROOT,
        env={**environment, "MPIEXEC_TIMEOUT": str(SECONDS)},
        capture_output=True,
        text=True,
        timeout=SECONDS + 10,
    )
    assert "timed out" not in (job.stdout + job.stderr).lower()
    return job


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_pass_every_check(ranks):
    job = launch(ranks, "-m", "tests.ranks")
    assert (job.returncode, job.stdout.split()) == (0, list(CHECKS)), job.stderr


def test_a_job_ends_when_a_rank_fails_and_resumes_to_the_same_result(tmp_path):
    path, unbroken = tmp_path / "run.emery", tmp_path / "unbroken.emery"
    for failure, said in [
        ("raises", "ZeroDivisionError"),
        ("exits", "rank 1 reached exit"),
        ("strays", "rank 1 reached all_reduce (SUM) of 3 emery.float32 elements"),
        ("is killed", "resuming"),
    ]:
        job = launch(2, "-m", "tests.ranks.failing", failure, 5, path)
        assert job.returncode != 0 and said in job.stderr, job.stderr
    job = launch(2, "-m", "tests.ranks.failing", "", -1, path, unbroken)
    assert job.returncode == 0, job.stderr
    assert job.stderr.count("after step 12") == job.stderr.count("epoch 1/20") == 1


@pytest.mark.parametrize(("failure", "said"), [("raises", "ZeroDivision"), ("exits", "to_start")])
def test_a_job_ends_when_a_rank_fails_before_joining(failure, said):
    job = launch(2, "-m", "tests.ranks.failing", failure, 0)
    assert job.returncode != 0 and said in job.stderr, job.stderr


def test_a_killed_job_leaves_no_shared_memory_behind():
    program = """if True:
        import os, emery, emery.distributed as dist
        dist.init_process_group()
        dist.all_reduce(emery.ones(100_000))
        if dist.get_rank() == 0:
            print(*(line for line in open("/proc/self/maps") if "/dev/shm/" in line), flush=True)
        dist.barrier()
        os.kill(os.getpid(), 9)
    """
    files = re.findall(r"/dev/shm/\S+", launch(2, "-c", program).stdout)
    assert files and not any(map(os.path.exists, files))


def test_a_rank_that_raises_closes_its_files(tmp_path):
    program = f"""if True:
        import emery.distributed as dist
        dist.init_process_group()
        if dist.get_rank() == 1:
            log = open({str(tmp_path / "log")!r}, "w")
            log.write("last words") / 0
        dist.barrier()
    """
    assert launch(2, "-c", program).returncode != 0
    assert (tmp_path / "log").read_text() == "last words"


def run_without_mpi4py(program, **variables):
    command = [sys.executable, "-c", f"import sys; sys.modules['mpi4py'] = None\n{program}"]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_only_several_ranks_need_mpi4py():
    program = (
        "import emery; x = emery.ones(2, 1); emery.distributed.init_process_group()\n"
        "emery.training.Trainer(emery.nn.Linear(1, 1), emery.nn.MSELoss()).fit((x, x))"
    )
    assert run_without_mpi4py(program).returncode == 0
    failed = run_without_mpi4py(program, PMI_RANK="0", PMI_SIZE="2")
    assert failed.stderr.endswith("Running under mpiexec needs mpi4py; pip install mpi4py\n")


def test_independent_jobs_under_mpiexec_are_left_alone(tmp_path):
    program = (
        "import os, emery; x = emery.ones(2, 1); model = emery.nn.Linear(1, 1)\n"
        f"options = dict(distributed=False, checkpoint={str(tmp_path / 'run')!r})\n"
        "emery.training.Trainer(model, emery.nn.MSELoss(), **options).fit((x, x))\n"
        "print('RANK' in os.environ); 1 / 0"
    )
    job = run_without_mpi4py(program, PMI_RANK="1", PMI_SIZE="2")
    # mpiexec would end the other jobs if this one died of a signal.
    assert (job.returncode, job.stdout) == (1, "False\n"), job.stderr


@pytest.mark.parametrize(("outer_size", "is_rank"), [("1", True), ("2", False)])
def test_a_child_is_a_rank_only_if_its_parent_is_not_one_of_several(outer_size, is_rank):
    program = (
        "import os, subprocess, emery; os.environ['PMI_SIZE'] = '2'\n"
        'child = \'import os, emery.distributed; print(os.getenv("WORLD_SIZE") == "2")\'\n'
        "subprocess.run([sys.executable, '-c', child])"
    )
    assert run_without_mpi4py(program, PMI_RANK="0", PMI_SIZE=outer_size).stdout == f"{is_rank}\n"


@pytest.fixture
def world_of_one():
    dist.init_process_group("cpu:gloo,cuda:nccl", rank=0, world_size=1)
    yield
    dist.destroy_process_group()
    assert not dist.is_initialized() and "RANK" not in os.environ


def test_a_world_of_one_changes_nothing(world_of_one):
    tensor, parts = emery.arange(3.0), [emery.empty(3)]
    dist.all_reduce(tensor, dist.ReduceOp.AVG)
    dist.broadcast(tensor, 0)
    dist.all_gather(parts, tensor)
    assert parts[0].tolist() == [0, 1, 2] and os.environ["LOCAL_RANK"] == "0"
    X = np.random.default_rng(0).random((50, 2))
    fits = [emery.cluster.KMeans(random_state=0).fit(X, sharded=s) for s in (True, False)]
    np.testing.assert_array_equal(*(fit.cluster_centers_ for fit in fits))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (dist.init_process_group, "the default group exists"),
        (lambda: dist.all_reduce([1.0]), "needs a Tensor, but got list"),
        (lambda: dist.all_reduce(emery.ones(1), "sum"), "op must be a ReduceOp"),
        (lambda: dist.all_reduce(emery.ones(1), dist.ReduceOp.BOR), "BOR is not defined"),
        (lambda: dist.all_reduce(emery.arange(1), dist.ReduceOp.AVG), "AVG is not defined"),
        (lambda: dist.broadcast(emery.ones(1), 1), "src must be from 0 to 0, but is 1"),
        (lambda: dist.all_gather([], emery.ones(1)), "needs a list of 1"),
        (lambda: dist.all_gather([emery.ones(2)], emery.ones(1)), "must match its input"),
        (lambda: dist.barrier(group=3), "group must be None or group.WORLD"),
        (lambda: nn.parallel.DistributedDataParallel(nn.ReLU()), "no parameter"),
        (lambda: DistributedSampler(range(3), rank=1), "rank must be from 0 to 0"),
    ],
)
def test_bad_calls(world_of_one, call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call()


def test_starts_that_cannot_work(monkeypatch):
    with pytest.raises(ValueError, match="get_rank: the default process group has not been"):
        dist.get_rank()
    with pytest.raises(ValueError, match="backend must be one of"):
        dist.init_process_group("glue")
    with pytest.raises(RuntimeError, match=r"world_size is 2.*mpiexec -n 2"):
        dist.init_process_group("gloo", rank=0, world_size=2)
    monkeypatch.setenv("WORLD_SIZE", "4")
    with pytest.raises(RuntimeError, match=r"world_size is 4.*torchrun"):
        dist.init_process_group()
    assert not dist.is_initialized()


@pytest.mark.parametrize("rows", [0, 1, 2, 9, 10])
@pytest.mark.parametrize("drop_last", [False, True])
def test_sampler_shares_as_pytorch_does(torch, rows, drop_last):
    for rank in range(3):
        ours, theirs = (
            kind(range(rows), 3, rank, shuffle=False, drop_last=drop_last)
            for kind in (DistributedSampler, torch.utils.data.DistributedSampler)
        )
        assert (list(ours), len(ours)) == (list(theirs), len(theirs))


def test_sampler_shuffles_by_epoch_and_covers_the_data():
    samplers, orders = [DistributedSampler(range(20), 2, rank) for rank in range(2)], []
    for epoch in (0, 1, 0):
        for sampler in samplers:
            sampler.set_epoch(epoch)
        loaders = (DataLoader(emery.arange(20), 3, sampler=sampler) for sampler in samplers)
        orders.append(emery.cat([batch for loader in loaders for batch in loader]).tolist())
    assert orders[0] == orders[2] != orders[1] and sorted(orders[1]) == list(range(20))
