from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, is_sparse
from emery._parameters import BOOLEAN, NONE, Rule, one_of
from emery._sklearn import Tags
from emery.base import BaseEstimator, OneToOneFeatureMixin
from emery.base._estimator import not_fitted
from emery.feature_extraction._analysis import DEFAULT_PATTERN, Step
from emery.feature_extraction._counts import CountVectorizer, column_indices, document_frequencies

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_FLOATS = (np.float64, np.float32)
_NORM_ORDERS = {"l1": 1, "l2": 2}
_WEIGHTING_RULES = {
    "norm": NONE | one_of(*_NORM_ORDERS),
    "use_idf": BOOLEAN,
    "smooth_idf": BOOLEAN,
    "sublinear_tf": BOOLEAN,
}


class _Weighting(BaseEstimator):
    """What the transformer and the vectorizer do to a CSR matrix of counts."""

    norm: str | None
    use_idf: bool
    smooth_idf: bool
    sublinear_tf: bool
    idf_: Floats

    def _learn_weights(self, counts: Matrix) -> None:
        if not self.use_idf:
            vars(self).pop("idf_", None)
            return
        extra = int(self.smooth_idf)
        dtype = counts.dtype if counts.dtype in _FLOATS else np.float64
        holders = (document_frequencies(counts) + extra).astype(dtype)
        with np.errstate(divide="ignore"):
            self.idf_ = np.log((counts.shape[0] + extra) / holders) + 1

    def _weigh_in_place(self, counts: Matrix) -> Matrix:
        values = counts.data
        if self.sublinear_tf:
            np.log(values, out=values)
            values += 1
        if self.use_idf:
            if (shape := np.shape(getattr(self, "idf_", ()))) != counts.shape[1:]:
                raise ValueError(
                    f"{self._name}: idf_ must have a weight for each of the {counts.shape[1]} "
                    f"terms, but has shape {shape}"
                )
            _core.weigh_entries(values, column_indices(counts), self.idf_)
        if self.norm is not None and len(values):
            counts.data = _core.normalize_rows(values, counts.indptr, _NORM_ORDERS[self.norm])
        return counts

    def _check_weights(self, width: int) -> None:
        if self.use_idf:
            self._check_field("idf_", (width,), np.float64, np.float32)


class TfidfTransformer(OneToOneFeatureMixin, _Weighting):
    """Weighs counts, (documents, terms), by how rare each term is. The result is a CSR matrix.

    A count, or with `sublinear_tf` 1 + log(count), is multiplied by the term's `idf_`, which is
    1 + log(n / df) if df of the n documents hold it; `smooth_idf` adds 1 to both. Each row is then
    divided by its `norm`.

    >>> TfidfTransformer().fit_transform([[1, 1], [3, 0]]).toarray().round(2)
    array([[0.58, 0.81],
           [1.  , 0.  ]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = _WEIGHTING_RULES
    _tags = Tags(sparse=True)
    _saved_fields = (*BaseEstimator._saved_fields, "idf_")

    def __init__(
        self,
        *,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
    ) -> None:
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn `idf_`."""
        is_whole = is_sparse(X) and X.dtype.kind in "biu"  # A fit needs no copy of them in floats.
        counts = _as_sparse(self._begin_fit(X, X.dtype if is_whole else None))
        self._learn_weights(counts)
        return self._end_fit(X, counts.shape[1])

    def transform(self, X: Any, copy: bool = True) -> Matrix:
        """Weigh the counts. Without `copy`, a CSR matrix of floats is overwritten."""
        if hasattr(self, "idf_") and not hasattr(self, "n_features_in_"):  # Assigned by the user.
            counts = self._check_data(X)
        else:
            counts = self._check_new_data(X)
        if counts is X and is_sparse(X):
            counts = X.copy() if copy or not X.data.flags.writeable else X
        return self._weigh_in_place(_as_sparse(counts))

    def fit_transform(self, X: Any, y: Any = None) -> Matrix:
        """Fit, and transform the same counts."""
        return self.fit(X).transform(X)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_weights(self.n_features_in_)


def _as_sparse(matrix: Matrix) -> Matrix:
    from scipy.sparse import csr_matrix

    return matrix if isinstance(matrix, csr_matrix) else csr_matrix(matrix)


class TfidfVectorizer(CountVectorizer, _Weighting):
    """`CountVectorizer` and then `TfidfTransformer`, with the arguments of both.

    >>> TfidfVectorizer().fit_transform(["good film", "bad film"]).toarray().round(2)
    array([[0.  , 0.58, 0.81],
           [0.81, 0.58, 0.  ]])
    """

    _rules: ClassVar[Mapping[str, Rule]] = {**CountVectorizer._rules, **_WEIGHTING_RULES}
    _saved_fields = (*CountVectorizer._saved_fields, "idf_")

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
        analyzer: str | Step = "word",
        stop_words: Iterable[str] | None = None,
        token_pattern: str | None = DEFAULT_PATTERN,
        ngram_range: tuple[int, int] = (1, 1),
        max_df: float = 1.0,
        min_df: float = 1,
        max_features: int | None = None,
        vocabulary: Iterable[Any] | None = None,
        binary: bool = False,
        dtype: DTypeLike = np.float64,
        norm: str | None = "l2",
        use_idf: bool = True,
        smooth_idf: bool = True,
        sublinear_tf: bool = False,
        stemmer: str | None = None,
    ) -> None:
        super().__init__(
            input=input,
            encoding=encoding,
            decode_error=decode_error,
            strip_accents=strip_accents,
            lowercase=lowercase,
            preprocessor=preprocessor,
            tokenizer=tokenizer,
            analyzer=analyzer,
            stop_words=stop_words,
            token_pattern=token_pattern,
            ngram_range=ngram_range,
            max_df=max_df,
            min_df=min_df,
            max_features=max_features,
            vocabulary=vocabulary,
            binary=binary,
            dtype=dtype,
            stemmer=stemmer,
        )
        self.norm = norm
        self.use_idf = use_idf
        self.smooth_idf = smooth_idf
        self.sublinear_tf = sublinear_tf

    def fit(self, raw_documents: Iterable[Any], y: Any = None) -> Self:
        """Learn the vocabulary and `idf_`."""
        self._fit_counts(raw_documents)
        return self

    def fit_transform(self, raw_documents: Iterable[Any], y: Any = None) -> Matrix:
        """Fit, and weigh the same documents' terms, reading each document once."""
        return self._weigh_in_place(self._fit_counts(raw_documents))

    def transform(self, raw_documents: Iterable[Any]) -> Matrix:
        """Count and weigh the terms of the vocabulary."""
        if self.use_idf and not hasattr(self, "idf_"):
            raise not_fitted(self._name)
        return self._weigh_in_place(_as_floats(super().transform(raw_documents)))

    def _fit_counts(self, raw_documents: Iterable[Any]) -> Matrix:
        counts = super().fit_transform(raw_documents)
        if counts.dtype not in _FLOATS:
            self._warn(f"dtype should be float32 or float64, and {counts.dtype} becomes float64")
        counts = _as_floats(counts)
        self._learn_weights(counts)
        return counts

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_weights(len(self.vocabulary_))


def _as_floats(counts: Matrix) -> Matrix:
    return counts if counts.dtype in _FLOATS else counts.astype(np.float64)
