"""Layers that standardise each channel, and may keep running estimates of its statistics."""

from __future__ import annotations

from emery import _core
from emery._core import Tensor, batch_norm, instance_norm
from emery.nn._allowance import take_weights
from emery.nn._arguments import Device, DType
from emery.nn.modules.normalization import _Affine

__all__ = ["BatchNorm1d", "BatchNorm2d", "InstanceNorm1d", "InstanceNorm2d"]


class _NormBase(_Affine):
    _ranks: tuple[int, ...]
    running_mean: Tensor | None
    running_var: Tensor | None
    num_batches_tracked: Tensor | None

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__((num_features,), device, dtype, weight=affine, bias=affine and bias)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        take_weights(2 * num_features if track_running_stats else 0)
        buffers = {
            "running_mean": _core.empty(num_features, device=device, dtype=dtype),
            "running_var": _core.empty(num_features, device=device, dtype=dtype),
            "num_batches_tracked": _core.tensor(0),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        starts = (self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0)
        for buffer, value in starts:
            if buffer is not None:
                buffer.fill_(value)

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def extra_repr(self) -> str:
        settings = self._settings_and_bias("eps", "momentum", "affine")
        return f"{self.num_features}, {settings}, {self._settings('track_running_stats')}"

    def _wrong_rank(self, input: Tensor) -> ValueError:
        return ValueError(
            f"{type(self).__name__}: needs an input of {' or '.join(map(str, self._ranks))} "
            f"dimensions, but got the shape {tuple(input.shape)}"
        )


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            raise self._wrong_rank(input)
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = variance = None
        elif self.training and (batches := self.num_batches_tracked) is not None:
            batches.add_(1)
            momentum = 1 / int(batches) if momentum is None else momentum
        measures = self.training or mean is None
        return batch_norm(
            input, mean, variance, self.weight, self.bias, measures, momentum or 0.0, self.eps
        )


class BatchNorm1d(_BatchNorm):
    """Standardises each channel of an (N, C) or (N, C, L) batch, then scales and shifts it.

    Training uses the batch's statistics, and moves running estimates towards them by `momentum`;
    None weighs all batches equally. Evaluation uses the estimates, if the layer keeps them.

    >>> layer = emery.nn.BatchNorm1d(1)
    >>> layer(emery.tensor([[8.0], [12.0]])).detach().T, layer.running_mean
    (tensor([[-1.0000,  1.0000]]), tensor([1.]))
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """`BatchNorm1d` for (N, C, H, W) inputs."""

    _ranks = (4,)


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Device = None,
        dtype: DType = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias
        )

    def forward(self, input: Tensor) -> Tensor:
        if input.ndim not in self._ranks:
            raise self._wrong_rank(input)
        batch = input if input.ndim == self._ranks[-1] else input.unsqueeze(0)
        if self.affine and batch.size(1) != self.num_features:
            raise ValueError(
                f"{type(self).__name__}: needs {self.num_features} channels, "
                f"but the input {tuple(input.shape)} has {batch.size(1)}"
            )
        tensors = self.running_mean, self.running_var, self.weight, self.bias
        measures = self.training or not self.track_running_stats
        result = instance_norm(batch, *tensors, measures, self.momentum or 0.0, self.eps)
        return result if batch is input else result.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each sample of an (N, C, L) or (C, L) input.

    >>> emery.nn.InstanceNorm1d(1)(emery.tensor([[8.0, 12.0]]))
    tensor([[-1.0000,  1.0000]])
    """

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each sample of an (N, C, H, W) or (C, H, W) input."""

    _ranks = (3, 4)
