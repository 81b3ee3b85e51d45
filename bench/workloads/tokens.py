"""Byte-pair encoding of the corpus. Both sides encode with the tokens that Emery learned."""

import json
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import chain
from typing import Any

import numpy as np

from bench.corpus import documents, read_corpus
from bench.workload import Arrays, Side, Trial, Workload, timed

VOCAB_SIZE = 8000
SENTENCE = "The quick brown fox jumps over the lazy dog."


def learn(lines: list[str]) -> Any:
    return import_module("emery.text").BPETokenizer.train(lines, VOCAB_SIZE)


def corpus_and_tokens(options: Namespace) -> Arrays:
    inputs = read_corpus(options)
    tokenizer = learn(documents(inputs))
    model = json.dumps({"vocab": tokenizer.vocab, "merges": tokenizer.merges})
    return {**inputs, "model": np.frombuffer(model.encode(), np.uint8)}


def build_tokenizer(library: str, inputs: Arrays) -> Any:
    model = json.loads(inputs["model"].tobytes())
    if library == "emery":
        return import_module("emery.text").BPETokenizer(**model)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    parts = {"pre_tokenizer": level, "decoder": level, "model": {"type": "BPE", **model}}
    description = json.dumps({"version": "1.0", "added_tokens": [], **parts})
    return import_module(library).Tokenizer.from_str(description).compile()


def training(library: str, inputs: Arrays) -> Trial:
    lines = documents(inputs)
    return timed(lambda: learn(lines), lambda: len(learn(lines)))


def flatten(result: Any) -> np.ndarray:
    """The ids in any side's result."""
    if isinstance(result, tuple):
        return result[0].numpy()
    if isinstance(result[0], int):
        return np.array(result)
    return np.fromiter(chain.from_iterable(getattr(row, "ids", row) for row in result), np.int64)


Encode = Callable[[Any, Any], Any]


def encoding(encode: Encode, text: Callable[[Arrays], Any], library: str, inputs: Arrays) -> Trial:
    call = partial(encode, build_tokenizer(library, inputs), text(inputs))
    return timed(call, lambda: flatten(call()))


def row(
    name: str, title: str, target: str, text: Callable[[Arrays], Any], ours: Encode, peer: Encode
) -> Workload:
    sides = [
        Side("emery", partial(encoding, ours, text)),
        Side("tokenizers", partial(encoding, peer, text)),
    ]
    return Workload(name, "text", title, target, sides, corpus_and_tokens, tolerance=0)


def string_row(name: str, title: str, text: Callable[[Arrays], str]) -> Workload:
    return row(name, title, "", text, lambda t, x: t.encode(x), lambda t, x: t.encode(x).ids)


WORKLOADS = [
    Workload(
        "bpe-train",
        "text",
        f"BPE, training {VOCAB_SIZE:,} tokens",
        "",
        [Side("emery", training)],
        read_corpus,
    ),
    row(
        "bpe-lists",
        "BPE, encoding lines to lists",
        "3x",
        documents,
        lambda t, lines: t.encode_batch(lines),
        lambda t, lines: [each.ids for each in t.encode_batch(lines)],
    ),
    row(
        "bpe-flat",
        "BPE, encoding lines to a tensor (the peer: to its Encodings)",
        "3x",
        documents,
        lambda t, lines: t.encode_flat(lines),
        lambda t, lines: t.encode_batch(lines),
    ),
    string_row(
        "bpe-huge",
        "BPE, the corpus as one string, to a list",
        lambda inputs: "\n".join(documents(inputs)),
    ),
    string_row("bpe-short", "BPE, one sentence, to a list", lambda inputs: SENTENCE),
]
