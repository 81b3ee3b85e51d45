"""A small GPT, an encoder of PyTorch's own layers, and attention alone."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from importlib import import_module
from math import inf
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, normal, timed
from bench.workloads.models import Model

LAYERS, WIDTH, HEADS, LENGTH, VOCABULARY = 4, 128, 4, 64, 65


def _build_gpt(nn: Any, by_hand: bool) -> Any:
    torch = import_module(nn.__name__.partition(".")[0])
    rate = 0.1 if by_hand else 0.0

    class Attention(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.inner, self.outer = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
            self.dropout = nn.Dropout(rate)
            self.register_buffer("past", torch.ones(LENGTH, LENGTH).tril())

        def forward(self, x: Any) -> Any:
            batch, length, _ = x.shape
            q, k, v = (
                part.view(batch, length, HEADS, -1).transpose(1, 2)
                for part in self.inner(x).split(WIDTH, dim=2)
            )
            if by_hand:
                scores = q @ k.transpose(-2, -1) * k.size(-1) ** -0.5
                y = self.dropout(scores.masked_fill(self.past == 0, -inf).softmax(-1)) @ v
            else:
                y = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            return self.outer(y.transpose(1, 2).contiguous().view(batch, length, WIDTH))

    class Block(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.attend = nn.Sequential(nn.LayerNorm(WIDTH), Attention())
            wide, narrow = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
            self.mix = nn.Sequential(nn.LayerNorm(WIDTH), wide, nn.GELU(), narrow)

        def forward(self, x: Any) -> Any:
            x = x + self.attend(x)
            return x + self.mix(x)

    class GPT(nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.tokens, self.places = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LENGTH, WIDTH)
            self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))
            self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
            self.head.weight = self.tokens.weight

        def forward(self, tokens: Any) -> Any:
            x = self.tokens(tokens) + self.places(torch.arange(tokens.size(1)))
            return self.head(self.blocks(x)).view(-1, VOCABULARY)

    return GPT()


def _jax_norm(jax: Any, x: Any, weight: Any, bias: Any) -> Any:
    centred = x - x.mean(-1, keepdims=True)
    return centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * weight + bias


def _jax_attention(jax: Any, x: Any, parameters: Any, causal: bool, dropout: Any) -> Any:
    """`x` is (batch * length, width)."""
    jnp, (inner, inner_bias, outer, outer_bias) = jax.numpy, parameters
    projected = (x @ inner + inner_bias).reshape(-1, LENGTH, 3, HEADS, WIDTH // HEADS)
    q, k, v = projected.transpose(2, 0, 3, 1, 4)
    scores = q @ k.swapaxes(2, 3) * q.shape[-1] ** -0.5
    if causal:
        scores = jnp.where(jnp.tri(LENGTH, dtype=bool), scores, -inf)
    heads = dropout(jax.nn.softmax(scores)) @ v
    return heads.swapaxes(1, 2).reshape(x.shape) @ outer + outer_bias


def gpt(by_hand: bool = False) -> Model:
    """With `by_hand`, attention is written out in tensor ops, and has dropout."""

    def forward(jax: Any, parameters: Any, tokens: Any, dropout: Any) -> Any:
        drop = partial(dropout, rate=0.1) if by_hand else lambda weights: weights
        x = (parameters[0].T[tokens] + parameters[1].T).reshape(-1, WIDTH)
        for layer in range(LAYERS):
            own = parameters[2 + 12 * layer :]
            x += _jax_attention(jax, _jax_norm(jax, x, *own[:2]), own[2:6], True, drop)
            hidden = _jax_norm(jax, x, *own[6:8]) @ own[8] + own[9]
            x += jax.nn.gelu(hidden, approximate=False) @ own[10] + own[11]
        return _jax_norm(jax, x, *parameters[-2:]) @ parameters[0]

    return Model((LENGTH,), VOCABULARY, partial(_build_gpt, by_hand=by_hand), forward)


def encoder() -> Model:
    """Classifies each position. Dropout, the norms' places and ReLU are PyTorch's defaults."""

    def build(nn: Any) -> Any:
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, batch_first=True)
        head = nn.Linear(WIDTH, VOCABULARY)
        return nn.Sequential(nn.TransformerEncoder(layer, LAYERS), nn.Flatten(0, 1), head)

    def forward(jax: Any, parameters: Any, x: Any, dropout: Any) -> Any:
        x, drop = x.reshape(-1, WIDTH), partial(dropout, rate=0.1)
        for layer in range(LAYERS):
            own = parameters[12 * layer :]
            x = _jax_norm(jax, x + drop(_jax_attention(jax, x, own[:4], False, drop)), *own[8:10])
            hidden = drop(jax.nn.relu(x @ own[4] + own[5]))
            x = _jax_norm(jax, x + drop(hidden @ own[6] + own[7]), *own[10:12])
        return x @ parameters[-2] + parameters[-1]

    return Model((LENGTH, WIDTH), VOCABULARY, build, forward)


def on_sequences(workload: Workload) -> Workload:
    """Gives each position a label, and makes an input without features into tokens."""

    def inputs(options: Namespace) -> Arrays:
        arrays = dict(workload.inputs(options))
        tokens = np.random.default_rng(0).integers(VOCABULARY, size=(len(arrays["x"]), LENGTH))
        arrays["y"] = np.roll(tokens, -1, axis=1).ravel()
        return arrays if arrays["x"].ndim == 3 else {**arrays, "x": tokens}

    return replace(workload, inputs=inputs)


def attend(causal: bool, backward: bool, library: str, inputs: Arrays) -> Trial:
    torch = import_module(library)
    q, k, v = (torch.tensor(inputs[n], requires_grad=backward).transpose(1, 2) for n in "qkv")
    upstream = q.detach()

    def call() -> Any:
        output = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
        return torch.autograd.grad(output, (q, k, v), upstream)[1] if backward else output

    call()
    return timed(call, lambda: call().numpy())


def attention(batch: int, heads: int, queries: int, keys: int, causal: bool = False) -> Workload:
    """Heads of width 64. Equal lengths are timed with the backward pass, and others without."""
    backward, width = queries == keys, 64
    lengths = f"length {keys}" if backward else f"queries {queries}, keys {keys}"
    prepare = partial(attend, causal, backward)
    return Workload(
        f"attention-{batch}x{heads}x{queries}x{keys}",
        "ops",
        f"attention{' and its gradient' * backward}{', causal' * causal}, "
        f"batch {batch}, heads {heads} of {width}, {lengths}",
        "1.2x, or 80% of peak",
        [Side("emery", prepare), Side("torch", prepare)],
        inputs=lambda options: {
            name: normal(seed, batch, queries if name == "q" else keys, heads, width)
            for seed, name in enumerate("qkv")
        },
        # Two products forward; backward makes the scores again and has four more.
        flops=(7 if backward else 2)
        * (1 if causal else 2)
        * batch
        * heads
        * queries
        * keys
        * width,
    )


WORKLOADS = [
    attention(32, 4, 16, 16),
    attention(8, 8, 128, 128),
    attention(1, 8, 1024, 1024),
    attention(1, 1, 4096, 4096, causal=True),
    attention(1, 8, 1, 4096),
    attention(1, 8, 4, 2048),
]
