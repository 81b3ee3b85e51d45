from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

from emery import _core
from emery._core import Tensor
from emery._types import finfo
from emery.distributions.distribution import Distribution, one_of


class Categorical(Distribution):
    """A choice among the positions of the last dimension, by weights or by their logarithms.

    >>> policy = emery.distributions.Categorical(emery.tensor([0.0, 2.0]))
    >>> policy.sample()
    tensor(1)
    """

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = one_of("Categorical", probs, logits)
        if given.ndim == 0:
            raise ValueError("Categorical: the parameter needs a dimension of categories")
        super().__init__(given.shape[:-1], validate_args=validate_args)
        self._categories = given.size(-1)
        if logits is None:
            self.probs = given / given.sum(-1, True)
            if self._validate_args:
                self._require(self.probs >= 0, "probs must be non-negative with a positive sum")
        else:
            self.logits = given.log_softmax(-1)
            if self._validate_args:
                self._require(self.logits <= 0, "logits cannot be NaN or all -inf")

    @cached_property
    def probs(self) -> Tensor:
        return self.logits.exp()

    @cached_property
    def logits(self) -> Tensor:
        eps = finfo(self.probs.dtype).eps
        return self.probs.clamp(eps, 1 - eps).log()

    @property
    def mode(self) -> Tensor:
        return self.probs.argmax(-1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        # Not self.probs: computed here under no_grad, it would stay without a history.
        weights = vars(self)["probs"] if "probs" in vars(self) else self.logits.detach().exp()
        draws = _core.draw_categories(
            weights.reshape(-1, self._categories), math.prod(sample_shape)
        )
        return draws.t().reshape((*sample_shape, *self.batch_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        index, logits = value.long(), self.logits
        if self._validate_args:
            self._require(
                index.clamp(0, self._categories - 1) == value,
                f"the value must be a whole number below {self._categories}",
            )
        if index.shape != self.batch_shape:
            index = index + index.new_zeros(self.batch_shape)
            logits = logits.expand(*index.shape, -1)
        return logits.gather(-1, index.unsqueeze(-1)).squeeze(-1)

    def entropy(self) -> Tensor:
        # The clamp makes an impossible category contribute 0 rather than NaN.
        return -(self.logits.clamp(min=finfo(self.logits.dtype).min) * self.probs).sum(-1)
