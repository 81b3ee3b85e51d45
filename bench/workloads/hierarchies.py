"""Agglomerative clustering of Gaussian blobs. The sides' merge heights must agree."""

from functools import partial
from importlib import import_module

from bench.workload import Arrays, Side, Trial, Workload
from bench.workloads.estimators import blobs, fitting

CENTRES = 20


def estimator(linkage: str, library: str, inputs: Arrays) -> Trial:
    model = import_module(f"{library}.cluster").AgglomerativeClustering(
        CENTRES, linkage=linkage, compute_distances=True
    )
    return fitting(lambda x: model.fit(x).distances_, inputs["x"])


def fastcluster(function: str, linkage: str, library: str, inputs: Arrays) -> Trial:
    link = getattr(import_module(library), function)
    return fitting(lambda x: link(x, linkage)[:, 2], inputs["x"])


def row(table: str, linkage: str, rows: int, features: int, *, peers: bool = True) -> Workload:
    libraries = ("emery", "sklearn") if peers else ("emery",)
    sides = [Side(library, partial(estimator, linkage)) for library in libraries]
    if table == "estimators":
        sides += [
            Side("fastcluster", partial(fastcluster, function, linkage), function)
            for function in ("linkage", "linkage_vector")
        ]
    return Workload(
        f"linkage-{linkage}-{rows}x{features}",
        table,
        f"{linkage.title()} linkage, {rows:,} x {features:,}",
        "2x" if peers else "",
        sides,
        lambda options: {"x": blobs(rows, features, CENTRES)},
        tolerance=1e-9,
    )


WORKLOADS = [
    row("estimators", "ward", 10_000, 16),
    row("scaling", "ward", 100_000, 2, peers=False),
    row("scaling", "ward", 100_000, 16, peers=False),
    row("scaling", "ward", 3000, 1000),
    row("scaling", "single", 10_000, 16),
    row("scaling", "single", 100_000, 2, peers=False),
    row("scaling", "complete", 10_000, 16),
    row("scaling", "average", 10_000, 16),
]
