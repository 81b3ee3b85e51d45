"""Fitting estimators."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.workload import Arrays, Side, Trial, UnavailableError, Workload, normal, timed

Matrix = NDArray[np.float32]

ITERATIONS = 30
WARM_UP_ROWS = 1000


def load_fashion(options: Namespace) -> Any:
    if not options.fashion.is_dir():
        raise UnavailableError(f"Fashion-MNIST is not in {options.fashion}; see --fashion")
    return import_module("emery.datasets").load_idx(options.fashion)


def fashion(options: Namespace) -> Matrix:
    images = load_fashion(options).train.images
    return np.asarray(images, dtype=np.float32).reshape(len(images), -1) / np.float32(255)


def blobs(rows: int, features: int, centres: int) -> Matrix:
    members = np.random.default_rng(0).integers(centres, size=rows)
    return 3 * normal(1, centres, features)[members] + normal(2, rows, features)


def fitting(fit: Callable[[Matrix], Any], x: Matrix) -> Trial:
    """Times `fit(x)`, after a small fit has loaded whatever the library loads on first use."""
    result = fit(x[:WARM_UP_ROWS])

    def call() -> None:
        nonlocal result
        result = fit(x)

    return timed(call, lambda: result)


def kmeans_estimator(k: int, library: str, inputs: Arrays, **settings: str) -> Trial:
    estimator = import_module(f"{library}.cluster").KMeans(
        k,
        init=inputs.get("start", "k-means++"),
        n_init=1,
        max_iter=ITERATIONS,
        tol=0,
        random_state=0,
        **settings,
    )
    return fitting(lambda x: estimator.fit(x).cluster_centers_, inputs["x"])


def kmeans_aocl(k: int, library: str, inputs: Arrays, **settings: str) -> Trial:
    warnings.filterwarnings("ignore", "The maximum number of iterations")
    kmeans = import_module("aoclda.clustering").kmeans

    def fit(x: Matrix) -> Any:
        estimator = kmeans(
            k, C=inputs.get("start"), n_init=1, max_iter=ITERATIONS, tol=0.0, seed=0, **settings
        )
        estimator.fit(x)
        return estimator.cluster_centres

    return fitting(fit, inputs["x"])


def kmeans_faiss(k: int, library: str, inputs: Arrays) -> Trial:
    faiss = import_module(library)

    def fit(x: Matrix) -> Any:
        # By default faiss would cluster only a sample of the rows.
        estimator = faiss.Kmeans(
            x.shape[1],
            k,
            niter=ITERATIONS,
            min_points_per_centroid=1,
            max_points_per_centroid=len(x),
        )
        estimator.train(x, init_centroids=inputs["start"])
        return estimator.centroids

    return fitting(fit, inputs["x"])


def inertia(inputs: Arrays, centres: Matrix) -> float:
    wide = centres.astype(np.float64)
    return sum(
        float((rows**2).sum() + ((wide**2).sum(axis=1) - 2 * rows @ wide.T).min(axis=1).sum())
        for part in np.array_split(inputs["x"], 100)
        for rows in [part.astype(np.float64)]
    )


def kmeans(
    name: str,
    title: str,
    data: Callable[[Namespace], Matrix],
    k: int,
    target: str,
    *,
    seeding: bool = False,
    elkan: bool = False,
) -> Workload:
    """All sides start from the first k rows or, with `seeding`, from their own k-means++.

    `elkan` also tries the peers' Elkan algorithms, which pay only with many features.
    """

    def inputs(options: Namespace) -> Arrays:
        x = data(options)
        return {"x": x} if seeding else {"x": x, "start": x[:k]}

    sides = [
        Side(library, partial(kmeans_estimator, k)) for library in ("emery", "sklearn", "sklearnex")
    ]
    sides.append(Side("aoclda", partial(kmeans_aocl, k)))
    if not seeding:
        sides.append(Side("faiss", partial(kmeans_faiss, k)))
    if elkan:
        sides += [
            Side("sklearn", partial(kmeans_estimator, k, algorithm="elkan"), "Elkan"),
            # Its inertia varies between runs from the same centres, at times by over 0.2%.
            Side("aoclda", partial(kmeans_aocl, k, algorithm="elkan"), "Elkan", checked=False),
        ]
    title = f"k-means, {title}, k {k}, {ITERATIONS} iterations"
    # Different seeds reach different optima.
    tolerance = 0.01 if seeding else 1e-3
    return Workload(name, "estimators", title, target, sides, inputs, inertia, tolerance)


WORKLOADS = [
    kmeans("kmeans-fashion", "Fashion-MNIST", fashion, 100, "2x", elkan=True),
    kmeans("kmeans-blobs", "500,000 x 16", lambda options: blobs(500_000, 16, 256), 256, "2x"),
    kmeans("kmeans-seeding", "Fashion-MNIST, k-means++", fashion, 100, "3x", seeding=True),
]
