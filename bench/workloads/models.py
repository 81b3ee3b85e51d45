"""The networks that the training rows use, once for PyTorch's interface and once for JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from math import prod
from typing import Any


@dataclass(frozen=True)
class Model:
    """A classifier.

    `build(nn)` makes it from `torch.nn` or `emery.nn`. `forward(jax, parameters, x, dropout)` is
    the same function in JAX, with the axes of each parameter reversed, where JAX is a close peer.
    """

    input_shape: tuple[int, ...]
    classes: int
    build: Callable[[Any], Any]
    forward: Callable[[Any, Any, Any, Any], Any] | None = None

    def parameter_shapes(self) -> list[tuple[int, ...]]:
        return [tuple(p.shape) for p in self.build(import_module("emery.nn")).parameters()]

    def count_flops(self, x: Any, training: bool) -> float:
        """Of the layers with weights, for the batch `x`. Convolutions count as if done directly."""
        emery = import_module("emery")
        nn, products = emery.nn, []

        def count(layer: Any, inputs: Any, output: Any) -> None:
            if isinstance(layer, nn.Linear | nn.Conv2d):
                products.append(output.numel() * layer.weight[0].numel())
            elif isinstance(layer, nn.RNN | nn.LSTM | nn.GRU | nn.MultiheadAttention):
                weights = sum(p.numel() for p in layer.parameters() if p.ndim == 2)
                products.append(prod(inputs[0].shape[:-1]) * weights)

        network = self.build(nn).eval()
        for layer in network.modules():
            layer.register_forward_hook(count)
        with emery.no_grad():
            network(emery.tensor(x[:1]))
        # The first layer's input needs no gradient.
        spared = products[0] if x.dtype.kind == "f" and x.ndim != 3 else 0
        return 2.0 * len(x) * (3 * sum(products) - spared if training else sum(products))


def mlp(*widths: int) -> Model:
    def build(nn: Any) -> Any:
        layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
        return nn.Sequential(*layers[:-1])

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        *hidden, (last_weight, last_bias) = zip(parameters[::2], parameters[1::2], strict=True)
        for weight, bias in hidden:
            x = jax.nn.relu(x @ weight + bias)
        return x @ last_weight + last_bias

    return Model(widths[:1], widths[-1], build, forward)


def cnn() -> Model:
    def build(nn: Any) -> Any:
        return nn.Sequential(
            nn.Conv2d(1, 32, 3),
            nn.ReLU(),
            nn.Conv2d(32, 64, 3),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Dropout(0.25),
            nn.Flatten(),
            nn.Linear(9216, 128),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(128, 10),
        )

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        w1, b1, w2, b2, w3, b3, w4, b4 = parameters
        layout, window = ("NHWC", "WHIO", "NHWC"), (1, 2, 2, 1)
        x = x.transpose(0, 2, 3, 1)
        for weight, bias in ((w1, b1), (w2, b2)):
            x = jax.lax.conv_general_dilated(x, weight, (1, 1), "VALID", dimension_numbers=layout)
            x = jax.nn.relu(x + bias)
        x = jax.lax.reduce_window(x, -float("inf"), jax.lax.max, window, window, "VALID")
        x = dropout(x, 0.25).transpose(0, 3, 1, 2).reshape(len(x), -1)
        return dropout(jax.nn.relu(x @ w3 + b3), 0.5) @ w4 + b4

    return Model((1, 28, 28), 10, build, forward)
