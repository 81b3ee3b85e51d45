from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

import emery
from emery import Tensor
from emery._inputs import check_weights
from emery._labels import Codes, Labels, encode_groups, find_labels
from emery._parameters import ARRAY, NONE, Rule, Seed, make_random_state, one_of, real
from emery._rows import count_rows
from emery.base import ClassifierMixin
from emery.models import coral_labels, coral_loss, coral_probabilities
from emery.neural_network._network import Batches
from emery.neural_network._scoring import ScoringNetwork

if TYPE_CHECKING:
    from numpy.typing import NDArray

_AUTO_ALPHA = 5
_MOST_AUTO_DECAY = 1 / 30  # Much more would give every row of a tiny table the same score.


class OrdinalClassifier(ClassifierMixin, ScoringNetwork):
    """A perceptron for ordered classes, such as grades, that minimises `models.coral_loss`.

    It standardises the columns, gives each row a score, and cuts the scores at `thresholds_`.

    Args:
        hidden_layer_sizes: The width of each hidden layer. With none, the score is linear.
        order: The classes, lowest first. By default, the categories of an ordered pandas
            categorical or a Polars enum, or else the numbers in y. Strings have no default.
        alpha: Half this times the squared weights is added to the loss summed over all rows.
            "auto" is 5, or a thirtieth of the number of rows if that is less.
        max_iter: The number of epochs, over which Adam's rate falls from `learning_rate_init`.

    Attributes:
        order_: The classes, lowest first.
        classes_: The same, sorted, which is how metrics read the columns of `predict_proba`.
        thresholds_: (classes - 1,), rising: the score at which each class gives way to the next.

    >>> X, y = [[150], [155], [170], [175], [190], [195]], list("SSMMLL")
    >>> model = OrdinalClassifier(order=["S", "M", "L"], random_state=0).fit(X, y)
    >>> model.predict([[145], [172], [200]]).tolist()
    ['S', 'M', 'L']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **ScoringNetwork._rules,
        "order": NONE | ARRAY,
        "alpha": one_of("auto") | real(0),
    }
    _saved_fields = (*ScoringNetwork._saved_fields, "order_", "classes_", "thresholds_")

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        order: Any = None,
        alpha: float | str = "auto",
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.01,
        max_iter: int = 50,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self.hidden_layer_sizes, self.activation, self.order = hidden_layer_sizes, activation, order
        self.alpha, self.batch_size, self.max_iter = alpha, batch_size, max_iter
        self.learning_rate_init = learning_rate_init
        self.random_state, self.verbose = random_state, verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X, (samples, features), and their classes, (samples,)."""
        matrix = self._begin_fit(X)
        order, codes = self._encode_ranks(y, len(matrix))
        given = check_weights(self._name, sample_weight, len(matrix))
        weights = np.ones(len(matrix)) if given is None else given
        random = make_random_state(self.random_state)
        standard = self._initialise(matrix, random, given)
        # The last layer's intercepts are CORAL's biases, to which its one output is broadcast.
        self.intercepts_[-1] = _prior_logits(codes, len(order), weights).astype(matrix.dtype)
        rows = np.flatnonzero(weights)
        targets = np.column_stack([codes, weights / weights[rows].mean()]).astype(matrix.dtype)
        batches = Batches(standard, targets, rows, self._rows_per_batch(len(rows)), random)
        self._train(batches, _weighted_loss, self._decay(weights.sum()))
        # Noise can leave a rare class's two biases crossed, and sorting them only lowers the loss.
        self.thresholds_ = np.sort(-self.intercepts_[-1])
        self.intercepts_[-1] = np.zeros(1, matrix.dtype)
        self.order_, self.classes_ = order, np.sort(order)
        return self._end_fit(X, matrix.shape[1])

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's median class, (samples,), which need not be its likeliest."""
        codes = coral_labels(self._logits(X)).numpy()
        return np.asarray(self.order_[codes])

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The probability of each of `classes_`, (samples, classes)."""
        return coral_probabilities(self._logits(X)).numpy().take(self.order_.argsort(), axis=1)

    def _decay(self, total_weight: float) -> float:
        if isinstance(self.alpha, str):
            return min(_AUTO_ALPHA / total_weight, _MOST_AUTO_DECAY)
        return self.alpha / total_weight

    def _logits(self, X: Any) -> Tensor:
        return emery.from_numpy(self._scores(X)[:, None] - self.thresholds_)

    def _encode_ranks(self, y: Any, rows: int) -> tuple[Labels, Codes]:
        """The classes, lowest first, and each row's place among them."""
        order = _declared_order(y) if self.order is None else self.order
        if order is None:
            classes, codes = self._encode_labels(y, rows)
            if classes.dtype.kind not in "biuf":
                raise ValueError(
                    f"{self._name}: the labels {classes[:10].tolist()} have no order; pass "
                    "order=[lowest, ..., highest], or y as an ordered categorical"
                )
            return classes, codes
        distinct, places = encode_groups(self._name, order, "order")
        if not 2 <= len(distinct) == len(places):
            raise ValueError(
                f"{self._name}: order must list two or more classes, once each, but is {order}"
            )
        seen, codes = encode_groups(self._name, y, "y")
        count_rows(self._name, range(rows), codes)
        classes = np.asarray(order).ravel()
        return classes, find_labels(self._name, seen, classes)[codes]

    def _check_loaded(self) -> None:
        super()._check_loaded()
        classes = self._check_classes()
        self._check_field("order_", (classes,), self.classes_.dtype.type)
        self._check_field("thresholds_", (classes - 1,), np.float32, np.float64)


def _declared_order(y: Any) -> list[Any] | None:
    """The categories of an ordered pandas categorical or of a Polars enum."""
    dtype: Any = getattr(y, "dtype", None)
    is_ordered = getattr(dtype, "ordered", False) or type(dtype).__name__ == "Enum"
    return list(dtype.categories) if is_ordered else None


def _prior_logits(codes: Codes, classes: int, weights: NDArray[Any]) -> NDArray[Any]:
    """The log-odds of being above each class. One more row in each keeps them finite."""
    totals = np.bincount(codes, weights, classes) + 1
    above, up_to = totals[:0:-1].cumsum()[::-1], totals[:-1].cumsum()
    return np.asarray(np.log(above / up_to))


def _weighted_loss(logits: Tensor, targets: Tensor) -> Tensor:
    codes, weights = targets.unbind(1)
    return (coral_loss(logits, codes.long(), reduction="none") * weights).mean()
