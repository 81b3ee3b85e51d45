from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

from emery import Tensor, nn
from emery._parameters import SIZE, SIZES, Rule
from emery.models._ready import SHARE, ReadyModel, linear


class MLP(ReadyModel):
    """Linear layers with ReLUs between them: (N, ...) to (N, out_features).

    Args:
        in_features: The number of values in one example, which is flattened.
        out_features: The number of outputs, such as one logit for each class.
        hidden: The width of each hidden layer.
        dropout: The share of each hidden layer that is dropped in training.

    >>> MLP(6, 3, hidden=[8])(emery.zeros(5, 2, 3)).shape
    emery.Size([5, 3])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "in_features": SIZE,
        "out_features": SIZE,
        "hidden": SIZES,
        "dropout": SHARE,
    }
    in_features: int
    out_features: int

    def __init__(
        self,
        in_features: int,
        out_features: int,
        hidden: Sequence[int] = (256, 128),
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self._configure(
            in_features=in_features, out_features=out_features, hidden=hidden, dropout=dropout
        )
        self.layers = dense_layers([in_features, *hidden], out_features, dropout)
        self._mark_built()

    def forward(self, input: Tensor) -> Tensor:
        output: Tensor = self.layers(input)
        return output


def dense_layers(widths: Sequence[int], outputs: int, dropout: float) -> nn.Sequential:
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise(widths):
        layers += [linear(before, after, before_relu=True), nn.ReLU(), nn.Dropout(dropout)]
    return nn.Sequential(*layers, linear(widths[-1], outputs, before_relu=False))
