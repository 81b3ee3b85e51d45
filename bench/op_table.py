"""Times every row of the tests' op table beside PyTorch, at three sizes."""

import inspect
import sys
import time
import timeit
import warnings
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from itertools import chain, groupby
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from tests.op_table import ROWS
from tests.op_table.spec import resolve

from bench.machine import Machine, use_default_settings
from bench.report import LISTED_BELOW, replace_table, summarise

ROOT = Path(__file__).parents[1]
SIZES = {
    "tiny": {"m": 4, "n": 5, "k": 4, "b": 2, "c": 4, "o": 6, "h": 6, "w": 7},
    "cache-sized": {"m": 200, "n": 250, "k": 16, "b": 8, "c": 16, "o": 18, "h": 20, "w": 20},
    "large": {"m": 1500, "n": 2048, "k": 8, "b": 32, "c": 64, "o": 36, "h": 32, "w": 32},
}
SAMPLE_SECONDS = 0.002

Timings = dict[str, tuple[float, list[float]]]


def fingerprint(results: list[Any]) -> list[float]:
    """Stands in for results that are too large to send back."""
    tensors = [x.detach().double() for x in results if hasattr(x, "detach")]
    return [x.nan_to_num(0, 0, 0).abs().sum().item() for x in tensors]


def time_rows(library: str, size: str, filters: list[str]) -> Timings:
    warnings.simplefilter("ignore")
    lib, timings, arrays = import_module(library), {}, {}
    time.sleep(0.3)  # NumPy's workers spin for a while after it is imported.
    for row in ROWS:
        if row.id in timings or not any(word in row.id for word in filters or [""]):
            continue
        keys = [(place, spec, row.dtypes[0]) for place, spec in enumerate(row.inputs)]
        arrays = {
            key: arrays[key]
            if key in arrays
            else key[1].make(np.random.default_rng(key[0]), SIZES[size], key[2])
            for key in keys
        }
        tensors = [lib.tensor(arrays[key]) for key in keys]
        check = fingerprint(row.run(lib, tensors))
        timer = timeit.Timer(row.bind(lib, tensors))
        calls = max(1, min(1000, int(SAMPLE_SECONDS / timer.timeit(1))))
        timings[row.id] = timer.timeit(calls) / calls, check
    return timings


def compare(size: str, filters: list[str], rounds: int) -> dict[str, tuple[float, float]]:
    """Each row's median time in Emery and in PyTorch, which take turns in fresh processes."""
    runs: dict[str, list[Timings]] = {"emery": [], "torch": []}
    for _ in range(rounds):
        for library, found in runs.items():
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                found.append(process.submit(time_rows, library, size, filters).result())
    times = {}
    for name, (_, check) in runs["emery"][0].items():
        if not np.allclose(check, runs["torch"][0][name][1], rtol=1e-3):
            sys.exit(f"{name}: the {size} results of Emery and PyTorch differ")
        ours, theirs = (median(run[name][0] for run in found) for found in runs.values())
        times[name] = ours, theirs
    return times


def cause_of(op: str) -> str:
    if op == "unfold":
        return "Copies where PyTorch makes a view"
    if op.startswith("linalg.") and not op.endswith((".norm", "vector_norm")):
        return "Calls NumPy's LAPACK, in float64 and on one thread"
    if inspect.isfunction(resolve(import_module("emery"), op)):
        return "Composed in Python, from several calls or passes"
    return "Native: a scalar loop, or one pass that waits for memory as PyTorch's does"


def list_causes(times: dict[str, dict[str, tuple[float, float]]], below: float) -> list[str]:
    worst: dict[str, float] = {}
    for name, (ours, theirs) in chain.from_iterable(rows.items() for rows in times.values()):
        op = name.partition("(")[0]
        if theirs / ours < worst.get(op, below):
            worst[op] = theirs / ours
    lines = [f"| Cause | Ops with a case below {below}x, and their worst |", "|---|---|"]
    for cause, ops in groupby(sorted(worst, key=cause_of), cause_of):
        listed = (f"`{op.removeprefix('nn.functional.')}` {worst[op]:.2f}x" for op in sorted(ops))
        lines.append(f"| {cause} | {', '.join(listed)} |")
    return lines


def main() -> None:
    parser = ArgumentParser("python -m bench.op_table", description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help="print only these rows, and leave the page alone"
    )
    parser.add_argument("--size", action="append", choices=SIZES, help="implies the same")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--below", type=float, default=LISTED_BELOW, help="list ratios below this")
    options = parser.parse_args()
    use_default_settings()

    times = {size: compare(size, options.filters, options.rounds) for size in options.size or SIZES}
    lines = [*summarise(times, options.below), "", *list_causes(times, options.below)]
    if not options.filters and not options.size:
        machine = Machine(ROOT / "build/emery_bench").describe(["torch"])
        replace_table(
            ROOT / "docs/performance.md",
            "op-table",
            lines,
            machine,
            f"python -m bench.op_table --rounds {options.rounds}",
        )


if __name__ == "__main__":
    main()
