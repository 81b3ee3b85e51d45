"""What a row of the tables is made of."""

import timeit
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]

LIBRARIES = {
    "emery": "Emery",
    "numpy": "NumPy",
    "scipy": "SciPy",
    "torch": "PyTorch",
    "torchvision": "torchvision",
    "jax": "JAX",
    "onnxruntime": "ONNX Runtime",
    "sklearn": "scikit-learn",
    "sklearnex": "intelex",
    "aoclda": "AOCL",
    "faiss": "faiss",
    "dbscan": "dbscan",
    "fastcluster": "fastcluster",
    "tokenizers": "tokenizers",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "stable_baselines3": "Stable-Baselines3",
    "gensim": "gensim",
}


class UnavailableError(Exception):
    """A workload's inputs are not on this machine."""


@dataclass(frozen=True)
class Trial:
    """A side that is ready to be measured.

    `sample(seconds)` measures for about that long and returns the cost of one call. `result()` is
    asked for after the last sample, and is compared between the sides.
    """

    sample: Callable[[float], float]
    result: Callable[[], Any] = lambda: None


def timed(
    call: Callable[[], object], result: Callable[[], Any], wait: Callable[[], object] = lambda: None
) -> Trial:
    """Times `call`. `wait` returns when the calls of an asynchronous library have finished."""
    timer = timeit.Timer(call)

    def sample(seconds: float) -> float:
        # Doubling runs warm the caches and wake the threads; only the last, longest one counts.
        calls = 1
        while True:
            start = timeit.default_timer()
            timer.timeit(calls)
            wait()
            elapsed = timeit.default_timer() - start
            if elapsed >= seconds / 2:
                return elapsed / calls
            calls *= 2

    return Trial(sample, result)


@dataclass(frozen=True)
class Side:
    """One library's way to do the work.

    `prepare(library, inputs)` runs in a process of its own, and imports what it needs there. Of a
    peer's variants only the fastest is reported. A side that is not `checked` is timed, and counts
    in the ratio, whatever its result.
    """

    library: str
    prepare: Callable[[str, Arrays], Trial]
    variant: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    sets_ratio: bool = True  # Otherwise it is only shown.
    checked: bool = True

    @property
    def label(self) -> str:
        return f"{LIBRARIES[self.library]} {self.variant}".strip()


def jax_side(prepare: Callable[[str, Arrays], Trial]) -> Side:
    """JAX is faster when it runs a call on the calling thread."""
    return Side("jax", prepare, environment={"JAX_CPU_ENABLE_ASYNC_DISPATCH": "false"})


@dataclass(frozen=True)
class Workload:
    """One row. `name` is what filters match, and `table` names its markers in the page.

    Every side's `score(inputs, result)` must match Emery's within `tolerance` times the largest
    magnitude. `flops`, if given, is one call's float32 arithmetic, for its share of the FMA peak.
    """

    name: str
    table: str
    title: str
    target: str
    sides: Sequence[Side]
    inputs: Callable[[Namespace], Arrays] = lambda options: {}
    score: Callable[[Arrays, Any], Any] = lambda inputs, result: result
    tolerance: float = 1e-5
    flops: float | Callable[[Arrays], float] = 0
    unit: Literal["seconds", "bytes"] = "seconds"
    reports_memory: bool = True
    most_rounds: int | None = None

    def count_flops(self, inputs: Arrays) -> float:
        return self.flops(inputs) if callable(self.flops) else self.flops


def libraries_of(workloads: Iterable[Workload]) -> set[str]:
    return {side.library for workload in workloads for side in workload.sides}


def normal(seed: int, *shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
