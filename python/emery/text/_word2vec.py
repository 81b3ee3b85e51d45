"""Learns word vectors from the company that words keep."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core
from emery._memory import check_fits
from emery._messages import progress_bar
from emery._parameters import (
    BOOLEAN,
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    above,
    check_argument,
    check_parameters,
    integer,
    real,
)
from emery.text._ids import distinct_strings, refuse_string
from emery.text._word_vectors import WordVectors

if TYPE_CHECKING:
    from numpy.typing import NDArray

RULES = {
    "vector_size": integer(1, 100_000),
    "window": integer(1, 10_000),
    "min_count": integer(0),
    "max_final_vocab": NONE | integer(1),
    "sample": real(0),
    "negative": integer(1, 1000),
    "ns_exponent": real(-10, 10),
    "alpha": above(0),
    "min_alpha": real(0),
    "epochs": integer(1, 10**9),
    "shrink_windows": BOOLEAN,
    "seed": integer(0, 2**32 - 1),
    "verbose": VERBOSE,
}
_SKIP_GRAM = Rule("1, since skip-gram is the only model", lambda value: value == 1)
_NO_HIERARCHY = Rule("0, since negative sampling is the only loss", lambda value: value == 0)


class Word2Vec:
    """Skip-gram with negative sampling. Trains on `sentences`, and leaves the result in `wv`.

    `sentences` holds lists of tokens, and is read once. Words seen fewer than `min_count` times
    are dropped, as are all but the commonest `max_final_vocab`, and those whose share exceeds
    `sample` are thinned out. Each word within `window` of another learns to tell it from
    `negative` words, drawn by their counts to the power `ns_exponent`. The learning rate falls
    from `alpha` to `min_alpha`. `verbose` shows a progress bar.

    A `seed` gives the same bits at any number of threads, which `emery.set_num_threads` sets
    rather than `workers`. A `wv` in place of `sentences` restores a model that is already trained.

    >>> sentences = [["my", pet, "sleeps"] for pet in ("cat", "dog")] + [["a", "red", "car"]]
    >>> model = emery.text.Word2Vec(sentences * 200, vector_size=8, sample=0)
    >>> model.wv.most_similar("cat")[0][0]
    'dog'
    """

    def __init__(
        self,
        sentences: Iterable[Iterable[str]] | None = None,
        *,
        vector_size: int = 100,
        window: int = 5,
        min_count: int = 5,
        max_final_vocab: int | None = None,
        sample: float = 1e-3,
        negative: int = 5,
        ns_exponent: float = 0.75,
        alpha: float = 0.025,
        min_alpha: float = 1e-4,
        epochs: int = 5,
        shrink_windows: bool = True,
        seed: int = 1,
        sg: int = 1,
        hs: int = 0,
        workers: int | None = None,
        verbose: bool = False,
        wv: WordVectors | None = None,
    ) -> None:
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.max_final_vocab = max_final_vocab
        self.sample = sample
        self.negative = negative
        self.ns_exponent = ns_exponent
        self.alpha = alpha
        self.min_alpha = min_alpha
        self.epochs = epochs
        self.shrink_windows = shrink_windows
        self.seed = seed
        self.verbose = verbose
        check_parameters(self, RULES)
        check_argument("Word2Vec", "sg", sg, _SKIP_GRAM)
        check_argument("Word2Vec", "hs", hs, _NO_HIERARCHY)
        check_argument("Word2Vec", "workers", workers, N_JOBS)
        if sentences is not None and wv is None:
            wv = self._train(sentences)
        elif sentences is not None or not isinstance(wv, WordVectors):
            raise TypeError("Word2Vec: needs either sentences to train on, or WordVectors as wv")
        self.wv: WordVectors = wv

    def _train(self, sentences: Iterable[Iterable[str]]) -> WordVectors:
        words, counts, corpus = self._number_words(sentences)
        shape = len(words), self.vector_size
        check_fits("Word2Vec", f"two tables of shape {shape}", 8 * len(words) * self.vector_size)
        weights = np.zeros((2, *shape), np.float32)
        np.random.default_rng(self.seed).random(dtype=np.float32, out=weights[0])
        weights[0] -= 0.5
        weights[0] *= 2 / self.vector_size
        noise = np.cumsum(counts**self.ns_exponent)
        chances = np.stack([self._keep_chances(counts), noise / noise[-1]])
        if self.verbose:
            total = self.epochs * len(corpus)
            with progress_bar(desc="Word2Vec", total=total, unit="word", unit_scale=True) as bar:
                _core.train_skipgram(self, corpus, chances, weights, bar.update)
        else:
            _core.train_skipgram(self, corpus, chances, weights, lambda done: None)
        if not np.isfinite(weights).all():
            raise ValueError(f"Word2Vec: training diverged; lower alpha, which is {self.alpha}")
        return WordVectors(words, weights[0].copy())

    def _number_words(
        self, sentences: Iterable[Iterable[str]]
    ) -> tuple[list[str], NDArray[np.float64], NDArray[np.int32]]:
        """The words, commonest first, their counts, and the corpus with -1 after each sentence."""
        seen, ids, starts = _core.number_tokens(_checked(sentences))
        distinct_strings("Word2Vec", "tokens", seen)
        counts = np.zeros(len(seen))
        np.add.at(counts, ids, 1.0)  # `bincount` would copy the corpus at twice its size.
        order = np.argsort(-counts, kind="stable")[: self.max_final_vocab]
        order = order[counts[order] >= self.min_count]
        if not len(order):
            raise ValueError(
                f"Word2Vec: needs a word that occurs min_count = {self.min_count} times, but the "
                f"commonest of {len(seen)} occurs {counts.max(initial=0):.0f} times"
            )
        dropped = -2
        ranks = np.full(len(seen), dropped, np.int32)
        ranks[order] = np.arange(len(order))
        corpus = np.insert(ranks[ids], starts[1:], -1)
        return [seen[number] for number in order.tolist()], counts[order], corpus[corpus > dropped]

    def _keep_chances(self, counts: NDArray[np.float64]) -> NDArray[np.float64]:
        """word2vec's rule. A `sample` from 1 up is the count at which thinning begins."""
        if self.sample == 0:
            return np.ones_like(counts)
        scale = counts.sum() if self.sample < 1 else (3 + 5**0.5) / 2
        ratios = self.sample * scale / counts
        chances: NDArray[np.float64] = np.sqrt(ratios) + ratios
        return chances

    def __repr__(self) -> str:
        return f"Word2Vec({len(self.wv)} words, vector_size={self.vector_size})"

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*RULES, "wv")}


def _checked(sentences: Iterable[Iterable[str]]) -> Iterator[Iterable[str]]:
    refuse_string("Word2Vec", "sentences", sentences)
    for sentence in sentences:
        if type(sentence) is not list:
            refuse_string("Word2Vec", "each sentence", sentence)
        yield sentence
