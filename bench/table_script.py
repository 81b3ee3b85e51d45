"""What `emery` does with a table, as one would write it with pandas and scikit-learn.

Usage: train TABLE MODEL KIND, where KIND is "all" or one model; predict MODEL TABLE OUT; or
cluster TABLE. The target is the column "y". It does less than the command, which also examines
the file's layout, looks for leaks and duplicates, and gives an interval.
"""

import json
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd


def read(table: str) -> pd.DataFrame:
    readers = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel}
    return readers[Path(table).suffix](table)


def columns(inputs: pd.DataFrame, numbers: Any, categories: Any) -> Any:
    from sklearn.compose import make_column_transformer

    numeric = list(inputs.select_dtypes("number"))
    others = [name for name in inputs if name not in numeric]
    return make_column_transformer((categories, others), (numbers, numeric))


def standardised(inputs: pd.DataFrame) -> Any:
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    return columns(inputs, numbers, OneHotEncoder(handle_unknown="ignore"))


def candidates(kind: str, X: Any, y: Any, X_val: Any, y_val: Any) -> Iterator[tuple[Any, Any]]:
    """The command's models and settings, each fitted, with its transformer."""
    if kind in ("all", "linear"):
        from sklearn.linear_model import LogisticRegression

        known = (features := standardised(X)).fit_transform(X)
        for C in (1, 10, 0.1, 100):
            yield features, LogisticRegression(C=C, max_iter=1000).fit(known, y)
    if kind == "linear":
        return
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.preprocessing import OrdinalEncoder

    codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=float("nan"))
    known = (features := columns(X, "passthrough", codes)).fit_transform(X)
    for settings in (
        {},
        {"max_leaf_nodes": 8, "min_samples_leaf": 5},
        {"learning_rate": 0.05, "max_leaf_nodes": 63, "max_features": 0.5},
    ):
        model = HistGradientBoostingClassifier(
            max_iter=1000,
            l2_regularization=1.0,
            early_stopping=True,
            categorical_features=list(range(len(features.transformers_[0][2]))) or None,
            random_state=0,
            **settings,
        )
        yield features, model.fit(known, y, X_val=features.transform(X_val), y_val=y_val)
    for leaf in (3, 10) if kind == "all" else ():
        settings = {"min_samples_leaf": leaf, "max_samples": min(len(y), 20_000), "n_jobs": -1}
        yield features, RandomForestClassifier(random_state=0, **settings).fit(known, y)


def train(table: str, file: str, kind: str) -> None:
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    y = (X := read(table)).pop("y")
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.125, stratify=y, random_state=0)
    features, model = min(
        candidates(kind, X, y, X_val, y_val),
        key=lambda pair: log_loss(y_val, pair[1].predict_proba(pair[0].transform(X_val))),
    )
    Path(file).write_bytes(pickle.dumps((features, model)))
    parts = {"train": (X, y), "test": (X_test, y_test)}
    scores = {name: model.score(features.transform(a), b) for name, (a, b) in parts.items()}
    print(json.dumps({name: {"accuracy": score} for name, score in scores.items()}))


def predict(file: str, table: str, output: str) -> None:
    features, model = pickle.loads(Path(file).read_bytes())
    probabilities = model.predict_proba(features.transform(read(table)))
    frame = pd.DataFrame(probabilities, columns=[f"probability_{c}" for c in model.classes_])
    frame.insert(0, "prediction", model.classes_[probabilities.argmax(1)])
    frame.to_csv(output, index=False)


def cluster(table: str) -> None:
    from sklearn.cluster import KMeans
    from sklearn.metrics import silhouette_score

    frame = read(table)
    points = standardised(frame).fit_transform(frame).astype("float32")
    silhouettes = {}
    for k in range(2, 11):
        labels = KMeans(k, n_init=10, random_state=0).fit_predict(points)
        silhouettes[k] = float(silhouette_score(points[:4000], labels[:4000]))
    print(json.dumps({"silhouettes": silhouettes}))


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    {"train": train, "predict": predict, "cluster": cluster}[command](*arguments)
