"""Decodes sound files through libsndfile."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._core import Tensor, all_finite, cat, from_numpy
from emery._lazy import import_optional
from emery._parameters import BOOLEAN, NONE, check_argument
from emery.audio._resample import resample
from emery.audio._waveforms import RATE

if TYPE_CHECKING:
    from numpy.typing import NDArray

_BLOCK_SAMPLES = 1 << 20
_FEWEST_FRAMES = 1 << 10  # In a block, should the header promise too little.

# libsndfile reads what there is of a WAV, AIFF or Ogg file, and mentions the rest only in its log.
_SHORTFALL = re.compile(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", re.MULTILINE)
_CUT_OGG_PAGE = ("lacks an end-of-stream bit", "Junk after the last page")
# A program that writes to a pipe cannot know the size, and puts about 2 or 4 GB in the header.
_UNKNOWN_BYTES = 0x7F00_0000
_UNKNOWN_FRAMES = 2**63 - 1


def load(
    path: str | os.PathLike[str], *, mono: bool = False, rate: int | None = None
) -> tuple[Tensor, int]:
    """Read a recording as a float32 tensor (channels, time), and its samples per second.

    WAV, FLAC, Ogg, MP3 and libsndfile's other formats are told by content. Integer samples are
    scaled to [-1, 1]. `mono` averages the channels into one, and `rate` resamples to that rate.

    >>> waveform, rate = load("speech.flac", mono=True, rate=16000)  # doctest: +SKIP
    """
    check_argument("audio.load", "mono", mono, BOOLEAN)
    check_argument("audio.load", "rate", rate, NONE | RATE)
    soundfile = import_optional("soundfile", "audio.load")
    # Python opens the file, since libsndfile calls a missing one a "system error".
    with open(path, "rb") as file:
        try:
            with soundfile.SoundFile(os.dup(file.fileno())) as sound:
                samples, recorded_rate = _decode(sound), sound.samplerate
        except (soundfile.LibsndfileError, ValueError) as error:
            cause = getattr(error, "error_string", error)
            raise ValueError(f"audio.load: {path} is not a readable recording: {cause}") from None
    if mono and len(samples) > 1:
        samples = samples.mean(axis=0, keepdims=True)
    if rate is None:
        return from_numpy(samples), recorded_rate
    return resample(samples, recorded_rate, rate), rate


def _decode(sound: Any) -> NDArray[np.float32]:
    if not RATE.accepts(sound.samplerate):
        raise ValueError(f"its rate must be {RATE.description}, but is {sound.samplerate}")
    log = sound.extra_info
    for promised, present in _SHORTFALL.findall(log) if "should be" in log else ():
        if int(present) < int(promised) < _UNKNOWN_BYTES:
            raise ValueError(f"it is truncated, with {present} of {promised} bytes of sound")
    if all(sign in log for sign in _CUT_OGG_PAGE):
        raise ValueError("it is truncated, in the middle of an Ogg page")

    # Otherwise soundfile seeks after each read, which garbles MP3 and fails on piped FLAC.
    sound.seekable = lambda: False
    # Memory grows with what arrives, so a header cannot make us allocate what it claims.
    blocks: list[Tensor] = []
    frames = min(_BLOCK_SAMPLES // sound.channels, max(sound.frames + 1, _FEWEST_FRAMES))
    while not blocks or blocks[-1].shape[1] == frames:
        blocks.append(from_numpy(sound.read(frames, "float32", always_2d=True).T))
    samples = cat(blocks, 1).contiguous().numpy()
    if samples.shape[1] < sound.frames < _UNKNOWN_FRAMES and sound.format == "FLAC":
        raise ValueError(f"it is truncated, with {samples.shape[1]} of {sound.frames} samples")
    if not samples.size:  # A recorder that dies leaves a header that says so, whatever follows.
        raise ValueError("it holds no sound, or its header was never completed")
    if not all_finite(samples):
        raise ValueError("it holds NaN or infinity")
    return samples
