"""PCA and its relatives. Each side returns its singular values or eigenvalues."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, normal
from bench.workloads.estimators import Matrix, fashion, fitting

COMPONENTS = 50


def estimator(name: str, count: int, library: str, inputs: Arrays, **settings: Any) -> Trial:
    model = getattr(import_module(f"{library}.decomposition"), name)(count, **settings)
    field = "eigenvalues_" if name == "KernelPCA" else "singular_values_"
    return fitting(lambda x: getattr(model.fit(x), field), inputs["x"])


def aocl(library: str, inputs: Arrays) -> Trial:
    pca = import_module("aoclda.factorization").PCA

    def fit(x: Matrix) -> Any:
        model = pca(COMPONENTS)
        model.fit(x)
        return model.sigma

    return fitting(fit, inputs["x"])


def falling(rows: int, features: int) -> Callable[[Namespace], Arrays]:
    """Normal features whose variances fall as 1, 1/2, 1/3 and so on."""
    scales = np.arange(1, features + 1, dtype=np.float32) ** -0.5
    return lambda options: {"x": normal(0, rows, features) * scales}


def scaling(name: str, count: int, rows: int, features: int, **settings: Any) -> Workload:
    prepare = partial(estimator, name, count, random_state=0, **settings)
    return Workload(
        f"{name.lower()}-{rows}x{features}",
        "scaling",
        f"{name}, {count} components, {rows:,} x {features:,}",
        "2x",
        [Side(library, prepare) for library in ("emery", "sklearn")],
        falling(rows, features),
        tolerance=2e-3,
    )


FASHION_PCA = partial(estimator, "PCA", COMPONENTS)

WORKLOADS = [
    Workload(
        "pca-fashion",
        "estimators",
        f"PCA, Fashion-MNIST, {COMPONENTS} components",
        "1.3x",
        [
            Side("emery", FASHION_PCA),
            # Its float32 singular values are 2e-4 from those of a float64 fit.
            Side("sklearn", FASHION_PCA, checked=False),
            Side("sklearnex", FASHION_PCA),
            Side("aoclda", aocl),
        ],
        lambda options: {"x": fashion(options)},
        tolerance=1e-4,
    ),
    scaling("PCA", 2, 100_000, 2),
    scaling("PCA", 10, 100_000, 32),
    scaling("PCA", 10, 1_000_000, 32),
    scaling("PCA", 10, 100_000, 1000),
    scaling("TruncatedSVD", 10, 100_000, 100),
    scaling("KernelPCA", 5, 1000, 32, kernel="rbf"),
    scaling("KernelPCA", 5, 10_000, 32, kernel="rbf"),
]
