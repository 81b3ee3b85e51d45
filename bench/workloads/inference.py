"""The training rows' networks in evaluation mode, without gradients."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, jax_side, timed
from bench.workloads.models import Model
from bench.workloads.training import load_network, training_step


def with_modules(
    model: Model, library: str, inputs: Arrays, *, tuned: bool = False, compiled: bool = False
) -> Trial:
    torch = import_module(library)
    network, x = load_network(model, torch, inputs, tuned)
    network.eval()
    if compiled:
        network = torch.compile(network)

    def predict() -> Any:
        with torch.no_grad():
            return network(x)

    predict()
    return timed(predict, lambda: predict().numpy())


def with_jax(model: Model, library: str, inputs: Arrays) -> Trial:
    jax = import_module(library)
    compiled = jax.jit(partial(model.forward, jax, dropout=lambda values, rate: values))
    parameters = [jax.device_put(inputs[f"parameter{i}"].T) for i in range(len(model.shapes))]
    call = partial(compiled, parameters, jax.device_put(inputs["x"]))
    call().block_until_ready()
    return timed(lambda: call().block_until_ready(), lambda: np.asarray(call()))


def inference(name: str, title: str, model: Model, batch: int, target: str = "2x") -> Workload:
    plain = partial(with_modules, model)
    return replace(
        training_step(f"{name}-{batch}", f"{title}, batch {batch}", model, batch, target),
        table="inference",
        sides=[
            Side("emery", plain),
            Side("torch", plain, "eager"),
            Side("torch", partial(plain, tuned=True, compiled=True), "compiled"),
            jax_side(partial(with_jax, model)),
        ],
        tolerance=1e-4,
    )
