"""Measures one workload: all its sides in turn, round after round."""

from argparse import Namespace
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench.machine import Machine, is_installed
from bench.worker import Worker
from bench.workload import Arrays, Side, Workload

# Slow workloads stop after the least number of rounds, and a peer that is far behind the fastest
# one, and so decides no ratio, after its first slow sample.
LEAST_ROUNDS = 3
SLOW_SECONDS = 1.0
FAR_BEHIND = 1.5


class MismatchError(Exception):
    """A peer's result differs from Emery's."""


@dataclass
class Measurement:
    side: Side
    samples: list[float] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    memory: int = 0
    result: Any = None

    @property
    def cost(self) -> float:
        return median(self.samples)

    @property
    def is_emery(self) -> bool:
        return self.side.library == "emery"


def measure(workload: Workload, machine: Machine, options: Namespace) -> list[Measurement]:
    """Returns a checked measurement for each installed side, in the workload's order."""
    inputs = workload.inputs(options)
    rounds = min(options.rounds, workload.most_rounds or options.rounds)
    with TemporaryDirectory() as folder, ExitStack() as stack:
        for name, array in inputs.items():
            np.save(Path(folder, name), array)
        workers = [
            stack.enter_context(closing(Worker(workload.name, index, side, Path(folder))))
            for index, side in _sides(workload, machine, options)
        ]
        for worker in workers:
            worker.wait_until_ready()
        measurements = _alternate(
            workload.count_flops(inputs), workers, machine, options.seconds, rounds
        )
        for worker, measurement in zip(workers, measurements, strict=True):
            measurement.memory, measurement.result = worker.finish()
    check_results(workload, inputs, measurements)
    return measurements


def _sides(workload: Workload, machine: Machine, options: Namespace) -> list[tuple[int, Side]]:
    sides = []
    for index, side in enumerate(workload.sides):
        if side.library != "emery":
            if is_installed(side.library) and not any(word in side.label for word in options.skip):
                sides.append((index, side))
            continue
        sides.append((index, side))
        if machine.isa == "avx512" and workload.flops:
            sides.append((index, replace(side, variant="AVX2", environment={"EMERY_ISA": "avx2"})))
    return sides


def _alternate(
    flops: float, workers: list[Worker], machine: Machine, seconds: float, rounds: int
) -> list[Measurement]:
    measurements = [Measurement(worker.side) for worker in workers]
    running = list(zip(workers, measurements, strict=True))
    for finished in range(1, rounds + 1):
        slow = []
        for worker, measurement in running:
            has_share = flops and measurement.is_emery
            peak = machine.fma_peak(worker.side.environment) if has_share else 0
            start = perf_counter()
            measurement.samples.append(worker.sample(seconds))
            if perf_counter() - start > max(SLOW_SECONDS, 4 * seconds):
                slow.append(worker)
            if peak:
                measurement.shares.append(flops / measurement.samples[-1] / peak)
        if slow and finished >= LEAST_ROUNDS:
            break
        fastest = min(
            (each.cost for each in measurements if not each.is_emery and each.side.sets_ratio),
            default=0,
        )
        running = [
            (worker, each)
            for worker, each in running
            if each.is_emery or worker not in slow or each.cost <= FAR_BEHIND * fastest
        ]
    return measurements


def check_results(workload: Workload, inputs: Arrays, measurements: list[Measurement]) -> None:
    ours = next(each for each in measurements if each.is_emery)
    if ours.result is None:
        return
    expected = np.asarray(workload.score(inputs, ours.result))
    for other in measurements:
        if other is ours or not other.side.checked:
            continue
        score = np.asarray(workload.score(inputs, other.result))
        error = np.abs(score - expected).max() / np.abs(score).max()
        if score.shape != expected.shape or not error <= workload.tolerance:
            raise MismatchError(
                f"{workload.title}: the results of Emery and {other.side.label} differ"
                f" by {error:.2g} of their size, where {workload.tolerance:g} is allowed"
            )
