"""Times every row of bench/estimator_rows beside scikit-learn: on 150 rows, many rows and one."""

import contextlib
import sys
import timeit
import warnings
from argparse import ArgumentParser
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import numpy as np

from bench.estimator_rows import ROWS
from bench.estimator_rows.spec import ONE_ROW, SIZES, summary
from bench.machine import Machine, use_default_settings
from bench.report import LISTED_BELOW, Times, replace_table, summarise
from bench.worker import Process

ROOT = Path(__file__).parents[1]
SAMPLE_SECONDS = 0.005
# A case gets no further round once both libraries together have spent this long on it.
ENOUGH_SECONDS = 0.3


def serve(connection: Connection, library: str) -> None:
    """Answers (row, size) with the names of its calls, and a name with (seconds, summary)."""
    warnings.simplefilter("ignore")
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(None)
        while True:
            request = connection.recv()
            if isinstance(request, tuple):
                calls = ROWS[request[0]].calls(library, request[1])
                connection.send(list(calls))
                continue
            modules, start = len(sys.modules), timeit.default_timer()
            result = calls[request]()
            seconds = timeit.default_timer() - start
            # No sample pays for imports.
            if repeats := max(int(SAMPLE_SECONDS / seconds), int(len(sys.modules) > modules)):
                seconds = timeit.timeit(calls[request], number=repeats) / repeats
            connection.send((seconds, summary(result)))


def compare(sides: list[Process], index: int, size: str, rounds: int) -> dict[str, list[float]]:
    """The median seconds of each of a row's calls in each library, which take turns."""
    names, _ = (side.ask((index, size)) for side in sides)
    times = {}
    for name in names:
        samples: list[tuple[float, ...]] = []
        while len(samples) < rounds and np.sum(samples) < ENOUGH_SECONDS:
            seconds, (ours, theirs) = zip(*(side.ask(name) for side in sides), strict=True)
            samples.append(seconds)
        # One row says too little about a randomised fit, which the other sizes have checked.
        if size != ONE_ROW and not agree(ours, theirs, ROWS[index].tolerance):
            sys.exit(f"{name}, {size}: Emery gives {ours}, but scikit-learn {theirs}")
        times[name] = [median(column) for column in zip(*samples, strict=True)]
    return times


def agree(ours: list[float], theirs: list[float], tolerance: float) -> bool:
    return len(ours) == len(theirs) and np.allclose(ours, theirs, rtol=tolerance)


def list_slow_cases(times: Times) -> str:
    slow = [
        f"`{name}` ({size}) {theirs / ours:.2f}x"
        for size, cases in times.items()
        for name, (ours, theirs) in cases.items()
        if theirs / ours < LISTED_BELOW
    ]
    return f"Below {LISTED_BELOW}x: {', '.join(slow) or 'none'}."


def main() -> None:
    parser = ArgumentParser("python -m bench.estimator_table", description=__doc__)
    parser.add_argument(
        "filters", nargs="*", help="print only these rows, all of them, and leave the page alone"
    )
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    use_default_settings()

    times: dict[str, dict[str, list[float]]] = {size: {} for size in SIZES}
    with contextlib.ExitStack() as stack:
        sides = [
            stack.enter_context(contextlib.closing(Process(library, serve, library)))
            for library in ("emery", "sklearn")
        ]
        for side in sides:
            side.wait_until_ready()
        for index, row in enumerate(ROWS):
            if any(word in f"{row.name} {row.variant}" for word in options.filters or [""]):
                for size in SIZES:
                    times[size] |= compare(sides, index, size, options.rounds)
    measured = {size: cases for size, cases in times.items() if cases}
    lines = summarise(measured, np.inf if options.filters else LISTED_BELOW)
    if not options.filters:
        lines += ["", list_slow_cases(measured)]
        machine = Machine(ROOT / "build/emery_bench").describe(["sklearn"])
        replace_table(ROOT / "docs/performance.md", "estimator-table", lines, machine, parser.prog)


if __name__ == "__main__":
    main()
