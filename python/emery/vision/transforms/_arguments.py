"""The forms that the transforms' arguments can take, checked and made uniform."""

import enum
import math
from collections.abc import Sequence
from operator import index
from typing import Any

Size = int | Sequence[int]
Fill = float | Sequence[float] | None
Colour = tuple[float, ...]
Margins = tuple[int, int, int, int]  # Left, top, right, bottom.


class InterpolationMode(enum.Enum):
    """How values between pixels are found. BOX, HAMMING and LANCZOS resize only Pillow images."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation = InterpolationMode | int

# In the order of Pillow's numbers for them.
PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")


def as_interpolation(who: str, mode: Interpolation) -> InterpolationMode:
    if isinstance(mode, InterpolationMode):
        return mode
    if isinstance(mode, int) and 0 <= mode < len(PILLOW_FILTERS):
        return InterpolationMode(PILLOW_FILTERS[mode])
    raise TypeError(
        f"{who}: interpolation must be an InterpolationMode or a Pillow filter, but is {mode!r}"
    )


def integers(who: str, name: str, value: Any, lengths: tuple[int, ...]) -> list[int]:
    try:
        values = [index(each) for each in (value if isinstance(value, Sequence) else [value])]
    except TypeError:
        raise TypeError(f"{who}: {name} must be one or more integers, but is {value!r}") from None
    if len(values) not in lengths:
        counts = " or ".join(map(str, lengths))
        raise ValueError(f"{who}: {name} must have {counts} values, but is {value!r}")
    return values


def as_sides(who: str, size: Size) -> list[int]:
    """One length, or a height and a width."""
    sides = integers(who, "size", size, (1, 2))
    if min(sides) <= 0:
        raise ValueError(f"{who}: size must be positive, but is {size!r}")
    return sides


def as_size(who: str, size: Size | float) -> tuple[int, int]:
    sides = as_sides(who, int(size) if isinstance(size, float) else size)
    return sides[0], sides[-1]


def as_margins(who: str, padding: Size, mode: str) -> Margins:
    if mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError(
            f"{who}: padding_mode must be 'constant', 'edge', 'reflect' or 'symmetric', "
            f"but is {mode!r}"
        )
    left, top, right, bottom = (integers(who, "padding", padding, (1, 2, 4)) * 4)[:4]
    return left, top, right, bottom


def as_colour(who: str, fill: Fill, channels: int) -> Colour:
    """A value for each channel."""
    values: Any = fill if isinstance(fill, Sequence) else (fill or 0,)
    if isinstance(fill, str) or len(values) not in (1, channels):
        raise ValueError(
            f"{who}: fill must be a number, or one for each of {channels} channels, but is {fill!r}"
        )
    return tuple(values) * (channels // len(values))


def as_range(who: str, name: str, bounds: Sequence[float]) -> tuple[float, float]:
    if not (isinstance(bounds, Sequence) and len(bounds) == 2 and all(map(math.isfinite, bounds))):
        raise ValueError(f"{who}: {name} must be two finite numbers, but is {bounds!r}")
    return bounds[0], bounds[1]
