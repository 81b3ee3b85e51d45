"""Spectrograms and resampling. The peers get Emery's filters, so that the results agree."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload, normal, timed

BANDS = 64


def trial(
    make: Callable[..., Callable[[], Any]], rates: Any, library: str, inputs: Arrays
) -> Trial:
    call = make(import_module(library), inputs["sound"], *rates)
    return timed(call, lambda: np.asarray(call()))


def our_log_mel(emery: Any, sound: Any, rate: int) -> Callable[[], Any]:
    return partial(emery.audio.log_mel_spectrogram, sound, rate, n_mels=BANDS)


def torch_log_mel(torch: Any, sound: Any, rate: int) -> Callable[[], Any]:
    length, hop = round(0.025 * rate), round(0.01 * rate)
    bands = import_module("emery.audio._spectrogram")._mel_bands(rate, length, BANDS, 0, rate / 2)
    bands, sound = torch.tensor(bands).float(), torch.from_numpy(sound)
    window = torch.hann_window(length)

    def call() -> Any:
        spectra = sound.stft(length, hop, window=window, pad_mode="constant", return_complex=True)
        return (bands @ (spectra.real**2 + spectra.imag**2)).add_(1e-10).log_()

    return call


def our_resampling(emery: Any, sound: Any, old: int, new: int) -> Callable[[], Any]:
    return partial(emery.audio.resample, sound, old, new)


def ratio_and_taps(old: int, new: int) -> tuple[int, int, Any]:
    up, down = new // math.gcd(old, new), old // math.gcd(old, new)
    taps = import_module("emery.audio._resample")._low_pass(max(up, down))
    return up, down, taps.astype(np.float32)


def scipy_resampling(scipy: Any, sound: Any, old: int, new: int) -> Callable[[], Any]:
    up, down, taps = ratio_and_taps(old, new)
    return partial(scipy.signal.resample_poly, sound, up, down, -1, taps)


def torch_resampling(torch: Any, sound: Any, old: int, new: int) -> Callable[[], Any]:
    """A strided convolution with a channel for each phase. It needs whole periods."""
    up, down, taps = ratio_and_taps(old, new)
    lead = len(taps) // 2 // up
    offsets = down * np.arange(up)[:, None] - up * np.arange(-lead, lead + down) + len(taps) // 2
    weights = torch.from_numpy(np.append(up * taps, np.float32(0))[offsets.clip(-1, len(taps))])
    convolve = partial(torch.conv1d, torch.from_numpy(sound)[:, None], weights[:, None])
    return lambda: convolve(stride=down, padding=lead).transpose(1, 2).flatten(1)


def row(name: str, title: str, clips: int, seconds: float, *rates: int) -> Workload:
    ways = (
        {"emery": our_log_mel, "torch": torch_log_mel}
        if len(rates) == 1
        else {"emery": our_resampling, "torch": torch_resampling, "scipy": scipy_resampling}
    )
    return Workload(
        name,
        "sound",
        title,
        "2x",
        [Side(library, partial(trial, make, rates)) for library, make in ways.items()],
        lambda options: {"sound": normal(0, clips, round(seconds * rates[0]))},
        tolerance=1e-3,
        reports_memory=False,
    )


WORKLOADS = [
    row("mel-clip", "Log-mel, half a second at 16 kHz", 1, 0.5, 16_000),
    row("mel-batch", "Log-mel, 32 clips of 1 s at 16 kHz", 32, 1, 16_000),
    row("mel-long", "Log-mel, 30 s of stereo at 48 kHz", 2, 30, 48_000),
    row("resample-clip", "Resampling half a second from 8 to 16 kHz", 1, 0.5, 8000, 16_000),
    row("resample-cd", "Resampling 10 s of stereo from 44.1 to 16 kHz", 2, 10, 44_100, 16_000),
    row("resample-batch", "Resampling 32 clips of 1 s from 48 to 16 kHz", 32, 1, 48_000, 16_000),
]
