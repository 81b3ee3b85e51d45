from __future__ import annotations

import math
from collections.abc import Sequence

from emery import _core
from emery._core import Tensor
from emery.distributions.distribution import Distribution, broadcast_all

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The Gaussian with mean `loc` and standard deviation `scale`.

    >>> emery.distributions.Normal(0, 1).log_prob(emery.zeros(1))
    tensor([-0.9189])
    """

    has_rsample = True

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)
        if self._validate_args:
            self._require(self.loc == self.loc, "loc cannot be NaN")
            self._require(self.scale > 0, "scale must be positive")

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def stddev(self) -> Tensor:
        return self.scale

    @property
    def variance(self) -> Tensor:
        return self.scale.square()

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _core.randn((*sample_shape, *self.batch_shape), dtype=self.loc.dtype)
        return self.loc.addcmul(noise, self.scale)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._require(value == value, "the value cannot be NaN")
        z = (value - self.loc) / self.scale
        return (-_LOG_ROOT_TWO_PI - self.scale.log()).addcmul(z, z, value=-0.5)

    def cdf(self, value: Tensor) -> Tensor:
        return (1 + ((value - self.loc) / (self.scale * math.sqrt(2))).erf()) / 2

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * math.sqrt(2) * (2 * value - 1).erfinv()

    def entropy(self) -> Tensor:
        return self.scale.log() + (0.5 + _LOG_ROOT_TWO_PI)
