"""Gaussian mixtures and label spreading, from 2 to 1,000 dimensions and at ten times the rows."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, normal, timed

GROUPS, ITERATIONS, WARM_UP_ROWS = 8, 5, 100

Fit = Callable[[str, Any, Any], float]


def groups(rows: int, features: int, options: Namespace) -> Arrays:
    """Gaussian clusters whose centres are about 8 deviations apart. One row in ten has a label."""
    truth = np.arange(rows) % GROUPS
    centres = normal(0, GROUPS, features) * (32 / features) ** 0.5
    known = np.arange(rows) // GROUPS % 10 == 0
    return {"x": centres[truth] + normal(1, rows, features), "y": np.where(known, truth, -1)}


def mixture(kind: str, library: str, x: Any, y: Any) -> float:
    """Both libraries start from the same parameters, and so do the same work."""
    unit = np.eye(x.shape[1], dtype=x.dtype) if kind == "full" else np.ones_like(x[0])
    model = import_module(f"{library}.mixture").GaussianMixture(
        GROUPS,
        covariance_type=kind,
        max_iter=ITERATIONS,
        tol=0,
        reg_covar=0.01,
        init_params="random_from_data",
        weights_init=np.full(GROUPS, 1 / GROUPS, x.dtype),
        means_init=x[:GROUPS],
        precisions_init=np.stack([unit] * GROUPS),
    )
    return float(model.fit(x).lower_bound_)


def spreading(kernel: str, library: str, x: Any, y: Any) -> float:
    model = import_module(f"{library}.semi_supervised").LabelSpreading(kernel, gamma=1 / x.shape[1])
    return float(np.mean(model.fit(x, y).transduction_ == np.arange(len(x)) % GROUPS))


def trial(fit: Fit, library: str, inputs: Arrays) -> Trial:
    warnings.simplefilter("ignore")  # The iterations are cut short on purpose.
    x, y = inputs["x"], inputs["y"]
    results = [fit(library, x[:WARM_UP_ROWS, :2], y[:WARM_UP_ROWS])]
    return timed(lambda: results.append(fit(library, x, y)), lambda: results[-1])


def row(
    fit: Callable[..., float], variant: str, rows: int, features: int, peer: bool = True
) -> Workload:
    method = f"GaussianMixture, {GROUPS} components" if fit is mixture else "LabelSpreading"
    libraries = ("emery", "sklearn") if peer else ("emery",)
    return Workload(
        f"{fit.__name__}-{variant}-{rows}x{features}",
        "scaling",
        f"{method}, {variant}, {rows:,} x {features:,}",
        "2x" if peer else "",
        [Side(library, partial(trial, partial(fit, variant))) for library in libraries],
        partial(groups, rows, features),
        tolerance=0.02 if fit is spreading else 1e-3,
    )


WORKLOADS = [
    row(mixture, "full", 100_000, 2),
    row(mixture, "full", 100_000, 32),
    row(mixture, "full", 1_000_000, 32, peer=False),
    row(mixture, "full", 2000, 1000),
    row(mixture, "diag", 10_000, 1000),
    row(spreading, "rbf", 4000, 2),
    row(spreading, "rbf", 4000, 1000),
    row(spreading, "knn", 20_000, 32),
    row(spreading, "knn", 200_000, 2, peer=False),
]
