from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

ROWS = [
    Estimator(
        "cluster.MiniBatchKMeans",
        data.multiclass,
        {"n_clusters": 5, "random_state": 0},
        tolerance=0.1,
    ),
    Estimator(
        "cluster.KMeans",
        data.multiclass,
        {"n_clusters": 5, "random_state": 0},
        method="score",
        tolerance=0.1,
    ),
]
