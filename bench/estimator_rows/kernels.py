from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator, Function

ROWS = [
    Estimator("neighbors.KNeighborsClassifier", data.multiclass, rows=30_000, queries=2000),
    Estimator("neighbors.KNeighborsRegressor", data.regression, features=3, queries=30_000),
    *(
        Estimator(
            "neighbors.NearestNeighbors",
            data.regression,
            {"metric": metric},
            rows=10_000,
            variant=metric,
            method="kneighbors",
            queries=1000,
        )
        for metric in ("manhattan", "cosine")
    ),
    Estimator(
        "neighbors.NearestNeighbors",
        data.regression,
        {"radius": 0.2},
        features=3,
        variant="radius",
        method="radius_neighbors_graph",
        queries=10_000,
    ),
    *(
        Estimator(
            "svm.SVC",
            data.multiclass,
            {"kernel": kernel},
            rows=3000,
            variant=kernel,
            tolerance=5e-3,
        )
        for kernel in ("rbf", "linear", "poly")
    ),
    Estimator("svm.SVR", data.regression, rows=2000),
    *(
        Function(
            f"metrics.pairwise.{name}",
            data.regression,
            rows=2000,
            features=50,
            call=lambda function, X, y: function(X),
        )
        for name in (
            "euclidean_distances",
            "manhattan_distances",
            "cosine_similarity",
            "cosine_distances",
            "linear_kernel",
            "rbf_kernel",
            "pairwise_distances",
        )
    ),
]
