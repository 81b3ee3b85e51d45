"""The training that the SGD estimators share."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._design import Doubles, as_design
from emery._inputs import Matrix, check_array, is_sparse
from emery._labels import Codes
from emery._parameters import (
    BOOLEAN,
    NONE,
    SEED,
    VERBOSE,
    Rule,
    Seed,
    above,
    draw_seed,
    integer,
    one_of,
    real,
)
from emery.linear_model._base import LinearModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

RULES: dict[str, Rule] = {
    "penalty": NONE | one_of("l2", "l1", "elasticnet"),
    "alpha": real(0),
    "l1_ratio": NONE | real(0, 1),
    "fit_intercept": BOOLEAN,
    "max_iter": integer(1),
    "tol": NONE | real(0),
    "shuffle": BOOLEAN,
    "verbose": VERBOSE,
    "random_state": SEED,
    "eta0": above(0),
    "early_stopping": BOOLEAN,
    "validation_fraction": above(0, below=1),
    "n_iter_no_change": integer(1),
    "warm_start": BOOLEAN,
}
SCHEDULE_RULES: dict[str, Rule] = {
    "epsilon": real(0),
    "learning_rate": one_of("constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"),
    "power_t": real(),
    "average": BOOLEAN | integer(0),
}

# Every row updates the intercept, but few update a sparse feature: equal steps would oscillate.
_SPARSE_INTERCEPT_RATE = 0.01


class StochasticModel(LinearModel):
    """`_latest` holds the last step's parameters while `coef_` and `intercept_` are averages."""

    loss: str
    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    epsilon: float
    random_state: Seed
    learning_rate: str
    eta0: float
    power_t: float
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool
    average: bool | int
    t_: float

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments, given as its `locals()`."""
        vars(self).update({name: arguments[name] for name in arguments.keys() - {"self"}})

    def _first_state(self, outputs: int, features: int, coef: Any, intercept: Any) -> Doubles:
        """Where `fit` starts: the latest and the average parameters, (2, outputs, features + 1)."""
        state = np.zeros((2, outputs, features + 1))
        if self.warm_start and hasattr(self, "coef_"):
            state[0] = self._start(outputs, features)
        parts = (
            ("coef_init", coef, state[0, :, :-1]),
            ("intercept_init", intercept, state[0, :, -1]),
        )
        for name, given, part in parts:
            if given is not None:
                values = check_array(self._name, given, name)
                if values.squeeze().shape != part.squeeze().shape:
                    raise ValueError(
                        f"{self._name}: {name} must have shape {part.shape}, but has {values.shape}"
                    )
                part[:] = values.reshape(part.shape)
        return state

    def _resume(self, X: Any) -> Matrix:
        """Check a batch for `partial_fit`."""
        matrix = self._begin_batch(X)
        if self.early_stopping:
            raise ValueError(f"{self._name}: early_stopping must be False with partial_fit")
        return matrix

    def _continue(self, matrix: Matrix, targets: Doubles, weights: Doubles) -> Doubles:
        """Make one more pass, and return the parameters to predict with."""
        shape = len(targets), matrix.shape[1] + 1
        fitted = self._start(shape[0], shape[1] - 1)
        fitted = np.zeros(shape) if fitted is None else fitted
        state = np.array([getattr(self, "_latest", fitted), fitted])
        return self._descend(matrix, targets, weights, state, int(getattr(self, "t_", 1)) - 1, 1)[0]

    def _train(
        self,
        matrix: Matrix,
        targets: Doubles,
        weights: Doubles,
        state: Doubles,
        strata: Codes | None,
    ) -> Doubles:
        """Make passes until they stop helping, and return the parameters to predict with."""
        held_out = self._hold_out(weights, strata) if self.early_stopping else None
        parameters, converged = self._descend(
            matrix, targets, weights, state, 0, self.max_iter, held_out
        )
        if self.tol is not None and not converged:
            self._warn_unconverged(self.max_iter)
        return parameters

    def _hold_out(self, weights: Doubles, strata: Codes | None) -> NDArray[np.bool_]:
        """Choose `validation_fraction` of the rows, evenly from all the strata."""
        rows = weights.shape[1]
        count = math.ceil(self.validation_fraction * rows)
        order = np.random.default_rng(draw_seed(self.random_state)).permutation(rows)
        if strata is not None:
            order = order[strata[order].argsort(kind="stable")]
        held_out = np.zeros(rows, bool)
        held_out[order[(2 * np.arange(count) + 1) * rows // (2 * count)]] = True
        if not (weights[:, held_out].any() and weights[:, ~held_out].any()):
            raise ValueError(
                f"{self._name}: early_stopping needs weighted rows both to train on and to hold "
                f"out, but a validation_fraction of {self.validation_fraction} takes {count} of "
                f"{rows}"
            )
        return held_out

    def _descend(
        self,
        matrix: Matrix,
        targets: Doubles,
        weights: Doubles,
        state: Doubles,
        steps_taken: int,
        max_iter: int,
        held_out: NDArray[np.bool_] | None = None,
    ) -> tuple[Doubles, bool]:
        classifies = getattr(self, "_estimator_type", None) == "classifier"
        self._check_schedule("hinge" if classifies else "epsilon_insensitive")
        strength = 0 if self.penalty is None else self.alpha
        l1 = strength * {"l1": 1, "elasticnet": self.l1_ratio or 0}.get(self.penalty or "l2", 0)
        settings = {
            "loss": self.loss,
            "rate": self.learning_rate,
            "epsilon": self.epsilon,
            "alpha": self.alpha,
            "l1": l1,
            "l2": strength - l1,
            "eta0": self.eta0,
            "power_t": self.power_t,
            "intercept_rate": self.fit_intercept
            * (_SPARSE_INTERCEPT_RATE if is_sparse(matrix) else 1),
            "tol": -math.inf if self.tol is None else self.tol,
            "max_iter": max_iter,
            "patience": self.n_iter_no_change,
            "steps_taken": steps_taken,
            "average_from": int(self.average),
            "shuffle": bool(self.shuffle),
            "classifies": classifies,
            "seed": draw_seed(self.random_state) + steps_taken,
        }
        outcomes = as_design(matrix).fit_sgd(state, targets, weights, held_out, settings)
        if not np.abs(state).max() <= np.finfo(matrix.dtype).max:
            raise ValueError(
                f"{self._name}: the coefficients overflowed; standardise the features or lower eta0"
            )
        self.n_iter_ = int(outcomes[:, 0].max())
        self.t_ = 1.0 + steps_taken + self.n_iter_ * matrix.shape[0]
        vars(self).pop("_latest", None)
        averaged = 0 < self.average < self.t_
        if averaged:
            self._latest = state[0]
        return state[int(averaged)], bool(outcomes[:, 1].all())

    def _check_schedule(self, aggressive_loss: str) -> None:
        if self.learning_rate == "optimal" and self.alpha == 0:
            raise ValueError(f"{self._name}: learning_rate='optimal' needs alpha above 0, not 0")
        if self.learning_rate in ("pa1", "pa2") and self.loss != aggressive_loss:
            raise ValueError(
                f"{self._name}: learning_rate={self.learning_rate!r} needs "
                f"loss={aggressive_loss!r}, not {self.loss!r}"
            )
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise ValueError(f"{self._name}: penalty='elasticnet' needs an l1_ratio, not None")
