from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from emery._core import Tensor
from emery.distributions.distribution import Distribution


class Independent(Distribution):
    """Treats the last batch dimensions of a distribution as parts of one event."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        shape = base_distribution.batch_shape
        kept = len(shape) - reinterpreted_batch_ndims
        if kept < 0:
            raise ValueError(
                f"Independent: the batch shape {tuple(shape)} has fewer than "
                f"{reinterpreted_batch_ndims} dimensions"
            )
        super().__init__(shape[:kept], shape[kept:] + base_distribution.event_shape, validate_args)
        self.base_dist: Any = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample

    @property
    def mean(self) -> Any:
        return self.base_dist.mean

    @property
    def variance(self) -> Any:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Any:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Any:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self.sum_event(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self.sum_event(self.base_dist.entropy())

    def sum_event(self, terms: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return terms.sum(range(-count, 0)) if count else terms
