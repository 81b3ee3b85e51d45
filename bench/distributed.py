"""Two one-thread ranks beside PyTorch's gloo backend: `python -m bench.distributed [FILTER]`.

Both libraries run in the same two processes, in turns, and must give the same results.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

import emery
from bench.report import format_quantity

RANKS, ROUNDS, ROUND_SECONDS = 2, 7, 0.05
Step = Callable[[], Any]


def mlp(nn: Any, *widths: int) -> Any:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def cnn(nn: Any) -> Any:
    def block(*channels: int) -> list[Any]:
        convolution = nn.Conv2d(*channels, 3, padding=1)
        return [convolution, nn.BatchNorm2d(channels[1]), nn.ReLU(), nn.MaxPool2d(2)]

    return nn.Sequential(*block(1, 32), *block(32, 64), nn.Flatten(), mlp(nn, 64 * 49, 128, 10))


def transformer(nn: Any) -> Any:
    layers = [nn.TransformerEncoderLayer(128, 4, 512, 0.0, batch_first=True) for _ in range(2)]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(64 * 128, 10))


# Each network, and the shape of one rank's batch.
NETWORKS = {
    "MLP 8-64-64-10": (lambda nn: mlp(nn, 8, 64, 64, 10), (32, 8)),
    "MLP 784-256-128-10": (lambda nn: mlp(nn, 784, 256, 128, 10), (64, 784)),
    "MLP 1024-2048-2048-10": (lambda nn: mlp(nn, 1024, 2048, 2048, 10), (32, 1024)),
    "CNN with batch norm": (cnn, (32, 1, 28, 28)),
    "Transformer, 2 layers of 128": (transformer, (8, 64, 128)),
}


def reducing(lib: Any, size: int) -> tuple[Step, Any]:
    """A step to time, and a result to compare."""
    tensor = lib.arange(size, dtype=lib.float32) * (1 + lib.distributed.get_rank())
    lib.distributed.all_reduce(tensor)
    result = tensor.numpy().copy()
    tensor.zero_()  # Sums of sums would overflow.
    return lambda: lib.distributed.all_reduce(tensor), result


def training(lib: Any, name: str, **options: Any) -> tuple[Step, Any]:
    """A step under Adam, and the averaged gradients of the same step in float64.

    In float32, rounding may put an input of ReLU on either side of 0, which changes them.
    """
    (step, _), (exact, model) = (
        make_step(lib, name, t, **options) for t in (lib.float32, lib.float64)
    )
    exact()
    return step, np.concatenate([w.grad.numpy().ravel() for w in model.parameters()])


def make_step(lib: Any, name: str, dtype: Any, channels_last: bool = False, **options: Any) -> Any:
    make, shape = NETWORKS[name]
    emery.manual_seed(0)
    start, module = make(emery.nn).state_dict(), make(lib.nn).to(dtype)
    module.load_state_dict({key: lib.tensor(value.numpy()) for key, value in start.items()})
    if channels_last:
        module = module.to(memory_format=lib.channels_last)
    model = lib.nn.parallel.DistributedDataParallel(module, **options)
    adam = lib.optim.Adam(model.parameters(), lr=1e-5, fused=True)
    random = np.random.default_rng(emery.distributed.get_rank())
    x = lib.tensor(random.standard_normal(shape), dtype=dtype)
    y = lib.tensor(random.integers(10, size=shape[0]))

    def step() -> None:
        adam.zero_grad()
        lib.nn.functional.cross_entropy(model(x), y).backward()
        adam.step()

    return step, model


def seconds_each(step: Step, count: int) -> float:
    """As the slower rank saw it."""
    emery.distributed.barrier()
    start = perf_counter()
    for _ in range(count):
        step()
    seconds = emery.tensor((perf_counter() - start) / count, dtype=emery.float64)
    emery.distributed.all_reduce(seconds, emery.distributed.ReduceOp.MAX)
    return seconds.item()


def compare(title: str, *entries: tuple[Step, Any]) -> None:
    """Emery's entry comes first, and is set beside the fastest of the others."""
    steps, results = zip(*entries, strict=True)
    for result in results[1:]:
        assert np.linalg.norm(result - results[0]) <= 1e-9 * np.linalg.norm(result), title
    counts = [max(1, int(ROUND_SECONDS / seconds_each(step, 2))) for step in steps]
    rounds = [list(map(seconds_each, steps, counts)) for _ in range(ROUNDS)]
    ours, *theirs = map(median, zip(*rounds, strict=True))
    times = " | ".join(format_quantity(time, "seconds") for time in (ours, min(theirs)))
    show(f"| {title} | {times} | {min(theirs) / ours:.1f}x |")


def show(line: str) -> None:
    if emery.distributed.get_rank() == 0:
        print(line, flush=True)


def run_rank(meeting_file: str, wanted: str = "") -> None:
    import torch

    emery.distributed.init_process_group()
    rank = emery.distributed.get_rank()
    torch.distributed.init_process_group(
        "gloo", f"file://{meeting_file}", rank=rank, world_size=RANKS
    )
    show("| Work | Emery | PyTorch | Ratio |\n|---|---|---|---|")
    for size in (1, 10**3, 10**5, 10**6, 10**7):
        if wanted in (title := f"`all_reduce`, {size:,} float32"):
            compare(title, reducing(emery, size), reducing(torch, size))
    tuned = {"gradient_as_bucket_view": True, "static_graph": True, "channels_last": True}
    for name, (_, shape) in NETWORKS.items():
        if wanted in (title := f"Step: {name}, {shape[0]} rows a rank"):
            peers = training(torch, name), training(torch, name, **tuned)
            compare(title, training(emery, name), *peers)
    torch.distributed.destroy_process_group()


def main() -> None:
    if "RANK" in os.environ:
        return run_rank(*sys.argv[1:])
    with tempfile.TemporaryDirectory() as folder:
        program = [sys.executable, "-m", "bench.distributed", f"{folder}/meeting", *sys.argv[1:]]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        subprocess.run(["mpiexec", "-n", str(RANKS), *program], env=environment, check=True)


if __name__ == "__main__":
    main()
