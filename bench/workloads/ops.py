"""Single operations."""

import operator
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, jax_side, normal, timed

Op = Callable[..., Any]


def on_tensors(op: Op, library: str, inputs: Arrays, requires_grad: bool = False) -> Trial:
    torch = import_module(library)
    operands = [torch.tensor(inputs[name], requires_grad=requires_grad) for name in sorted(inputs)]
    call = partial(op, *operands)
    call()
    return timed(call, lambda: call().detach().numpy())


def on_arrays(op: Op, library: str, inputs: Arrays) -> Trial:
    call = partial(op, *(inputs[name] for name in sorted(inputs)))
    call()
    return timed(call, call)


def under_jit(op: Op, library: str, inputs: Arrays) -> Trial:
    jax = import_module(library)
    call = partial(jax.jit(op), *(jax.device_put(inputs[name]) for name in sorted(inputs)))
    call().block_until_ready()
    return timed(lambda: call().block_until_ready(), lambda: np.asarray(call()))


def matmul(m: int, k: int, n: int, target: str) -> Workload:
    return Workload(
        f"matmul-{m}x{k}x{n}",
        "ops",
        f"matmul, {m} square" if m == k == n else f"matmul, {m}x{k} by {k}x{n}",
        target,
        [
            Side("emery", partial(on_tensors, operator.matmul)),
            Side("torch", partial(on_tensors, operator.matmul)),
            Side("numpy", partial(on_arrays, operator.matmul)),
            jax_side(partial(under_jit, operator.matmul)),
        ],
        inputs=lambda options: {"a": normal(0, m, k), "b": normal(1, k, n)},
        flops=2 * m * k * n,
    )


def small_add(requires_grad: bool) -> Workload:
    prepare = partial(on_tensors, operator.add, requires_grad=requires_grad)
    return Workload(
        "add-grad" if requires_grad else "add-plain",
        "ops",
        "add, 16 elements" + (", with grad" if requires_grad else ""),
        "3x",
        [Side("emery", prepare), Side("torch", prepare)],
        inputs=lambda options: {"a": normal(0, 16), "b": normal(1, 16)},
    )


WORKLOADS = [
    *(matmul(size, size, size, "1.1x") for size in (64, 128, 256)),
    *(matmul(size, size, size, "1x, 90% of peak") for size in (512, 1024, 2048)),
    matmul(128, 784, 256, "1.1x"),
    matmul(8, 1024, 1024, "1x"),
    small_add(requires_grad=False),
    small_add(requires_grad=True),
]
