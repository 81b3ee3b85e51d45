import numpy as np

from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator, Function

MANY = 300_000
MACRO = {"average": "macro"}
SEEDED = {"random_state": 0}
GRID = {"alpha": [0.1, 10.0]}


def gains(random, rows, features):
    return random.integers(4, size=(rows, features)), random.random((rows, features))


def split(splitter, X, y, **params):
    return [len(test) for _, test in splitter(**params).split(X, y, X[:, 0])]


def validate(function, X, y, estimator, **params):
    return function(estimator, X, y, **params)


def generate(function, X, y, **params):
    """The libraries' random streams differ, so only the shapes are compared."""
    return [np.shape(array) for array in function(len(X), random_state=0, **params)]


def with_ridge(**params):
    return lambda find: {"estimator": find("linear_model.Ridge")(), **params}


def metrics(names, kind, params=None, rows=MANY):
    return [Function(f"metrics.{name}", kind, params or {}, rows, 5) for name in names.split()]


ROWS = [
    *metrics("accuracy_score balanced_accuracy_score zero_one_loss hamming_loss", data.labels),
    *metrics("confusion_matrix matthews_corrcoef cohen_kappa_score", data.labels),
    *metrics("precision_score recall_score f1_score jaccard_score", data.labels, MACRO),
    *metrics("precision_recall_fscore_support", data.labels),
    *metrics("fbeta_score", data.labels, {"beta": 2, **MACRO}),
    *metrics("classification_report", data.labels, {"output_dict": True}),
    *metrics("roc_curve precision_recall_curve roc_auc_score average_precision_score", data.scores),
    *metrics("brier_score_loss hinge_loss", data.scores),
    *metrics("log_loss top_k_accuracy_score", data.probabilities),
    *metrics("dcg_score ndcg_score", gains, rows=5000),
    *metrics("mean_squared_error root_mean_squared_error mean_absolute_error", data.values),
    *metrics("median_absolute_error r2_score explained_variance_score", data.values),
    *metrics("max_error mean_absolute_percentage_error", data.values),
    *metrics("mean_poisson_deviance mean_gamma_deviance", data.amounts),
    *metrics("mean_squared_log_error root_mean_squared_log_error", data.amounts),
    Function("metrics.auc", data.values, call=lambda auc, X, y: auc(np.arange(len(y)), y * y)),
    Function("model_selection.train_test_split", data.multiclass, SEEDED),
    Function(
        "model_selection.train_test_split",
        data.multiclass,
        variant="stratified",
        call=lambda function, X, y: [len(part) for part in function(X, y, stratify=y)],
    ),
    *(
        Function(f"model_selection.{name}", data.categories, rows=MANY, features=1, call=split)
        for name in ("KFold", "StratifiedKFold", "GroupKFold")
    ),
    *(
        Function(f"model_selection.{name}", data.categories, {"n_splits": 3}, MANY, 1, call=split)
        for name in ("ShuffleSplit", "StratifiedShuffleSplit")
    ),
    Function("model_selection.LeaveOneOut", data.categories, rows=3000, features=1, call=split),
    *(
        Function(f"model_selection.{name}", data.regression, params, 20_000, call=validate)
        for name, params in [
            ("cross_val_score", with_ridge()),
            ("cross_validate", with_ridge()),
            ("cross_val_predict", with_ridge()),
            ("learning_curve", with_ridge()),
            ("validation_curve", with_ridge(param_name="alpha", param_range=GRID["alpha"])),
        ]
    ),
    Estimator("model_selection.GridSearchCV", data.regression, with_ridge(param_grid=GRID), 20_000),
    Estimator(
        "model_selection.RandomizedSearchCV",
        data.regression,
        with_ridge(param_distributions=GRID, n_iter=2),
        20_000,
    ),
    *(
        Function(f"datasets.make_{name}", data.values, params, call=generate)
        for name, params in [
            ("blobs", {"n_features": 20}),
            ("moons", {"noise": 0.1}),
            ("circles", {"noise": 0.1}),
            ("classification", {}),
            ("regression", {"n_features": 20}),
        ]
    ),
]
