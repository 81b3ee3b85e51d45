"""Predict the grade of a wine as an ordered class, by 5-fold cross-validation.

Run `python examples/wine_ordinal.py winequality-white.csv` on the wine quality data of Cortez,
Cerdeira, Almeida, Matos and Reis: a header, then semicolons between the values, the grade last.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from emery.linear_model import Ridge
from emery.metrics import mean_absolute_error
from emery.model_selection import GroupKFold, cross_val_predict
from emery.neural_network import OrdinalClassifier

SEEDS = 5

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
table = np.loadtxt(parser.parse_args().file, np.float32, delimiter=";", skiprows=1)
X, grades = table[:, :-1], table[:, -1].astype(int)

# Copies of a row share a fold, or the model would be tested on what it was trained on.
groups = np.unique(X, axis=0, return_inverse=True)[1]
errors = {"Rounded ridge regression": [], "OrdinalClassifier": []}
for seed in range(SEEDS):
    folds = GroupKFold(5, shuffle=True, random_state=seed)
    for name, model in zip(errors, [Ridge(), OrdinalClassifier(random_state=seed)], strict=True):
        predicted = cross_val_predict(model, X, grades, groups=groups, cv=folds)
        errors[name].append(mean_absolute_error(grades, predicted.round()))

print(f"Mean absolute error, over {SEEDS} seeds of the folds and the weights")
for name, values in errors.items():
    print(f"{name:26} {np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})")

model = OrdinalClassifier(random_state=0).fit(X, grades)
print("Grades", model.order_, "are cut at the scores", model.thresholds_.round(1))
