from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from emery import _core
from emery._core import Tensor
from emery._types import finfo
from emery.distributions.distribution import Distribution, one_of


class Bernoulli(Distribution):
    """1 with the probability `probs`, or sigmoid(`logits`), and otherwise 0.

    >>> emery.distributions.Bernoulli(0.5).entropy()
    tensor(0.6931)
    """

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = one_of("Bernoulli", probs, logits)
        super().__init__(given.shape, validate_args=validate_args)
        setattr(self, "probs" if logits is None else "logits", given)
        if self._validate_args and logits is None:
            self._require(given.clamp(0, 1) == given, "probs must be from 0 to 1")
        elif self._validate_args:
            self._require(given == given, "logits cannot be NaN")

    @cached_property
    def probs(self) -> Tensor:
        return self.logits.sigmoid()

    @cached_property
    def logits(self) -> Tensor:
        return self.probs.logit(finfo(self.probs.dtype).eps)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # Not self.probs: computed here under no_grad, it would stay without a history.
        probs = vars(self)["probs"] if "probs" in vars(self) else self.logits.detach().sigmoid()
        return _core.rand((*sample_shape, *self.batch_shape), dtype=probs.dtype).lt_(probs.detach())

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require((value == 0) | (value == 1), "the value must be 0 or 1")
        return self._expected_log(value)

    def entropy(self) -> Tensor:
        return -self._expected_log(self.probs)

    def _expected_log(self, chance: Tensor) -> Tensor:
        return _core.logsigmoid(-self.logits).lerp(_core.logsigmoid(self.logits), chance)
