from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

SEED = {"random_state": 0}
FOREST = {"n_estimators": 30, "n_jobs": -1, **SEED}
BOOSTING = {"max_iter": 30, **SEED}

ROWS = [
    Estimator(name, kind, params, rows=rows, variant=variant, tolerance=0.05)
    for name, kind, params, rows, variant in [
        ("tree.DecisionTreeClassifier", data.multiclass, SEED, 10_000, ""),
        ("tree.DecisionTreeClassifier", data.missing, SEED, 10_000, "NaN"),
        ("tree.DecisionTreeClassifier", data.binary, {"criterion": "entropy"}, 10_000, "entropy"),
        ("tree.DecisionTreeRegressor", data.regression, SEED, 10_000, ""),
        ("ensemble.RandomForestClassifier", data.multiclass, FOREST, 5_000, ""),
        ("ensemble.RandomForestClassifier", data.one_hot, FOREST, 10_000, "one-hot"),
        ("ensemble.RandomForestRegressor", data.regression, FOREST, 2_000, ""),
        ("ensemble.HistGradientBoostingClassifier", data.multiclass, BOOSTING, 10_000, ""),
        ("ensemble.HistGradientBoostingRegressor", data.regression, BOOSTING, 50_000, ""),
        ("ensemble.IsolationForest", data.regression, SEED, 50_000, ""),
    ]
] + [Estimator("tree.DecisionTreeClassifier", data.counts, SEED, 5000, 1000, "sparse", 0.05)]
