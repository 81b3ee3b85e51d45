import itertools
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import ndcg_score

from emery.model_selection import GroupKFold, cross_val_score
from emery.neural_network import Ranker
from emery.neural_network._pairs import Pairs

# The first column raises relevance within each query, but lowers it from one query to the next.
RANDOM = np.random.default_rng(0)
QUERIES, MERIT = RANDOM.integers(0, 20, 400), RANDOM.integers(0, 4, 400)
X = np.column_stack([MERIT - 5.0 * QUERIES, RANDOM.normal(size=400)])
Y = MERIT + 5 * QUERIES


def quick(**options):
    return Ranker((), alpha=0, learning_rate_init=0.1, max_iter=10, random_state=0, **options)


def test_pairs_are_exactly_those_of_one_query_and_two_levels():
    random = np.random.RandomState(0)
    queries, relevance = random.randint(0, 9, 30), random.randint(0, 3, 30)
    pairs = Pairs(queries, relevance)
    drawn = {(a, b) for _ in range(200) for a, b in pairs.draw(random)}
    every = itertools.product(range(30), repeat=2)
    assert drawn == {
        (a, b) for a, b in every if queries[a] == queries[b] and relevance[a] < relevance[b]
    }


def test_it_learns_the_order_within_queries_and_not_across_them():
    assert quick().fit(X, Y, QUERIES).score(X, MERIT, QUERIES) > 0.98
    assert quick(single_query=True).fit(X, Y).score(X, MERIT, QUERIES) < 0.5


def test_the_defaults_learn_a_curve_from_raw_columns():
    raw, relevance = X * [1e-3, 1e4] + [0, 1e6], np.digitize(abs(X[:, 1]), [0.5, 1])
    model = Ranker(random_state=0).fit(raw[:300], relevance[:300], QUERIES[:300].astype(str))
    assert model.score(raw[300:], relevance[300:], QUERIES[300:] // 4) > 0.98


@pytest.mark.parametrize("k", [None, 3])
def test_the_score_is_the_mean_ndcg_of_queries_with_two_rows(k):
    model, relevance = quick(k=k).fit(X, Y, QUERIES), MERIT[::-1]
    scores, queries = model.predict(X), np.r_[99, QUERIES[1:]]
    each = [ndcg_score([relevance[queries == q]], [scores[queries == q]], k=k) for q in range(20)]
    assert model.score(X, relevance, queries) == pytest.approx(np.mean(each))


def test_memory_grows_with_the_rows_of_a_query_and_not_its_pairs():
    rows = np.random.default_rng(0).normal(size=(50_000, 1))
    model = quick(single_query=True).fit(X, Y).set_params(max_iter=1)
    tracemalloc.start()
    try:
        model.fit(rows, rows[:, 0])
        assert tracemalloc.get_traced_memory()[1] < 300 * len(rows)
    finally:
        tracemalloc.stop()
    assert model.coefs_[0].item() > 0


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_of_queries_works_in_cross_validation(frame):
    table = frame({"a": X[:, 0], "query": QUERIES.astype(str), "b": X[:, 1]})
    model = quick(query_column="query").fit(table, Y)
    expected = quick().fit(X, Y, QUERIES.astype(str)).predict(X)
    np.testing.assert_equal(model.predict(table), expected)
    np.testing.assert_equal(model.predict(table[["a", "b"]]), expected)
    assert cross_val_score(model, table, MERIT, groups=QUERIES, cv=GroupKFold(2)).min() > 0.95


@pytest.mark.parametrize(
    ("options", "y", "groups", "message"),
    [
        ({}, Y, None, "needs each row's query"),
        ({}, Y, [200, 200], r"inconsistent numbers of samples: \[400, 2\]"),
        ({}, QUERIES, QUERIES, "two rows of different relevance"),
        ({}, Y, np.r_[np.nan, QUERIES[1:]], "groups .*nan"),
        ({}, np.r_[np.nan, Y[1:]], QUERIES, "NaN"),
        ({}, X, QUERIES, r"y must have shape \(400,\)"),
        ({"query_column": "q"}, Y, None, "frame that has that column"),
    ],
)
def test_bad_queries_are_refused(options, y, groups, message):
    with pytest.raises(ValueError, match=f"Ranker: .*{message}"):
        quick(**options).fit(X, y, groups)
