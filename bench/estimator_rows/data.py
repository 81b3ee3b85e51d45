"""The kinds of generated data. Each is a function of (random, rows, features) that gives (X, y)."""

from collections.abc import Callable
from typing import Any

import numpy as np

Pair = tuple[Any, Any]
Data = Callable[[np.random.Generator, int, int], Pair]

CLASSES = 5


def regression(random: np.random.Generator, rows: int, features: int) -> Pair:
    """Normal features, and a noisy target that is mostly linear in them."""
    X = random.normal(size=(rows, features))
    linear = np.einsum("ij,j", X, random.normal(size=features)) / np.sqrt(features)
    return X, linear + 0.5 * np.sin(2 * X[:, 0]) + 0.3 * random.normal(size=rows)


def positive(random: np.random.Generator, rows: int, features: int) -> Pair:
    """A positive target, for Poisson and gamma regression."""
    X, y = regression(random, rows, features)
    return X, np.exp(y / 2)


def binary(random: np.random.Generator, rows: int, features: int) -> Pair:
    X, y = regression(random, rows, features)
    return X, (y > 0).astype(np.int64)


def multiclass(random: np.random.Generator, rows: int, features: int) -> Pair:
    """Gaussian blobs that overlap a little."""
    y = random.integers(CLASSES, size=rows)
    centres = random.normal(size=(CLASSES, features)) * 3 / np.sqrt(features)
    return centres[y] + random.normal(size=(rows, features)), y


def frame(random: np.random.Generator, rows: int, features: int) -> Pair:
    """The same blobs as a pandas frame, whose values are column-major, with strings as labels."""
    import pandas as pd

    X, y = multiclass(random, rows, features)
    return pd.DataFrame(X).add_prefix("x"), np.array(list("abcde"), object)[y]


def one_hot(random: np.random.Generator, rows: int, features: int) -> Pair:
    """A dense matrix with a 1 in each ten columns, and two classes."""
    codes = random.integers(10, size=(rows, features // 10))
    signal = random.normal(size=10)[codes].sum(axis=1) + random.normal(size=rows)
    return np.eye(10)[codes].reshape(rows, -1), (signal > np.median(signal)).astype(np.int64)


def missing(random: np.random.Generator, rows: int, features: int) -> Pair:
    """Two classes, with a tenth of the values NaN."""
    X, y = binary(random, rows, features)
    return np.where(random.random(X.shape) < 0.1, np.nan, X), y


def categories(random: np.random.Generator, rows: int, features: int) -> Pair:
    """Columns of eight different integers."""
    X = random.integers(8, size=(rows, features))
    return X, X[:, 0] % 2


def strings(random: np.random.Generator, rows: int, features: int) -> Pair:
    """Columns of eight different strings, as objects."""
    X, y = categories(random, rows, features)
    return np.array([f"kind {i}" for i in range(8)], dtype=object)[X], y


def counts(random: np.random.Generator, rows: int, features: int) -> Pair:
    """A CSR matrix of word counts, 30 words to a row, of which some tell the class."""
    from scipy.sparse import csr_matrix

    y = random.integers(CLASSES, size=rows)
    words = (features * random.random((rows, 30)) ** 3).astype(np.int64)
    words[:, :10] = (words[:, :10] + y[:, None] * (features // CLASSES)) % features
    places = np.arange(rows).repeat(30), words.ravel()
    return csr_matrix((np.ones(words.size), places), (rows, features)), y


def labels(random: np.random.Generator, rows: int, features: int) -> Pair:
    """True and predicted labels, of `features` classes."""
    truth, guess = random.integers(features, size=(2, rows))
    return truth, np.where(random.random(rows) < 0.7, truth, guess)


def scores(random: np.random.Generator, rows: int, features: int) -> Pair:
    """True labels of two classes, and a score from 0 to 1."""
    truth = random.integers(2, size=rows)
    return truth, 1 / (1 + np.exp(0.5 - truth - random.normal(size=rows)))


def probabilities(random: np.random.Generator, rows: int, features: int) -> Pair:
    """True labels, and a probability for each of `features` classes."""
    return random.integers(features, size=rows), random.dirichlet(np.ones(features), rows)


def amounts(random: np.random.Generator, rows: int, features: int) -> Pair:
    """True and predicted numbers that are positive."""
    truth, guess = values(random, rows, features)
    return np.exp(truth), np.exp(guess)


def values(random: np.random.Generator, rows: int, features: int) -> Pair:
    """True and predicted numbers."""
    truth = random.normal(size=rows)
    return truth, truth + 0.5 * random.normal(size=rows)
