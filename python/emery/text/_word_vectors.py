"""A table of words and their vectors."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

import emery
from emery import _core
from emery._inputs import check_matrix
from emery._parameters import NONE, check_argument, integer, one_of
from emery.text._ids import distinct_strings
from emery.text._vector_files import Path, read_vectors, write_vectors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from emery.nn import Embedding
    from emery.text._vocabulary import Vocabulary

Query: TypeAlias = "str | NDArray[Any]"


class WordVectors:
    """Distinct words, in `index_to_key`, and a float32 row of `vectors` (N, D) for each.

    Names follow gensim's KeyedVectors. A float32 array is shared, not copied.

    >>> words = ["man", "woman", "king", "queen"]
    >>> vectors = emery.text.WordVectors(words, [[1, 0, 0], [0, 1, 0], [1, 0, 1], [0, 1, 1]])
    >>> vectors["king"]
    array([1., 0., 1.], dtype=float32)
    >>> vectors.most_similar(["king", "woman"], negative="man")[0][0]
    'queen'
    """

    def __init__(self, words: Iterable[str], vectors: ArrayLike) -> None:
        self.index_to_key = distinct_strings("WordVectors", "words", words)
        self.vectors: NDArray[np.float32] = check_matrix(
            "WordVectors", vectors, "vectors", np.float32
        )
        if len(self.vectors) != len(self):
            raise ValueError(
                f"WordVectors: {len(self)} words need as many vectors, but have {len(self.vectors)}"
            )

    @classmethod
    def load_word2vec_format(
        cls,
        fname: Path,
        *,
        encoding: str = "utf-8",
        unicode_errors: str = "strict",
        limit: int | None = None,
        no_header: bool = False,
        binary: bool = False,
    ) -> Self:
        """Read the first `limit` words of a word2vec, fastText or GloVe text file, or its `.gz`.

        A first line of two integers is word2vec's header, unless `no_header`. The original
        word2vec can cut a word inside a character; `unicode_errors="replace"` reads such files.
        """
        handlers = one_of("strict", "replace", "ignore")
        check_argument("WordVectors", "unicode_errors", unicode_errors, handlers)
        check_argument("WordVectors", "limit", limit, NONE | integer(1))
        _refuse_binary(binary)
        return cls(*read_vectors(fname, encoding, unicode_errors, limit, no_header))

    def save_word2vec_format(
        self, fname: Path, *, write_header: bool = True, binary: bool = False
    ) -> None:
        """Write UTF-8 text that reads back exactly, gzipped for `.gz`. GloVe's has no header."""
        _refuse_binary(binary)
        write_vectors(fname, self.index_to_key, self.vectors, write_header)

    @functools.cached_property
    def key_to_index(self) -> dict[str, int]:
        """The row of each word."""
        return {word: row for row, word in enumerate(self.index_to_key)}

    @property
    def vector_size(self) -> int:
        return int(self.vectors.shape[1])

    def similarity(self, w1: Query, w2: Query) -> float:
        """The cosine of the angle between two words or vectors, or 0 if either is all zeros."""
        return min(max(float(self._unit(w1).dot(self._unit(w2))), -1.0), 1.0)

    def most_similar(
        self,
        positive: Query | Iterable[Query] = (),
        negative: Query | Iterable[Query] = (),
        topn: int = 10,
        restrict_vocab: int | None = None,
    ) -> list[tuple[str, float]]:
        """The `topn` words nearest to the sum of `positive` less `negative`, with their cosines.

        Each is a word, a vector or a list of those, which are scaled to length 1. The given words
        are left out of the answer, and so are all but the first `restrict_vocab`.
        """
        who = "WordVectors.most_similar"
        check_argument(who, "topn", topn, integer(0))
        check_argument(who, "restrict_vocab", restrict_vocab, NONE | integer(1))
        added, taken = _as_queries(positive), _as_queries(negative)
        if not added and not taken:
            raise ValueError(f"{who}: needs a word or a vector, but has none")
        direction = sum(map(self._unit, added)) - sum(map(self._unit, taken))
        unit = _of_length_one(direction).astype(np.float32)[None]
        cosines = _core.cosines_with(self.vectors[:restrict_vocab], unit)
        given = {query for query in added + taken if isinstance(query, str)}
        best, rows = emery.from_numpy(cosines).topk(min(topn + len(given), len(cosines)))
        found = zip(map(self.index_to_key.__getitem__, rows.tolist()), best.tolist(), strict=True)
        return [pair for pair in found if pair[0] not in given][:topn]

    def to_embedding(
        self, vocabulary: Vocabulary | None = None, *, freeze: bool = True
    ) -> Embedding:
        """A layer with a copy of the vectors, in their own order or in that of `vocabulary`.

        Padding gets zeros. Other tokens without a vector get normal draws from Emery's generator,
        with the mean and spread of the vectors that were found.
        """
        if vocabulary is None:
            return emery.nn.Embedding.from_pretrained(emery.tensor(self.vectors), freeze)
        rows = np.array([self.key_to_index.get(token, -1) for token in vocabulary.tokens])
        if (missing := rows < 0).all():
            raise ValueError(f"WordVectors.to_embedding: no token of {vocabulary} has a vector")
        table = self.vectors[rows]
        found = table[~missing]
        draws = emery.randn(int(missing.sum()), self.vector_size).numpy()
        table[missing] = found.mean(0, np.float64) + found.std(0, np.float64) * draws
        if vocabulary.padding_id is not None:
            table[vocabulary.padding_id] = 0
        return emery.nn.Embedding.from_pretrained(
            emery.from_numpy(table), freeze, padding_idx=vocabulary.padding_id
        )

    def _row(self, word: str) -> int:
        if (row := self.key_to_index.get(word)) is None:
            raise KeyError(f"WordVectors: there is no vector for {word!r}")
        return row

    def _unit(self, query: Query) -> NDArray[np.float64]:
        """A word's vector, or the given one, scaled to length 1."""
        if isinstance(query, str):
            return _of_length_one(self.vectors[self._row(query)])
        vector = np.asarray(query)
        if vector.shape != (self.vector_size,):
            raise ValueError(
                f"WordVectors: needs a word or a vector of {self.vector_size} values, "
                f"but has shape {vector.shape}"
            )
        return _of_length_one(
            check_matrix("WordVectors", vector[None], "the vector", np.float32)[0]
        )

    def __getitem__(self, words: str | Iterable[str]) -> NDArray[np.float32]:
        """A copy of one word's vector (D,), or of those of several (N, D)."""
        if isinstance(words, str):
            return np.array(self.vectors[self._row(words)])
        if not isinstance(words, Iterable):
            raise TypeError(f"WordVectors: a word is a string, not {words!r}; use .vectors[row]")
        return self.vectors[[self._row(word) for word in words]]

    def __contains__(self, word: object) -> bool:
        return word in self.key_to_index

    def __iter__(self) -> Iterator[str]:
        return iter(self.index_to_key)

    def __len__(self) -> int:
        return len(self.index_to_key)

    def __repr__(self) -> str:
        return f"WordVectors({len(self)} words, vector_size={self.vector_size})"

    def __getstate__(self) -> dict[str, Any]:
        return {"words": self.index_to_key, "vectors": self.vectors}

    def __setstate__(self, state: dict[str, Any]) -> None:
        WordVectors.__init__(self, **state)

    def __sklearn_clone__(self) -> Self:
        """Estimators only read their vectors, so the clones in a search share one table."""
        return self


def _of_length_one(vector: Any) -> NDArray[np.float64]:
    """In float64, where no float32's square overflows. Zeros stay zeros."""
    wide: NDArray[np.float64] = vector.astype(np.float64)
    wide /= math.sqrt(wide.dot(wide)) or 1
    return wide


def _as_queries(queries: Query | Iterable[Query]) -> list[Any]:
    is_single = isinstance(queries, str) or (
        isinstance(queries, np.ndarray | emery.Tensor)
        and queries.ndim == 1
        and not any(isinstance(item, str) for item in queries[:1])
    )
    return [queries] if is_single else list(queries)


def _refuse_binary(binary: bool) -> None:
    if binary:
        raise ValueError("WordVectors: only the text format is supported, so binary must be False")
