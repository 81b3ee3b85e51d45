"""Times every row of the tests' op table beside PyTorch, at three sizes and in both precisions."""

import contextlib
import functools
import inspect
import math
import sys
import timeit
import warnings
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable, Iterator
from importlib import import_module
from itertools import groupby, product
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from tests.op_table import ROWS
from tests.op_table.spec import REALS, Input, Op, resolve

from bench.machine import Machine, use_default_settings
from bench.report import LISTED_BELOW, format_quantity, replace_table
from bench.worker import Process

ROOT = Path(__file__).parents[1]
ROWS_BY_ID = {row.id: row for row in reversed(ROWS)}
SIZES = {
    "tiny": {"m": 4, "n": 5, "k": 4, "b": 2, "c": 4, "o": 6, "h": 6, "w": 7},
    "cache-sized": {"m": 200, "n": 250, "k": 16, "b": 8, "c": 16, "o": 18, "h": 20, "w": 20},
    "large": {"m": 1500, "n": 2048, "k": 8, "b": 32, "c": 64, "o": 36, "h": 32, "w": 32},
}
MODULES = ("emery", "linalg", "nn.functional")
DTYPES = (*REALS, "other")
SHORTEST_SAMPLE = 1e-4
# A quick look does for a mean over hundreds of cases, but not for naming a case as slow. Operands
# of many megabytes take about ten calls to win the shared cache back from the other process.
FIRST_SECONDS, REPEAT_SECONDS = 0.003, 0.01
REPEATED_BELOW = 1.1
CAUSES = {
    "Native: broadcast operands are first spread over buffers": "add sub outer addcmul nan_to_num",
    "Native: long polynomials in float64": "erf erfinv",
    "Native: a scalar loop": "long masked_scatter scatter",
    "Native: indices are checked and listed by bag on one thread": "nn.functional.embedding_bag",
    "The matrix product": "matmul bmm",
}


class Case(NamedTuple):
    row: str
    size: str
    dtype: str
    backward: bool

    @property
    def op(self) -> str:
        return self.row.partition("(")[0]

    @property
    def module(self) -> str:
        return next((name for name in MODULES if self.op.startswith(f"{name}.")), "emery")


def dtypes_of(row: Op) -> tuple[str, ...]:
    """Rows that are tested in one precision are timed in both; the rest are timed once."""
    is_real = set(row.dtypes) & set(REALS) and any(spec.typed for spec in row.inputs)
    return REALS if is_real else ("other",)


def select(filters: list[str], sizes: list[str], dtypes: list[str], backward: bool) -> list[Case]:
    return [
        Case(row.id, size, dtype, backward)
        for size, dtype, row in product(sizes, dtypes, reversed(ROWS_BY_ID.values()))
        if dtype in dtypes_of(row)
        and any(word in f"^{row.id}" for word in filters or [""])
        and (not backward or (row.order and dtype in REALS))
    ]


@functools.lru_cache(16)
def make_input(lib: Any, spec: Input, place: int, size: str, dtype: str) -> Any:
    return lib.tensor(spec.make(np.random.default_rng(place), SIZES[size], dtype))


def prepare(lib: Any, case: Case) -> Callable[[], Any]:
    row = ROWS_BY_ID[case.row]
    dtype = case.dtype if case.dtype in REALS else row.dtypes[0]
    tensors = [make_input(lib, spec, at, case.size, dtype) for at, spec in enumerate(row.inputs)]
    if not case.backward:
        return row.bind(lib, tensors)  # type: ignore[no-any-return]
    tensors = [
        x.detach().requires_grad_(spec.differentiable and x.is_floating_point())
        for x, spec in zip(tensors, row.inputs, strict=True)
    ]
    leaves = [x for x in tensors if x.requires_grad]

    def outputs() -> list[Any]:
        return [y for y in row.run(lib, tensors) if getattr(y, "requires_grad", False)]

    seeds = [lib.ones_like(y) for y in outputs()]
    if not seeds:
        return row.bind(lib, tensors)  # type: ignore[no-any-return]
    return lambda: lib.autograd.grad(outputs(), leaves, seeds, allow_unused=True)


def fingerprint(result: Any) -> list[float]:
    """Sums a grid of each tensor's elements, since the whole is too large to send back."""
    results = result if isinstance(result, tuple | list) else [result]
    grids = [
        x.detach()[tuple(slice(None, None, size // 64 | 1) for size in x.shape)]
        for x in results
        if hasattr(x, "detach")
    ]
    return [x.double().nan_to_num(0, 0, 0).abs().sum().item() for x in grids]


def serve(connection: Connection, library: str) -> None:
    """Answers (case, seconds to spend) with the time of a call and its result's fingerprint."""
    warnings.simplefilter("ignore")
    lib = import_module(library)
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(None)
        while True:
            case, allowance = connection.recv()
            call = prepare(lib, case)
            check = fingerprint(call())
            timer = timeit.Timer(call)
            samples = [timer.timeit(1)]
            calls = 1 + int(SHORTEST_SAMPLE / samples[0])
            while sum(samples) * calls < allowance or (len(samples) < 2 and calls > 1):
                samples.append(timer.timeit(calls) / calls)
            connection.send((min(samples), check))


def compare(cases: list[Case], rounds: int) -> Iterator[tuple[Case, tuple[float, float]]]:
    """Each case's best time in Emery and in PyTorch, whose processes take turns."""
    with contextlib.ExitStack() as stack:
        sides = [
            stack.enter_context(contextlib.closing(Process(library, serve, library)))
            for library in ("emery", "torch")
        ]
        for side in sides:
            side.wait_until_ready()
        for case in cases:
            ours = theirs = math.inf
            for allowance in [FIRST_SECONDS] + [REPEAT_SECONDS] * (rounds - 1):
                seconds, checks = zip(*(side.ask((case, allowance)) for side in sides), strict=True)
                if not np.allclose(*checks, rtol=1e-3, atol=1e-3):
                    sys.exit(f"{case}: the results of Emery and PyTorch differ")
                ours, theirs = min(ours, seconds[0]), min(theirs, seconds[1])
                if theirs / ours >= REPEATED_BELOW:
                    break
            yield case, (ours, theirs)


def list_means(ratios: dict[Case, float]) -> list[str]:
    groups: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, ratio in ratios.items():
        for column in (case.size, "all"):
            groups[case.module, case.dtype][column].append(ratio)
    columns = [*SIZES, "all"]
    lines = [
        f"| Module | Dtype | Cases | {' | '.join(map(str.capitalize, columns))} |",
        "|---" * 7 + "|",
    ]
    for (module, dtype), found in sorted(groups.items()):
        means = (f"{geometric_mean(found[name]):.2f}x" if found[name] else "" for name in columns)
        lines.append(f"| `{module}` | {dtype} | {len(found['all'])} | {' | '.join(means)} |")
    return lines


def cause_of(op: str) -> str:
    if cause := next((cause for cause, ops in CAUSES.items() if op in ops.split()), None):
        return cause
    if inspect.isfunction(resolve(import_module("emery"), op)):
        return "Composed in Python, from several calls or passes"
    return "Native: one pass that waits for a cache or for memory, as PyTorch's does"


def list_causes(ratios: dict[Case, float]) -> list[str]:
    worst: dict[str, float] = {}
    for case, ratio in ratios.items():
        if ratio < worst.get(case.op, LISTED_BELOW):
            worst[case.op] = ratio
    lines = [f"| Cause | Ops with a case below {LISTED_BELOW}x, and their worst |", "|---|---|"]
    for cause, ops in groupby(sorted(worst, key=cause_of), cause_of):
        listed = (f"`{op.removeprefix('nn.functional.')}` {worst[op]:.2f}x" for op in sorted(ops))
        lines.append(f"| {cause} | {', '.join(listed)} |")
    return lines


def main() -> None:
    parser = ArgumentParser(
        "python -m bench.op_table",
        description=f"{__doc__} Only a run that selects nothing rewrites docs/performance.md.",
    )
    parser.add_argument("filters", nargs="*", help="parts of rows' names; ^ marks the start")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--dtype", action="append", choices=DTYPES)
    parser.add_argument("--module", action="append", choices=MODULES)
    parser.add_argument("--backward", action="store_true", help="time forward and backward")
    parser.add_argument("--rounds", type=int, default=3, help="the most that a slow case gets")
    parser.add_argument("--below", type=float, default=LISTED_BELOW, help="print ratios below this")
    options = parser.parse_args()
    use_default_settings()

    sizes, dtypes = options.size or [*SIZES], options.dtype or [*DTYPES]
    cases = select(options.filters, sizes, dtypes, options.backward)
    cases = [case for case in cases if case.module in (options.module or MODULES)]
    ratios = {}
    for case, (ours, theirs) in compare(cases, options.rounds):
        ratios[case] = theirs / ours
        if ratios[case] < options.below:
            both = (format_quantity(seconds, "seconds") for seconds in (ours, theirs))
            print(f"{ratios[case]:5.2f}x", case.row, case.size, case.dtype, *both, flush=True)
    print(*list_means(ratios), sep="\n")
    if cases == select([], [*SIZES], [*DTYPES], backward=False):
        lines = [*list_means(ratios), "", *list_causes(ratios)]
        machine = Machine(ROOT / "build/emery_bench").describe(["torch"])
        replace_table(ROOT / "docs/performance.md", "op-table", lines, machine, parser.prog)


if __name__ == "__main__":
    main()
