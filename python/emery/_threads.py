"""Sets up and limits the thread pools: ours, which shares a process with NumPy, and others'."""

import contextlib
import functools
import importlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from emery._cgroups import read_limits
from emery._launch import inherited_place

# Idle workers spin for a few hundred microseconds: long enough to bridge the Python between two
# ops, and short enough not to fight NumPy's own workers for the cores. The second setting is for
# LLVM's runtime, which a Clang build uses; it counts in milliseconds, and would spin for 200.
_SPINNING = {"GOMP_SPINCOUNT": "5000", "KMP_BLOCKTIME": "1"}

# Guards the records of settings that calls change for a while, perhaps in several threads at once.
settings_lock = threading.RLock()
os.register_at_fork(
    before=settings_lock.acquire,
    after_in_parent=settings_lock.release,
    after_in_child=settings_lock.release,
)

# For each pool that is limited now: its own thread count, and the limit of each holder.
_limits: dict[str, tuple[int, dict[object, int]]] = {}


def load_extension() -> None:
    if os.environ.get("OMP_NUM_THREADS") == "":
        del os.environ["OMP_NUM_THREADS"]  # It means nothing, and LLVM's runtime would abort.
    # A runtime reads its variable once, as it loads. Child processes should not inherit it.
    ours = [] if "OMP_WAIT_POLICY" in os.environ else list(_SPINNING.keys() - os.environ.keys())
    os.environ.update({name: _SPINNING[name] for name in ours})
    # scikit-learn sets this to FALSE, with which LLVM's runtime hangs in a forked child.
    at_fork = os.environ.pop("KMP_INIT_AT_FORK", None)
    try:
        core = importlib.import_module("emery._core")
    finally:
        for name in ours:
            del os.environ[name]
        if at_fork is not None:
            os.environ["KMP_INIT_AT_FORK"] = at_fork
    core.set_num_threads(default_thread_count())


def default_thread_count(root: str = "/") -> int:
    """OMP_NUM_THREADS if it is set; otherwise this process's share of the machine."""
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if requested.isdigit() and int(requested) > 0:
        return min(int(requested), 1024)
    place = inherited_place()
    return share_of_cpus(place.local_size if place else 1, root)


def share_of_cpus(processes: int, root: str = "/") -> int:
    """The CPUs that affinity and cgroup quotas allow, for one of so many sibling processes."""
    quotas = read_limits(root, "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    own = _count_cpus(0)
    # A launcher may have bound each process to its share already, so the launcher's are divided.
    shared = max(own, _count_cpus(os.getppid())) if processes > 1 else own
    total = min([shared, *(quota // period for quota, period in quotas)])
    return max(1, min(own, total // processes))


def _count_cpus(process: int) -> int:
    if hasattr(os, "sched_getaffinity"):
        with contextlib.suppress(OSError):
            return len(os.sched_getaffinity(process))
    return os.cpu_count() or 1


def one_blas_thread() -> contextlib.AbstractContextManager[None]:
    """LAPACK's last bits depend on its thread count, and its workers would fight ours.

    SciPy has a BLAS of its own, so import what is needed from it first.
    """
    return _limiting(_find_blas("scipy.linalg" in sys.modules), 1)


@contextlib.contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Limits Emery, and the BLAS and OpenMP of other libraries, such as scikit-learn."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController()
    pools = [sys.modules["emery._core"], *found.select(user_api="blas").lib_controllers]
    # OpenMP keeps a count for each thread, which no other can disturb.
    with _limiting(pools, count), found.select(user_api="openmp").limit(limits=count):
        yield


@contextlib.contextmanager
def _limiting(pools: list[Any], count: int) -> Iterator[None]:
    """Limits may overlap in any order. The lowest holds, and the last to end restores the count."""
    held, me = [], object()
    try:
        with settings_lock:
            for pool in pools:
                key = getattr(pool, "filepath", "")
                own, limits = _limits.setdefault(key, (pool.get_num_threads(), {}))
                held.append((pool, key, own, limits))
                limits[me] = count
                _set_count(pool, min(limits.values()))
        yield
    finally:
        with settings_lock:
            for pool, key, own, limits in held:
                limits.pop(me, None)
                if not limits:
                    del _limits[key]
                _set_count(pool, min(limits.values(), default=own))


def _set_count(pool: Any, count: int) -> None:
    from threadpoolctl import OpenBLASController

    # Only the thread in control can set OpenBLAS's count, and results must not depend on which
    # thread asks for them. So control is taken, and then left for whoever comes next.
    OpenBLASController.clear_controlling_thread(force=True)
    pool.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


@functools.cache
def _find_blas(scipy_is_loaded: bool) -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers
