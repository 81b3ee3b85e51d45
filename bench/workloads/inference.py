"""The training rows' networks in evaluation mode, without gradients."""

import io
import warnings
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Any

from bench.machine import count_cpus
from bench.workload import Arrays, Side, Trial, Workload, timed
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


def with_onnx(model: Model, library: str, inputs: Arrays) -> Trial:
    torch, exported = import_module("torch"), io.BytesIO()
    network, x = load_network(model, torch, inputs, tuned=False)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(network.eval(), (x,), exported, input_names=["x"], dynamo=False)
    runtime = import_module(library)
    options = runtime.SessionOptions()
    options.intra_op_num_threads = count_cpus()
    session = runtime.InferenceSession(exported.getvalue(), options)
    call = partial(session.run, None, {"x": inputs["x"]})
    call()
    return timed(call, lambda: call()[0])


def inference(
    name: str, title: str, model: Model, batch: int, target: str, *, worth_compiling: bool = False
) -> Workload:
    plain = partial(with_modules, model)
    sides = [Side("emery", plain), Side("torch", plain, "eager")]
    if len(model.input_shape) == 3:
        sides.append(Side("torch", partial(plain, tuned=True), "channels-last"))
    if worth_compiling:
        sides.append(Side("torch", partial(plain, tuned=True, compiled=True), "compiled"))
    return replace(
        training_step(f"{name}-{batch}", f"{title}, batch {batch}", model, batch, target),
        table="inference",
        sides=[*sides, Side("onnxruntime", partial(with_onnx, model), sets_ratio=False)],
        tolerance=1e-4,
        flops=lambda arrays: model.count_flops(arrays["x"], training=False),
    )
