from emery import ensemble
from tests.estimator_table import Case

RANDOM_DRAWS = {
    f"check_sample_weight_equivalence_on_{kind}_data": (
        "repeating and shuffling the rows changes the random draws; scikit-learn's fails too"
    )
    for kind in ("dense", "sparse")
}

CASES = {
    ensemble.RandomForestClassifier: Case({"n_estimators": 5}, RANDOM_DRAWS),
    ensemble.RandomForestRegressor: Case({"n_estimators": 5}, RANDOM_DRAWS),
    ensemble.IsolationForest: Case({"n_estimators": 5}, RANDOM_DRAWS),
    ensemble.HistGradientBoostingClassifier: Case({"max_iter": 10, "min_samples_leaf": 1}),
    ensemble.HistGradientBoostingRegressor: Case({"max_iter": 10, "min_samples_leaf": 1}),
}
