"""Runs a Transformer decoder a token at a time, with the keys and values of the earlier ones."""

from __future__ import annotations

from typing import Any

import emery
from emery import Tensor
from emery.nn import functional as F


class CachedDecoder:
    """For an `nn.TransformerDecoder` whose norms come first, in evaluation mode.

    `memory` is (N, S, width), and `padding` (N, S) is true where it is to be ignored.
    """

    def __init__(self, decoder: Any, memory: Tensor, padding: Tensor) -> None:
        self._layers, self._norm = list(decoder.layers), decoder.norm
        self._queries, self._sources = [], []
        for layer in self._layers:
            attention, width = layer.multihead_attn, memory.shape[2]
            weight, bias = attention.in_proj_weight, attention.in_proj_bias
            self._queries.append((weight[:width], bias[:width]))
            self._sources.append(_heads(F.linear(memory, weight[width:], bias[width:]), attention))
        self._visible = ~padding[:, None, None]
        self._past: list[Tensor] = []  # For each layer, (M, T, 2 * width): keys, then values.
        self._rows = emery.arange(len(memory))

    def step(self, x: Tensor, parents: Tensor) -> Tensor:
        """The output (M, width) for the next vectors (M, width) of M sequences.

        Each continues the one at its place in `parents` (M,) among those of the last step, or at
        first, among the rows of the memory.
        """
        self._follow(parents)
        x, width = x[:, None], x.shape[1]
        past, self._past = self._past, []
        for index, layer in enumerate(self._layers):
            own, cross = layer.self_attn, layer.multihead_attn
            projected = F.linear(layer.norm1(x), own.in_proj_weight, own.in_proj_bias)
            query, new = projected.split([width, 2 * width], 2)
            self._past.append(emery.cat([past[index], new], 1) if past else new)
            x = x + _attend(own, query, _heads(self._past[index], own), None)
            query = F.linear(layer.norm2(x), *self._queries[index])
            x = x + _attend(cross, query, self._sources[index], self._visible)
            x = x + layer.linear2(layer.activation(layer.linear1(layer.norm3(x))))
        states: Tensor = self._norm(x[:, 0])
        return states

    def _follow(self, parents: Tensor) -> None:
        if not emery.equal(parents, emery.arange(len(self._rows))):
            self._past = [each[parents] for each in self._past]
            rows = self._rows[parents]
            # Hypotheses change places at most steps, but seldom pass from one source to another.
            if not emery.equal(rows, self._rows):
                self._sources = [each[parents] for each in self._sources]
                self._visible, self._rows = self._visible[parents], rows


def _heads(projected: Tensor, attention: Any) -> Tensor:
    """(N, T, k * width) as (N, k * heads, T, width / heads)."""
    return projected.unflatten(2, (-1, attention.head_dim)).transpose(1, 2)


def _attend(attention: Any, query: Tensor, known: Tensor, visible: Tensor | None) -> Tensor:
    keys, values = known.chunk(2, 1)
    mixed = F.scaled_dot_product_attention(_heads(query, attention), keys, values, visible)
    result: Tensor = attention.out_proj(mixed.transpose(1, 2).flatten(2))
    return result
