from emery.neural_network import OrdinalClassifier, Ranker
from tests.estimator_table import Case

QUICK = {"hidden_layer_sizes": 16, "learning_rate_init": 0.05, "batch_size": 50, "max_iter": 15}

CASES = {
    OrdinalClassifier: Case(
        {**QUICK, "alpha": 0.1},
        {
            "check_classifiers_classes": "its labels are strings, which have no order of their own",
            "check_classifiers_train": "predict gives the median class, not the likeliest",
        },
    ),
    Ranker: Case({**QUICK, "single_query": True}),
}
