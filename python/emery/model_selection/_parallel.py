"""Runs fits side by side, sharing the cores among them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import emery
from emery._messages import is_terminal, progress_bar, tell
from emery._parameters import N_JOBS, VERBOSE, check_argument
from emery._threads import default_thread_count, limit_threads

A = TypeVar("A")
T = TypeVar("T")

_LINES_OF_PROGRESS = 10


class Jobs(NamedTuple):
    """How to run fits, from the arguments of these names."""

    who: str
    n_jobs: int | None
    verbose: int
    pre_dispatch: int | str = "2*n_jobs"

    def run(self, function: Callable[[A], T], arguments: Iterable[A], count: int) -> list[T]:
        """`function` of each of the `count` arguments, in order. It should hold what they share."""
        check_argument(self.who, "n_jobs", self.n_jobs, N_JOBS)
        check_argument(self.who, "verbose", self.verbose, VERBOSE)
        workers = min(count, self._count_workers())
        if workers <= 1:
            return self._collect(map(function, arguments), count)
        import joblib

        threads = max(1, emery.get_num_threads() // workers)
        run = joblib.Parallel(workers, return_as="generator", pre_dispatch=self.pre_dispatch)
        # Held here too, so that the limit lasts between the tasks of workers that are threads.
        with limit_threads(threads):
            work = _Work(function, threads)
            calls = (joblib.delayed(_Work.do)(work, argument) for argument in arguments)
            return self._collect(run(calls), count)

    def _count_workers(self) -> int:
        # Only joblib, once imported, can have been told to read None as something other than 1.
        if self.n_jobs == 1 or (self.n_jobs is None and "joblib" not in sys.modules):
            return 1
        import joblib

        return int(joblib.effective_n_jobs(self.n_jobs))

    def _collect(self, results: Iterable[T], count: int) -> list[T]:
        if not self.verbose:
            return list(results)
        if is_terminal():
            return list(progress_bar(results, self.who, count, unit="fit", dynamic_ncols=True))
        collected = []
        interval = 1 if self.verbose > 1 else -(-count // _LINES_OF_PROGRESS)
        for done, result in enumerate(results, 1):
            collected.append(result)
            if done % interval == 0 or done == count:
                tell(f"{self.who}: {done}/{count} fits")
        return collected


@dataclass(eq=False)
class _Work:
    """What all the fits share, the data included."""

    function: Callable[[Any], Any]
    threads: int

    def __sizeof__(self) -> int:
        """joblib sends an argument to a Dask cluster just once, if it is over a kilobyte."""
        return 1 << 12

    def do(self, argument: Any) -> Any:
        with limit_threads(_share_of_dask_worker() or self.threads):
            return self.function(argument)


def _share_of_dask_worker() -> int | None:
    """The threads for a task of a Dask worker, of whose cores the client knows nothing."""
    try:
        slots = int(sys.modules["distributed"].get_worker().state.nthreads)
    except (KeyError, AttributeError, ValueError):
        return None
    return max(1, default_thread_count() // slots)
