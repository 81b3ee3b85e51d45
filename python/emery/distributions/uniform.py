from __future__ import annotations

from collections.abc import Sequence

from emery import _core
from emery._core import Tensor
from emery.distributions.distribution import Distribution, broadcast_all


class Uniform(Distribution):
    """Equal density from `low` up to `high`.

    >>> emery.distributions.Uniform(0, 4).cdf(emery.ones(1))
    tensor([0.2500])
    """

    has_rsample = True

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, validate_args=validate_args)
        if self._validate_args:
            self._require(self.low < self.high, "low must be less than high")

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low).square() / 12

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shares = _core.rand((*sample_shape, *self.batch_shape), dtype=self.low.dtype)
        return self.low.addcmul(shares, self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require((self.low <= value) & (value <= self.high), "the value must be in range")
        inside = (self.low <= value) & (value < self.high)
        return inside.type_as(self.low).log() - self.entropy()

    def cdf(self, value: Tensor) -> Tensor:
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()
