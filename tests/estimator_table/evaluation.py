from emery.model_selection import GridSearchCV, RandomizedSearchCV
from emery.neighbors import KNeighborsClassifier, KNeighborsRegressor
from emery.neural_network import MLPClassifier, MLPRegressor
from tests.estimator_table import Case

QUICK_NETWORK = {"hidden_layer_sizes": 16, "learning_rate_init": 0.03, "max_iter": 40}
WRAPS = {"test_bad_data_is_refused_by_name": "a search leaves the check of X to its estimator"}

CASES = {
    GridSearchCV: Case(
        {"estimator": KNeighborsClassifier(), "param_grid": {"n_neighbors": [1, 2]}, "cv": 2}, WRAPS
    ),
    RandomizedSearchCV: Case(
        {
            "estimator": KNeighborsRegressor(),
            "param_distributions": {"n_neighbors": [1, 2, 3]},
            "n_iter": 2,
            "cv": 2,
        },
        WRAPS,
    ),
    MLPClassifier: Case(QUICK_NETWORK),
    MLPRegressor: Case(QUICK_NETWORK),
}
