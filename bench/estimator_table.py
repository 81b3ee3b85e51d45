"""Times every row of bench/estimator_rows beside scikit-learn: in each size and dtype."""

import sys
import timeit
from itertools import product
from multiprocessing.connection import Connection
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np

from bench.duel import choose_rows, make_parser, publish, start_sides
from bench.estimator_rows import ROWS
from bench.estimator_rows.spec import DTYPES, LARGE, ONE_ROW, SIZES, summary
from bench.machine import use_default_settings
from bench.report import LISTED_BELOW, format_quantity, table_head
from bench.worker import Process

SAMPLE_SECONDS = 0.002
# A case gets no further round once both libraries together have spent this long on it.
ENOUGH_SECONDS = 0.08


class Case(NamedTuple):
    """The median seconds of one call. Data without floats are timed once, for both dtypes."""

    module: str
    name: str
    size: str
    dtypes: tuple[str, ...]
    ours: float
    theirs: float
    disagreement: str

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    def __str__(self) -> str:
        details = [self.size, *(self.dtypes if len(self.dtypes) == 1 else ())]
        return f"`{self.name}` ({', '.join(details)}) {self.ratio:.2f}x"


def serve(connection: Connection, library: str) -> None:
    """Answers (row, size, dtype) with its calls' names, and a name with (seconds, summary)."""
    while True:
        request = connection.recv()
        if isinstance(request, tuple):
            calls = ROWS[request[0]].calls(library, *request[1:])
            connection.send(list(calls))
            continue
        modules, start = len(sys.modules), timeit.default_timer()
        result = calls[request]()
        seconds = timeit.default_timer() - start
        # No sample pays for imports.
        if repeats := max(int(SAMPLE_SECONDS / seconds), int(len(sys.modules) > modules)):
            seconds = timeit.timeit(calls[request], number=repeats) / repeats
        connection.send((seconds, summary(result)))


def compare(sides: list[Process], index: int, size: str, dtype: str, rounds: int) -> list[Case]:
    """Times each of a row's calls in both libraries, which take turns."""
    row, cases = ROWS[index], []
    names, _ = (side.ask((index, size, dtype)) for side in sides)
    for name in names:
        samples: list[tuple[float, ...]] = []
        while len(samples) < rounds and np.sum(samples) < ENOUGH_SECONDS:
            seconds, (ours, theirs) = zip(*(side.ask(name) for side in sides), strict=True)
            samples.append(seconds)
        # One row says too little about a randomised fit, which the other sizes have checked.
        agrees = size == ONE_ROW or agree(ours, theirs, row.tolerance)
        disagreement = "" if agrees else f"Emery gives {ours}, but scikit-learn {theirs}"
        our_time, their_time = (median(column) for column in zip(*samples, strict=True))
        dtypes = (dtype,) if row.has_floats else DTYPES
        cases.append(Case(row.module, name, size, dtypes, our_time, their_time, disagreement))
    return cases


def agree(ours: list[float], theirs: list[float], tolerance: float) -> bool:
    if len(ours) != len(theirs):
        return False
    return tolerance == np.inf or np.allclose(ours, theirs, rtol=tolerance)


def tabulate(cases: list[Case]) -> list[str]:
    """The geometric mean of each module's ratios: of all sizes, and of the large one alone."""

    def line(label: str, own: list[Case]) -> str:
        means = (
            geometric_mean(c.ratio for c in own if dtype in c.dtypes and c.size in sizes)
            for sizes in (SIZES, [LARGE])
            for dtype in DTYPES
        )
        return f"| {label} | {len(own)} | {' | '.join(f'{mean:.1f}x' for mean in means)} |"

    headings = ["Module", "Cases", *DTYPES, *(f"{dtype}, large" for dtype in DTYPES)]
    modules = sorted({case.module for case in cases})
    return [
        *table_head(*headings),
        *(line(f"`{name}`", [case for case in cases if case.module == name]) for name in modules),
        line("All", cases),
    ]


def main() -> None:
    parser = make_parser("estimator_table", __doc__)
    parser.add_argument("--dry-run", action="store_true", help="leave the page alone")
    options = parser.parse_args()
    use_default_settings()

    chosen = choose_rows((f"{row.name} {row.variant}" for row in ROWS), options.filters)
    cases: list[Case] = []
    with start_sides(serve, "sklearn") as sides:
        for index in chosen:
            for dtype, size in product(DTYPES if ROWS[index].has_floats else DTYPES[-1:], SIZES):
                cases += compare(sides, index, size, dtype, options.rounds)
    cases.sort(key=lambda case: case.ratio)
    for case in cases:
        if case.ratio < options.below:
            print(case, *(format_quantity(time, "seconds") for time in (case.ours, case.theirs)))
    lines = tabulate(cases)
    print(*lines, sep="\n")
    if failures := [f"{case}: {case.disagreement}" for case in cases if case.disagreement]:
        sys.exit("\n".join(failures))
    if not (options.filters or options.dry_run):
        slow = ", ".join(str(case) for case in cases if case.ratio < LISTED_BELOW)
        lines += ["", f"Below {LISTED_BELOW}x: {slow or 'none'}."]
        publish("estimator-table", lines, "sklearn", parser.prog)


if __name__ == "__main__":
    main()
