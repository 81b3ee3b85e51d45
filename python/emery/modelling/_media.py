"""Reads images and recordings as pictures of one shape, and texts as strings."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from emery import audio
from emery.modelling._listing import first_few
from emery.nn import functional as F
from emery.vision._pillow import pillow
from emery.vision.datasets.folder import load_rgb

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

BANDS, FRAMES = 32, 64
LOWEST_RATE, HIGHEST_RATE = 8_000, 16_000  # Speech and most everyday sounds lie below 8 kHz.

_FILES_SAMPLED = 100
_SHORTEST_SIDE, _LONGEST_SIDE = 8, 64
_MANY_IMAGES = 20_000  # Beyond this the longest side is halved, which bounds time and memory.
_REDUCING_GAP = 3  # Cheap ways to shrink stop at this many times the final size, and so go unseen.
_NOISE_FLOOR = 1e-4  # Of the power in a band, once the loudest sample is 1.


def choose_image_shape(paths: Sequence[str]) -> tuple[int, int, int]:
    """(channels, height, width): the median size of a sample, whose large images are shrunk."""
    longest = _LONGEST_SIDE // 2 if len(paths) > _MANY_IMAGES else _LONGEST_SIDE

    def measure(path: str) -> tuple[bool, float, float]:
        image = _upright(path, _REDUCING_GAP * longest)
        red, green, blue = (band.tobytes() for band in image.split())
        shrink = min(1, longest / max(image.size))
        return red == green == blue, image.height * shrink, image.width * shrink

    grey, heights, widths = zip(*read_each(measure, _sample(paths)), strict=True)
    sides = statistics.median_low(heights), statistics.median_low(widths)
    height, width = (max(round(side), _SHORTEST_SIDE) for side in sides)
    return 1 if all(grey) else 3, height, width


def choose_rate(paths: Sequence[str]) -> int:
    """The lowest rate in a sample, so that no recording stands out by its empty upper bands."""
    rates = read_each(lambda path: audio.load(path)[1], _sample(paths))
    return min(max(min(rates), LOWEST_RATE), HIGHEST_RATE)


def read_image(path: str, shape: Sequence[int]) -> NDArray[np.uint8]:
    """The whole image, stretched to `shape`, (channels, height, width)."""
    channels, height, width = shape
    image = _upright(path, _REDUCING_GAP * max(height, width))
    image = image.resize((width, height), pillow().Resampling.BILINEAR, reducing_gap=_REDUCING_GAP)
    return np.atleast_3d(image.convert("L") if channels == 1 else image).transpose(2, 0, 1)


def read_recording(path: str, rate: int) -> NDArray[np.float32]:
    """A log-mel picture (1, BANDS, FRAMES) of the sound, whatever its loudness and duration."""
    waveform, _ = audio.load(path, mono=True, rate=rate)
    waveform = waveform / (waveform.abs().max().item() or 1)
    picture = audio.log_mel_spectrogram(waveform, rate, n_mels=BANDS, eps=_NOISE_FLOOR)
    if picture.shape[-1] > FRAMES:  # Interpolation would step over the short sounds in a long clip.
        picture = F.adaptive_avg_pool2d(picture, (BANDS, FRAMES))
    else:
        picture = F.interpolate(picture, FRAMES, mode="linear")
    return (picture - picture.mean()).numpy()


def read_text(path: str, encoding: str) -> str:
    """The file's words, with single spaces between them."""
    try:
        text = Path(path).read_text(encoding)
    except UnicodeError as error:
        cause = str(error)
    else:
        if "\0" not in text:
            return " ".join(text.split())
        cause = "it holds null bytes"
    raise ValueError(f"{path} is not {encoding} text ({cause}), so name its --encoding")


def read_each(read: Callable[[str], T], paths: Sequence[str]) -> list[T]:
    """Read every file before complaining, so that one message covers all the bad ones."""
    results, failures = [], []
    for path in paths:
        try:
            results.append(read(path))
        except (OSError, ValueError) as error:
            failures.append(str(error).removeprefix("ImageFolder: ").removeprefix("audio.load: "))
    if failures:
        raise ValueError(f"some files cannot be read: {first_few(failures, '; ')}")
    return results


def _upright(path: str, least_side: int) -> Any:
    """Cameras store a photograph as the sensor saw it, with a tag that says how to turn it."""
    image = load_rgb(path, least_side)
    from PIL import ImageOps

    ImageOps.exif_transpose(image, in_place=True)
    return image


def _sample(paths: Sequence[str]) -> Sequence[str]:
    return paths[:: -(-len(paths) // _FILES_SAMPLED)]
