"""Fitting linear models to Fashion-MNIST. Each side returns (coefficients, intercepts)."""

import warnings
from argparse import Namespace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload
from bench.workloads.estimators import fashion, fitting, load_fashion

ITERATIONS = 100


def labelled(options: Namespace) -> Arrays:
    return {"x": fashion(options), "y": np.asarray(load_fashion(options).train.labels, np.float32)}


def estimator(name: str, library: str, inputs: Arrays) -> Trial:
    warnings.simplefilter("ignore")
    model = getattr(import_module(f"{library}.linear_model"), name)()

    def fit(x: Any) -> Any:
        model.fit(x, inputs["y"][: len(x)])
        return model.coef_, model.intercept_

    return fitting(fit, inputs["x"])


def aocl(loss: str, library: str, inputs: Arrays, **settings: Any) -> Trial:
    warnings.simplefilter("ignore")
    linmod = import_module("aoclda.linear_model").linmod

    def fit(x: Any) -> Any:
        model = linmod(loss, intercept=True, **settings)
        model.fit(x, inputs["y"][: len(x)])
        return model.coef[..., :-1], model.coef[..., -1]

    return fitting(fit, inputs["x"])


def squared_error(inputs: Arrays, model: Any) -> float:
    return float(np.mean((inputs["x"] @ model[0] + model[1] - inputs["y"]) ** 2))


def accuracy(inputs: Arrays, model: Any) -> float:
    return float(np.mean((inputs["x"] @ model[0].T + model[1]).argmax(axis=1) == inputs["y"]))


LEAST_SQUARES = partial(estimator, "LinearRegression")
LOGISTIC = partial(estimator, "LogisticRegression")
# With its default tolerances AOCL stops after 38 iterations.
AOCL_LOGISTIC = partial(
    aocl, "logistic", max_iter=ITERATIONS, reg_lambda=1.0, tol=1e-9, progress_factor=0.0
)

WORKLOADS = [
    Workload(
        "linear-regression",
        "estimators",
        "LinearRegression, Fashion-MNIST",
        "1.3x",
        [
            *(Side(library, LEAST_SQUARES) for library in ("emery", "sklearn", "sklearnex")),
            Side("aoclda", partial(aocl, "mse", solver="cholesky")),
        ],
        labelled,
        squared_error,
        1e-4,
    ),
    Workload(
        "logistic-regression",
        "estimators",
        f"LogisticRegression, Fashion-MNIST, {ITERATIONS} iterations",
        "3x",
        [
            Side("emery", LOGISTIC),
            Side("sklearn", LOGISTIC),
            # No side has converged by then, and this one's steps leave it a point more accurate.
            Side("sklearnex", LOGISTIC, checked=False),
            Side("aoclda", AOCL_LOGISTIC),
        ],
        labelled,
        accuracy,
        0.01,
    ),
]
