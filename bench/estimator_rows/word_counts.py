"""The vectorizers, on documents of made-up words."""

from string import ascii_lowercase

import numpy as np

from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

WORDS = 20_000


def word_numbers(random: np.random.Generator, rows: int, features: int) -> np.ndarray:
    """As in real text, a word's frequency is about inverse to its rank."""
    return (WORDS ** random.random((rows, features))).astype(np.int64) - 1


def texts(random: np.random.Generator, rows: int, features: int) -> data.Pair:
    letters = random.choice(list(ascii_lowercase + "éA"), (WORDS, 10)).tolist()
    words = np.array(["".join(word[: 2 + i % 9]) for i, word in enumerate(letters)], object)
    return [" ".join(row) for row in words[word_numbers(random, rows, features)]], None


def counts(random: np.random.Generator, rows: int, features: int) -> data.Pair:
    from scipy.sparse import csr_matrix

    columns = word_numbers(random, rows, features).ravel()
    places = np.arange(len(columns)) // features, columns
    return csr_matrix((np.ones_like(columns), places), (rows, WORDS)), None


COUNT, TFIDF = (f"feature_extraction.text.{kind}Vectorizer" for kind in ("Count", "Tfidf"))
PRUNED = {"ngram_range": (1, 2), "stop_words": "english", "min_df": 2, "max_features": 5000}

ROWS = [
    Estimator(COUNT, texts, rows=10_000),
    Estimator(COUNT, texts, {"token_pattern": r"[^ ]+"}, rows=10_000, variant="own pattern"),
    Estimator(TFIDF, texts, rows=10_000),
    Estimator(TFIDF, texts, PRUNED, rows=4000, variant="pruned bigrams"),
    Estimator(
        TFIDF,
        texts,
        {"analyzer": "char_wb", "ngram_range": (2, 4)},
        rows=1000,
        variant="characters",
    ),
    Estimator("feature_extraction.text.TfidfTransformer", counts),
]
