"""How much two awkward conditions slow Emery down: `python -m bench.slowdowns`."""

import statistics
import time
import timeit
from collections.abc import Callable

import numpy as np

import emery


def seconds(call: Callable[[], object]) -> float:
    time.sleep(0.2)  # Lets the workers of the previous call stop spinning.
    return statistics.median(timeit.repeat(call, number=50, repeat=7))


def beside_numpy() -> float:
    """A loop that alternates NumPy's product and ours, over the two timed apart."""
    array, tensor = np.ones((256, 256), np.float32), emery.ones(256, 256)
    apart = seconds(lambda: array @ array) + seconds(lambda: tensor @ tensor)
    return seconds(lambda: (array @ array, tensor @ tensor)) / apart


def with_denormals() -> float:
    """A Linear layer with weights near 1e-38, over the same with usual ones."""
    layer, batch = emery.nn.Linear(256, 256), emery.randn(256, 256)
    usual = seconds(lambda: layer(batch))
    layer.weight.data = emery.randn(256, 256) * 1e-38
    return seconds(lambda: layer(batch)) / usual


if __name__ == "__main__":
    print(f"Alternating with NumPy's threads: {beside_numpy():.2f}x (at most 4x)")
    print(f"Denormal weights: {with_denormals():.2f}x (at most 2x)")
