"""Times every row of the tests' op table beside PyTorch, at three sizes and in both precisions."""

import contextlib
import functools
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module
from itertools import product
from multiprocessing.connection import Connection
from statistics import geometric_mean, median
from typing import Any, NamedTuple

import numpy as np
from tests.op_table import ROWS
from tests.op_table.spec import REALS, Input, Op

from bench.duel import make_parser, publish, start_side
from bench.machine import use_default_settings
from bench.report import LISTED_BELOW, format_quantity, table_head
from bench.worker import Process, WorkerError, median_seconds

ROWS_BY_ID = {row.id: row for row in reversed(ROWS)}
SIZES = {
    "tiny": {"m": 4, "n": 5, "k": 4, "b": 2, "c": 4, "o": 6, "h": 6, "w": 7},
    "cache-sized": {"m": 200, "n": 250, "k": 16, "b": 8, "c": 16, "o": 18, "h": 20, "w": 20},
    "large": {"m": 1500, "n": 2048, "k": 8, "b": 32, "c": 64, "o": 36, "h": 32, "w": 32},
}
MODULES = ("emery", "linalg", "nn.functional")
DTYPES = (*REALS, "other")
# A quick look does for a mean over hundreds of cases, but not for naming a case as slow.
FIRST_SECONDS, REPEAT_SECONDS = 0.002, 0.008
UNKNOWN_CAUSE = "Not known"
# For each cause that was measured, how the names of its rows begin.
CAUSES = {
    "NumPy's call of LAPACK alone takes about as long as PyTorch's whole op, or longer": (
        "linalg.eig",
        "linalg.svd",
        "linalg.pinv",
        "linalg.matrix_rank",
        "linalg.matrix_norm(bk3,",
    ),
    "Before AVX-512, floats become int64 one at a time": ("long(",),
    "Composed in Python from several calls, which show on tiny inputs": (
        "block_diag(",
        "cdist(",
        "nn.functional.multi_margin_loss(",
        "to(",
        "tril_indices(",
        "triu_indices(",
    ),
    "Both sides take about as long as a copy, which varies from run to run": (
        "add(m1,n)",
        "clamp(",
        "mul(mn,3)",
        "outer(",
        "sub(mn,m1)",
        "nn.functional.embedding(",
        "nn.functional.hardtanh(",
        "nn.functional.relu6(",
    ),
    "Work of about 10 µs stays on one thread, where PyTorch uses two": ("logical_not(", "nansum("),
    "Every lane takes the float64 polynomials of the whole range": ("erf(", "erfinv("),
    "Both sides wait for memory, whose speed varies from run to run": (
        "addcmul(",
        "amax(",
        "amin(",
        "flip(",
        "scatter(",
        "trace(",
        "nn.functional.batch_norm(",
        "nn.functional.prelu(",
    ),
    "Composed of a copy and several passes over the indices": ("scatter_reduce(",),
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
    """Answers (case, allowance) with a call's time and its result's fingerprint, or an error."""
    lib = import_module(library)
    while True:
        case, allowance = connection.recv()
        try:
            call = prepare(lib, case)
            check = fingerprint(call())
            connection.send((median_seconds(call, allowance), check))
        except Exception as error:
            connection.send(WorkerError(f"{library} raised {error!r}"))


class Sides:
    """Emery's process and PyTorch's, which take turns. One that dies is started again."""

    def __init__(self) -> None:
        self._processes: dict[str, Process] = {}

    def close(self) -> None:
        for process in self._processes.values():
            process.close()

    def time(self, case: Case, allowance: float, rounds: int = 1) -> tuple[float, float]:
        """The median seconds of each. Raises WorkerError if one fails, or their results differ."""
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(self._ask("emery", (case, allowance)))
            theirs.append(self._ask("torch", (case, allowance)))
        found, expected = ours[0][1], theirs[0][1]
        if len(found) != len(expected) or not np.allclose(found, expected, rtol=1e-3, atol=1e-3):
            raise WorkerError("the results of Emery and PyTorch differ")
        return median(turn[0] for turn in ours), median(turn[0] for turn in theirs)

    def _ask(self, library: str, request: tuple[Case, float]) -> Any:
        try:
            if library not in self._processes:
                self._processes[library] = start_side(serve, library)
                self._processes[library].wait_until_ready()
            reply = self._processes[library].ask(request)
        except WorkerError:
            self._processes.pop(library).close()
            raise
        if isinstance(reply, WorkerError):
            raise reply
        return reply


def list_means(ratios: dict[Case, float]) -> list[str]:
    groups: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for case, ratio in ratios.items():
        for column in (case.size, "all"):
            groups[case.module, case.dtype][column].append(ratio)
    columns = [*SIZES, "all"]
    lines = table_head("Module", "Dtype", "Cases", *map(str.capitalize, columns))
    for (module, dtype), found in sorted(groups.items()):
        means = (f"{geometric_mean(found[name]):.2f}x" if found[name] else "" for name in columns)
        lines.append(f"| `{module}` | {dtype} | {len(found['all'])} | {' | '.join(means)} |")
    return lines


def cause_of(case: Case) -> str:
    known = (cause for cause, rows in CAUSES.items() if case.row.startswith(rows))
    return next(known, UNKNOWN_CAUSE)


def list_causes(ratios: dict[Case, float]) -> list[str]:
    worst: dict[str, dict[str, float]] = defaultdict(dict)
    for case in sorted(ratios, key=ratios.__getitem__):
        if ratios[case] < LISTED_BELOW:
            name = case.op.removeprefix("nn.functional.")
            worst[cause_of(case)].setdefault(name, ratios[case])
    lines = table_head("Cause", f"Ops with a case below {LISTED_BELOW}x, and their worst")
    for cause in filter(worst.__contains__, [*CAUSES, UNKNOWN_CAUSE]):
        listed = (f"`{op}` {ratio:.2f}x" for op, ratio in sorted(worst[cause].items()))
        lines.append(f"| {cause} | {', '.join(listed)} |")
    return lines


def main() -> None:
    parser = make_parser("op_table", f"{__doc__} In a filter, ^ marks the start of a name.")
    parser.add_argument("--size", action="append", choices=SIZES)
    parser.add_argument("--dtype", action="append", choices=DTYPES)
    parser.add_argument("--module", action="append", choices=MODULES)
    parser.add_argument("--backward", action="store_true", help="time forward and backward")
    options = parser.parse_args()
    use_default_settings()

    sizes, dtypes = options.size or [*SIZES], options.dtype or [*DTYPES]
    cases = select(options.filters, sizes, dtypes, options.backward)
    cases = [case for case in cases if case.module in (options.module or MODULES)]
    # The mean takes first looks only: repeating just the slow cases would bias it upwards.
    ratios, second_looks, failures = {}, {}, []
    with contextlib.closing(Sides()) as sides:
        for case in cases:
            label = f"{case.row} {case.size} {case.dtype}"
            try:
                ours, theirs = sides.time(case, FIRST_SECONDS)
                ratios[case] = theirs / ours
                if ratios[case] < LISTED_BELOW:
                    ours, theirs = sides.time(case, REPEAT_SECONDS, options.rounds)
                    second_looks[case] = theirs / ours
            except WorkerError as error:
                failures.append(f"`{label}`")
                print(f"{label}: {error}", file=sys.stderr)
                continue
            if theirs / ours < options.below:
                both = (format_quantity(seconds, "seconds") for seconds in (ours, theirs))
                print(f"{theirs / ours:5.2f}x", label, *both, flush=True)
    lines = [*list_means(ratios), "", *list_causes(second_looks)]
    if failures:
        lines += ["", f"Failed, and left out: {', '.join(failures)}."]
    print(*lines, sep="\n", flush=True)
    if cases == select([], [*SIZES], [*DTYPES], backward=False):
        publish("op-table", lines, "torch", parser.prog)
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
