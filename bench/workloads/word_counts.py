"""TF-IDF of the corpus."""

from functools import partial
from importlib import import_module
from typing import Any

from bench.corpus import documents, read_corpus
from bench.workload import Arrays, Side, Trial, Workload, timed


def trial(longest: int, library: str, inputs: Arrays) -> Trial:
    kind = import_module(f"{library}.feature_extraction.text").TfidfVectorizer
    texts = documents(inputs)
    kind().fit(texts[:100])  # Imports what a fit needs.
    last: dict[str, Any] = {}

    def fit() -> None:
        last["weights"] = kind(ngram_range=(1, longest)).fit_transform(texts)

    def summary() -> list[float]:
        weights = last["weights"]
        mean_column = (weights.data * weights.indices).sum() / weights.data.sum()
        return [weights.shape[1], weights.nnz, weights.data.sum(), mean_column]

    return timed(fit, summary)


WORKLOADS = [
    Workload(
        name,
        "text",
        title,
        "5x",
        [Side(library, partial(trial, longest)) for library in ("emery", "sklearn")],
        read_corpus,
        tolerance=1e-9,
    )
    for name, title, longest in (
        ("tfidf-words", "TF-IDF of words, fit and transform", 1),
        ("tfidf-bigrams", "TF-IDF of words and bigrams, fit and transform", 2),
    )
]
