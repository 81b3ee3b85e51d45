"""Decision trees, random forests and gradient boosting."""

from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, normal, timed

FEATURES = 28
TEST_ROWS = 100_000
WARM_UP_ROWS = 1000
FOREST_TREES = 50
BOOSTED_TREES = 100
# A forest's accuracy has a standard deviation of a quarter of a point from seed to seed, which is
# too much for one seed to show agreement within half a point.
CHECKED_SEEDS = 3

Make = Callable[[str], Any]


def table(rows: int, options: Namespace | None = None) -> Arrays:
    """Normal features, and a noisy label that is not linear in them."""
    x = normal(1, rows + TEST_ROWS, FEATURES)
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] ** 2 - 1 + x[:, 4:10].sum(axis=1) / 3
    y = (signal + 0.5 * normal(2, len(x)) > 0).astype(np.int32)
    return {"x": x[:rows], "y": y[:rows], "test_x": x[rows:], "test_y": y[rows:]}


def tree(library: str) -> Any:
    if library == "aoclda":
        return import_module("aoclda.decision_tree").decision_tree(seed=0)
    return import_module(f"{library}.tree").DecisionTreeClassifier(random_state=0)


def forest(library: str, **settings: Any) -> Any:
    if library == "aoclda":
        make = import_module("aoclda.decision_forest").decision_forest
        return make(n_trees=FOREST_TREES, samples_factor=1.0, seed=0, **settings)
    make = import_module(f"{library}.ensemble").RandomForestClassifier
    return make(FOREST_TREES, random_state=0, **{"n_jobs": -1, **settings})


def boosting(library: str) -> Any:
    """All sides grow trees of 31 leaves, best leaf first, on 255 bins."""
    if library == "lightgbm":
        return import_module(library).LGBMClassifier(n_estimators=BOOSTED_TREES, verbose=-1)
    if library == "xgboost":
        return import_module(library).XGBClassifier(
            n_estimators=BOOSTED_TREES,
            learning_rate=0.1,
            grow_policy="lossguide",
            max_leaves=31,
            max_depth=0,
        )
    make = import_module(f"{library}.ensemble").HistGradientBoostingClassifier
    return make(max_iter=BOOSTED_TREES, early_stopping=False)


def answers(model: Any, inputs: Arrays) -> Any:
    """The fitted model's test predictions, and a checked forest's with further seeds."""
    found = [model.predict(inputs["test_x"])]
    if type(model).__module__.startswith(("emery.ensemble._forest", "sklearn.ensemble._forest")):
        for seed in range(1, CHECKED_SEEDS):
            model.set_params(random_state=seed).fit(inputs["x"], inputs["y"])
            found.append(model.predict(inputs["test_x"]))
    return np.reshape(found, (len(found), -1))


def fitting(make: Make, library: str, inputs: Arrays) -> Trial:
    x, y = inputs["x"], inputs["y"]
    model = make(library)
    model.fit(x[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    return timed(lambda: model.fit(x, y), partial(answers, model, inputs))


def predicting(rows: int, make: Make, library: str, inputs: Arrays) -> Trial:
    model = make(library)
    model.fit(inputs["x"], inputs["y"])
    queries = inputs["test_x"][:rows]
    return timed(lambda: model.predict(queries), partial(answers, model, inputs))


def accuracy(inputs: Arrays, predicted: Any) -> float:
    return float(np.mean(predicted == inputs["test_y"]))


def forest_sides(trial: Callable[[Make, str, Arrays], Trial]) -> list[Side]:
    """The accuracy to match is scikit-learn's; the other peers count whatever theirs."""
    return [
        Side("emery", partial(trial, forest)),
        Side("sklearn", partial(trial, forest)),
        Side("sklearnex", partial(trial, forest), checked=False),
        Side("aoclda", partial(trial, forest), checked=False),
        Side("aoclda", partial(trial, partial(forest, histogram=True)), "bins", checked=False),
    ]


def workload(name: str, title: str, target: str, sides: list[Side], rows: int) -> Workload:
    return Workload(name, "estimators", title, target, sides, partial(table, rows), accuracy, 0.005)


WORKLOADS = [
    workload(
        "decision-tree",
        "Decision tree, 100,000 x 28",
        "4x",
        [
            Side("emery", partial(fitting, tree)),
            Side("sklearn", partial(fitting, tree)),
            # Its tree stops at depth 29, and differs from scikit-learn's by half a point.
            Side("aoclda", partial(fitting, tree), checked=False),
        ],
        100_000,
    ),
    workload(
        "forest-fit", "Random forest, 50 trees, 100,000 x 28", "2x", forest_sides(fitting), 100_000
    ),
    workload(
        "forest-predict",
        "Its prediction, 100,000 rows",
        "2x",
        forest_sides(partial(predicting, TEST_ROWS)),
        100_000,
    ),
    workload(
        "forest-one-row",
        "Its prediction, one row",
        "10x intelex",
        forest_sides(partial(predicting, 1)),
        100_000,
    ),
    workload(
        "boosting",
        "Boosting, 100 trees, 180,000 x 28",
        "1.5x",
        [
            Side(library, partial(fitting, boosting))
            for library in ("emery", "sklearn", "xgboost", "lightgbm")
        ],
        180_000,
    ),
]
