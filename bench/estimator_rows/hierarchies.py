from bench.estimator_rows import data
from bench.estimator_rows.spec import Function

ROWS = [
    Function(
        "cluster.AgglomerativeClustering",
        data.multiclass,
        {"n_clusters": 5, "linkage": linkage, "compute_distances": True},
        rows=3000,
        variant=linkage,
        call=lambda model, X, y, **params: model(**params).fit(X).distances_,
    )
    for linkage in ("ward", "single", "complete", "average")
]
