"""What the classifier and the regressor share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._inputs import Matrix, check_weights
from emery._parameters import (
    ARRAY,
    BOOLEAN,
    INFINITY,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    above,
    check_argument,
    check_parameters,
    integer,
    make_random_state,
    one_of,
    real,
)
from emery._rows import take_rows
from emery.base import BaseEstimator
from emery.exceptions import ConvergenceWarning
from emery.model_selection import train_test_split
from emery.neural_network import _network
from emery.neural_network._descent import Descent
from emery.neural_network._quasi_newton import minimise

if TYPE_CHECKING:
    from numpy.typing import NDArray

_WIDTH = integer(1)
_WIDTHS = Rule(
    "a list of those",
    lambda sizes: (
        (isinstance(sizes, range) or ARRAY.accepts(sizes)) and all(map(_WIDTH.accepts, sizes))
    ),
)
_DECAY = Rule("from 0 to below 1", lambda value: real(0, 1).accepts(value) and value < 1)
_AUTO_BATCH_SIZE = 200
_LBFGS_ROWS = 1024  # At a time, which bounds the memory and does not change the sum.


class Perceptron(BaseEstimator):
    _rules: ClassVar[dict[str, Rule]] = {
        "hidden_layer_sizes": _WIDTH | _WIDTHS,
        "activation": one_of(*_network.ACTIVATIONS),
        "solver": one_of("adam", "sgd", "lbfgs"),
        "alpha": real(0),
        "batch_size": one_of("auto") | integer(1),
        "learning_rate": one_of("constant", "invscaling", "adaptive"),
        "learning_rate_init": above(0),
        "power_t": real(0),
        "max_iter": integer(1),
        "shuffle": BOOLEAN,
        "random_state": SEED,
        "tol": real(0),
        "verbose": VERBOSE,
        "warm_start": BOOLEAN,
        "momentum": real(0, 1),
        "nesterovs_momentum": BOOLEAN,
        "early_stopping": BOOLEAN,
        "validation_fraction": _DECAY,
        "beta_1": _DECAY,
        "beta_2": _DECAY,
        "epsilon": above(0),
        "n_iter_no_change": integer(1) | INFINITY,
        "max_fun": integer(1),
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        *("coefs_", "intercepts_", "n_layers_", "n_outputs_", "out_activation_", "n_iter_", "t_"),
        *("loss_", "best_loss_", "loss_curve_", "validation_scores_", "best_validation_score_"),
        "_optimizer_state",
    )

    coefs_: list[NDArray[Any]]
    intercepts_: list[NDArray[Any]]
    out_activation_: str
    loss_curve_: list[float]
    validation_scores_: list[float] | None

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: str = "relu",
        *,
        solver: str = "adam",
        alpha: float = 0.0001,
        batch_size: int | str = "auto",
        learning_rate: str = "constant",
        learning_rate_init: float = 0.001,
        power_t: float = 0.5,
        max_iter: int = 200,
        shuffle: bool = True,
        random_state: Seed = None,
        tol: float = 1e-4,
        verbose: bool = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        n_iter_no_change: int = 10,
        max_fun: int = 15000,
    ) -> None:
        self.hidden_layer_sizes, self.activation = hidden_layer_sizes, activation
        self.solver, self.alpha, self.batch_size = solver, alpha, batch_size
        self.learning_rate, self.learning_rate_init = learning_rate, learning_rate_init
        self.power_t, self.max_iter, self.shuffle = power_t, max_iter, shuffle
        self.random_state, self.tol, self.verbose = random_state, tol, verbose
        self.warm_start, self.momentum = warm_start, momentum
        self.nesterovs_momentum, self.early_stopping = nesterovs_momentum, early_stopping
        self.validation_fraction, self.beta_1, self.beta_2 = validation_fraction, beta_1, beta_2
        self.epsilon, self.n_iter_no_change, self.max_fun = epsilon, n_iter_no_change, max_fun

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for at most `max_iter` epochs, from new weights unless `warm_start`."""
        return self._fit(X, y, sample_weight, None, partial=False)

    def _encode(
        self, y: Any, rows: int, classes: Any, resumes: bool, partial: bool
    ) -> tuple[NDArray[Any], int, str]:
        """The targets, (rows, columns), the number of outputs, and their activation."""
        raise NotImplementedError

    def _score_outputs(self, targets: NDArray[Any], outputs: NDArray[Any], weights: Any) -> float:
        """What `score` would give, from encoded targets and outputs before their activation."""
        raise NotImplementedError

    def _strata(self, targets: NDArray[Any]) -> NDArray[Any] | None:
        return None

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any, partial: bool) -> Self:
        check_parameters(self, self._rules)
        if partial and self.early_stopping:
            raise ValueError(f"{self._name}: partial_fit needs early_stopping=False")
        resumes = (partial or self.warm_start) and self.__sklearn_is_fitted__()
        if not resumes:
            for name in self._saved_fields:
                vars(self).pop(name, None)
        matrix = self._check_new_data(X, self.coefs_[0].dtype) if resumes else self._check_data(X)
        rows, features = matrix.shape
        targets, outputs, activation = self._encode(y, rows, classes, resumes, partial)
        weights = check_weights(self._name, sample_weight, rows)
        random = make_random_state(self.random_state)
        if not resumes:
            self.n_outputs_, self.out_activation_ = outputs, activation
            self._initialise(features, matrix.dtype, random)
        elif outputs != self.n_outputs_:
            raise ValueError(
                f"{self._name}: y had {self.n_outputs_} outputs, but now has {outputs}"
            )
        self._train(matrix, targets, weights, random, partial)
        return self if resumes else self._end_fit(X, features)

    def _initialise(self, features: int, dtype: Any, random: np.random.RandomState) -> None:
        widths = [features, *np.array(self.hidden_layer_sizes, int, ndmin=1), self.n_outputs_]
        self.coefs_, self.intercepts_ = _network.draw_layers(widths, self.activation, dtype, random)
        self.n_layers_, self.t_, self.loss_curve_ = len(widths), 0, []
        self.validation_scores_ = None

    def _train(
        self,
        X: Matrix,
        targets: NDArray[Any],
        weights: Any,
        random: np.random.RandomState,
        partial: bool,
    ) -> None:
        strata = self._strata(targets)
        train = np.arange(len(targets)) if weights is None else np.flatnonzero(weights)
        if weights is not None or targets.dtype.kind != "i":
            targets = np.column_stack([targets] + [weights] * (weights is not None)).astype(X.dtype)
        # Training writes in place, and the arrays may be read-only or held by the user.
        self.coefs_ = [np.array(array, order="C") for array in self.coefs_]
        self.intercepts_ = [array.copy() for array in self.intercepts_]
        if self.solver == "lbfgs":
            self._train_at_once(_network.Batches(X, targets, train, _LBFGS_ROWS, None), X, weights)
            return
        size = _AUTO_BATCH_SIZE if isinstance(self.batch_size, str) else self.batch_size
        validation = None
        if self.early_stopping:
            train, held = train_test_split(
                train,
                test_size=self.validation_fraction,
                random_state=random,
                stratify=take_rows(strata, train),
            )
            if len(held) < 2:
                raise ValueError(
                    f"{self._name}: validation_fraction must give 2 rows, not {len(held)}"
                )
            validation = _network.Batches(X, targets, held, size, None)
        batches = _network.Batches(X, targets, train, size, random if self.shuffle else None)
        batch_weight = (len(train) if weights is None else weights[train].sum()) / len(batches)
        epochs = 1 if partial else self.max_iter
        descent = Descent(self, epochs, len(train), batch_weight, weights is not None)
        if partial and hasattr(self, "_optimizer_state"):
            descent.optimizer.load_state_dict(self._optimizer_state)
        history = descent.fit(batches, validation)

        self._optimizer_state: dict[str, Any] = descent.optimizer.state_dict()
        self.n_iter_, self.loss_ = len(history["loss"]), self.loss_curve_[-1]
        self.best_loss_ = None if self.early_stopping else min(self.loss_curve_)
        if self.early_stopping:
            self.validation_scores_ = [*(self.validation_scores_ or []), *history["val_score"]]
        self.best_validation_score_ = max(history["val_score"]) if self.early_stopping else None
        if not partial and not descent.has_converged:
            message = f"{self._name}: still improving after max_iter={self.max_iter} epochs"
            _sklearn.warn(ConvergenceWarning, message)

    def _train_at_once(self, batches: _network.Batches, X: Matrix, weights: Any) -> None:
        weight = X.shape[0] if weights is None else weights.sum()
        loss, self.n_iter_, converged = minimise(self, batches, weight, weights is not None)
        self.loss_ = self._reported_loss(loss, weight)
        if not converged:
            _sklearn.warn(
                ConvergenceWarning,
                f"{self._name}: stopped after {self.n_iter_} iterations without reaching "
                f"tol={self.tol}; scale the features, or raise max_iter or max_fun",
            )

    def _reported_loss(self, loss: float, batch_weight: float) -> float:
        """The mean loss of a row, with the penalty. Squared errors are a mean over the outputs."""
        squares = sum(float(np.einsum("ij,ij", w, w)) for w in self.coefs_)
        outputs = self.n_outputs_ if self.out_activation_ == "identity" else 1
        return loss / outputs + self.alpha * squares / 2 / batch_weight

    def _outputs(self, X: Any, last: str | None = None) -> NDArray[Any]:
        matrix = self._check_new_data(X)
        last = last or self.out_activation_
        return _network.predict(matrix, self.coefs_, self.intercepts_, self.activation, last)

    def _check_loaded(self) -> None:
        super()._check_loaded()
        _network.check_loaded_layers(self)
        activations = one_of(*_network.OUTPUT_ACTIVATIONS)
        check_argument(
            self._name, "out_activation_", vars(self).get("out_activation_"), activations
        )
