"""Finds likely sequences under any model of the next token."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import emery
from emery import Tensor


def beam_search(
    next_logits: Callable[[Tensor, Tensor], Tensor],
    count: int,
    *,
    start_id: int,
    end_id: int,
    padding_id: int,
    max_length: int,
    beam_size: int,
    length_penalty: float,
) -> Tensor:
    """The best sequence found in each of `count` searches, padded and without `start_id`.

    `next_logits(searches, prefixes)` is given hypotheses (M, length) and the search (M,) to which
    each belongs, and returns logits (M, vocab_size). A hypothesis that has ended keeps its score
    and competes for its place in the beam by growing padding, at no cost.
    """
    searches = emery.arange(count)
    tokens = emery.full((count, 1, 1), start_id)  # (search, hypothesis, position)
    scores = emery.zeros(count, 1)  # Log-probabilities; -inf marks a place that nothing fills.
    is_open = emery.ones(count, 1, dtype=emery.bool)
    for _ in range(max_length):
        if not is_open.any():
            break
        logits = next_logits(is_open.nonzero()[:, 0], tokens[is_open])
        vocab_size = logits.shape[1]
        gains = logits.new_full((*scores.shape, vocab_size), -inf)
        gains[is_open] = logits.log_softmax(1)
        gains[..., start_id] = -inf
        gains[..., padding_id] = emery.where(is_open, -inf, 0.0)

        candidates = (scores[..., None] + gains).flatten(1)
        scores, chosen = candidates.topk(min(beam_size, candidates.shape[1]))
        parents, last = chosen // vocab_size, chosen % vocab_size
        tokens = emery.cat([tokens[searches[:, None], parents], last[..., None]], 2)
        is_open = (last != end_id) & (last != padding_id) & (scores > -inf)

    tokens = tokens[..., 1:]
    lengths = (tokens != padding_id).sum(2).clamp(min=1).double()
    return tokens[searches, (scores / lengths**length_penalty).argmax(1)]
