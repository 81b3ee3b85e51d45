from typing import Any

import numpy as np

from bench.estimator_rows import data
from bench.estimator_rows.spec import Estimator, Find, Function


def mixed_frame(random: np.random.Generator, rows: int, features: int) -> data.Pair:
    """A pandas frame: half numbers with gaps, and half strings."""
    import pandas as pd

    numbers, y = data.missing(random, rows, features // 2)
    words, _ = data.strings(random, rows, features // 2)
    return pd.DataFrame({f"x{i}": column for i, column in enumerate([*numbers.T, *words.T])}), y


def names(random: np.random.Generator, rows: int, features: int) -> data.Pair:
    return data.strings(random, rows, 1)[0][:, 0], None


def numeric_steps(find: Find) -> dict[str, Any]:
    fill, scale = find("impute.SimpleImputer"), find("preprocessing.StandardScaler")
    return {"steps": [("fill", fill()), ("scale", scale())]}


def column_parts(find: Find) -> dict[str, Any]:
    numbers = find("pipeline.Pipeline")(**numeric_steps(find))
    words = find("preprocessing.OneHotEncoder")()
    return {"transformers": [("numbers", numbers, slice(5)), ("words", words, slice(5, 10))]}


ROWS = [
    Estimator("preprocessing.StandardScaler", data.regression),
    Estimator(
        "preprocessing.StandardScaler", data.counts, {"with_mean": False}, 50_000, 5000, "sparse"
    ),
    Estimator("preprocessing.MinMaxScaler", data.regression),
    Estimator("preprocessing.Normalizer", data.regression),
    Estimator("preprocessing.PolynomialFeatures", data.regression, rows=20_000),
    Estimator("preprocessing.OneHotEncoder", data.categories, rows=50_000),
    Estimator("preprocessing.OneHotEncoder", data.strings, rows=20_000, variant="strings"),
    Estimator("preprocessing.OrdinalEncoder", data.categories, rows=50_000),
    Estimator("preprocessing.LabelEncoder", names, rows=300_000),
    Estimator("preprocessing.FunctionTransformer", data.regression, {"func": np.abs}),
    Estimator("impute.SimpleImputer", data.missing),
    Estimator(
        "impute.SimpleImputer", data.missing, {"strategy": "median"}, 30_000, variant="median"
    ),
    Estimator("pipeline.Pipeline", data.missing, numeric_steps),
    Estimator("compose.ColumnTransformer", mixed_frame, column_parts, 30_000, 10),
    Estimator("dummy.DummyClassifier", data.multiclass, rows=500_000, features=1),
    Estimator("dummy.DummyRegressor", data.regression, rows=500_000, features=1),
    Function("utils.shuffle", data.regression, {"random_state": 0}),
]
