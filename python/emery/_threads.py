"""Loads the extension with OpenMP settings that suit a process shared with NumPy."""

import contextlib
import functools
import importlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from emery._cgroups import read_limits

# Idle workers spin for a few hundred microseconds: long enough to bridge the Python between two
# ops, and short enough not to fight NumPy's own workers for the cores.
_SPIN_COUNT = "5000"


def load_extension() -> None:
    # libgomp reads the variable once, as it loads. Child processes should not inherit it.
    ours = "GOMP_SPINCOUNT" not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    if ours:
        os.environ["GOMP_SPINCOUNT"] = _SPIN_COUNT
    try:
        core = importlib.import_module("emery._core")
    finally:
        if ours:
            del os.environ["GOMP_SPINCOUNT"]
    core.set_num_threads(default_thread_count())


def default_thread_count(root: str = "/") -> int:
    """OMP_NUM_THREADS if it is set; otherwise the CPUs that affinity and cgroup quotas allow."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdigit() and int(requested) > 0:
        return min(int(requested), 1024)
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = read_limits(root, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return max(1, min([cpus or 1, *(quota // period for quota, period in quotas)]))


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """LAPACK's last bits depend on its thread count, and its workers would fight ours.

    SciPy has a BLAS of its own, so import what is needed from it first.
    """
    counts = [(blas, blas.get_num_threads()) for blas in _find_blas("scipy.linalg" in sys.modules)]
    for blas, _ in counts:
        blas.set_num_threads(1)
    try:
        yield
    finally:
        for blas, count in counts:
            if count > 1:  # Otherwise an outer or concurrent call restores it.
                blas.set_num_threads(count)


@functools.cache
def _find_blas(scipy_is_loaded: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
