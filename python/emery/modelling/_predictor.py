from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

import emery
from emery import models
from emery._inputs import check_column_count, check_same_columns, column_names
from emery._labels import check_labels
from emery._parameters import BOOLEAN, NONE, SIZES, Rule, check_parameters, integer, one_of
from emery.base import BaseEstimator, ClassifierMixin
from emery.modelling import _recipe
from emery.modelling._scaling import check_examples, fit_scaling, standardise

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PREDICTION_BATCH = 128


class Predictor(ClassifierMixin, BaseEstimator):
    """A network with the scaling and the class names that it needs to classify raw data.

    The data is a table (N, features), or images (N, H, W), (N, C, H, W) or (N, H, W, C).

    Args:
        model: "mlp" or "cnn". By default images get a CNN and tables an MLP.
        epochs: By default it follows from the number of rows.
        seed: Decides the initial weights, the batches and the dropout.
        progress: Whether `fit` shows its progress on standard error.

    Attributes:
        network_: The trained `models.MLP` or `models.CNN`.
        classes_: The labels, in the order of the network's outputs.
        input_shape_: (features,) or (C, H, W).
        mean_, scale_: What standardises each feature or channel.
        history_: The Trainer's scores after each epoch.
        best_epoch_: The epoch whose weights were kept.

    >>> Predictor().fit([[0], [1], [8], [9]], ["low", "low", "high", "high"]).predict([[10]])
    array(['high'], dtype='<U4')
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "model": NONE | one_of("mlp", "cnn"),
        "epochs": NONE | integer(1),
        "seed": integer(0),
        "progress": BOOLEAN,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *("network_", "classes_", "input_shape_", "mean_", "scale_", "history_", "best_epoch_"),
    )

    def __init__(
        self,
        model: str | None = None,
        *,
        epochs: int | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> None:
        self.model = model
        self.epochs = epochs
        self.seed = seed
        self.progress = progress

    def fit(self, X: Any, y: Any, validation: tuple[Any, Any] | None = None) -> Self:
        """Train on X and y. The `validation` pair, if given, only chooses the best epoch."""
        check_parameters(self, self._rules)
        examples = check_examples(self._name, X)
        classes, _ = self._encode_labels(y, len(examples))
        if validation is not None:
            check_same_columns(self._name, column_names(X), column_names(validation[0]))
        self._mark_unfitted()
        self.classes_, self.input_shape_ = classes, examples.shape[1:]
        self.mean_, self.scale_ = fit_scaling(examples)
        held_out = None if validation is None else self._labelled(*validation)
        with emery.random.fork_rng():
            emery.manual_seed(self.seed)
            self.network_ = _recipe.make_network(self.model, self.input_shape_, len(classes))
            trainer = _recipe.make_trainer(self.network_, len(examples), self.epochs, self.progress)
            history = trainer.fit(self._labelled(X, y), held_out)
        self.history_, self.best_epoch_ = dict(history), history.best_epoch or trainer.epochs
        return self._end_fit(X, examples[0].size)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_`, (samples, classes)."""
        self._check_fitted()
        self._check_column_names(X)
        with emery.no_grad():
            batches = self._inputs(X).split(_PREDICTION_BATCH)
            logits = emery.cat([self.network_(batch) for batch in batches])
        if not logits.isfinite().all():
            raise ValueError(f"{self._name}: the outputs overflow; X is unlike the training data")
        return emery.nn.functional.softmax(logits.double(), dim=1).numpy()

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest label of each example, (samples,)."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[likeliest]
        return labels

    def _inputs(self, X: Any) -> emery.Tensor:
        examples = check_examples(self._name, X)
        if examples.ndim == 2 and len(self.input_shape_) == 1:
            check_column_count(self._name, self.input_shape_[0], examples.shape[1])
        elif examples.shape[1:] != self.input_shape_:
            raise ValueError(
                f"{self._name}: the model takes examples of shape {self.input_shape_}, "
                f"but these have shape {examples.shape[1:]}"
            )
        with np.errstate(over="ignore"):  # The network's outputs are checked instead.
            return emery.from_numpy(standardise(examples, self.mean_, self.scale_))

    def _labelled(self, X: Any, y: Any) -> tuple[emery.Tensor, NDArray[np.intp]]:
        inputs = self._inputs(X)
        labels = check_labels(self._name, y, rows=len(inputs))
        if not (known := np.isin(labels, self.classes_)).all():
            raise ValueError(f"{self._name}: no training example has the label {labels[~known][0]}")
        return inputs, np.searchsorted(self.classes_, labels)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        network, shape = getattr(self, "network_", None), getattr(self, "input_shape_", ())
        if not isinstance(network, models.CNN | models.MLP):
            raise ValueError(f"{self._name}: network_ must be a model, but is {network!r}")
        if not SIZES.accepts(shape) or math.prod(shape) != self.n_features_in_:
            raise ValueError(f"{self._name}: input_shape_ {shape} contradicts n_features_in_")
        classes = getattr(self, "classes_", None)
        if not isinstance(classes, np.ndarray) or classes.shape != (network.out_features,):
            raise ValueError(f"{self._name}: classes_ must hold {network.out_features} labels")
        self._check_field("mean_", shape[:1], np.float64)
        self._check_field("scale_", shape[:1], np.float64)
