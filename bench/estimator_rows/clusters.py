from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator, Function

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
    Function(
        "cluster.DBSCAN",
        data.multiclass,
        {"eps": 3.5},
        10_000,
        call=lambda kind, X, y, **params: kind(**params).fit_predict(X),
    ),
    *(
        Function(f"metrics.{name}", data.labels, rows=300_000, features=10)
        for name in """rand_score adjusted_rand_score fowlkes_mallows_score mutual_info_score
        normalized_mutual_info_score adjusted_mutual_info_score homogeneity_score
        completeness_score v_measure_score homogeneity_completeness_v_measure
        cluster.contingency_matrix""".split()
    ),
    Function(
        "cluster.kmeans_plusplus",
        data.multiclass,
        {"n_clusters": 20, "random_state": 0},
        30_000,
        tolerance=0.1,
        call=lambda function, X, y, **params: function(X, **params)[0],
    ),
    Function("metrics.silhouette_score", data.multiclass, rows=4000),
    Function("metrics.silhouette_samples", data.multiclass, rows=4000),
    Function("metrics.calinski_harabasz_score", data.multiclass),
    Function("metrics.davies_bouldin_score", data.multiclass),
]
