from __future__ import annotations

import math
from collections.abc import Sequence

from emery import _core, linalg
from emery._core import Tensor
from emery._ops.shapes import broadcast_shapes
from emery.distributions.distribution import Distribution


class MultivariateNormal(Distribution):
    """The Gaussian over vectors, given its covariance, its precision or a Cholesky factor.

    >>> emery.distributions.MultivariateNormal(emery.zeros(2), emery.eye(2)).entropy()
    tensor(2.8379)
    """

    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1 or loc.ndim == 0 or given[0].shape[-2:] != loc.shape[-1:] * 2:
            raise ValueError(
                "MultivariateNormal: needs a mean (..., n) and one matrix (..., n, n), but got "
                f"{[tuple(x.shape) for x in (loc, *given)]}"
            )
        try:
            matrix = given[0] if precision_matrix is None else linalg.inv(precision_matrix)
            self.scale_tril = linalg.cholesky(matrix) if scale_tril is None else scale_tril
        except linalg.LinAlgError:
            raise ValueError("MultivariateNormal: the matrix must be positive definite") from None
        batch = broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand(*batch, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)
        if self._validate_args:
            self._require(loc == loc, "loc cannot be NaN")

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def covariance_matrix(self) -> Tensor:
        return (self.scale_tril @ self.scale_tril.mT).expand(*self.batch_shape, -1, -1)

    @property
    def variance(self) -> Tensor:
        return self.scale_tril.square().sum(-1).expand_as(self.loc)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = _core.randn((*sample_shape, *self.loc.shape, 1), dtype=self.loc.dtype)
        return self.loc + (self.scale_tril @ noise).squeeze(-1)

    def _log_normaliser(self) -> Tensor:
        log_volume = self.scale_tril.diagonal(0, -2, -1).log().sum(-1)
        return log_volume + self.event_shape[0] * math.log(2 * math.pi) / 2

    def log_prob(self, value: Tensor) -> Tensor:
        whitened = linalg.inv(self.scale_tril.tril()) @ (value - self.loc).unsqueeze(-1)
        return -whitened.square().sum((-2, -1)) / 2 - self._log_normaliser()

    def entropy(self) -> Tensor:
        return (self._log_normaliser() + self.event_shape[0] / 2).expand(self.batch_shape)
