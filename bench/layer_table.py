"""Times every row of bench/layer_rows beside PyTorch: small and large, float32 and float64."""

import sys
from collections import defaultdict
from itertools import product
from multiprocessing.connection import Connection
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np

from bench.duel import choose_rows, make_parser, publish, start_sides
from bench.layer_rows import ROWS
from bench.layer_rows.causes import cause_of
from bench.layer_rows.spec import DTYPES, SIZES, Kit, Row, sample
from bench.machine import use_default_settings
from bench.report import LISTED_BELOW, format_quantity, table_head
from bench.worker import Process, median_seconds

TURN_SECONDS = 0.003

# For a row's number and the name of one of its cases: the seconds, and a sample of the result.
Turn = dict[tuple[int, str], tuple[float, list[Any]]]


class Case(NamedTuple):
    row: Row
    name: str
    column: str
    ours: float
    theirs: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def serve(connection: Connection, library: str) -> None:
    """Answers (numbers of rows, dtype, size) with a turn."""
    while True:
        numbers, dtype, size = connection.recv()
        turn: Turn = {}
        for number in numbers:
            for name, ways in ROWS[number].prepare(Kit(library, dtype, size)).items():
                results = [sample(way()) for way in ways]
                fastest = min(median_seconds(way, TURN_SECONDS) for way in ways)
                turn[number, name] = fastest, results[0]
        connection.send(turn)


def agree(ours: Any, theirs: Any, is_random: bool) -> bool:
    if is_random:
        return bool(1 / 4 <= (np.abs(ours).mean() + 1e-3) / (np.abs(theirs).mean() + 1e-3) <= 4)
    return bool(np.abs(ours - theirs).max() <= 1e-3 * np.abs(theirs).max() + 1e-5)


def compare(sides: list[Process], request: tuple[list[int], str, str], rounds: int) -> list[Case]:
    turns: list[list[Turn]] = [[side.ask(request) for side in sides] for _ in range(rounds)]
    cases, column = [], ", ".join(request[1:])
    for key in turns[0][0]:
        row, (ours, theirs) = ROWS[key[0]], (turn[key][1] for turn in turns[0])
        if not all(agree(*pair, row.is_random) for pair in zip(ours, theirs, strict=True)):
            sys.exit(f"{row.name} {key[1]}, {column}: the results of Emery and PyTorch differ")
        seconds = (median(turn[key][0] for turn in side) for side in zip(*turns, strict=True))
        cases.append(Case(row, key[1], column, *seconds))
    return cases


def tabulate_means(cases: list[Case]) -> list[str]:
    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        ratios[case.row.family][case.column].append(case.ratio)
    columns = list(ratios[cases[0].row.family])
    lines = table_head("Family", "Cases", *columns)
    for family, found in ratios.items():
        means = (f"{geometric_mean(found[column]):.2f}x" for column in columns)
        lines.append(f"| {family} | {len(found[columns[0]])} | {' | '.join(means)} |")
    return lines


def list_causes(cases: list[Case]) -> list[str]:
    lines = table_head(f"Row with a case below {LISTED_BELOW}x", "Worst case", "Cause")
    worst: dict[str, Case] = {}
    for case in sorted(cases, key=lambda case: case.ratio):
        if case.ratio < LISTED_BELOW:
            worst.setdefault(case.row.name, case)
    for name, case in worst.items():
        where = ", ".join(filter(None, (case.name, case.column)))
        lines.append(f"| `{name}` | {case.ratio:.2f}x: {where} | {cause_of(name)} |")
    return lines


def main() -> None:
    parser = make_parser("layer_table", __doc__)
    parser.add_argument("--dtype", action="append", choices=DTYPES, help="implies the same")
    parser.add_argument("--size", action="append", choices=SIZES, help="implies the same")
    options = parser.parse_args()
    use_default_settings()

    numbers = choose_rows((f"{row.family} {row.name}" for row in ROWS), options.filters)
    cases = []
    with start_sides(serve, "torch") as sides:
        for request in product([numbers], options.dtype or DTYPES, options.size or SIZES):
            found = compare(sides, request, options.rounds)
            for case in (each for each in found if each.ratio < options.below):
                times = (format_quantity(each, "seconds") for each in (case.ours, case.theirs))
                print(f"{case.ratio:5.2f}x", case.row.name, case.name, case.column, *times)
            sys.stdout.flush()
            cases += found
    lines = tabulate_means(cases)
    print(*lines, sep="\n")
    if not (options.filters or options.dtype or options.size):
        lines += ["", *list_causes(cases)]
        publish("layer-table", lines, "torch", parser.prog)


if __name__ == "__main__":
    main()
