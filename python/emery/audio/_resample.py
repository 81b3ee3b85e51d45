"""Changes the rate of sound with a polyphase filter."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING

import numpy as np

from emery._core import Tensor, from_numpy
from emery._memory import check_fits
from emery._parameters import check_argument
from emery.audio._waveforms import RATE, check_waveform

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

# SciPy's own filter is only 6 dB down at the Nyquist frequency, so what lies just above aliases.
_TRANSITION = 0.1
_ATTENUATION_DB = 90


def resample(waveform: Tensor | ArrayLike, orig_freq: int, new_freq: int) -> Tensor:
    """Convert `waveform` (..., time) from `orig_freq` to `new_freq` samples per second.

    The result has ceil(time * new_freq / orig_freq) samples and no delay. Frequencies up to 90% of
    half the lower rate are kept, and those above half of it are removed.

    >>> resample(emery.zeros(2, 44100), 44100, 16000).shape
    emery.Size([2, 16000])
    """
    from scipy.signal import resample_poly

    check_argument("resample", "orig_freq", orig_freq, RATE)
    check_argument("resample", "new_freq", new_freq, RATE)
    samples = check_waveform("resample", waveform)
    common = math.gcd(orig_freq, new_freq)
    up, down = int(new_freq) // common, int(orig_freq) // common
    check_fits("resample", f"the sound at {new_freq} Hz", samples.nbytes * up // down)
    taps = _low_pass(max(up, down)).astype(samples.dtype)
    return from_numpy(np.ascontiguousarray(resample_poly(samples, up, down, -1, taps)))


@functools.lru_cache(maxsize=4)
def _low_pass(factor: int) -> NDArray[np.float64]:
    """A Kaiser-windowed sinc whose stop band starts at 1 / factor of the Nyquist frequency."""
    from scipy.signal import firwin, kaiserord

    length, beta = kaiserord(_ATTENUATION_DB, _TRANSITION / factor)
    # An odd length puts the centre on a sample.
    return np.asarray(firwin(length | 1, (1 - _TRANSITION / 2) / factor, window=("kaiser", beta)))
