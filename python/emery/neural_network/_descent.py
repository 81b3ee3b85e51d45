"""scikit-learn's penalty, learning rates and stopping rule, on the Trainer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from emery import Tensor, optim
from emery.neural_network._network import Network, total_loss
from emery.training import Trainer

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.neural_network._perceptron import Perceptron

_RATE_DIVISOR = 5
_LEAST_RATE = 1e-6


class Descent(Trainer):
    """Trains an estimator's arrays in place, and keeps its counters and its curve up to date.

    If `weighted`, the last column of the targets holds the rows' weights.
    """

    def __init__(
        self, estimator: Perceptron, epochs: int, rows: int, batch_weight: float, weighted: bool
    ) -> None:
        network = Network(estimator.coefs_, estimator.intercepts_, estimator.activation)
        self._estimator, self._batch_weight, self._weighted = estimator, batch_weight, weighted
        self._rows = rows
        self.has_converged = False
        super().__init__(
            network,
            self._loss,
            _make_optimizer(estimator, network),
            epochs=epochs,
            metrics={"score": self._score} if estimator.early_stopping else None,
            monitor="score" if estimator.early_stopping else "loss",
            patience=min(estimator.n_iter_no_change, epochs) + 1,
            min_delta=estimator.tol,
            progress=bool(estimator.verbose),
            distributed=False,
        )

    def should_stop(self, watched: float) -> bool:
        estimator, groups = self._estimator, self.optimizer.param_groups
        loss = estimator._reported_loss(self.history["loss"][-1], self._batch_weight)
        estimator.loss_curve_.append(loss)
        estimator.t_ += self._rows
        is_stale = super().should_stop(watched if estimator.early_stopping else loss)
        schedule = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        rate = groups[0]["lr"]
        if schedule == "invscaling":
            rate = estimator.learning_rate_init / (estimator.t_ + 1) ** estimator.power_t
        elif schedule == "adaptive" and is_stale and rate > _LEAST_RATE:
            rate, is_stale, self.stale_epochs = rate / _RATE_DIVISOR, False, 0
        self._set_rate(rate)
        self.has_converged = is_stale
        return is_stale

    def _set_rate(self, rate: float) -> None:
        before = self.optimizer.param_groups[0]["lr"]
        if rate == before:
            return
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        # The speed gathered so far carries on, whereas SGD would multiply it by the new rate.
        for state in self.optimizer.state.values():
            if state.get("momentum_buffer") is not None:
                state["momentum_buffer"].mul_(before / rate)

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        total, weight = total_loss(
            self._estimator.out_activation_, outputs, targets, self._weighted
        )
        # The penalty is on the batch's sum, and the optimizer adds its gradient for nothing.
        self.optimizer.param_groups[0]["weight_decay"] = self._estimator.alpha / weight
        return total / weight

    def _score(self, targets: NDArray[Any], outputs: NDArray[Any]) -> float:
        if self._weighted:
            return self._estimator._score_outputs(targets[:, :-1], outputs, targets[:, -1])
        return self._estimator._score_outputs(targets, outputs, None)


def _make_optimizer(estimator: Perceptron, network: Network) -> optim.Optimizer:
    groups = [{"params": list(network.weights)}, {"params": list(network.biases)}]
    rate = estimator.learning_rate_init
    if estimator.solver == "adam":
        return optim.Adam(groups, rate, (estimator.beta_1, estimator.beta_2), estimator.epsilon)
    nesterov = bool(estimator.nesterovs_momentum and estimator.momentum)
    return optim.SGD(groups, rate, estimator.momentum, nesterov=nesterov)
