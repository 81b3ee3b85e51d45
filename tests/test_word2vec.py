import copy
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn.pipeline
from sklearn.utils import estimator_checks

from emery import _core
from emery.base import clone
from emery.exceptions import NotFittedError
from emery.linear_model import LogisticRegression
from emery.model_selection import cross_val_score
from emery.pipeline import make_pipeline
from emery.text import BagOfEmbeddings, Word2Vec, WordVectors
from tests.helpers import round_trip

COPIES = [round_trip, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


def topical(sentences, topics=4, words=10):
    """Sentences of ten words from one topic, with Zipf's law within it. 'bw3' is of topic b."""
    random = np.random.default_rng(0)
    names = np.array([[f"{chr(97 + t)}w{w}" for w in range(words)] for t in range(topics)], object)
    chances = 1 / np.arange(1, words + 1)
    chosen = random.choice(words, (sentences, 10), p=chances / chances.sum())
    return names[np.arange(sentences)[:, None] % topics, chosen].tolist()


def share_of_neighbours_in_topic(wv):
    return np.mean([word[0] == near[0] for word in wv for near, _ in wv.most_similar(word, topn=3)])


def train_by_definition(weights, corpus, window, negative, first_rate, last_rate):
    """Every negative is word 0. A step takes up to six contexts and six targets at once."""
    contexts, targets = weights = weights.astype(float)
    ends = np.flatnonzero(corpus < 0)
    for start, end in zip([0, *ends + 1], ends, strict=False):
        for centre in range(start, end):
            rate = first_rate + (last_rate - first_rate) * centre / len(corpus)
            near = [corpus[i] for i in range(start, end) if 0 < abs(i - centre) <= window]
            others = [corpus[centre]] + [0] * (negative if corpus[centre] else 0)
            labels = np.eye(len(others))[0]
            for t in range(0, len(others), 6):
                for c in range(0, len(near), 6):
                    left, right = contexts[near[c : c + 6]], targets[others[t : t + 6]]
                    steps = rate * (labels[t : t + 6] - 1 / (1 + np.exp(-left @ right.T)))
                    np.add.at(contexts, near[c : c + 6], steps @ right)
                    np.add.at(targets, others[t : t + 6], steps.T @ left)
    return weights


@pytest.mark.kernels
@pytest.mark.parametrize("size", [1, 7, 16, 37, 100])
@pytest.mark.parametrize(("window", "negative"), [(1, 1), (3, 5), (8, 14)])
def test_steps_follow_the_gradient(size, window, negative):
    random = np.random.default_rng(size)
    corpus = np.concatenate([[*random.permutation(20)[:n], -1] for n in (1, 2, 0, 5, 20, 9)])
    corpus = corpus.astype(np.int32)
    weights = random.normal(0, size**-0.5, (2, 20, size)).astype(np.float32)
    expected = train_by_definition(weights, corpus, window, negative, 0.005, 0.002)
    settings = SimpleNamespace(
        window=window,
        negative=negative,
        epochs=1,
        shrink_windows=False,
        alpha=0.005,
        min_alpha=0.002,
        seed=0,
    )
    _core.train_skipgram(settings, corpus, np.ones((2, 20)), weights, lambda done: None)
    # Word 0 takes a thousand rounded steps.
    np.testing.assert_allclose(weights, expected, atol=1e-5)


@pytest.fixture(scope="module")
def large_corpus():
    """Long enough for the most shards."""
    return topical(100_000, topics=10, words=30)


@pytest.mark.kernels
def test_merged_shards_learn_the_same_bits_at_any_thread_count(large_corpus, at_thread_counts):
    first, *others = at_thread_counts(lambda: Word2Vec(large_corpus, vector_size=20, epochs=1).wv)
    for other in others:
        np.testing.assert_array_equal(other.vectors, first.vectors)
    assert share_of_neighbours_in_topic(first) == 1


@pytest.mark.parametrize("size", [4, 32])
def test_merging_does_not_overshoot_with_frequent_words(large_corpus, size):
    """One shard ends with lengths near 3, and plain sums of the shards' changes diverge."""
    wv = Word2Vec(large_corpus, vector_size=size, epochs=1, sample=0, alpha=0.05).wv
    assert np.linalg.norm(wv.vectors, axis=1).max() < 10
    assert share_of_neighbours_in_topic(wv) > 0.95


def test_one_very_long_sentence_is_used_to_its_end():
    sentences = sorted(topical(4000), key=lambda sentence: sentence[0][0])
    wv = Word2Vec([[word for s in sentences for word in s]], vector_size=16, sample=0).wv
    assert share_of_neighbours_in_topic(wv) == 1


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"window": 2},
        {"sample": 0},
        {"sample": 5},
        {"negative": 2},
        {"ns_exponent": -1},
        {"alpha": 0.01},
        {"min_alpha": 0.01},
        {"epochs": 2},
        {"shrink_windows": False},
    ],
)
def test_each_setting_has_an_effect(change):
    usual = Word2Vec(topical(100)).wv.vectors
    np.testing.assert_array_equal(Word2Vec(iter(topical(100)), sg=1, workers=4).wv.vectors, usual)
    assert not np.array_equal(Word2Vec(topical(100), **change).wv.vectors, usual)


def test_words_are_kept_by_count():
    sentences = [list("abbccc"), [], ("d", "d")]
    assert Word2Vec(sentences, min_count=2).wv.index_to_key == ("c", "b", "d")
    assert Word2Vec(sentences, min_count=1, max_final_vocab=1).wv.index_to_key == ("c",)


@pytest.mark.parametrize(
    ("sentences", "settings", "error", "message"),
    [
        (["a sentence"], {}, TypeError, "each sentence must be a list"),
        ("a text", {}, TypeError, "sentences must be a list"),
        ([[1, 2]], {}, TypeError, "tokens must be strings"),
        (None, {}, TypeError, "needs either sentences"),
        ([], {}, ValueError, "commonest of 0 occurs 0 times"),
        ([["a", "a"]], {}, ValueError, "min_count = 5 times, .* occurs 2"),
        ([["a"]], {"sg": 0}, ValueError, "skip-gram is the only model"),
        ([["a"]], {"window": 0}, ValueError, "window must be"),
        (topical(100), {"alpha": 1e3}, ValueError, "diverged; lower alpha"),
    ],
)
def test_bad_input_is_refused(sentences, settings, error, message):
    with pytest.raises(error, match=f"Word2Vec: .*{message}"):
        Word2Vec(sentences, **settings)


def test_progress_is_shown_on_request(capsys):
    Word2Vec(topical(100))
    assert not capsys.readouterr().err
    Word2Vec(topical(100), verbose=True)
    assert "100%" in capsys.readouterr().err


def test_training_answers_ctrl_c(interrupt):
    interrupt(lambda: Word2Vec(topical(100), epochs=10**9))


@pytest.mark.parametrize("duplicate", COPIES)
def test_a_model_survives_copying(duplicate):
    model = Word2Vec(topical(100), window=2)
    restored = duplicate(model)
    assert (restored.window, restored.wv.index_to_key) == (2, model.wv.index_to_key)
    np.testing.assert_array_equal(restored.wv.vectors, model.wv.vectors)


def test_a_bag_is_the_mean_of_the_known_words():
    wv = WordVectors(["aa", "bb", "CC", "the"], np.random.default_rng(0).normal(size=(4, 5)))
    documents = ["aa BB, aa zz", "", "zz CC", "the bb"]
    means = BagOfEmbeddings(wv, stop_words="english").fit_transform(iter(documents))
    expected = [wv[["aa", "bb", "aa"]].mean(0), np.zeros(5), np.zeros(5), wv["bb"]]
    np.testing.assert_allclose(means, expected, atol=1e-6)
    cased = BagOfEmbeddings(wv, lowercase=False).fit(documents)
    np.testing.assert_array_equal(cased.transform(["zz CC"]), wv[["CC"]])
    assert cased.transform([]).shape == (0, 5)
    assert clone(cased).vectors is wv


@pytest.mark.parametrize("pipeline", [make_pipeline, sklearn.pipeline.make_pipeline])
def test_a_bag_trains_its_vectors_inside_a_pipeline(pipeline):
    documents, labels = [" ".join(words) for words in topical(600)], np.arange(600) % 4
    bag = BagOfEmbeddings(vector_size=8, epochs=30, random_state=0)
    assert cross_val_score(pipeline(bag, LogisticRegression()), documents, labels).min() == 1


@pytest.mark.parametrize("duplicate", COPIES)
@pytest.mark.parametrize("vectors", [None, WordVectors(["aw0", "bw0"], np.eye(2))])
def test_a_bag_survives_copying(duplicate, vectors):
    documents = pd.Series([" ".join(words) for words in topical(50)], range(50, 100))
    bag = BagOfEmbeddings(vectors, vector_size=2).set_output(transform="pandas").fit(documents)
    frame = duplicate(bag).transform(documents)
    pd.testing.assert_frame_equal(frame, bag.transform(documents))
    assert frame.columns.tolist() == ["bagofembeddings0", "bagofembeddings1"]
    assert frame.index.equals(documents.index)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
)
def test_a_bag_passes_the_checks_of_scikit_learn_that_need_no_matrix(check):
    check("BagOfEmbeddings", BagOfEmbeddings())


def test_a_bag_refuses_bad_input():
    bag = BagOfEmbeddings()
    assert bag._rules.keys() == bag.get_params().keys()
    for name in bag._rules:
        with pytest.raises(ValueError, match=f"BagOfEmbeddings: {name} must be"):
            clone(bag).set_params(**{name: object()}).fit(["some text"])
    with pytest.raises(NotFittedError):
        bag.transform(["some text"])
    with pytest.raises(ValueError, match="BagOfEmbeddings: Iterable over raw text documents"):
        bag.fit("some text")
