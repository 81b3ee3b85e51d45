"""Prompts for a language model, and the choice of each next token."""

from __future__ import annotations

from typing import Any

import numpy as np

import emery
from emery import Tensor
from emery._parameters import NONE, above, check_argument, integer, real


class Sampler:
    """Draws ids (N, 1) from logits (N, V). `GPT.generate` describes the settings."""

    def __init__(
        self,
        who: str,
        temperature: float,
        top_k: int | None,
        top_p: float | None,
        generator: emery.Generator | None,
    ) -> None:
        check_argument(who, "temperature", temperature, real(0))
        check_argument(who, "top_k", top_k, NONE | integer(1))
        check_argument(who, "top_p", top_p, NONE | above(0, most=1))
        self.temperature, self.top_k, self.top_p = temperature, top_k, top_p
        self.generator = generator

    def __call__(self, logits: Tensor) -> Tensor:
        if self.temperature == 0:
            return logits.argmax(1, keepdim=True)
        if self.top_k is None and self.top_p is None:
            return self._probabilities(logits).multinomial(1, generator=self.generator)
        count = logits.size(1)
        logits, ids = logits.topk(min(self.top_k or count, count))
        probabilities = self._probabilities(logits)
        if self.top_p is not None:
            of_likelier = probabilities.cumsum(1) - probabilities
            probabilities = probabilities.masked_fill(of_likelier >= self.top_p, 0)
        return ids.gather(1, probabilities.multinomial(1, generator=self.generator))

    def _probabilities(self, logits: Tensor) -> Tensor:
        # With the largest at 0, and in float64, no temperature is small enough to overflow.
        return ((logits - logits.amax(1, keepdim=True)).double() / self.temperature).softmax(1)


def pad_prompts(who: str, prompt: Any, vocab_size: int) -> tuple[Tensor, Tensor, bool]:
    """Ids (N, L) padded on the left, each row's padding (N, 1), and whether a batch was given."""
    is_batch = np.iterable(prompt) and np.iterable(next(iter(prompt), None))
    rows = [np.asarray(row) for row in (prompt if is_batch else [prompt])]
    for row in rows:
        if row.ndim != 1 or row.size == 0 or row.dtype.kind not in "iu":
            raise ValueError(
                f"{who}: a prompt must be a row of one or more integer token ids, "
                f"but one has shape {row.shape} and dtype {row.dtype}"
            )
        if row.min() < 0 or row.max() >= vocab_size:
            raise ValueError(
                f"{who}: token ids must be from 0 to {vocab_size - 1}, "
                f"but a prompt's are from {row.min()} to {row.max()}"
            )
    lengths = np.array([[len(row)] for row in rows])
    padding = lengths.max() - lengths
    ids = np.zeros((len(rows), lengths.max()), np.int64)
    ids[np.arange(lengths.max()) >= padding] = np.concatenate(rows)
    return emery.from_numpy(ids), emery.from_numpy(padding), is_batch
