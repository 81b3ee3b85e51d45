from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._inputs import Names
from emery._parameters import (
    NONE,
    SEED,
    Rule,
    Seed,
    check_parameters,
    instance_of,
    make_random_state,
)
from emery._sklearn import Tags
from emery.base import BaseEstimator, TransformerMixin
from emery.feature_extraction._analysis import DEFAULT_PATTERN, Step
from emery.feature_extraction.text import CountVectorizer
from emery.text._word2vec import RULES, Word2Vec
from emery.text._word_vectors import WordVectors

if TYPE_CHECKING:
    from numpy.typing import NDArray

_SPLITTING = ("lowercase", "strip_accents", "tokenizer", "token_pattern", "stop_words")
_TRAINING = ("vector_size", "window", "min_count", "epochs", "verbose")


class BagOfEmbeddings(TransformerMixin, BaseEstimator):
    """Turns each document into the mean of its words' vectors: float32 of shape (documents, D).

    Documents are split as CountVectorizer splits them. Words without a vector are passed over, and
    a document with no others becomes zeros. Without `vectors`, `fit` trains a Word2Vec on the
    documents. Either way the vectors in use are `vectors_`.

    >>> vectors = emery.text.WordVectors(["good", "bad"], [[1, 0], [0, 1]])
    >>> BagOfEmbeddings(vectors).fit_transform(["Good, good, good and bad.", "Neither."])
    array([[0.75, 0.25],
           [0.  , 0.  ]], dtype=float32)
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        "vectors": NONE | instance_of("WordVectors", WordVectors),
        "random_state": SEED,
        **{name: CountVectorizer._rules[name] for name in _SPLITTING},
        **{name: RULES[name] for name in _TRAINING},
    }
    _tags = Tags(string=True)
    _saved_fields: ClassVar[tuple[str, ...]] = ("vectors_",)

    vectors_: WordVectors

    def __init__(
        self,
        vectors: WordVectors | None = None,
        *,
        lowercase: bool = True,
        strip_accents: str | Step | None = None,
        tokenizer: Step | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        stop_words: Iterable[str] | None = None,
        vector_size: int = 100,
        window: int = 5,
        min_count: int = 5,
        epochs: int = 5,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.vectors = vectors
        self.lowercase = lowercase
        self.strip_accents = strip_accents
        self.tokenizer = tokenizer
        self.token_pattern = token_pattern
        self.stop_words = stop_words
        self.vector_size = vector_size
        self.window = window
        self.min_count = min_count
        self.epochs = epochs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Iterable[str], y: Any = None) -> Self:
        """Train vectors on the documents, unless they were given."""
        check_parameters(self, self._rules)
        if self.vectors is not None:
            self.vectors_ = self.vectors
            return self
        terms, ids, starts = self._vectorizer()._analyze_all(X, checks_stop_words=True)
        sentences = (
            [terms[number] for number in ids[start:end].tolist() if number >= 0]
            for start, end in pairwise(starts.tolist())
        )
        seed = int(make_random_state(self.random_state).randint(2**31))
        self.vectors_ = Word2Vec(sentences, seed=seed, **self._settings(_TRAINING)).wv
        return self

    def transform(self, X: Iterable[str]) -> NDArray[np.float32]:
        """The mean vector of each document."""
        self._check_fitted()
        vectorizer = self._vectorizer()
        vectorizer.vocabulary_ = self.vectors_.key_to_index
        shares = vectorizer.transform(X)
        totals = np.asarray(shares.sum(axis=1)).ravel()
        shares.data /= totals.repeat(np.diff(shares.indptr))
        means: NDArray[np.float32] = self._as_output(shares @ self.vectors_.vectors, X)
        return means

    def fit_transform(self, X: Iterable[str], y: Any = None) -> NDArray[np.float32]:  # type: ignore[override]
        """Fit, and transform the same documents, which may come from an iterator."""
        documents = list(X) if isinstance(X, Iterator) else X
        return self.fit(documents).transform(documents)

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """Names for the dimensions of the vectors."""
        self._check_fitted()
        return self._number_outputs(self.vectors_.vector_size, [])

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vectors_")

    def _check_loaded(self) -> None:
        if not isinstance(self.vectors_, WordVectors):
            raise ValueError(
                f"{self._name}: vectors_ must be WordVectors, but is {type(self.vectors_).__name__}"
            )

    def _settings(self, names: tuple[str, ...]) -> dict[str, Any]:
        return {name: getattr(self, name) for name in names}

    def _vectorizer(self) -> CountVectorizer:
        vectorizer = CountVectorizer(dtype=np.float32, **self._settings(_SPLITTING))
        vectorizer._name = self._name
        return vectorizer
