from __future__ import annotations

from collections.abc import Iterable, Mapping
from itertools import repeat
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._inputs import Matrix, Names, check_column_count, check_matrix
from emery._parameters import (
    BOOLEAN,
    NONE,
    NUMBER_TYPE,
    Rule,
    check_parameters,
    integer,
    real,
)
from emery._sklearn import Tags
from emery.base._estimator import not_fitted
from emery.feature_extraction import _vocabulary
from emery.feature_extraction._analysis import DEFAULT_PATTERN, Corpus, Step
from emery.feature_extraction._documents import TERMS, DocumentReader

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

_COUNT = integer(1)
_DOCUMENTS = _COUNT | Rule(
    "a float from 0.0 to 1.0",
    lambda value: not isinstance(value, Integral) and real(0, 1).accepts(value),
)


class CountVectorizer(DocumentReader):
    """Counts the terms of documents, into a CSR matrix of shape (documents, terms).

    A document is decoded, preprocessed (`lowercase`, `strip_accents`) and split into tokens. Those
    that are not `stop_words` are stemmed, if `stemmer` names one of PyStemmer's languages, and
    joined into n-grams. The analyzers "char" and "char_wb" make n-grams of characters instead, the
    second within words. `min_df` and `max_df` bound the documents that hold a term, by number or,
    if floats, by share; `max_features` then keeps the commonest. Columns are in alphabetical
    order, unless a `vocabulary` fixes them, and `vocabulary_` maps each term to its column.

    >>> vectorizer = CountVectorizer()
    >>> vectorizer.fit_transform(["The cat saw the dog.", "A dog!"]).toarray()
    array([[1, 1, 1, 2],
           [0, 1, 0, 0]])
    >>> vectorizer.get_feature_names_out().tolist()
    ['cat', 'dog', 'saw', 'the']
    """

    _rules: ClassVar[Mapping[str, Rule]] = {
        **DocumentReader._rules,
        "max_df": _DOCUMENTS,
        "min_df": _DOCUMENTS,
        "max_features": NONE | _COUNT,
        "vocabulary": NONE | TERMS,
        "binary": BOOLEAN,
        "dtype": NUMBER_TYPE,
    }
    _tags = Tags(string=True)
    _saved_fields: ClassVar[tuple[str, ...]] = (
        "vocabulary_",
        "fixed_vocabulary_",
        _vocabulary.PACKED,
    )

    vocabulary_: dict[Any, int]
    fixed_vocabulary_: bool

    def __init__(
        self,
        *,
        input: str = "content",
        encoding: str = "utf-8",
        decode_error: str = "strict",
        strip_accents: str | Step | None = None,
        lowercase: bool = True,
        preprocessor: Step | None = None,
        tokenizer: Step | None = None,
        stop_words: Iterable[str] | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        analyzer: str | Step = "word",
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Iterable[Any] | None = None,
        binary: bool = False,
        dtype: DTypeLike = np.int64,
        stemmer: str | None = None,
    ) -> None:
        self.input = input
        self.encoding = encoding
        self.decode_error = decode_error
        self.strip_accents = strip_accents
        self.lowercase = lowercase
        self.preprocessor = preprocessor
        self.tokenizer = tokenizer
        self.stop_words = stop_words
        self.token_pattern = token_pattern
        self.ngram_range = ngram_range
        self.analyzer = analyzer
        self.max_df = max_df
        self.min_df = min_df
        self.max_features = max_features
        self.vocabulary = vocabulary
        self.binary = binary
        self.dtype = dtype
        self.stemmer = stemmer

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> Self:
        """Learn the vocabulary."""
        self.fit_transform(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Matrix:
        """Learn the vocabulary and count its terms, reading each document once."""
        check_parameters(self, self._rules)
        self._warn_of_unused_parameters()
        if self.vocabulary is not None:
            self._adopt_vocabulary()
            if self.lowercase and any(map(_has_capitals, self.vocabulary_)):
                self._warn("Upper case terms in the vocabulary match nothing if lowercase is True")
        corpus = self._analyze_all(raw_documents, checks_stop_words=True)
        if self.vocabulary is not None:
            return self._count_known(corpus)
        if not corpus.terms:
            raise ValueError(
                f"{self._name}: empty vocabulary; the documents hold no terms, or only stop words"
            )
        columns = _vocabulary.alphabetical_ranks(corpus.terms)
        counts = self._count(corpus, columns, len(columns))
        if (kept := self._choose_columns(counts)) is not None:
            counts = counts[:, kept]
        self.vocabulary_ = _vocabulary.of_columns(corpus.terms, columns, kept)
        self.fixed_vocabulary_ = False
        return counts

    def transform(self, raw_documents: Iterable[Any]) -> Matrix:
        """Count the terms of the vocabulary. Others are passed over."""
        self._check_vocabulary()
        return self._count_known(self._analyze_all(raw_documents))

    def inverse_transform(self, X: Any) -> list[NDArray[Any]]:
        """The terms that each row of X holds."""
        names = self.get_feature_names_out()
        X = check_matrix(self._name, X, sparse=True)
        check_column_count(self._name, len(names), X.shape[1])
        if _vocabulary.are_strings(names):
            names = names.astype(str)
        rows, columns = X.nonzero()
        return np.split(names[columns], np.searchsorted(rows, np.arange(1, X.shape[0])))

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The term of each column."""
        self._check_vocabulary()
        names = np.empty(len(self.vocabulary_), object)
        names[list(self.vocabulary_.values())] = np.fromiter(self.vocabulary_, object)
        return names

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "vocabulary_")

    def __getstate__(self) -> dict[str, Any]:
        return _vocabulary.pack(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        _vocabulary.unpack(self._name, vars(self))

    def _check_loaded(self) -> None:
        _vocabulary.unpack(self._name, vars(self))
        if not isinstance(vocabulary := getattr(self, "vocabulary_", None), dict):
            raise ValueError(f"{self._name}: vocabulary_ must be a dict, but is {vocabulary!r:.60}")
        _vocabulary.check_columns(self._name, vocabulary)

    def _check_vocabulary(self) -> None:
        """A given vocabulary needs no fit."""
        if not hasattr(self, "vocabulary_"):
            if self.vocabulary is None:
                raise not_fitted(self._name)
            check_parameters(self, self._rules)
            self._adopt_vocabulary()

    def _adopt_vocabulary(self) -> None:
        self.vocabulary_ = _vocabulary.from_argument(self._name, self.vocabulary)
        self.fixed_vocabulary_ = True

    def _count_known(self, corpus: Corpus) -> Matrix:
        found = map(self.vocabulary_.get, corpus.terms, repeat(-1))
        columns = np.fromiter(found, np.int32, len(corpus.terms))
        return self._count(corpus, columns, len(self.vocabulary_))

    def _count(self, corpus: Corpus, columns: NDArray[np.int32], width: int) -> Matrix:
        from scipy.sparse import csr_matrix

        counts, indices, starts = _core.count_terms(corpus.ids, corpus.starts, columns, width)
        if self.binary:
            counts.fill(1)
        if len(indices) < 2**31:  # Given one type for both, SciPy neither widens nor scans them.
            starts = starts.astype(np.int32)
        matrix = csr_matrix(
            (counts.astype(self.dtype, copy=False), indices, starts), (len(starts) - 1, width)
        )
        matrix.has_canonical_format = True
        return matrix

    def _choose_columns(self, counts: Matrix) -> NDArray[np.intp] | None:
        """The columns within the limits, or None if these can exclude nothing."""
        documents, width = counts.shape
        least, most = (
            limit if isinstance(limit, Integral) else limit * documents
            for limit in (self.min_df, self.max_df)
        )
        if most < least:
            raise ValueError(
                f"{self._name}: max_df corresponds to fewer documents ({most}) than min_df "
                f"({least})"
            )
        limit = self.max_features or width
        if least <= 1 and most >= documents and limit >= width:
            return None
        holders = document_frequencies(counts)
        kept = np.flatnonzero((least <= holders) & (holders <= most))
        if not len(kept):
            raise ValueError(
                f"{self._name}: After pruning, no terms remain; lower min_df or raise max_df"
            )
        if len(kept) <= limit:
            return kept
        # Ties fall as NumPy's unstable sort leaves them, for this dtype, as in scikit-learn.
        totals = np.asarray(counts.sum(axis=0)).ravel()
        return np.sort(kept[np.argsort(-totals[kept])[:limit]])


def column_indices(matrix: Matrix) -> NDArray[np.int32]:
    """SciPy widens them when the entries, and not only the columns, are many."""
    return np.asarray(matrix.indices, np.int32)


def document_frequencies(counts: Matrix) -> NDArray[np.int64]:
    return _core.count_entries(column_indices(counts), counts.shape[1])


def _has_capitals(term: Any) -> bool:
    return isinstance(term, str) and any(map(str.isupper, term))
