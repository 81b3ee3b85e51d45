"""Greedy generation with a key-value cache, by a GPT of DistilGPT2's size with random weights."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, timed

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 50257, 1024, 768, 12, 6
NEW_TOKENS = 32


def build() -> Any:
    emery = import_module("emery")
    emery.manual_seed(0)
    return emery.models.GPT(VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS)


def with_emery(library: str, inputs: Arrays) -> Trial:
    call = partial(build().generate, inputs["prompts"], NEW_TOKENS, temperature=0)
    return timed(call, lambda: call().numpy())


def with_torch(library: str, inputs: Arrays) -> Trial:
    """The same steps as bare functions, with none of the overhead of a library for models."""
    torch = import_module(library)
    F = torch.nn.functional
    weights = {name: torch.from_numpy(t.numpy()) for name, t in build().state_dict().items()}
    prompts = torch.from_numpy(inputs["prompts"])

    def linear(x: Any, name: str) -> Any:
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def norm(x: Any, name: str) -> Any:
        return F.layer_norm(x, [WIDTH], weights[f"{name}.weight"], weights[f"{name}.bias"])

    def block(x: Any, name: str, cache: Any) -> Any:
        """`cache` is (2, batch, head, position, feature), and ends with room for x's positions."""
        parts = linear(norm(x, f"{name}.attention_norm"), f"{name}.attention.inner")
        parts = parts.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        cache[..., -x.size(1) :, :] = parts[1:]
        heads = F.scaled_dot_product_attention(parts[0], *cache, is_causal=x.size(1) > 1)
        x = x + linear(heads.transpose(1, 2).flatten(2), f"{name}.attention.outer")
        hidden = linear(norm(x, f"{name}.hidden_norm"), f"{name}.widen")
        return x + linear(F.gelu(hidden, approximate="tanh"), f"{name}.narrow")

    def generate() -> Any:
        batch, length = prompts.shape
        caches = torch.empty(LAYERS, 2, batch, HEADS, length + NEW_TOKENS, WIDTH // HEADS)
        drawn = [prompts]
        for end in range(length, length + NEW_TOKENS):
            positions = weights["positions.weight"][end - drawn[-1].size(1) : end]
            x = weights["tokens.weight"][drawn[-1]] + positions
            for layer, cache in enumerate(caches):
                x = block(x, f"blocks.{layer}", cache[..., :end, :])
            logits = F.linear(norm(x[:, -1], "norm"), weights["tokens.weight"])
            drawn.append(logits.argmax(1, keepdim=True))
        return torch.cat(drawn[1:], 1)

    call = torch.inference_mode()(generate)
    return timed(call, lambda: call().numpy())


def generation(batch: int, length: int) -> Workload:
    return Workload(
        f"generation-{batch}",
        "inference",
        f"GPT of DistilGPT2's size, {NEW_TOKENS} tokens after {length}, batch {batch}",
        "2x, or 80% of the memory limit",
        [Side("emery", with_emery), Side("torch", with_torch, "eager")],
        inputs=lambda options: {
            "prompts": np.random.default_rng(0).integers(VOCABULARY, size=(batch, length))
        },
        tolerance=0,
        most_rounds=3,
    )


WORKLOADS = [generation(1, 16), generation(8, 16)]
