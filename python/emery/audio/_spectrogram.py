"""The log-mel spectrogram."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._core import Tensor, band_powers, from_numpy
from emery._memory import check_fits
from emery._parameters import above, check_argument, integer, real
from emery.audio._waveforms import RATE, check_waveform

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

_WHO = "log_mel_spectrogram"
_WINDOW_SECONDS, _HOP_SECONDS = 0.025, 0.010
_LONGEST_FRAME = 1 << 16
_MEL_CORNER_HZ = 700


def log_mel_spectrogram(
    waveform: Tensor | ArrayLike,
    sample_rate: int,
    *,
    n_fft: int | None = None,
    hop_length: int | None = None,
    n_mels: int = 64,
    f_min: float = 0.0,
    f_max: float | None = None,
    eps: float = 1e-10,
) -> Tensor:
    """log(eps + power in each mel band), of shape (..., n_mels, 1 + time // hop_length).

    Frame t of `waveform` (..., time) is `n_fft` samples (25 ms by default) centred on sample
    t * `hop_length` (10 ms), with zeros beyond the ends, under a periodic Hann window. The bands
    are triangles of height 1, evenly spaced on HTK's mel scale from `f_min` to `f_max` Hz, which
    is half the rate by default.

    >>> log_mel_spectrogram(emery.randn(8, 16000), 16000).shape
    emery.Size([8, 64, 101])
    """
    check_argument(_WHO, "sample_rate", sample_rate, RATE)
    n_fft = round(_WINDOW_SECONDS * sample_rate) if n_fft is None else n_fft
    hop_length = round(_HOP_SECONDS * sample_rate) if hop_length is None else hop_length
    f_max = sample_rate / 2 if f_max is None else f_max
    check_argument(_WHO, "n_fft", n_fft, integer(2, _LONGEST_FRAME))
    check_argument(_WHO, "hop_length", hop_length, integer(1))
    check_argument(_WHO, "n_mels", n_mels, integer(1, n_fft))
    check_argument(_WHO, "f_min", f_min, real(0, sample_rate / 2))
    check_argument(_WHO, "f_max", f_max, above(f_min, most=sample_rate / 2))
    check_argument(_WHO, "eps", eps, real(0))
    samples = check_waveform(_WHO, waveform)
    *batch, time = samples.shape
    shape = (math.prod(batch), n_mels, 1 + time // hop_length)
    check_fits(_WHO, f"a result of shape {shape}", math.prod(shape) * samples.itemsize)

    filters = _filters(sample_rate, n_fft, n_mels, f_min, f_max, samples.dtype)
    padded = np.zeros((shape[0], time + n_fft), samples.dtype)
    padded[:, n_fft // 2 : n_fft // 2 + time] = samples.reshape(shape[0], time)
    powers = from_numpy(band_powers(padded, min(hop_length, time + 1), *filters))
    return powers.add_(eps).log_().reshape(*batch, *shape[1:])


@functools.lru_cache(maxsize=4)
def _filters(
    rate: int, n_fft: int, n_mels: int, f_min: float, f_max: float, dtype: np.dtype[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], NDArray[np.int64]]:
    """The window, the roots of unity, the bands, and the range of bins that each band covers."""
    bands = _mel_bands(rate, n_fft, n_mels, f_min, f_max)
    roots = np.exp(-2j * np.pi * np.arange(n_fft) / n_fft)
    window, firsts = (1 - roots.real) / 2, np.argmax(bands > 0, axis=1)
    spans = np.column_stack([firsts, firsts + np.count_nonzero(bands, axis=1)])
    return window.astype(dtype), roots.view(float).astype(dtype), bands.astype(dtype), spans


def _mel_bands(
    rate: int, n_fft: int, n_mels: int, f_min: float, f_max: float
) -> NDArray[np.float64]:
    """The weight of each Fourier bin in each band, (n_mels, n_fft // 2 + 1)."""
    bins = np.fft.rfftfreq(n_fft, 1 / rate)
    check_fits(_WHO, f"{n_mels} bands", n_mels * bins.nbytes)
    # Mels are proportional to log(corner + Hz), so even steps in them are a geometric series.
    edges = np.geomspace(_MEL_CORNER_HZ + f_min, _MEL_CORNER_HZ + f_max, n_mels + 2)
    edges -= _MEL_CORNER_HZ
    bands = np.stack([np.interp(bins, edges[i : i + 3], [0, 1, 0]) for i in range(n_mels)])
    if empty := np.count_nonzero(~bands.any(axis=1)):
        raise ValueError(
            f"{_WHO}: {empty} of the {n_mels} bands fall between Fourier bins, which are "
            f"{bins[1]:.4g} Hz apart; lower n_mels or raise n_fft"
        )
    return bands
