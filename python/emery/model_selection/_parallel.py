"""Runs fits side by side, sharing the cores among them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import emery
from emery._messages import is_terminal, progress_bar, tell
from emery._parameters import N_JOBS, VERBOSE, check_argument
from emery._threads import limit_threads

T = TypeVar("T")

_LINES_OF_PROGRESS = 10


class Jobs(NamedTuple):
    """How to run fits, from the arguments of these names."""

    who: str
    n_jobs: int | None
    verbose: int
    pre_dispatch: int | str = "2*n_jobs"

    def run(self, tasks: Iterable[Callable[[], T]], count: int) -> list[T]:
        """The results of the `count` tasks, in order."""
        check_argument(self.who, "n_jobs", self.n_jobs, N_JOBS)
        check_argument(self.who, "verbose", self.verbose, VERBOSE)
        workers = min(count, self._count_workers())
        if workers <= 1:
            return self._collect((task() for task in tasks), count)
        import joblib

        threads = max(1, emery.get_num_threads() // workers)
        run = joblib.Parallel(workers, return_as="generator", pre_dispatch=self.pre_dispatch)
        # Held here too, so that the limit lasts between the tasks of workers that are threads.
        with limit_threads(threads):
            calls = (joblib.delayed(_run_limited)(task, threads) for task in tasks)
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


def _run_limited(task: Callable[[], T], threads: int) -> T:
    with limit_threads(threads):
        return task()
