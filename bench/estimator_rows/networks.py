import math

from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

CLASSIFIER, REGRESSOR = (f"neural_network.MLP{kind}" for kind in ("Classifier", "Regressor"))
EPOCHS = {"max_iter": 5, "random_state": 0}
FAST = {**EPOCHS, "learning_rate_init": 0.01, "batch_size": 128}

ROWS = [
    Estimator(CLASSIFIER, data.multiclass, EPOCHS, 10_000, tolerance=0.01),
    Estimator(REGRESSOR, data.regression, EPOCHS, 10_000, tolerance=0.01),
    Estimator(
        CLASSIFIER, data.multiclass, {**EPOCHS, "solver": "lbfgs"}, 10_000, 20, "L-BFGS", 0.01
    ),
    # The stand-ins train the same layers for the same epochs, but on other losses, so their results
    # are not compared. A Ranker's epoch reads each row twice.
    *(
        Estimator(name, kind, params, 10_000, tolerance=math.inf, stand_in=(peer, FAST))
        for name, kind, params, peer in [
            ("neural_network.OrdinalClassifier", data.multiclass, FAST, CLASSIFIER),
            ("neural_network.Ranker", data.positive, {**FAST, "single_query": True}, REGRESSOR),
        ]
    ),
]
