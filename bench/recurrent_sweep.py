"""Times recurrent layers of random sizes beside PyTorch's, and lists the worst ratios first."""

import multiprocessing
import random
import statistics
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser
from dataclasses import dataclass
from importlib import import_module

from bench.machine import use_default_settings
from bench.workload import timed

GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}


@dataclass(frozen=True)
class Case:
    kind: str
    inputs: int
    hidden: int
    layers: int
    directions: int
    steps: int
    batch: int
    trains: bool

    @property
    def flops(self) -> int:
        """Of the products, less those with the zero initial state and the input's gradient."""
        later_inputs = (self.layers - 1) * self.directions * self.hidden
        terms = self.steps * later_inputs + (self.steps - 1) * self.layers * self.hidden
        first = self.steps * self.inputs
        terms = 3 * terms + 2 * first if self.trains else terms + first
        return 2 * terms * self.batch * self.directions * GATES[self.kind] * self.hidden

    def __str__(self) -> str:
        return (
            f"{'bi' * (self.directions - 1)}{self.kind}({self.inputs}, {self.hidden}, "
            f"{self.layers}), {self.steps} steps of {self.batch}, "
            + ("training" if self.trains else "inference")
        )


def draw(generator: random.Random, most_flops: float) -> Case:
    def size(least: int, most: int) -> int:
        return round(least * float((most / least) ** generator.random()))

    while True:
        case = Case(
            kind=generator.choice(["LSTM", *GATES]),
            inputs=size(16, 1024),
            hidden=size(16, 1024),
            layers=generator.choice([1, 2]),
            directions=generator.choice([1, 1, 1, 2]),
            steps=size(1, 512),
            batch=size(1, 512),
            trains=generator.random() < 0.5,
        )
        if case.flops <= most_flops:
            return case


def time_case(library: str, case: Case) -> float:
    torch = import_module(library)
    layers = getattr(torch.nn, case.kind)(
        case.inputs, case.hidden, case.layers, bidirectional=case.directions == 2
    )
    x = torch.randn(case.steps, case.batch, case.inputs)
    grad = torch.randn(case.steps, case.batch, case.directions * case.hidden)
    settings = {"fused": True} if library == "torch" else {}
    optimizer = torch.optim.Adam(layers.parameters(), lr=1e-5, **settings)

    def train() -> None:
        optimizer.zero_grad()
        layers(x)[0].backward(grad)
        optimizer.step()

    trial = timed(train if case.trains else lambda: layers(x), lambda: None)
    with torch.set_grad_enabled(case.trains):
        return statistics.median(trial.sample(0.01) for _ in range(5))


def time_cases(library: str, cases: list[Case]) -> list[float]:
    """In a process of its own, which ends before the other library's starts."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.starmap(time_case, [(library, case) for case in cases])


def main() -> None:
    parser = ArgumentParser(
        "python -m bench.recurrent_sweep",
        description=__doc__,
        formatter_class=ArgumentDefaultsHelpFormatter,
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the cases")
    parser.add_argument("--cases", type=int, default=40, help="how many to draw")
    parser.add_argument("--gflop", type=float, default=10, help="the most arithmetic in a case")
    options = parser.parse_args()
    use_default_settings()
    generator = random.Random(options.seed)
    cases = [draw(generator, options.gflop * 1e9) for _ in range(options.cases)]
    ours, theirs = time_cases("emery", cases), time_cases("torch", cases)
    ratios = [peer / own for own, peer in zip(ours, theirs, strict=True)]
    for ratio, seconds, case in sorted(zip(ratios, ours, cases, strict=True), key=lambda r: r[0]):
        rate = case.flops / seconds / 1e9
        print(f"{ratio:6.2f}x {seconds * 1e3:9.3f} ms {rate:6.1f} GFLOP/s  {case}")
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
