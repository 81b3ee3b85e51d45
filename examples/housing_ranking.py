"""Rank the districts of an area by their house values, in areas that the model has not seen.

Run `python examples/housing_ranking.py housing.csv.gz` on Pace and Barry's California housing data,
as Geron distributes it. A query is a square of a quarter of a degree, and a district's relevance
is its value. The models do not see where a district is.
"""

from argparse import ArgumentParser
from pathlib import Path

import numpy as np

from emery.linear_model import Ridge
from emery.metrics import ndcg_score
from emery.model_selection import GroupKFold
from emery.neural_network import MLPRegressor, Ranker
from emery.preprocessing import StandardScaler

SEEDS, SQUARES_PER_DEGREE, LEAST_DISTRICTS = 3, 4, 20

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
table = np.genfromtxt(parser.parse_args().file, np.float32, delimiter=",", skip_header=1)[:, :9]
table = table[np.isfinite(table).all(axis=1)]
squares = np.floor(table[:, :2] * SQUARES_PER_DEGREE)
_, queries, sizes = np.unique(squares, axis=0, return_inverse=True, return_counts=True)
is_kept = sizes[queries] >= LEAST_DISTRICTS
X, values, queries = np.log(table[is_kept, 2:8]), table[is_kept, 8] / 100_000, queries[is_kept]


def predict_all(train, test, seed):
    """Each model's scores for the test rows."""
    standard = StandardScaler().fit(X[train]).transform(X)
    network = MLPRegressor(learning_rate_init=0.01, early_stopping=True, random_state=seed)
    ranker = Ranker(random_state=seed).fit(X[train], values[train], queries[train])
    return {
        "Random order": np.random.default_rng(seed).random(len(test)),
        "Ridge, pointwise": Ridge().fit(standard[train], values[train]).predict(standard[test]),
        "MLPRegressor, pointwise": network.fit(standard[train], values[train]).predict(
            standard[test]
        ),
        "Ranker, pairwise": ranker.predict(X[test]),
    }


results = {}
for seed in range(SEEDS):
    for train, test in GroupKFold(5, shuffle=True, random_state=seed).split(X, groups=queries):
        lists = [queries[test] == query for query in np.unique(queries[test])]
        for name, scores in predict_all(train, test, seed).items():
            gains = [ndcg_score([values[test][rows]], [scores[rows]], k=10) for rows in lists]
            results.setdefault(name, []).extend(gains)

print(f"NDCG at 10 of {len(X)} districts in {len(set(queries))} queries, over {SEEDS} seeds")
for name, gains in results.items():
    means = np.reshape(gains, (SEEDS, -1)).mean(axis=1)
    print(f"{name:24} {means.mean():.4f} ({means.min():.4f} to {means.max():.4f})")
