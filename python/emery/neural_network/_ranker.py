from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import Tensor
from emery._inputs import check_targets
from emery._labels import Codes, encode_groups
from emery._parameters import (
    BOOLEAN,
    NONE,
    Rule,
    Seed,
    check_parameters,
    instance_of,
    integer,
    make_random_state,
)
from emery._rows import count_rows, rows_by_class
from emery.metrics import ndcg_score
from emery.neural_network._pairs import PairBatches, Pairs
from emery.neural_network._scoring import ScoringNetwork
from emery.nn import functional

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Ranker(ScoringNetwork):
    """A perceptron that learns to score the more relevant rows of a query higher (RankNet).

    In each epoch every row meets one random row of its query with another relevance, and the loss
    is log(1 + exp(the worse row's score - the better's)). A query's rows need not be adjacent.
    The layers and their training are those of `OrdinalClassifier`.

    Args:
        query_column: The column of a data frame that names each row's query, in place of
            `groups`. Cross-validation and searches need it, as they keep `groups` for the folds.
        single_query: Whether rows that come without queries are one list, and not an error.
        alpha: Half this times the squared weights is added to an epoch's summed loss.
        k: `score` looks at this many rows from the top of each query, or with None at all.

    >>> X, relevance, queries = [[1], [3], [8], [9]], [2, 0, 3, 1], ["a", "b", "a", "b"]
    >>> Ranker(random_state=0).fit(X, relevance, queries).score(X, relevance, queries)
    1.0
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **ScoringNetwork._rules,
        "query_column": NONE | instance_of("a column's name", str),
        "single_query": BOOLEAN,
        "k": NONE | integer(1),
    }

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        query_column: str | None = None,
        single_query: bool = False,
        k: int | None = 10,
        alpha: float = 1.0,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.01,
        max_iter: int = 50,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.query_column, self.single_query, self.k = query_column, single_query, k
        self.hidden_layer_sizes, self.activation, self.alpha = hidden_layer_sizes, activation, alpha
        self.batch_size, self.learning_rate_init = batch_size, learning_rate_init
        self.max_iter, self.random_state, self.verbose = max_iter, random_state, verbose

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on rows (samples, features), their relevance (samples,) and query (samples,)."""
        check_parameters(self, self._rules)
        features = self._features(X)
        matrix = self._check_data(features)
        relevance, queries = self._check_queries(X, y, groups, len(matrix))
        pairs = Pairs(queries, relevance)
        if not pairs:
            raise ValueError(
                f"{self._name}: needs a query with two rows of different relevance, but "
                f"{len(matrix)} sample(s) in {queries.max() + 1} queries hold none"
            )
        random = make_random_state(self.random_state)
        standard, size = self._initialise(matrix, random), self._rows_per_batch(len(pairs))
        batches = PairBatches(standard, relevance, pairs, size, random)
        self._train(batches, _pair_loss, self.alpha / len(pairs))
        return self._end_fit(features, matrix.shape[1])

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's score, (samples,). Within a query, the highest belongs first."""
        return self._scores(self._features(X))

    def score(self, X: Any, y: Any, groups: Any = None) -> float:
        """The mean of `ndcg_score` at `k` over the queries that have two or more rows.

        The gains are y itself, so none may be negative. A query whose gains are all 0 scores 0.
        """
        scores = self.predict(X)
        relevance, queries = self._check_queries(X, y, groups, len(scores))
        by_size: dict[int, list[NDArray[Any]]] = {}
        for rows in rows_by_class(queries):
            by_size.setdefault(len(rows), []).append(rows)
        tables = [np.array(lists) for size, lists in by_size.items() if size > 1]
        if not tables:
            raise ValueError(f"{self._name}: score needs a query with two rows, but each has one")
        means = [ndcg_score(relevance[rows], scores[rows], k=self.k) for rows in tables]
        return float(np.average(means, weights=[len(rows) for rows in tables]))

    def _features(self, X: Any) -> Any:
        if not self._has_query_column(X):
            return X
        return X[[name for name in X.columns if name != self.query_column]]

    def _has_query_column(self, X: Any) -> bool:
        return self.query_column is not None and self.query_column in getattr(X, "columns", ())

    def _check_queries(self, X: Any, y: Any, groups: Any, rows: int) -> tuple[NDArray[Any], Codes]:
        """Each row's relevance, and its query as a number from 0."""
        relevance = check_targets(self._name, y, rows, np.float64)
        if relevance.size != rows:
            raise ValueError(f"{self._name}: y must have shape ({rows},), not {relevance.shape}")
        if self.query_column is not None:
            if groups is not None or not self._has_query_column(X):
                raise ValueError(
                    f"{self._name}: with query_column={self.query_column!r}, X must be a data "
                    "frame that has that column, and groups must be None"
                )
            groups = X[self.query_column]
        elif groups is None:
            if not self.single_query:
                raise ValueError(
                    f"{self._name}: needs each row's query; pass groups, or set query_column (as "
                    "cross-validation needs), or set single_query=True if the rows are one list"
                )
            groups = np.zeros(rows, np.int64)
        queries = encode_groups(self._name, groups, "groups")[1]
        count_rows(self._name, relevance, queries)
        return relevance.ravel(), queries


def _pair_loss(scores: Tensor, relevance: Tensor) -> Tensor:
    worse, better = scores.unbind(1)
    return functional.softplus(worse - better).mean()
