"""Threads, processes, signals and instruction sets."""

import os
import threading

import numpy as np
import pytest

import emery
from emery import _core
from emery._threads import default_thread_count
from tests.helpers import run_python

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"]


@pytest.mark.parametrize("isa", INSTRUCTION_SETS[: INSTRUCTION_SETS.index(_core.active_isa())])
def test_kernels_on_each_lower_instruction_set(isa, kernel_runs):
    assert run_python("import emery; print(emery._core.active_isa())", EMERY_ISA=isa) == isa
    process, log = kernel_runs[isa]
    assert process.wait() == 0, log.read_text()[-4000:]


def test_unknown_instruction_set_fails_the_import():
    with pytest.raises(AssertionError, match="EMERY_ISA must be baseline, avx2 or avx512"):
        run_python("import emery", EMERY_ISA="mmx")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 16),
        ({"proc/self/cgroup": "0::/", "cpu.max": "max 100000"}, 16),
        ({"proc/self/cgroup": "0::/", "cpu.max": "100000 100000"}, 1),
        ({"proc/self/cgroup": "0::/", "cpu.max": "20000 100000"}, 1),
        (
            {
                "proc/self/cgroup": "0::/a/b",
                "a/cpu.max": "350000 100000",
                "a/b/cpu.max": "max 100000",
            },
            3,
        ),
        (
            {
                "proc/self/cgroup": "4:cpu,cpuacct:/docker/x",
                "cpu/cpu.cfs_quota_us": "100000",
                "cpu/cpu.cfs_period_us": "100000",
            },
            1,
        ),
        (
            {
                "proc/self/cgroup": "4:cpu:/",
                "cpu/cpu.cfs_quota_us": "-1",
                "cpu/cpu.cfs_period_us": "100000",
            },
            16,
        ),
    ],
)
def test_default_thread_count_respects_container_quotas(tmp_path, monkeypatch, files, expected):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in files.items():
        path = tmp_path / ("" if name.startswith("proc") else "sys/fs/cgroup") / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
    assert default_thread_count(str(tmp_path)) == expected


def test_default_thread_count_respects_affinity_and_the_environment():
    report = "import emery; print(emery.get_num_threads(), 'GOMP_SPINCOUNT' in os.environ)"
    assert run_python("import os; " + report, OMP_NUM_THREADS="3") == "3 False"
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); "
    assert run_python(pin + report, OMP_NUM_THREADS="") == "1 False"
    with pytest.raises(RuntimeError, match="from 1"):
        emery.set_num_threads(0)


def test_workers_that_change_cores_keep_their_affinity():
    code = """
        import os, time, emery
        allowed = os.sched_getaffinity(0)
        emery.set_num_threads(2)
        x = emery.ones(600, 600)
        x.exp()
        # A caller that hops between the cores is sure to meet its worker.
        for cpu in [*allowed] * 2:
            os.sched_setaffinity(0, [cpu])
            time.sleep(0.002)
            x.exp()
        os.sched_setaffinity(0, allowed)
        print(all(os.sched_getaffinity(int(t)) == allowed for t in os.listdir("/proc/self/task")))
    """
    assert run_python(code) == "True"


def test_forked_child_and_its_parent_both_keep_their_threads():
    code = """
        import os, emery
        emery.set_num_threads(3)
        x = emery.ones(600, 600)
        x @ x
        child = os.fork()
        right = (x @ x).min().item() == 600
        if child == 0:
            os._exit(0 if right and len(os.listdir("/proc/self/task")) >= 3 else 1)
        print(right, os.waitpid(child, 0)[1])
    """
    # Importing scikit-learn sets this, for LLVM's runtime.
    assert run_python(code, timeout=60, KMP_INIT_AT_FORK="FALSE") == "True 0"


@pytest.mark.parametrize("imports", ["torch, emery", "emery, torch"])
def test_torch_may_be_imported_before_or_after(torch, imports):
    code = f"""
        import {imports}
        emery.set_num_threads(2)
        torch.set_num_threads(1)
        for _ in range(3):
            results = [(x @ x).mean().item() for x in (emery.ones(400, 400), torch.ones(400, 400))]
        print(results, emery.get_num_threads())
    """
    assert run_python(code) == "[400.0, 400.0] 2"


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_a_sum_that_would_take_hours(threads):
    code = f"""
        import os, signal, threading, emery
        emery.set_num_threads({threads})
        try:
            # The timer can fire only because the sum lets other threads run.
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            emery.ones(10**6).expand(10**8, -1).sum(1)
        except KeyboardInterrupt:
            print(emery.ones(10**6).sum().item())
    """
    assert run_python(code, timeout=30) == "1000000.0"


def test_ctrl_c_ends_an_op_that_is_a_long_series_of_short_kernels(interrupt):
    x = emery.ones(512, 1).expand(-1, 10**9)
    interrupt(emery.matmul, x, x.T)


def test_exit_while_a_daemon_thread_computes():
    code = """
        import threading, time, emery
        def work(x=emery.ones(300, 300)):
            while True:
                x @ x
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert run_python(code) == "done"


def test_error_in_a_worker_thread_reaches_the_caller(at_thread_counts):
    divisors = emery.ones(1_000_000, dtype=emery.int64)
    divisors[-1] = 0

    def divide():
        with pytest.raises(RuntimeError, match="division by zero"):
            divisors.floor_divide(divisors)

    at_thread_counts(divide)


def test_python_threads_compute_side_by_side():
    x, results = emery.randn(400, 400), []
    threads = [
        threading.Thread(target=lambda: results.extend((x @ x).tanh() for _ in range(10)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(results) == 40 and all(emery.equal(result, results[0]) for result in results)


def test_kernels_leave_the_floating_point_mode_as_it_was():
    tiny = emery.full((300, 300), 1e-38)
    tiny @ tiny
    assert np.float32(1e-38) / np.float32(100) > 0
    assert (tiny / 100).min().item() > 0


def test_import_loads_no_heavy_dependency():
    code = """
        import sys, emery, emery.nn, emery.optim, emery.cluster
        heavy = ("scipy", "pandas", "tqdm", "safetensors", "sklearn", "torch")
        print([name for name in heavy if name in sys.modules])
    """
    assert run_python(code) == "[]"
