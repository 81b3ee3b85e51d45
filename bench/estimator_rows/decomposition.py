from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

ROWS = [
    Estimator("decomposition.PCA", data.multiclass, {"n_components": 4}, features=100),
    Estimator(
        "decomposition.KernelPCA",
        data.multiclass,
        {"n_components": 4, "kernel": "rbf", "random_state": 0},
        rows=3000,
    ),
    # Both libraries' results depend on their random starts.
    Estimator(
        "decomposition.TruncatedSVD",
        data.counts,
        {"n_components": 20, "random_state": 0},
        rows=20_000,
        features=10_000,
        tolerance=0.05,
    ),
]
