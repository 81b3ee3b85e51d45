"""Residual and plain convolutional networks of any size."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from bench.workloads.models import Model

CLASSES = 10


def _jax_conv(jax: Any, x: Any, weight: Any, stride: int = 1) -> Any:
    padding = [(len(weight) // 2,) * 2] * 2
    return jax.lax.conv_general_dilated(
        x, weight, (stride, stride), padding, dimension_numbers=("NHWC", "WHIO", "NHWC")
    )


def _jax_normed_conv(jax: Any, x: Any, parameters: Iterator[Any], stride: int = 1) -> Any:
    x = _jax_conv(jax, x, next(parameters), stride)
    x -= x.mean((0, 1, 2))
    return x * jax.lax.rsqrt((x**2).mean((0, 1, 2)) + 1e-5) * next(parameters) + next(parameters)


def resnet(widths: Sequence[int], side: int) -> Model:
    """A stem, then one basic block for each width. A block that widens also halves the image."""
    blocks = [
        (before, after, 1 + (after != before)) for before, after in pairwise([widths[0], *widths])
    ]

    def build(nn: Any) -> Any:
        def normed_conv(before: int, after: int, size: int, stride: int = 1) -> list[Any]:
            return [
                nn.Conv2d(before, after, size, stride, size // 2, bias=False),
                nn.BatchNorm2d(after),
            ]

        class Block(nn.Module):  # type: ignore[misc]
            def __init__(self, before: int, after: int, stride: int) -> None:
                super().__init__()
                self.body = nn.Sequential(
                    *normed_conv(before, after, 3, stride), nn.ReLU(), *normed_conv(after, after, 3)
                )
                self.skip = nn.Sequential(
                    *(normed_conv(before, after, 1, stride) if stride > 1 else [])
                )

            def forward(self, x: Any) -> Any:
                return nn.functional.relu(self.body(x) + self.skip(x))

        return nn.Sequential(
            *normed_conv(3, widths[0], 3),
            nn.ReLU(),
            *(Block(*block) for block in blocks),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(widths[-1], CLASSES),
        )

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        rest, relu = iter(parameters), jax.nn.relu
        x = relu(_jax_normed_conv(jax, x.transpose(0, 2, 3, 1), rest))
        for _, _, stride in blocks:
            body = _jax_normed_conv(jax, relu(_jax_normed_conv(jax, x, rest, stride)), rest)
            x = relu(body + (_jax_normed_conv(jax, x, rest, stride) if stride > 1 else x))
        return x.mean((1, 2)) @ next(rest) + next(rest)

    filters, products = [(widths[0], 3, 3, 3)], widths[0] * 27 * side**2
    size = side
    for before, after, stride in blocks:
        size = -(-size // stride)
        own = [(after, before, 3, 3), (after, after, 3, 3), *[(after, before, 1, 1)] * (stride > 1)]
        filters += own
        products += sum(o * i * h * w for o, i, h, w in own) * size**2
    shapes = [shape for each in filters for shape in (each, each[:1], each[:1])]
    return Model(
        (3, side, side),
        CLASSES,
        [*shapes, (CLASSES, widths[-1]), (CLASSES,)],
        build,
        forward,
        products,
    )


def convnet(channels: Sequence[int], size: int, side: int, hidden: int) -> Model:
    """Stages of convolution, ReLU and 2x2 pooling, then two dense layers."""
    features = channels[-1] * (side >> (len(channels) - 1)) ** 2

    def build(nn: Any) -> Any:
        stages = [
            layer
            for before, after in pairwise(channels)
            for layer in (
                nn.Conv2d(before, after, size, padding=size // 2),
                nn.ReLU(),
                nn.MaxPool2d(2),
            )
        ]
        return nn.Sequential(
            *stages,
            nn.Flatten(),
            nn.Linear(features, hidden),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(hidden, CLASSES),
        )

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        rest, window = iter(parameters), (1, 2, 2, 1)
        x = x.transpose(0, 2, 3, 1)
        for _ in channels[1:]:
            x = jax.nn.relu(_jax_conv(jax, x, next(rest)) + next(rest))
            x = jax.lax.reduce_window(x, -float("inf"), jax.lax.max, window, window, "VALID")
        x = jax.nn.relu(x.transpose(0, 3, 1, 2).reshape(len(x), -1) @ next(rest) + next(rest))
        return dropout(x, 0.5) @ next(rest) + next(rest)

    weights = [
        *((after, before, size, size) for before, after in pairwise(channels)),
        (hidden, features),
        (CLASSES, hidden),
    ]
    products = hidden * (features + CLASSES) + sum(
        before * after * (size * (side >> stage)) ** 2
        for stage, (before, after) in enumerate(pairwise(channels))
    )
    shapes = [shape for each in weights for shape in (each, each[:1])]
    return Model((channels[0], side, side), CLASSES, shapes, build, forward, products)
