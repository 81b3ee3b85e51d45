"""Translates GPT-2 checkpoints, as Hugging Face publishes them, into GPT's sizes and weights."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import emery
from emery import Tensor

_WHO = "GPT.from_pretrained"
_PUBLISHED_HEADS = {768: 12, 1024: 16, 1280: 20, 1600: 25}  # By width.
# For each layer of a block: GPT's name, and the stored weight's shape in multiples of the width.
_BLOCK = {
    "ln_1": ("attention_norm", (1,)),
    "attn.c_attn": ("attention.inner", (1, 3)),
    "attn.c_proj": ("attention.outer", (1, 1)),
    "ln_2": ("hidden_norm", (1,)),
    "mlp.c_fc": ("widen", (1, 4)),
    "mlp.c_proj": ("narrow", (4, 1)),
}
_CAUSAL_MASKS = (".attn.bias", ".attn.masked_bias")  # Constants, which older files include.
# Settings that change the result without changing any shape, and the values that GPT computes.
_SUPPORTED: dict[str, list[Any]] = {
    "model_type": ["gpt2"],
    "activation_function": ["gelu_new", "gelu_fast", "gelu_pytorch_tanh"],
    "layer_norm_epsilon": [1e-5],
    "scale_attn_weights": [True],
    "scale_attn_by_inverse_layer_idx": [False],
}


def read_gpt2(
    path: str | os.PathLike[str], heads: int | None
) -> tuple[dict[str, int], dict[str, Tensor]]:
    """GPT's arguments and state dict. Shapes are checked here, before a model is allocated."""
    file = Path(path, "model.safetensors") if os.path.isdir(path) else Path(path)
    if not file.exists():
        raise FileNotFoundError(
            f"{_WHO}: {file} does not exist; Emery downloads no weights, so give a safetensors "
            "file or a folder with model.safetensors"
        )
    config = _read_config(file.with_name("config.json"))
    stored = _read_tensors(file)
    vocab_size, width = stored["wte.weight"].shape
    context_length = len(stored["wpe.weight"])
    layers = sum(key.endswith(".ln_1.weight") for key in stored)

    def take(key: str, *shape: int) -> Tensor:
        tensor = stored.pop(key, None)
        if tensor is None or tensor.shape != shape:
            found = "none" if tensor is None else tuple(tensor.shape)
            raise ValueError(f"{_WHO}: needs {key} of shape {shape}, but {file} has {found}")
        return tensor

    weights = {
        "tokens.weight": take("wte.weight", vocab_size, width),
        "positions.weight": take("wpe.weight", context_length, width),
        "norm.weight": take("ln_f.weight", width),
        "norm.bias": take("ln_f.bias", width),
    }
    for index in range(layers):
        for theirs, (ours, multiples) in _BLOCK.items():
            shape = [width * multiple for multiple in multiples]
            source, target = f"h.{index}.{theirs}", f"blocks.{index}.{ours}"
            # GPT-2 stores matrices as (inputs, outputs), and Linear the other way round.
            weights[f"{target}.weight"] = take(f"{source}.weight", *shape).t()
            weights[f"{target}.bias"] = take(f"{source}.bias", shape[-1])
    head = stored.pop("lm_head.weight", None)
    if head is not None and not emery.equal(head, weights["tokens.weight"]):
        raise ValueError(f"{_WHO}: lm_head.weight must be tied to wte.weight, but not so in {file}")
    if stored:
        raise ValueError(f"{_WHO}: {file} has weights that GPT lacks, such as {min(stored)}")
    if heads is None:
        heads = config.get("n_head", _PUBLISHED_HEADS.get(width))
    if heads is None:
        raise ValueError(f"{_WHO}: no config.json beside {file} gives n_head, so pass heads=")
    sizes = {"vocab_size": vocab_size, "context_length": context_length, "width": width}
    return {**sizes, "heads": heads, "layers": layers}, weights


def _read_config(file: Path) -> dict[str, Any]:
    if not file.exists():
        return {}
    try:
        config = json.loads(file.read_text(encoding="utf-8-sig"))
    except (RecursionError, ValueError) as error:
        raise ValueError(f"{_WHO}: {file} is not JSON in UTF-8: {error}") from None
    if not isinstance(config, dict):
        raise ValueError(f"{_WHO}: {file} must hold an object, but has a {type(config).__name__}")
    for name, values in _SUPPORTED.items():
        if name in config and config[name] not in values:
            raise ValueError(
                f"{_WHO}: {name} must be {' or '.join(map(repr, values))}, "
                f"but is {config[name]!r} in {file}"
            )
    return config


def _read_tensors(file: Path) -> dict[str, Tensor]:
    content = emery.load(file)
    tensors = {
        key.removeprefix("transformer."): value
        for key, value in (content.items() if isinstance(content, dict) else ())
        if isinstance(key, str) and isinstance(value, Tensor) and not key.endswith(_CAUSAL_MASKS)
    }
    for key in ("wte.weight", "wpe.weight"):
        if key not in tensors or tensors[key].ndim != 2:
            raise ValueError(
                f"{_WHO}: {file} is no GPT-2 checkpoint, as it lacks the matrix {key}; "
                "what emery.save wrote is read by emery.load"
            )
    return tensors
