"""What the ordinal classifier and the ranker share: a network that gives each row one score."""

from __future__ import annotations

from collections.abc import Callable, Sized
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from emery import Tensor, optim
from emery._parameters import Rule, Seed
from emery.base import BaseEstimator
from emery.neural_network import _network
from emery.neural_network._perceptron import Perceptron
from emery.preprocessing import StandardScaler
from emery.training import Trainer

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Batches shrink with the data, so that an epoch on a small table still takes this many steps.
_LEAST_STEPS = 32
_LARGEST_BATCH = 256
_LAYERS = ("hidden_layer_sizes", "activation")
_TRAINING = ("alpha", "batch_size", "learning_rate_init", "max_iter", "random_state", "verbose")


class ScoringNetwork(BaseEstimator):
    _rules: ClassVar[dict[str, Rule]] = {
        name: Perceptron._rules[name] for name in (*_LAYERS, *_TRAINING)
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        *("mean_", "scale_", "coefs_", "intercepts_", "loss_curve_", "n_iter_"),
    )

    hidden_layer_sizes: Any
    activation: str
    batch_size: int | str
    learning_rate_init: float
    max_iter: int
    random_state: Seed
    verbose: bool

    def _initialise(
        self, X: NDArray[Any], random: np.random.RandomState, weights: Any = None
    ) -> NDArray[Any]:
        """Draw the layers and measure the columns. Returns X standardised."""
        self._mark_unfitted()
        widths = [X.shape[1], *np.array(self.hidden_layer_sizes, int, ndmin=1), 1]
        self.coefs_, self.intercepts_ = _network.draw_layers(
            widths, self.activation, X.dtype, random
        )
        scaler = StandardScaler().fit(X, sample_weight=weights)
        self.mean_, self.scale_ = np.array([scaler.mean_, scaler.scale_], X.dtype)
        return self._standardise(X)

    def _rows_per_batch(self, rows: int) -> int:
        if isinstance(self.batch_size, str):
            return min(-(-rows // _LEAST_STEPS), _LARGEST_BATCH)
        return self.batch_size

    def _train(
        self, batches: Sized, loss: Callable[[Tensor, Tensor], Tensor], decay: float
    ) -> None:
        """Train the layers in place, by Adam at a rate that falls to zero along a cosine."""
        network = _network.Network(self.coefs_, self.intercepts_, self.activation)
        groups: list[dict[str, Any]] = [
            {"params": list(network.weights), "weight_decay": decay},
            {"params": list(network.biases)},
        ]
        adam = optim.Adam(groups, self.learning_rate_init)
        trainer = Trainer(
            network,
            loss,
            adam,
            epochs=self.max_iter,
            scheduler=optim.lr_scheduler.CosineAnnealingLR(adam, self.max_iter),
            progress=bool(self.verbose),
            distributed=False,
        )
        self.loss_curve_, self.n_iter_ = trainer.fit(batches)["loss"], self.max_iter

    def _scores(self, X: Any) -> NDArray[Any]:
        """The network's output, (samples,)."""
        standard = self._standardise(self._check_new_data(X))
        layers = self.coefs_, self.intercepts_
        return _network.predict(standard, *layers, self.activation, "identity")[:, 0]

    def _standardise(self, X: NDArray[Any]) -> NDArray[Any]:
        standard: NDArray[Any] = np.subtract(X, self.mean_, order="C")
        standard /= self.scale_
        return standard

    def _check_loaded(self) -> None:
        super()._check_loaded()
        _network.check_loaded_layers(self)
        for name in ("mean_", "scale_"):
            self._check_field(name, (self.n_features_in_,), np.float32, np.float64)
