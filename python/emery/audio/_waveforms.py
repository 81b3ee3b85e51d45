"""What every function on sound asks of its input."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._core import Tensor
from emery._inputs import check_array
from emery._parameters import integer

if TYPE_CHECKING:
    from numpy.typing import NDArray

# The highest rate that converters offer. It also bounds the length of a resampling filter.
RATE = integer(1, 768_000)


def check_waveform(who: str, waveform: Any) -> NDArray[Any]:
    """Return `waveform` (..., time) as an array of finite float32 or float64 samples."""
    if isinstance(waveform, Tensor) and waveform.requires_grad:
        raise ValueError(f"{who}: no gradient flows through this function; pass waveform.detach()")
    samples = np.asarray(waveform)
    if samples.dtype.kind != "f" or samples.ndim == 0:
        raise ValueError(
            f"{who}: the waveform must be floating point, of shape (..., time), "
            f"but is {samples.dtype} of shape {samples.shape}"
        )
    return check_array(who, samples, "the waveform")
