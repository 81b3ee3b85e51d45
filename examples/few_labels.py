"""Classify the 1,797 digits from 50 labels, with and without the help of the unlabelled images.

Run `python examples/few_labels.py`. Replace `emery` with `sklearn` in the imports to compare.
"""

import numpy as np

from emery.datasets import load_digits
from emery.linear_model import LogisticRegression
from emery.semi_supervised import LabelPropagation, LabelSpreading, SelfTrainingClassifier

LABELS_PER_DIGIT, SEEDS = 5, 5

images, digits = load_digits(return_X_y=True)
images = images / 16
classifier = LogisticRegression(C=10, max_iter=1000)
methods = {
    "Self-training of the same": SelfTrainingClassifier(classifier),
    "Label spreading, knn": LabelSpreading("knn", n_neighbors=10, alpha=0.9, max_iter=200),
    "Label spreading, rbf": LabelSpreading(gamma=5, alpha=0.9, max_iter=200),
    "Label propagation, knn": LabelPropagation("knn", n_neighbors=10, tol=1),
}
baseline = "Logistic regression on the labels alone"
accuracies = {name: [] for name in (baseline, *methods)}

for seed in range(SEEDS):
    random = np.random.default_rng(seed)
    known = np.zeros(len(digits), bool)
    for digit in range(10):
        known[random.choice(np.flatnonzero(digits == digit), LABELS_PER_DIGIT, replace=False)] = (
            True
        )
    hidden = images[~known], digits[~known]

    accuracies[baseline].append(classifier.fit(images[known], digits[known]).score(*hidden))
    for name, method in methods.items():
        accuracies[name].append(method.fit(images, np.where(known, digits, -1)).score(*hidden))

print(f"Accuracy on the unlabelled images, over {SEEDS} choices of labels")
for name, values in accuracies.items():
    print(f"{name:40} {np.mean(values):.1%} +/- {np.std(values):.1%}")
