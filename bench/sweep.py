"""Times networks of random sizes beside their fastest peer, and lists the worst ratios first."""

import random
import warnings
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from os import environ
from statistics import geometric_mean
from typing import Any

from bench.machine import Machine, is_installed, use_default_settings
from bench.measure import Measurement, check_results
from bench.report import PAGE, format_quantity, replace_table, table_head
from bench.workload import Workload, libraries_of
from bench.workloads.convolutional import convnet, resnet
from bench.workloads.inference import inference
from bench.workloads.models import Model, mlp
from bench.workloads.recurrent import recurrent
from bench.workloads.training import training_step

KINDS = ("MLP", "CNN", "ResNet", "LSTM", "GRU", "Transformer")
MOST_FLOPS = 6e9
AT_THE_LIMIT = 0.8


def transformer(width: int, heads: int, layers: int, length: int) -> Model:
    def build(nn: Any) -> Any:
        layer = nn.TransformerEncoderLayer(width, heads, 4 * width, 0.0, "gelu", batch_first=True)
        return nn.Sequential(
            nn.TransformerEncoder(layer, layers), nn.Flatten(), nn.Linear(length * width, 10)
        )

    return Model((length, width), 10, build)


def draw_model(rng: random.Random, kind: str) -> tuple[str, Model]:
    def size(least: int, most: int) -> int:
        return round(least * float((most / least) ** rng.random()))

    sizes: Any
    if kind == "MLP":
        sizes = (*(size(8, 1500) for _ in range(rng.randint(2, 5))), size(2, 100))
        return f"{sizes}", mlp(*sizes)
    if kind == "CNN":
        channels = [rng.choice([1, 3]), *sorted(size(6, 128) for _ in range(rng.randint(1, 3)))]
        sizes = (channels, rng.choice([3, 3, 5]), size(8, 96), size(16, 256))
        return f"{sizes}", convnet(*sizes)
    if kind == "ResNet":
        width = size(8, 64)
        sizes = (
            sorted(width * rng.choice([1, 2, 4]) for _ in range(rng.randint(1, 4))),
            size(8, 64),
        )
        return f"{sizes}", resnet(*sizes)
    if kind == "Transformer":
        heads = rng.choice([1, 2, 4, 8])
        sizes = (heads * size(8, 64), heads, rng.randint(1, 3), size(4, 256))
        return f"{sizes}", transformer(*sizes)
    sizes = (size(8, 512), size(16, 600), rng.randint(1, 2), size(4, 200))
    return f"{sizes}", recurrent(kind, *sizes)


def draw_cases(seed: int, count: int) -> Iterator[tuple[int, float]]:
    """The seeds of cases that are quick enough, with their arithmetic."""
    rng = random.Random(seed)
    for position in range(count):
        flops = MOST_FLOPS
        while flops >= MOST_FLOPS:
            case = rng.getrandbits(24) * len(KINDS) + position % len(KINDS)
            workload = workload_of(case)
            flops = workload.count_flops(workload.inputs(Namespace()))
        yield case, flops


def workload_of(case: int) -> Workload:
    rng, kind = random.Random(case), KINDS[case % len(KINDS)]
    sizes, model = draw_model(rng, kind)
    batch = round(512 ** rng.random())
    if rng.random() < 1 / 3:
        return inference(kind, f"{kind}{sizes}, inference", model, batch, "")
    return training_step(kind, f"{kind}{sizes}, training, batch {batch}", model, batch, "")


def measure_library(library: str, cases: list[int], seconds: float) -> list[list[Any]]:
    """For each case, the number, time and result of each of the library's sides."""
    warnings.simplefilter("ignore")
    found = []
    for workload in map(workload_of, cases):
        inputs, sides = workload.inputs(Namespace()), []
        # JAX comes close only on dense layers, and takes seconds to compile the others.
        wanted = library != "jax" or workload.name == "MLP"
        for number, side in enumerate(workload.sides):
            if side.library == library and wanted:
                environ.update(side.environment)
                trial = side.prepare(library, inputs)
                sides.append((number, [trial.sample(seconds) for _ in range(3)], trial.result()))
        found.append(sides)
    return found


def main() -> None:
    parser = ArgumentParser(
        "python -m bench.sweep", description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0, help="another seed leaves the page alone")
    parser.add_argument("--count", type=int, default=60, help="networks to draw")
    parser.add_argument("--seconds", type=float, default=0.02, help="length of a sample")
    options = parser.parse_args()
    use_default_settings()
    machine, flops = Machine(), dict(draw_cases(options.seed, options.count))
    peak, runs = 0.0, []
    for library in filter(is_installed, ("emery", "torch", "jax")):
        peak = max(peak, machine.fma_peak({}))
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            runs.append(
                process.submit(measure_library, library, [*flops], options.seconds).result()
            )

    rows = []
    for case, *found in zip(flops, *runs, strict=True):
        workload = workload_of(case)
        sides = [
            Measurement(workload.sides[number], samples, result=result)
            for each in found
            for number, samples, result in each
        ]
        check_results(workload, {}, sides)
        ours, peer = sides[0], min(sides[1:], key=lambda each: each.cost)
        share = flops[case] / ours.cost / peak if peak else 0
        rows.append(
            (
                peer.cost / ours.cost,
                share,
                f"| {workload.title} | {format_quantity(ours.cost, 'seconds')} | {peer.side.label}",
            )
        )
    lines = [f"{start} | {ratio:.2f}x | {share:.0%} |" for ratio, share, start in sorted(rows)]
    open_ratios = [ratio for ratio, share, _ in rows if share < AT_THE_LIMIT]
    summary = (
        f"The geometric mean is {geometric_mean(row[0] for row in rows):.2f}x over all "
        f"{len(rows)} networks, and "
        f"{geometric_mean(open_ratios):.2f}x over the {len(open_ratios)} that run below "
        f"{AT_THE_LIMIT:.0%} of the FMA peak."
    )
    print(*lines, summary, sep="\n")
    if options.seed == 0:
        header = table_head("The five worst", "Emery", "Fastest peer", "Ratio", "Of FMA peak")
        replace_table(
            PAGE,
            "sweep",
            [summary, "", *header, *lines[:5]],
            machine.describe(libraries_of([workload])),
            "python -m bench.sweep",
        )


if __name__ == "__main__":
    main()
