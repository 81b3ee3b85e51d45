"""A side's own process."""

import multiprocessing
import os
import resource
import signal
import sys
import timeit
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from bench.workload import Side
from bench.workloads import WORKLOADS

# Operands of many megabytes take about this many calls to win the shared cache back.
WARMING_CALLS = 10
SHORTEST_SAMPLE = 2e-4


def median_seconds(call: Callable[[], Any], allowance: float) -> float:
    """The time of a call that has run before, from an allowance of warming and one of samples.

    A call that outlasts the allowance still gets three samples, and a far longer one gets one.
    """
    timer = timeit.Timer(call)
    warming = [timer.timeit(1)]
    if warming[0] > 10 * allowance:
        return warming[0]
    while len(warming) < WARMING_CALLS and sum(warming) < allowance:
        warming.append(timer.timeit(1))
    calls = 1 + int(SHORTEST_SAMPLE / min(warming))
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < allowance:
        samples.append(timer.timeit(calls))
    return median(samples) / calls


class WorkerError(Exception):
    """A side raised an exception or died."""


class Process:
    """Runs `serve(connection, *arguments)`, which replies once when ready and then to each request.

    Between requests it is suspended, so that its idle threads cannot spin.
    """

    def __init__(self, label: str, serve: Callable[..., None], *arguments: Any) -> None:
        self._label = label
        context = multiprocessing.get_context("spawn")
        self._connection, other_end = context.Pipe()
        self._process = context.Process(target=serve, args=(other_end, *arguments))
        self._process.start()
        other_end.close()

    def wait_until_ready(self) -> None:
        self._receive()

    def close(self) -> None:
        self._signal(signal.SIGCONT)
        self._connection.close()
        self._process.join(timeout=5)
        self._process.kill()

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid and self._process.is_alive():
            os.kill(self._process.pid, number)

    def ask(self, request: Any) -> Any:
        self._signal(signal.SIGCONT)
        self._connection.send(request)
        return self._receive()

    def _receive(self) -> Any:
        try:
            reply = self._connection.recv()
        except (EOFError, ConnectionError):
            raise WorkerError(f"{self._label} failed; its error is above") from None
        self._signal(signal.SIGSTOP)
        return reply


class Worker(Process):
    """Runs one side."""

    def __init__(self, workload: str, index: int, side: Side, inputs: Path) -> None:
        super().__init__(side.label, _serve, workload, index, side.environment, inputs)
        self.side = side

    def sample(self, seconds: float) -> float:
        return float(self.ask(seconds))

    def finish(self) -> tuple[int, Any]:
        """The process's peak memory in bytes, and the side's result."""
        memory, result = self.ask(None)
        return memory, result


def _peak_memory() -> int:
    if sys.platform == "linux":  # Its ru_maxrss starts from the parent's.
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _serve(
    connection: Connection, workload: str, index: int, environment: Mapping[str, str], inputs: Path
) -> None:
    os.environ.update(environment)
    side = WORKLOADS[workload].sides[index]
    trial = side.prepare(side.library, {path.stem: np.load(path) for path in inputs.iterdir()})
    try:
        connection.send(None)
        while (seconds := connection.recv()) is not None:
            connection.send(trial.sample(seconds))
        connection.send((_peak_memory(), trial.result()))
    except (EOFError, ConnectionError):
        pass  # The run was abandoned.
