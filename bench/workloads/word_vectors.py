"""Skip-gram training, from lists of tokens to vectors."""

import os
import re
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.corpus import documents, read_corpus
from bench.workload import Arrays, Side, Trial, Workload
from bench.workloads.estimators import fitting

CORES = len(os.sched_getaffinity(0))
COMMON_WORDS = 1000


def train(workers: int, library: str, inputs: Arrays) -> Trial:
    model = import_module("emery.text" if library == "emery" else "gensim.models").Word2Vec

    def fit(sentences: Any) -> Any:
        vectors = model(sentences, sg=1, epochs=2, workers=workers).wv
        return vectors[vectors.index_to_key[:COMMON_WORDS]]

    return fitting(fit, [re.findall(r"\w+", line.lower()) for line in documents(inputs)])


def spread(inputs: Arrays, vectors: Any) -> Any:
    """Common words' vectors leave their mean as they learn, whatever the random stream."""
    return np.linalg.norm(vectors - vectors.mean(axis=0), axis=1).mean()


WORKLOADS = [
    Workload(
        "skip-gram",
        "text",
        "Skip-gram, 100 dimensions, 2 epochs",
        "2x",
        [
            Side("emery", partial(train, CORES)),
            *(Side("gensim", partial(train, n), f"with {n} workers") for n in (CORES, CORES + 1)),
        ],
        read_corpus,
        spread,
        tolerance=0.1,
        most_rounds=3,
    )
]
