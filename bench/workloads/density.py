"""DBSCAN and the silhouette, on Gaussian blobs."""

from argparse import Namespace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload
from bench.workloads.estimators import blobs, fitting

CENTRES, MIN_SAMPLES, NEIGHBOURS = 10, 5, 20


def with_radius(rows: int, features: int, options: Namespace) -> Arrays:
    """Blobs, and the radius within which a typical row has `NEIGHBOURS` others."""
    x = blobs(rows, features, CENTRES).astype(np.float64)
    radii = [
        np.partition(np.linalg.norm(x - row, axis=1), NEIGHBOURS)[NEIGHBOURS] for row in x[:16]
    ]
    return {"x": x, "eps": np.array(np.median(radii))}


def dense_blobs(options: Namespace) -> Arrays:
    random = np.random.default_rng(0)
    centres = random.uniform(0, 20_000, (12, 2)).repeat(15_000, axis=0)
    return {"x": centres + 15 * random.normal(size=centres.shape), "eps": np.array(40.0)}


def cluster(library: str, inputs: Arrays) -> Trial:
    eps = float(inputs["eps"])
    module = import_module(
        {"dbscan": library, "aoclda": "aoclda.clustering"}.get(library, f"{library}.cluster")
    )

    def fit(x: Any) -> Any:
        if library == "dbscan":
            return module.DBSCAN(x, eps, MIN_SAMPLES)[0]
        model = module.DBSCAN(eps=eps, min_samples=MIN_SAMPLES)
        model.fit(x)
        return model.labels if library == "aoclda" else model.labels_

    return fitting(fit, inputs["x"])


def clusters_and_noise(inputs: Arrays, labels: Any) -> Any:
    """The libraries may number clusters, and share out border rows, differently."""
    return np.array([len(np.unique(labels)), np.count_nonzero(labels < 0)], float)


def silhouette(library: str, inputs: Arrays) -> Trial:
    score = import_module(f"{library}.metrics").silhouette_score
    return fitting(lambda x: score(x, np.argmax(x[:, :CENTRES], axis=1)), inputs["x"])


def dbscan_row(table: str, rows: int, features: int, target: str, *peers: str) -> Workload:
    return Workload(
        f"dbscan-{rows}x{features}",
        table,
        f"DBSCAN, {rows:,} x {features:,}",
        target,
        # AOCL 5.3 finds the same noise as the others, but splits their clusters into many.
        [Side(library, cluster, checked=library != "aoclda") for library in ("emery", *peers)],
        partial(with_radius, rows, features),
        clusters_and_noise,
    )


WORKLOADS = [
    dbscan_row("estimators", 200_000, 2, "1.5x", "dbscan", "aoclda", "sklearn"),
    dbscan_row("scaling", 2_000_000, 2, "1.5x", "dbscan"),
    Workload(
        "dbscan-dense",
        "scaling",
        "DBSCAN, 12 dense planar blobs of 15,000 rows",
        "1.5x",
        [Side(library, cluster) for library in ("emery", "dbscan")],
        dense_blobs,
        clusters_and_noise,
    ),
    dbscan_row("scaling", 10_000, 10, "2x", "aoclda", "sklearn"),
    dbscan_row("scaling", 100_000, 10, ""),
    dbscan_row("scaling", 10_000, 100, "2x", "aoclda", "sklearn"),
    dbscan_row("scaling", 5000, 1000, "2x", "aoclda", "sklearn"),
    *(
        Workload(
            f"silhouette-{rows}x{features}",
            "scaling",
            f"Silhouette, {rows:,} x {features:,}",
            "2x" if peers else "",
            [Side(library, silhouette) for library in ("emery", *peers)],
            partial(with_radius, rows, features),
        )
        for rows, features, *peers in [(5000, 2, "sklearn"), (50_000, 2), (3000, 1000, "sklearn")]
    ),
]
