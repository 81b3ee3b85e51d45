"""How closely translations match their references."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any

from emery._parameters import check_argument, integer
from emery.text._ids import refuse_string

Sentence = Iterable[Hashable]


def corpus_bleu(
    references: Iterable[Iterable[Sentence]], hypotheses: Iterable[Sentence], *, max_order: int = 4
) -> float:
    """The BLEU score of Papineni and others (2002), from 0 to 1 and without smoothing.

    It is the geometric mean, for n from 1 to `max_order`, of the share of the hypotheses' n-grams
    that a reference also has, times a penalty if the hypotheses are shorter than the references.

    Args:
        references: For each hypothesis, one or more right sentences.
        hypotheses: Sentences, each a list of words or ids.

    >>> references = [["the cat sat down".split(), "a cat sat".split()]]
    >>> round(emery.text.corpus_bleu(references, ["a cat sat up".split()], max_order=2), 3)
    0.707
    """
    check_argument("corpus_bleu", "max_order", max_order, integer(1))
    guesses = [_tokens("each hypothesis", sentence) for sentence in hypotheses]
    answers = [[_tokens("each reference", sentence) for sentence in group] for group in references]
    if len(answers) != len(guesses) or not guesses or not all(answers):
        raise ValueError(
            "corpus_bleu: needs hypotheses, and a list of one or more references for each, "
            "but has "
            f"{len(guesses)} hypotheses and {len(answers)} lists, {answers.count([])} of them empty"
        )
    log_precision = 0.0
    for order in range(1, max_order + 1):
        matches = total = 0
        for guess, group in zip(guesses, answers, strict=True):
            found = _ngrams(guess, order)
            allowed: Counter[Hashable] = Counter()
            for answer in group:
                allowed |= _ngrams(answer, order)  # Each n-gram's highest count in one reference.
            matches += (found & allowed).total()
            total += found.total()
        if matches == 0:
            return 0.0
        log_precision += math.log(matches / total) / max_order
    shortfall = sum(map(_nearest_length, guesses, answers)) / sum(map(len, guesses)) - 1
    return math.exp(log_precision - max(shortfall, 0))


def _tokens(name: str, sentence: Any) -> tuple[Hashable, ...]:
    refuse_string("corpus_bleu", name, sentence)
    if not isinstance(sentence, Iterable):
        raise TypeError(f"corpus_bleu: {name} must be a list, but one is {sentence!r}")
    # A tensor's elements hash by identity, and would never match.
    return tuple(token.item() if hasattr(token, "item") else token for token in sentence)


def _ngrams(tokens: tuple[Hashable, ...], order: int) -> Counter[Hashable]:
    return Counter(tokens[start : start + order] for start in range(len(tokens) - order + 1))


def _nearest_length(guess: tuple[Hashable, ...], group: list[tuple[Hashable, ...]]) -> int:
    """Of two references that are equally near in length, the shorter counts."""
    return min(sorted(map(len, group)), key=lambda length: abs(length - len(guess)))
