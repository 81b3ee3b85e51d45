"""The networks that the training rows use, once for PyTorch's interface and once for JAX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any


@dataclass(frozen=True)
class Model:
    """A classifier.

    `build(nn)` makes it from `torch.nn` or `emery.nn`. `shapes` are its parameters' in order, and
    `forward(jax, parameters, x, dropout)` is the same function in JAX, with the axes of each
    parameter reversed.
    """

    input_shape: tuple[int, ...]
    classes: int
    shapes: Sequence[tuple[int, ...]]
    build: Callable[[Any], Any]
    forward: Callable[[Any, Any, Any, Any], Any]


def _dense_shapes(*widths: int) -> list[tuple[int, ...]]:
    return [shape for a, b in pairwise(widths) for shape in ((b, a), (b,))]


def mlp(*widths: int) -> Model:
    def build(nn: Any) -> Any:
        layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), nn.ReLU())]
        return nn.Sequential(*layers[:-1])

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        *hidden, (last_weight, last_bias) = zip(parameters[::2], parameters[1::2], strict=True)
        for weight, bias in hidden:
            x = jax.nn.relu(x @ weight + bias)
        return x @ last_weight + last_bias

    return Model(widths[:1], widths[-1], _dense_shapes(*widths), build, forward)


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

    shapes = [(32, 1, 3, 3), (32,), (64, 32, 3, 3), (64,), *_dense_shapes(9216, 128, 10)]
    return Model((1, 28, 28), 10, shapes, build, forward)
