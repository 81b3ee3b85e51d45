"""Gaussian mixtures, and classifiers that are given one label in ten."""

import numpy as np

from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator


def few_labels(random: np.random.Generator, rows: int, features: int) -> data.Pair:
    X, y = data.multiclass(random, rows, features)
    return X, np.where(np.arange(rows) % 10 == 0, y, -1)


# Both libraries draw the same random responsibilities, and so do the same work.
SAME_RUN = {"n_components": 5, "init_params": "random", "random_state": 0, "max_iter": 10, "tol": 0}

ROWS = [
    *(
        Estimator(
            "mixture.GaussianMixture",
            data.multiclass,
            {**SAME_RUN, "covariance_type": kind},
            rows=20_000,
            variant=kind,
            method="score_samples",
        )
        for kind in ("full", "tied", "diag", "spherical")
    ),
    *(
        Estimator(
            f"semi_supervised.{name}",
            few_labels,
            {"kernel": kernel, "gamma": 0.5},
            rows=rows,
            variant=kernel,
        )
        for name in ("LabelSpreading", "LabelPropagation")
        for kernel, rows in (("rbf", 1000), ("knn", 5000))
    ),
    Estimator(
        "semi_supervised.SelfTrainingClassifier",
        few_labels,
        lambda find: {"estimator": find("linear_model.LogisticRegression")()},
        rows=20_000,
    ),
]
