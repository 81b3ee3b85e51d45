"""Changes the rate of sound with a polyphase filter."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from emery._core import Tensor, from_numpy
from emery._memory import check_fits
from emery._parameters import check_argument
from emery.audio._waveforms import RATE, check_waveform

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

# The usual short filters are only 6 dB down at the Nyquist frequency, so what lies above aliases.
_TRANSITION = 0.1
_ATTENUATION_DB = 90
_PHASES_AT_ONCE = 32  # More would fill a product's tiles no better, and multiply more zeros.
_MOST_WEIGHTS = 1 << 22  # Fewer phases go together where each has very many taps.


def resample(waveform: Tensor | ArrayLike, orig_freq: int, new_freq: int) -> Tensor:
    """Convert `waveform` (..., time) from `orig_freq` to `new_freq` samples per second.

    The result has ceil(time * new_freq / orig_freq) samples and no delay. Frequencies up to 90% of
    half the lower rate are kept, and those above half of it are removed.

    >>> resample(emery.zeros(2, 44100), 44100, 16000).shape
    emery.Size([2, 16000])
    """
    check_argument("resample", "orig_freq", orig_freq, RATE)
    check_argument("resample", "new_freq", new_freq, RATE)
    samples = check_waveform("resample", waveform)
    common = math.gcd(orig_freq, new_freq)
    up, down = int(new_freq) // common, int(orig_freq) // common
    check_fits("resample", f"the sound at {new_freq} Hz", samples.nbytes * up // down)
    if up == down:
        return from_numpy(samples.copy())
    *batch, time = samples.shape
    inputs, outputs, lead, groups = _polyphase(up, down, samples.dtype)
    length = -(-time * up // down)
    periods = -(-length // outputs)
    reach = max(start + len(weights) for _, start, weights in groups)
    clips = math.prod(batch)
    padded = np.zeros((clips, max((periods - 1) * inputs + reach, lead + time)), samples.dtype)
    padded[:, lead : lead + time] = samples.reshape(clips, time)
    result = from_numpy(np.empty((clips, periods, outputs), samples.dtype))
    strides = (padded.strides[0], inputs * padded.itemsize, padded.itemsize)
    for phase, start, weights in groups:
        width, count = weights.shape
        if phase < length:
            windows = as_strided(padded[:, start:], (clips, periods, width), strides)
            result[..., phase : phase + count] = from_numpy(windows) @ weights
    return result.flatten(1)[:, :length].reshape(*batch, length).contiguous()


class _Polyphase(NamedTuple):
    """The filter repeats itself after `inputs` samples, which give `outputs`.

    A group of neighbouring outputs is a window of the sound times a matrix. It is listed as its
    first output in the period, its window's start behind `lead` added zeros, and the matrix.
    """

    inputs: int
    outputs: int
    lead: int
    groups: list[tuple[int, int, Tensor]]


@functools.lru_cache(maxsize=4)
def _polyphase(up: int, down: int, dtype: np.dtype[Any]) -> _Polyphase:
    taps = np.append(up * _low_pass(max(up, down)), 0).astype(dtype)  # The zero is for misses.
    centre = len(taps) // 2 - 1
    together = min(max(_MOST_WEIGHTS * up // len(taps), 1), _PHASES_AT_ONCE)
    repeats = max(together // up, 1)
    lead, groups = centre // up, []
    for phase in range(0, repeats * up, together):
        # At the rate that both divide, output n stands at n * down, and input i at i * up.
        places = np.arange(phase, min(phase + together, repeats * up)) * down
        first, last = -((centre - places[0]) // up), (places[-1] + centre) // up
        offsets = centre + places - up * np.arange(first, last + 1)[:, None]
        weights = taps[offsets.clip(-1, len(taps) - 1)]
        groups.append((phase, int(first) + lead, from_numpy(weights)))
    return _Polyphase(repeats * down, repeats * up, lead, groups)


def _low_pass(factor: int) -> NDArray[np.float64]:
    """A Kaiser-windowed sinc whose stop band starts at 1 / factor of the Nyquist frequency."""
    # Kaiser's formulas for the window's length and shape. An odd length centres it on a sample.
    length = math.ceil((_ATTENUATION_DB - 7.95) / (2.285 * math.pi * _TRANSITION / factor) + 1) | 1
    window = np.kaiser(length, 0.1102 * (_ATTENUATION_DB - 8.7))
    taps = window * np.sinc((np.arange(length) - length // 2) * (1 - _TRANSITION / 2) / factor)
    return np.asarray(taps / taps.sum())
