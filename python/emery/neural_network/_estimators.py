from __future__ import annotations

import inspect
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery._labels import Labels
from emery._parameters import Rule, one_of
from emery.base import ClassifierMixin, RegressorMixin, Tags, available_if
from emery.metrics import accuracy_score, r2_score
from emery.metrics._common import check_truth
from emery.neural_network._perceptron import Perceptron

if TYPE_CHECKING:
    from numpy.typing import NDArray

_if_stochastic = available_if(lambda self: self.solver != "lbfgs", "with solver='lbfgs'")


class MLPClassifier(ClassifierMixin, Perceptron):
    """A multi-layer perceptron that minimises log loss, with `alpha` times an L2 penalty.

    y holds labels, (samples,), or zeros and ones, (samples, labels). The `solver` "adam" or "sgd"
    ends when more than `n_iter_no_change` epochs in a row gain less than `tol`: in the loss or,
    with `early_stopping`, in the score of rows set aside, whose best epoch is kept. "lbfgs", which
    suits small data, takes all the rows in each step, and ends when the gradient is within `tol`.

    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> MLPClassifier(learning_rate_init=0.1, random_state=0).fit(X, y).predict([[1, 0]]).tolist()
    ['differ']
    """

    _tags = Tags(sparse=True, multi_label=True)
    _saved_fields = (*Perceptron._saved_fields, "classes_")

    classes_: Labels

    @_if_stochastic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one more epoch on these rows. The first call must list all the `classes`."""
        return self._fit(X, y, sample_weight, classes, partial=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each row, (samples,), or zeros and ones, (samples, labels)."""
        codes = self._decide(self._outputs(X, "identity"))
        return codes if codes.shape[1] > 1 else self.classes_[codes[:, 0]]

    def predict_proba(self, X: Any) -> NDArray[Any]:
        """The probability of each of `classes_`, (samples, classes)."""
        chances = self._outputs(X)
        return np.hstack([1 - chances, chances]) if self.n_outputs_ == 1 else chances

    def predict_log_proba(self, X: Any) -> NDArray[Any]:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def _encode(
        self, y: Any, rows: int, classes: Any, resumes: bool, partial: bool
    ) -> tuple[NDArray[Any], int, str]:
        if y is not None and (shape := np.shape(y if hasattr(y, "shape") else np.asarray(y)))[
            1:
        ] > (1,):
            marks = check_truth(self._name, y, "y", rows)
            if len(marks) != rows:
                raise ValueError(f"{self._name}: y must have {rows} rows, but has shape {shape}")
            self.classes_ = self.classes_ if resumes else np.arange(shape[1])
            return marks, shape[1], "logistic"
        if resumes or partial:
            self.classes_, codes = self._encode_batch(y, rows, classes)
        else:
            self.classes_, codes = self._encode_labels(y, rows)
        if len(self.classes_) > 2:
            return codes[:, None], len(self.classes_), "softmax"
        return codes[:, None] == 1, 1, "logistic"

    def _decide(self, logits: NDArray[Any]) -> NDArray[Any]:
        if self.out_activation_ == "softmax":
            return np.asarray(logits.argmax(axis=1, keepdims=True))
        return (logits > 0).astype(np.int64)

    def _score_outputs(self, targets: NDArray[Any], outputs: NDArray[Any], weights: Any) -> float:
        return accuracy_score(targets, self._decide(outputs), sample_weight=weights)

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        return targets[:, 0] if targets.shape[1] == 1 else None

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._check_classes()


class MLPRegressor(RegressorMixin, Perceptron):
    """Like `MLPClassifier`, for the `loss` "squared_error" or, for counts, "poisson".

    y is (samples,) or (samples, outputs).

    >>> X = np.linspace(-1, 1, 50)[:, None]
    >>> model = MLPRegressor(learning_rate_init=0.01, random_state=0).fit(X, abs(X[:, 0]))
    >>> model.score(X, abs(X[:, 0])) > 0.95
    True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        **Perceptron._rules,
        "loss": one_of("squared_error", "poisson"),
    }
    _tags = Tags(sparse=True, multi_output=True)

    def __init__(self, loss: str = "squared_error", *arguments: Any, **options: Any) -> None:
        self.loss = loss
        super().__init__(*arguments, **options)

    # Cloning and `help` read the parameters from here: `loss`, and then the shared ones.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            *list(inspect.signature(__init__).parameters.values())[:2],
            *inspect.signature(Perceptron).parameters.values(),
        ]
    )

    @_if_stochastic
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one more epoch on these rows."""
        return self._fit(X, y, sample_weight, None, partial=True)

    def predict(self, X: Any) -> NDArray[Any]:
        """The targets, (samples,) or (samples, outputs)."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self.n_outputs_ == 1 else outputs

    def _encode(
        self, y: Any, rows: int, classes: Any, resumes: bool, partial: bool
    ) -> tuple[NDArray[Any], int, str]:
        targets = self._check_targets(y, rows).reshape(rows, -1)
        if self.loss == "poisson" and targets.min() < 0:
            raise ValueError(f"{self._name}: a Poisson y cannot be negative, like {targets.min()}")
        return targets, targets.shape[1], "exp" if self.loss == "poisson" else "identity"

    def _score_outputs(self, targets: NDArray[Any], outputs: NDArray[Any], weights: Any) -> float:
        predicted = np.exp(outputs) if self.out_activation_ == "exp" else outputs
        return float(r2_score(targets, predicted, sample_weight=weights))
