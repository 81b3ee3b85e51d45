from emery.mixture import GaussianMixture
from emery.naive_bayes import GaussianNB
from emery.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier
from tests.estimator_table import Case

CASES = {
    GaussianMixture: Case({"n_components": 2}),
    LabelPropagation: Case(),
    LabelSpreading: Case(),
    SelfTrainingClassifier: Case(
        {"estimator": GaussianNB()},
        {
            "check_non_transformer_estimators_n_iter": "with every row labelled no round is "
            "needed; scikit-learn's fails too"
        },
    ),
}
