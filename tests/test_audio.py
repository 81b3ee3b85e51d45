"""Recordings against the standard library's writer, and signal processing against formulas."""

import math
import os
import struct
import wave

import numpy as np
import pytest
import soundfile
from scipy import signal

import emery
from emery import audio


def tone(hertz, rate, count):
    return np.sin(2 * np.pi * hertz * np.arange(count) / rate)


def noise(*shape):
    return np.random.default_rng(0).uniform(-0.9, 0.9, shape)


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@pytest.mark.parametrize("channels", [1, 2, 6])
def test_integer_samples_are_scaled(tmp_path, width, channels):
    scale = 2 ** (8 * width - 1)
    values = (noise(50, channels) * scale).astype("<i8")
    stored = values + 128 * (width == 1)  # Only 8-bit WAV is unsigned.
    with wave.open(str(tmp_path / "Ä.WAV"), "wb") as file:
        file.setparams((channels, width, 22050, 0, "NONE", ""))
        file.writeframes(stored.view("u1").reshape(-1, 8)[:, :width].tobytes())
    waveform, rate = audio.load(tmp_path / "Ä.WAV")
    assert (rate, waveform.dtype, waveform.is_contiguous()) == (22050, emery.float32, True)
    np.testing.assert_allclose(waveform, values.T / scale, atol=1e-7)


@pytest.mark.parametrize(
    ("kind", "subtype"),
    [("WAV", "FLOAT"), ("WAV", "DOUBLE"), ("FLAC", "PCM_24"), ("AIFF", "PCM_24")],
)
def test_formats_are_told_by_content(tmp_path, kind, subtype):
    samples = noise(600_000, 2)  # More than one block.
    soundfile.write(tmp_path / "sound.raw", samples, 48000, subtype, format=kind)
    np.testing.assert_allclose(audio.load(tmp_path / "sound.raw")[0], samples.T, atol=2e-7)


def test_load_mixes_and_resamples(tmp_path):
    left = tone(440, 44100, 44100)
    soundfile.write(tmp_path / "a.wav", np.stack([left, 0 * left], 1), 44100, "FLOAT")
    waveform, rate = audio.load(tmp_path / "a.wav", mono=True, rate=8000)
    assert (waveform.shape, rate) == ((1, 8000), 8000)
    np.testing.assert_allclose(waveform[0, 99:-99], tone(440, 8000, 8000)[99:-99] / 2, atol=1e-4)


def test_empty_recording(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros((0, 2)), 8000)
    with pytest.raises(ValueError, match=r"a\.wav .* no sound"):
        audio.load(tmp_path / "a.wav")


def test_mp3_has_no_seams_between_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(audio._files, "_BLOCK_SAMPLES", 5000)
    soundfile.write(tmp_path / "a.mp3", tone(130, 16000, 40_000) / 2, 16000)
    expected = soundfile.read(tmp_path / "a.mp3")[0]
    np.testing.assert_allclose(audio.load(tmp_path / "a.mp3")[0][0], expected, atol=1e-6)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.aiff", "a.ogg"])
@pytest.mark.parametrize("kept", [0, 0.001, 0.5])
def test_truncated_recording_is_named(tmp_path, name, kept):
    path = tmp_path / name
    soundfile.write(path, noise(90_000), 8000)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(ValueError, match=f"{name} is not a readable recording"):
        audio.load(path)


def test_headers_are_not_trusted(tmp_path):
    def patched(name, offset, replacement):
        soundfile.write(tmp_path / name, noise(100), 8000)
        with open(tmp_path / name, "r+b") as file:
            file.seek(offset)
            file.write(replacement)
        return tmp_path / name

    assert audio.load(patched("piped.wav", 40, b"\xff" * 4))[0].shape == (1, 100)
    assert audio.load(patched("piped.flac", 22, bytes(4)))[0].shape == (1, 100)
    with pytest.raises(ValueError, match=r"fast\.wav .* rate"):
        audio.load(patched("fast.wav", 24, struct.pack("<I", 2**31 - 1)), rate=8000)
    with pytest.raises(ValueError, match=r"long\.flac"):
        audio.load(patched("long.flac", 21, b"\xff" * 5))


def test_missing_and_non_finite_recordings(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"a\.wav"):
        audio.load(tmp_path / "a.wav")
    soundfile.write(tmp_path / "a.wav", [0, np.nan], 8000, "FLOAT")
    with pytest.raises(ValueError, match=r"a\.wav .* NaN"):
        audio.load(tmp_path / "a.wav")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("old", "new"), [(44100, 16000), (8000, 22050), (48000, 8000), (1000, 1001), (8000, 8000)]
)
def test_resampled_tones_are_the_tones_at_the_new_rate(old, new, dtype):
    pitches = np.array([0.02, 0.5, 0.9])[:, None, None] * min(old, new) / 2
    result = audio.resample(tone(pitches, old, 9001).astype(dtype), old, new).numpy()
    expected = tone(pitches, new, math.ceil(9001 * new / old))
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(result[..., 200:-200], expected[..., 200:-200], atol=1e-4)


@pytest.mark.parametrize(("up", "down"), [(1, 3), (2, 1), (160, 441), (33, 2), (3, 700)])
@pytest.mark.parametrize("time", [1, 37, 2000])
def test_resampling_is_scipys_with_the_same_filter(up, down, time):
    length, beta = signal.kaiserord(90, 0.1 / max(up, down))
    taps = signal.firwin(length | 1, 0.95 / max(up, down), window=("kaiser", beta))
    expected = signal.resample_poly(sound := noise(2, time), up, down, -1, taps)
    np.testing.assert_allclose(audio.resample(sound, down, up).numpy(), expected, atol=1e-12)


def test_nothing_aliases():
    pitches = np.linspace(8001, 22000, 40)[:, None]
    assert audio.resample(tone(pitches, 44100, 5000), 44100, 16000)[:, 99:-99].abs().max() < 1e-4


def log_mel_by_definition(samples, rate, n_fft, hop_length, n_mels, f_min, f_max):
    mels = np.linspace(*2595 * np.log10(1 + np.array([f_min, f_max]) / 700), n_mels + 2)
    edges = 700 * (10 ** (mels[:, None] / 2595) - 1)
    n, k = np.arange(n_fft), np.arange(n_fft // 2 + 1)
    rising = (k * rate / n_fft - edges[:-2]) / (edges[1:-1] - edges[:-2])
    falling = (edges[2:] - k * rate / n_fft) / (edges[2:] - edges[1:-1])
    transform = np.exp(-2j * np.pi * np.outer(k, n) / n_fft) * np.sin(np.pi * n / n_fft) ** 2
    at = n[:, None] - n_fft // 2 + np.arange(0, len(samples) + 1, hop_length)
    frames = np.where((at >= 0) & (at < len(samples)), samples.take(at, mode="clip"), 0)
    return np.log(np.minimum(rising, falling).clip(0) @ np.abs(transform @ frames) ** 2 + 1e-10)


@pytest.mark.kernels
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-3), (np.float64, 1e-9)])
@pytest.mark.parametrize(
    ("time", "rate", "settings"),
    [
        (30_000, 16000, (400, 160, 64, 0, 8000)),
        (1000, 8000, (255, 100, 20, 300, 3400)),
        (3000, 44100, (1102, 441, 20, 0, 22050)),
        (300, 8000, (101, 7, 5, 0, 4000)),
        (300, 8000, (64, 1000, 5, 0, 4000)),
        (7, 8000, (128, 300, 1, 0, 4000)),
    ],
)
def test_log_mel_matches_its_definition(time, rate, settings, dtype, tolerance):
    batch = noise(2, 2, time)
    options = dict(zip(["n_fft", "hop_length", "n_mels", "f_min", "f_max"], settings, strict=True))
    result = audio.log_mel_spectrogram(emery.tensor(batch.astype(dtype)), rate, **options).numpy()
    expected = [[log_mel_by_definition(clip, rate, **options) for clip in pair] for pair in batch]
    assert result.dtype == dtype
    np.testing.assert_allclose(result, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 44100, 192_000])
def test_defaults_suit_any_rate_and_silence(rate):
    result = audio.log_mel_spectrogram(np.zeros(rate), rate)
    np.testing.assert_allclose(result, np.full((64, 101), math.log(1e-10)))


def test_layouts_and_empty_batches():
    clips = noise(3, 500).astype(np.float32)
    odd = np.asfortranarray(clips[:, ::-1].astype(">f4"))[:, ::-1]
    odd.flags.writeable = False
    for function in (
        lambda x: audio.log_mel_spectrogram(x, 8000),
        lambda x: audio.resample(x, 8000, 3000),
    ):
        assert emery.equal(function(odd), function(clips))
        assert function(clips[:0]).shape == (0, *function(clips).shape[1:])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: audio.resample(np.zeros(9, np.int16), 2, 1), "floating point.*int16"),
        (lambda: audio.resample([0.0, np.nan], 2, 1), "NaN"),
        (lambda: audio.resample([0.0], 0, 1), "orig_freq"),
        (lambda: audio.resample(emery.zeros(9, requires_grad=True), 2, 1), "detach"),
        (lambda: audio.log_mel_spectrogram([0.0], 8000, f_max=5000), "f_max"),
        (lambda: audio.log_mel_spectrogram([0.0], 8000, n_mels=128), "lower n_mels"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()
