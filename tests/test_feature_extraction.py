"""The vectorizers, against scikit-learn's."""

import copy
import io
import pickle
import random
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn.pipeline
import Stemmer
from sklearn.feature_extraction import text as theirs

from emery.compose import ColumnTransformer
from emery.exceptions import NotFittedError
from emery.feature_extraction import text as ours
from emery.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from emery.model_selection import GridSearchCV
from emery.naive_bayes import MultinomialNB
from emery.pipeline import make_pipeline
from tests.helpers import load_damaged, round_trip

# Final sigma, expanding and shrinking letters, marks, odd digits and spaces, and lone surrogates.
AWKWARD = (
    "Σ\u0391\u03c3ςİI\u0131ẞßǅ\u212aﬁÉée\u0301\u0345ª²٣Ⅷ_'-.中한😀𐐀"
    "\ud83d\ude00\0\x1c\x85\xa0\u202f\u200b\ufeff\t\n"
)
WORDS = ["the", "The", "and", "cat", "cats", "running", "abcdefgh", "abcdefghi", "abcdefghj", "a"]


def make_documents(seed, count=60):
    choose = random.Random(seed)
    parts = [*AWKWARD, *WORDS * 2, *" " * 35]
    sizes = choose.choices([0, 1, 2, 9, 30, 300], k=count)
    return ["".join(choose.choices(parts, k=size)) for size in sizes]


DOCUMENTS, UNSEEN = make_documents(0), make_documents(1)


def assert_same_matrix(found, expected):
    assert (type(found), found.shape, found.dtype) == (
        type(expected),
        expected.shape,
        expected.dtype,
    )
    expected = expected.sorted_indices()
    np.testing.assert_array_equal(found.indptr, expected.indptr, strict=True)
    np.testing.assert_array_equal(found.indices, expected.indices, strict=True)
    rounding = 1e-6 if found.dtype == np.float32 else 1e-13
    np.testing.assert_allclose(found.data, expected.data, rtol=rounding)


def assert_agree(mine, reference, documents=DOCUMENTS, unseen=UNSEEN):
    assert_same_matrix(mine.fit_transform(documents), reference.fit_transform(documents))
    assert list(mine.vocabulary_.items()) == list(reference.vocabulary_.items())
    assert mine.fixed_vocabulary_ == reference.fixed_vocabulary_
    assert_same_matrix(mine.transform(unseen), reference.transform(unseen))


SETTINGS = [
    {},
    {"lowercase": False},
    {"strip_accents": "unicode"},
    {"strip_accents": "ascii", "lowercase": False},
    {"strip_accents": str.swapcase},
    {"ngram_range": (1, 2)},
    {"ngram_range": (2, 4), "stop_words": "english"},
    {"stop_words": ["cat", "the"], "binary": True},
    {"token_pattern": r"(?u)\b\w+\b"},
    {"token_pattern": r"\w\w+"},
    {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2)},
    {"token_pattern": r"\w+|\S"},
    {"token_pattern": r"\S+"},
    {"token_pattern": r"(?a)\b\w\w+\b"},
    {"token_pattern": r"(\w*)\s", "ngram_range": (1, 3)},
    {"preprocessor": str.upper},
    {"tokenizer": lambda text: text.split("a"), "token_pattern": None, "ngram_range": (1, 2)},
    {"tokenizer": lambda text: map(ord, text), "token_pattern": None},
    {"analyzer": str.split},
    *(
        {"analyzer": unit, "ngram_range": lengths}
        for unit in ("char", "char_wb")
        for lengths in ((1, 1), (1, 3), (4, 7))
    ),
    {"analyzer": "char_wb", "strip_accents": "unicode", "ngram_range": (2, 2)},
    {"min_df": 2, "max_df": 0.2},
    {"min_df": 0.05, "max_df": 9},
    {"max_features": 150, "ngram_range": (1, 2)},
    {"max_features": 40, "binary": True, "max_df": 12, "dtype": np.float32},
    {"vocabulary": ["the", "cat", "absent"]},
    {"vocabulary": {"the cat", "cat", "and"}, "ngram_range": (1, 2)},
    {"vocabulary": {"cat": 1, "the": 0}, "min_df": 1000},
]


@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: ",".join(settings))
@pytest.mark.parametrize("name", ["CountVectorizer", "TfidfVectorizer"])
def test_equals_scikit_learn(name, settings):
    mine, reference = getattr(ours, name)(**settings), getattr(theirs, name)(**settings)
    assert_agree(mine, reference)
    assert mine.get_feature_names_out().tolist() == reference.get_feature_names_out().tolist()
    analyze, expected = mine.build_analyzer(), reference.build_analyzer()
    assert [analyze(text) for text in UNSEEN] == [list(expected(text)) for text in UNSEEN]


@pytest.mark.parametrize("settings", [{"token_pattern": r"\w+"}, {"analyzer": "char_wb"}])
@pytest.mark.parametrize("lowercase", [True, False])
def test_every_code_point_is_read_as_python_reads_it(settings, lowercase):
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    # These two send their whole document to str.lower, which would leave its other letters untried.
    texts = [everything.replace("Σ", "").replace("İ", ""), "ΑΣ Σ İ", everything[:256]]
    mine, reference = (m.CountVectorizer(lowercase=lowercase, **settings) for m in (ours, theirs))
    if "token_pattern" in settings:
        assert_agree(mine, reference, texts)
    else:  # A vocabulary of every character would take seconds.
        assert list(map(mine.build_analyzer(), texts)) == list(
            map(reference.build_analyzer(), texts)
        )


@pytest.mark.parametrize("settings", [{"ngram_range": (1, 2)}, {"analyzer": "char", "min_df": 2}])
def test_threads_change_nothing(settings, at_thread_counts):
    documents = make_documents(2, 5000)

    def fit():
        vectorizer = TfidfVectorizer(**settings)
        X = vectorizer.fit_transform(documents)
        return list(vectorizer.vocabulary_.items()), X.data.tobytes(), X.indices.tobytes()

    first, *others = at_thread_counts(fit)
    assert all(other == first for other in others)
    assert_agree(TfidfVectorizer(**settings), theirs.TfidfVectorizer(**settings), documents)


def test_one_long_document_with_many_terms():
    documents = ["", " ".join(f"w{i * i % 140_009}" for i in range(100_000)), "x" * 100_000]
    assert_agree(CountVectorizer(), theirs.CountVectorizer(), documents, documents[::-1])


def test_a_range_wider_than_any_document():
    analyze = CountVectorizer(ngram_range=(2, sys.maxsize)).build_analyzer()
    assert analyze("aa bb cc") == ["aa bb", "bb cc", "aa bb cc"]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"norm": "l1", "smooth_idf": False},
        {"norm": None, "sublinear_tf": True},
        {"use_idf": False},
    ],
)
@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.float64])
@pytest.mark.parametrize(
    "form", [np.array, scipy.sparse.csr_array, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix]
)
def test_weights_equal_those_of_scikit_learn(settings, dtype, form):
    counts = np.random.default_rng(0).poisson(0.4, (40, 6)).astype(dtype)
    X = form(counts)
    found = TfidfTransformer(**settings).fit_transform(X)
    assert_same_matrix(found, theirs.TfidfTransformer(**settings).fit_transform(X))
    np.testing.assert_array_equal(scipy.sparse.csr_matrix(X).toarray(), counts)


def test_counts_are_overwritten_only_if_asked_and_writable():
    X = scipy.sparse.csr_matrix([[3.0, 4.0]])
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    transformer = TfidfTransformer().fit(X)
    X.data.flags.writeable = False
    np.testing.assert_allclose(transformer.transform(X, copy=False).data, [0.6, 0.8])
    assert X.data.tolist() == [3, 4]
    X.data.flags.writeable = True
    transformer.transform(X, copy=False)
    np.testing.assert_allclose(X.data, [0.6, 0.8])


def test_weights_can_be_assigned():
    fitted = TfidfVectorizer().fit(DOCUMENTS)
    vectorizer, transformer = TfidfVectorizer(vocabulary=fitted.vocabulary_), TfidfTransformer()
    vectorizer.idf_ = transformer.idf_ = fitted.idf_
    counts = CountVectorizer(vocabulary=fitted.vocabulary_).transform(UNSEEN)
    assert_same_matrix(vectorizer.transform(UNSEEN), fitted.transform(UNSEEN))
    assert_same_matrix(transformer.transform(counts), fitted.transform(UNSEEN))
    vectorizer.idf_ = [1.0]
    with pytest.raises(ValueError, match="idf_ must have a weight for each"):
        vectorizer.transform(UNSEEN)


def test_stems_follow_stop_words_and_precede_ngrams():
    stem, words = (
        Stemmer.Stemmer("english").stemWords,
        theirs.CountVectorizer(stop_words="english").build_analyzer(),
    )
    reference = theirs.CountVectorizer(
        tokenizer=lambda text: stem(words(text)), token_pattern=None, ngram_range=(1, 2)
    )
    mine = CountVectorizer(stemmer="english", stop_words="english", ngram_range=(1, 2))
    assert_agree(mine, reference)
    assert mine.build_analyzer()("Cats are always running") == ["cat", "run", "cat run"]


OVERRIDES = {
    "build_analyzer": lambda inner: lambda text: (term[:3] for term in inner(text)),
    "build_tokenizer": lambda inner: lambda text: inner(text)[::-1],
    "build_preprocessor": lambda inner: lambda text: inner(text)[::-1],
    "get_stop_words": lambda inner: {"cat"},
    "decode": lambda text: text[::2],
}


@pytest.mark.parametrize("method", OVERRIDES)
def test_a_subclass_may_override_any_step(method):
    def subclass(base):
        def override(self, *arguments):
            return OVERRIDES[method](getattr(base, method)(self, *arguments))

        return type("Custom", (base,), {method: override})(ngram_range=(1, 2))

    assert_agree(subclass(TfidfVectorizer), subclass(theirs.TfidfVectorizer))


def test_documents_come_in_many_forms(tmp_path):
    texts = ["Déjà vu", "vu, vu\r\n", ""]
    paths = [tmp_path / str(i) for i in range(3)]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode("utf-8-sig"))
    for settings, documents in [
        *(({}, form(texts)) for form in (iter, np.array, pd.Series, pl.Series)),
        ({"encoding": "latin-1"}, [text.encode("latin-1") for text in texts]),
        ({"input": "file"}, map(io.StringIO, texts)),
        ({"input": "filename"}, paths),
        ({"input": "filename"}, list(map(str, paths))),
    ]:
        X = CountVectorizer(**settings).fit_transform(documents)
        assert X.toarray().tolist() == [[1, 1], [0, 2], [0, 0]]
    paths[0].write_bytes(b"caf\xe9 noir")
    with pytest.raises(UnicodeDecodeError, match=f"{paths[0]}; set CountVectorizer's encoding"):
        CountVectorizer(input="filename").fit(paths)
    assert "caf" in CountVectorizer(input="filename", decode_error="ignore").fit(paths).vocabulary_


def test_documents_may_be_lists_of_tokens():
    vectorizer = CountVectorizer(tokenizer=list, lowercase=False)
    assert vectorizer.fit_transform([["b", "A", "b"]]).toarray().tolist() == [[1, 2]]
    with pytest.raises(TypeError, match="set lowercase=False"):
        CountVectorizer(tokenizer=list).fit([["b"]])


def test_inverse_transform_and_empty_input():
    vectorizer = TfidfVectorizer().fit(["bb aa", "cc"])
    X = vectorizer.transform(["", "cc aa", "zz"])
    for form in (X, X.toarray()):
        assert [row.tolist() for row in vectorizer.inverse_transform(form)] == [
            [],
            ["aa", "cc"],
            [],
        ]
    assert vectorizer.transform([]).shape == (0, 3)
    assert vectorizer.transform(["zz"]).nnz == 0


@pytest.mark.parametrize(
    ("settings", "documents", "message"),
    [
        ({}, "one string", "Iterable over raw text documents"),
        ({}, pd.DataFrame({"text": ["aa"]}), "one column of a frame"),
        ({}, ["aa", np.nan], "nan is an invalid document"),
        ({}, ["aa", None], "must be a string or bytes, but one is None"),
        ({}, [], "empty vocabulary"),
        ({"stop_words": "english"}, ["the"], "empty vocabulary"),
        ({"min_df": 2}, ["aa", "bb"], "no terms remain"),
        ({"min_df": 2, "max_df": 1}, ["aa"], "max_df corresponds to fewer"),
        ({"min_df": 1.5}, ["aa"], "min_df must be"),
        ({"ngram_range": (2, 1)}, ["aa"], "ngram_range must be"),
        ({"token_pattern": "(a)(b)"}, ["aa"], "1 capturing group"),
        ({"vocabulary": ["aa", "aa"]}, ["aa"], "Duplicate term"),
        ({"vocabulary": {"aa": 0, "bb": 2}}, ["aa"], "lacks 1"),
        ({"vocabulary": []}, ["aa"], "empty vocabulary"),
        ({"stemmer": "klingon"}, ["aa"], "stemmer must be one of.*english"),
    ],
)
def test_bad_input_is_refused_by_name(settings, documents, message):
    with pytest.raises((TypeError, ValueError), match=f"TfidfVectorizer: .*{message}"):
        TfidfVectorizer(**settings).fit(documents)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"analyzer": "char", "stemmer": "english"}, "'stemmer' will not be used"),
        ({"analyzer": str.split, "ngram_range": (1, 2)}, "'ngram_range' will not be used"),
        ({"tokenizer": str.split, "token_pattern": "a"}, "'token_pattern' will not be used"),
        ({"stop_words": ["we've"]}, r"\['ve', 'we'\]"),
        ({"vocabulary": ["Cat"]}, "Upper case"),
        ({"dtype": int}, "int64 becomes float64"),
    ],
)
def test_doubtful_settings_warn(settings, message):
    with pytest.warns(UserWarning, match=message):
        TfidfVectorizer(**settings).fit(DOCUMENTS)


@pytest.mark.parametrize("kind", [CountVectorizer, TfidfVectorizer])
def test_parameters_are_those_of_scikit_learn_and_have_rules(kind):
    assert kind().get_params() == getattr(theirs, kind.__name__)().get_params() | {"stemmer": None}
    assert ours.ENGLISH_STOP_WORDS == theirs.ENGLISH_STOP_WORDS
    for name in kind().get_params():
        with pytest.raises(ValueError, match=f"{name} must be .*, but is <object"):
            kind(**{name: object()}).fit(DOCUMENTS)
    with pytest.raises(NotFittedError):
        kind().transform(DOCUMENTS)


@pytest.mark.parametrize(
    "duplicate", [round_trip, copy.deepcopy, lambda v: pickle.loads(pickle.dumps(v))]
)
@pytest.mark.parametrize(
    "settings", [{"analyzer": "char", "ngram_range": (1, 2)}, {"stemmer": "french"}]
)
def test_copies_behave_alike(duplicate, settings):
    vectorizer = TfidfVectorizer(**settings).fit(DOCUMENTS)
    restored = duplicate(vectorizer)
    assert vars(restored).keys() == vars(vectorizer).keys()
    assert list(restored.vocabulary_.items()) == list(vectorizer.vocabulary_.items())
    assert_same_matrix(restored.transform(UNSEEN), vectorizer.transform(UNSEEN))


def test_a_damaged_vocabulary_is_refused():
    vectorizer = CountVectorizer().fit(["aa bb"])
    vectorizer.vocabulary_["bb"] = 7
    with pytest.raises(ValueError, match="cannot have the index 7"):
        vectorizer.transform(["bb"])
    with pytest.raises(ValueError, match="lacks 1"):
        load_damaged(vectorizer)


@pytest.mark.parametrize("join", [make_pipeline, sklearn.pipeline.make_pipeline])
def test_works_in_a_search_over_a_pipeline(join):
    texts, labels = ["not good, bad", "not bad, good"] * 4, [0, 1] * 4
    pipeline = join(CountVectorizer(), TfidfTransformer(), MultinomialNB())
    search = GridSearchCV(pipeline, {"countvectorizer__ngram_range": [(1, 1), (1, 2)]}, cv=2)
    assert search.fit(texts, labels).best_params_ == {"countvectorizer__ngram_range": (1, 2)}
    assert search.predict(texts).tolist() == labels


def test_works_on_a_column_of_a_frame():
    frame = pd.DataFrame({"text": ["aa bb", "bb"], "size": [5, 2]})
    columns = ColumnTransformer([("words", CountVectorizer(), "text")], remainder="passthrough")
    assert columns.fit_transform(frame).tolist() == [[1, 1, 5], [0, 1, 2]]
    assert columns.get_feature_names_out()[0] == "words__aa"
