"""Neighbours and support vector machines on Fashion-MNIST. Each call fits, and then predicts."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, timed
from bench.workloads.estimators import WARM_UP_ROWS, fashion

NEIGHBOURS = 5


def split(rows: int, queries: int, options: Namespace) -> Arrays:
    x = fashion(options)
    data = import_module("emery.datasets").load_idx(options.fashion)
    train, test = data.train, data.test
    pixels = np.asarray(test.images[:queries], np.float32).reshape(queries, -1)
    return {
        "x": x[:rows],
        "y": np.asarray(train.labels[:rows], np.int64),
        "queries": pixels / np.float32(255),
        "truth": np.asarray(test.labels[:queries], np.int64),
    }


def trial(run: Callable[..., Any], library: str, inputs: Arrays) -> Trial:
    arrays = inputs["x"], inputs["y"], inputs["queries"]
    results = [run(library, *(array[:WARM_UP_ROWS] for array in arrays))]
    return timed(lambda: results.append(run(library, *arrays)), lambda: results[-1])


def search(library: str, x: Any, y: Any, queries: Any) -> Any:
    if library == "faiss":
        return np.sqrt(import_module(library).knn(queries, x, NEIGHBOURS)[0])
    if library == "aoclda":
        model = import_module("aoclda.neighbors").nearest_neighbors(NEIGHBOURS, algorithm="brute")
    else:
        model = import_module(f"{library}.neighbors").NearestNeighbors(n_neighbors=NEIGHBOURS)
    model.fit(x)
    return model.kneighbors(queries)[0]


def classify(library: str, x: Any, y: Any, queries: Any) -> Any:
    # AOCL has no gamma="scale", so every side is given the number.
    model = import_module(f"{library}.svm").SVC(gamma=0.01)
    model.fit(x, y.astype(x.dtype) if library == "aoclda" else y)
    return model.predict(queries)


def sides(run: Callable[..., Any], *peers: str) -> list[Side]:
    return [Side(library, partial(trial, run)) for library in ("emery", *peers)]


WORKLOADS = [
    Workload(
        "neighbours",
        "estimators",
        f"{NEIGHBOURS} nearest neighbours, Fashion-MNIST, 5,000 queries",
        "2x",
        sides(search, "sklearn", "sklearnex", "aoclda", "faiss"),
        partial(split, 60_000, 5000),
        tolerance=1e-3,
    ),
    Workload(
        "svc",
        "estimators",
        "SVC, 8,000 rows of Fashion-MNIST, fit and 2,000 predictions",
        "1.5x",
        sides(classify, "sklearn", "sklearnex", "aoclda"),
        partial(split, 8000, 2000),
        lambda inputs, labels: np.mean(labels == inputs["truth"]),
        tolerance=2e-3,
    ),
]
