from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator

SEEDED = {"random_state": 0}
WORDS = {"rows": 20_000, "features": 10_000, "variant": "sparse"}

ROWS = [
    Estimator("linear_model.LinearRegression", data.regression, features=50),
    Estimator("linear_model.LinearRegression", data.regression, {}, 200, 2000, "wide"),
    Estimator("linear_model.Ridge", data.regression, features=100),
    Estimator("linear_model.Ridge", data.counts, **WORDS, tolerance=0.01),
    Estimator("linear_model.Lasso", data.regression, {"alpha": 0.01}, features=100),
    Estimator("linear_model.Lasso", data.regression, {"alpha": 0.05}, 1000, 5000, "wide", 0.01),
    Estimator("linear_model.ElasticNet", data.regression, {"alpha": 0.01}, features=100),
    Estimator("linear_model.ElasticNet", data.counts, {"alpha": 0.001}, **WORDS),
    Estimator("linear_model.LogisticRegression", data.multiclass, method="predict_proba"),
    Estimator("linear_model.LogisticRegression", data.frame, rows=50_000, variant="frame"),
    Estimator("linear_model.LogisticRegression", data.counts, **WORDS),
    Estimator(
        "linear_model.LogisticRegression",
        data.binary,
        {"l1_ratio": 1, "solver": "liblinear"},
        variant="L1",
        tolerance=0.02,
    ),
    Estimator("linear_model.PoissonRegressor", data.positive, features=100),
    Estimator("linear_model.GammaRegressor", data.positive, features=100),
    Estimator("linear_model.Perceptron", data.multiclass, rows=50_000, tolerance=0.3),
    Estimator("linear_model.SGDClassifier", data.binary, SEEDED, tolerance=0.2),
    Estimator("linear_model.SGDClassifier", data.counts, SEEDED, **WORDS, tolerance=0.05),
    Estimator("linear_model.SGDRegressor", data.regression, SEEDED, tolerance=0.05),
    Estimator("svm.LinearSVC", data.multiclass, rows=30_000, tolerance=0.02),
    Estimator("svm.LinearSVC", data.counts, **WORDS, tolerance=0.02),
    Estimator("naive_bayes.GaussianNB", data.multiclass, features=50),
    Estimator("naive_bayes.MultinomialNB", data.counts, features=10_000),
]
