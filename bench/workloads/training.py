"""Training steps: forward, cross-entropy, backward and Adam, all sides from the same weights."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, jax_side, normal, timed
from bench.workloads.models import Model

# So low that the batch is never memorised, which would slow the peers with denormal gradients.
LEARNING_RATE = 1e-5


def falls_in_loss(step: Callable[[], Any]) -> Any:
    """How far a few steps lower the loss, which depends on every part of the step."""
    return -np.diff([step().item() for _ in range(4)])


def load_network(model: Model, torch: Any, inputs: Arrays, tuned: bool) -> tuple[Any, Any]:
    """The network with the common weights, and its input."""
    network = model.build(torch.nn)
    with torch.no_grad():
        for index, parameter in enumerate(network.parameters()):
            parameter.copy_(torch.from_numpy(inputs[f"parameter{index}"]))
    x = torch.tensor(inputs["x"])
    if tuned and x.ndim == 4:
        network = network.to(memory_format=torch.channels_last)
        x = x.to(memory_format=torch.channels_last)
    return network, x


def with_modules(
    model: Model, library: str, inputs: Arrays, *, tuned: bool = False, compiled: bool = False
) -> Trial:
    """Emery always runs this as it stands, without `tuned` or `compiled`."""
    torch = import_module(library)
    network, x = load_network(model, torch, inputs, tuned)
    y = torch.tensor(inputs["y"])
    settings = {"fused": True} if tuned else {}
    optimizer = torch.optim.Adam(network.parameters(), lr=LEARNING_RATE, **settings)
    criterion = torch.nn.CrossEntropyLoss()

    def step(criterion: Any = criterion) -> Any:
        optimizer.zero_grad()
        loss = criterion(network(x), y)
        loss.backward()
        optimizer.step()
        return loss

    network.eval()  # Dropout's random numbers differ between the libraries.
    # In float32, a small network's loss falls by too few ulps to compare.
    result = falls_in_loss(partial(step, lambda scores, y: criterion(scores.double(), y)))
    network.train()
    if compiled:
        network = torch.compile(network)
    step()
    return timed(step, lambda: result)


def with_jax(model: Model, library: str, inputs: Arrays) -> Trial:
    jax, jnp = import_module(library), import_module("jax.numpy")
    x, y = jnp.array(inputs["x"]), jnp.array(inputs["y"])

    def compute_loss(parameters: Any, x: Any, y: Any, key: Any, training: Any) -> Any:
        def dropout(values: Any, rate: float) -> Any:
            nonlocal key
            key, own_key = jax.random.split(key)
            keep = 1 - rate * training
            return jnp.where(jax.random.bernoulli(own_key, keep, values.shape), values / keep, 0)

        scores = jax.nn.log_softmax(model.forward(jax, parameters, x, dropout))
        return -jnp.take_along_axis(scores, y[:, None], axis=1).mean()

    def update(state: Any, x: Any, y: Any, training: Any) -> Any:
        parameters, means, squares, count = state
        key, count = jax.random.key(count), count + 1
        loss, grads = jax.value_and_grad(compute_loss)(parameters, x, y, key, training)
        means = [0.9 * mean + 0.1 * grad for mean, grad in zip(means, grads, strict=True)]
        squares = [0.999 * old + 0.001 * grad**2 for old, grad in zip(squares, grads, strict=True)]
        rate, correction = LEARNING_RATE / (1 - 0.9**count), 1 / (1 - 0.999**count)
        parameters = [
            parameter - rate * mean / (jnp.sqrt(square * correction) + 1e-8)
            for parameter, mean, square in zip(parameters, means, squares, strict=True)
        ]
        return (parameters, means, squares, count), loss

    compiled = jax.jit(update, donate_argnums=0)
    parameters = [jnp.array(inputs[f"parameter{index}"].T) for index in range(len(inputs) - 2)]
    means, squares = ([jnp.zeros_like(each) for each in parameters] for _ in range(2))
    state = (parameters, means, squares, jnp.int32(0))

    def step(training: Any) -> Any:
        nonlocal state
        state, loss = compiled(state, x, y, training)
        return loss

    result = falls_in_loss(partial(step, jnp.float32(0)))
    return timed(
        partial(step, jnp.float32(1)), lambda: result, lambda: jax.block_until_ready(state)
    )


def training_step(
    name: str, title: str, model: Model, batch: int, target: str, *, worth_compiling: bool = False
) -> Workload:
    def inputs(options: Namespace) -> Arrays:
        parameters = {
            f"parameter{index}": normal(index, *shape)
            * (prod(shape[1:]) ** -0.5 if shape[1:] else 0.1)
            for index, shape in enumerate(model.parameter_shapes())
        }
        x = normal(len(parameters), batch, *model.input_shape)
        return {"x": x, "y": np.arange(batch) % model.classes, **parameters}

    plain = partial(with_modules, model)
    sides = [
        Side("emery", plain),
        Side("torch", plain, "eager"),
        Side("torch", partial(plain, tuned=True), "fused"),
    ]
    if model.forward:
        sides.append(jax_side(partial(with_jax, model)))
    if worth_compiling:
        sides.append(Side("torch", partial(plain, tuned=True, compiled=True), "compiled"))
    return Workload(
        name,
        "training",
        title,
        target,
        sides,
        inputs,
        tolerance=0.01,
        flops=lambda arrays: model.count_flops(arrays["x"], training=True),
    )
