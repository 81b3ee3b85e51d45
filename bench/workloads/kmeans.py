"""k-means in mini-batches, on sparse data, on noise and at other sizes. Seeding is timed too."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, timed
from bench.workloads.estimators import WARM_UP_ROWS, blobs

ITERATIONS = 10
DOCUMENTS, WORDS, WORDS_PER_DOCUMENT, TOPICS = 100_000, 50_000, 60, 50


def documents(options: Namespace) -> Arrays:
    """The parts of a CSR matrix of unit rows, with words by Zipf's law, shifted by a topic."""
    random = np.random.default_rng(0)
    shape = DOCUMENTS, WORDS_PER_DOCUMENT
    shifts = random.integers(TOPICS, size=(DOCUMENTS, 1)) * (WORDS // TOPICS)
    words = (WORDS ** random.random(shape)).astype(int) + shifts * (random.random(shape) < 0.4)
    places = np.arange(DOCUMENTS).repeat(WORDS_PER_DOCUMENT), words.ravel() % WORDS
    counts = import_module("scipy.sparse").csr_matrix((np.ones(words.size, np.float32), places))
    x = import_module("emery.preprocessing").Normalizer().fit_transform(counts)
    return {"data": x.data, "indices": x.indices, "indptr": x.indptr}


def dense(rows: int, features: int) -> Callable[[Namespace], Arrays]:
    return lambda options: {"x": blobs(rows, features, 64)}


def noise(options: Namespace) -> Arrays:
    return {"x": np.random.default_rng(0).random((100_000, 128), np.float32)}


def fitting(kind: str, k: int, library: str, inputs: Arrays) -> Trial:
    x: Any = inputs.get("x")
    if x is None:
        parts = inputs["data"], inputs["indices"], inputs["indptr"]
        x = import_module("scipy.sparse").csr_matrix(parts, (DOCUMENTS, WORDS))
    settings = {"max_iter": ITERATIONS, "tol": 0} if kind == "KMeans" else {}
    model = getattr(import_module(f"{library}.cluster"), kind)(k, random_state=0, **settings)
    model.fit(x[:WARM_UP_ROWS])
    return timed(lambda: model.fit(x), lambda: model.inertia_)


def row(
    name: str,
    kind: str,
    data: str,
    inputs: Callable[[Namespace], Arrays],
    k: int,
    *,
    alone: bool = False,
) -> Workload:
    libraries = ["emery"] if alone else ["emery", "sklearn"]
    sides = [Side(library, partial(fitting, kind, k)) for library in libraries]
    title = f"{kind}, {data}, k {k}" + (f", {ITERATIONS} iterations" if kind == "KMeans" else "")
    # Seeds may differ, and then reach different optima.
    return Workload(name, "scaling", title, "", sides, inputs, tolerance=0.05)


SHAPES = [(100_000, 2), (100_000, 32), (20_000, 1000), (1_000_000, 32)]

WORKLOADS = [
    *(
        row(
            f"{kind.lower()}-{rows}x{features}",
            kind,
            f"{rows:,} x {features}",
            dense(rows, features),
            100,
        )
        for kind in ("KMeans", "MiniBatchKMeans")
        for rows, features in SHAPES
    ),
    row("kmeans-huge", "KMeans", "10,000,000 x 32", dense(10_000_000, 32), 100, alone=True),
    row("kmeans-noise", "KMeans", "uniform noise, 100,000 x 128", noise, 50),
    row("kmeans-sparse", "KMeans", "sparse 100,000 x 50,000", documents, 20),
    row("minibatchkmeans-sparse", "MiniBatchKMeans", "sparse 100,000 x 50,000", documents, 100),
]
