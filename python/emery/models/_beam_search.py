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

    `next_logits(parents, prefixes)` is given hypotheses (M, length) and returns logits
    (M, vocab_size). `parents` (M,) has the place of the one that each extends among those of the
    last call, or at first, its search. A hypothesis that has ended keeps its score and competes
    for its place in the beam by growing padding, at no cost.
    """
    searches = emery.arange(count)
    tokens = emery.full((count, 1, 1), start_id)  # (search, hypothesis, position)
    scores = emery.zeros(count, 1)  # Log-probabilities; -inf marks a place that nothing fills.
    is_open = emery.ones(count, 1, dtype=emery.bool)
    parents = searches
    for _ in range(max_length if count else 0):
        gains = next_logits(parents, tokens[is_open]).log_softmax(1)
        gains[:, start_id] = gains[:, padding_id] = -inf
        # Only a hypothesis's own best continuations can be among the best of its beam.
        gains, ids = gains.topk(choices := min(beam_size, gains.shape[1]))
        all_gains = gains.new_full((*scores.shape, choices), -inf)
        all_gains[..., 0] = 0
        all_ids = ids.new_full(all_gains.shape, padding_id)
        all_gains[is_open], all_ids[is_open] = gains, ids

        candidates = (scores[..., None] + all_gains).flatten(1)
        scores, chosen = candidates.topk(min(beam_size, candidates.shape[1]))
        extended, last = chosen // choices, all_ids.flatten(1).gather(1, chosen)
        tokens = emery.cat([tokens[searches[:, None], extended], last[..., None]], 2)
        places = is_open.flatten().cumsum(0).view(is_open.shape) - 1
        is_open = (last != end_id) & (last != padding_id) & (scores > -inf)
        parents = places.gather(1, extended)[is_open]
        if not len(parents):
            break

    tokens = tokens[..., 1:]
    lengths = (tokens != padding_id).sum(2).clamp(min=1).double()
    return tokens[searches, (scores / lengths**length_penalty).argmax(1)]
