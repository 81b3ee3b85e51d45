from emery.linear_model import LogisticRegression, Perceptron, Ridge, SGDClassifier, SGDRegressor
from emery.svm import LinearSVC
from tests.estimator_table import Case


def unlike_repeated_rows(reason):
    return {
        f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")
    }


STOCHASTIC = Case(exempt=unlike_repeated_rows("one long step is not several; as in scikit-learn"))

CASES = {
    Ridge: Case(
        exempt={"check_non_transformer_estimators_n_iter": "a direct solve has no iterations"}
    ),
    LinearSVC: Case(exempt=unlike_repeated_rows("they agree only to tol; as in scikit-learn")),
    LogisticRegression: Case({"max_iter": 300}),
    Perceptron: STOCHASTIC,
    SGDClassifier: STOCHASTIC,
    SGDRegressor: STOCHASTIC,
}
