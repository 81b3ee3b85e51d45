"""Ways to fill a weight in place. Each returns its tensor and records no history."""

from __future__ import annotations

import math

from emery import _core
from emery._core import Generator, Tensor
from emery._types import dtype

_GAINS = {
    **dict.fromkeys(("linear", "sigmoid"), 1.0),
    **{f"{kind}{axes}d": 1.0 for kind in ("conv", "conv_transpose") for axes in (1, 2, 3)},
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's deviation that offsets `nonlinearity`; `param` is a leaky slope.

    >>> round(emery.nn.init.calculate_gain("relu"), 4)
    1.4142
    """
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise ValueError(f"calculate_gain: needs one of {known}, but got {nonlinearity!r}")
    if isinstance(param, bool) or not isinstance(param, float | int | None):
        raise ValueError(f"calculate_gain: the negative slope must be a number, but is {param!r}")
    return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(
            f"init: fan-in and fan-out need at least 2 dimensions, but got {tuple(tensor.shape)}"
        )
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fills with `val`."""
    tensor.detach().fill_(val)
    return tensor


def zeros_(tensor: Tensor) -> Tensor:
    """Fills with zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fills with ones."""
    return constant_(tensor, 1)


def eye_(tensor: Tensor) -> Tensor:
    """Fills a matrix with the identity."""
    if tensor.ndim != 2:
        raise ValueError(f"eye_: needs a matrix, but got the shape {tuple(tensor.shape)}")
    zeros_(tensor).detach().diagonal().fill_(1)
    return tensor


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws uniformly from `a` to `b`."""
    tensor.detach().uniform_(a, b, generator=generator)
    return tensor


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws from a normal distribution."""
    tensor.detach().normal_(mean, std, generator=generator)
    return tensor


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draws from the part of a normal distribution that lies between the values `a` and `b`."""
    if not (a < b and 0 < std < math.inf and math.isfinite(mean)):
        raise ValueError(
            f"trunc_normal_: needs a < b and a finite mean and positive std, but got "
            f"a={a}, b={b}, mean={mean} and std={std}"
        )
    low, high = (a - mean) / std, (b - mean) / std
    if high < 0:
        low, high, std = -high, -low, -std
    values = _core.empty(0, dtype=dtype.float64)
    while (missing := tensor.numel() - len(values)) > 0:
        drawn = _truncated_draws(_core.empty(missing, dtype=dtype.float64), low, high, generator)
        values = _core.cat([values, drawn])
    tensor.detach().copy_((values * std + mean).clamp(a, b).view(tensor.shape))
    return tensor


def _truncated_draws(draws: Tensor, low: float, high: float, generator: Generator | None) -> Tensor:
    """One round of rejection sampling, which keeps a fair share of `draws` for any `high >= 0`."""
    peak = max(low, 0.0)
    if (high - peak) * (high + peak) < 2 and low > -2:  # The density is nearly flat.
        draws.uniform_(low, high, generator=generator)
        log_chance = (peak - draws) * (peak + draws) / 2
    elif low > 0:  # A tail, which an exponential distribution covers.
        rate = (low + math.hypot(low, 2)) / 2
        draws = low - (1 - draws.uniform_(generator=generator)).log() / rate
        log_chance = (draws - rate).square() / -2
    else:
        log_chance = _core.zeros_like(draws.normal_(generator=generator))
    lucky = _core.rand_like(draws, generator=generator) < log_chance.exp()
    return draws[lucky & (draws >= low) & (draws <= high)]


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std
    return uniform_(tensor, -bound, bound, generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws uniformly, with the variance 2 gain^2 / (fan_in + fan_out)."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draws normally, with the variance 2 gain^2 / (fan_in + fan_out)."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    fans = dict(zip(("fan_in", "fan_out"), _calculate_fan_in_and_fan_out(tensor), strict=True))
    if mode.lower() not in fans:
        raise ValueError(f"init: mode must be 'fan_in' or 'fan_out', but is {mode!r}")
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fans[mode.lower()], 1))


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draws uniformly, with the variance gain^2 / fan; `a` is the slope of a leaky ReLU."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draws normally, with the variance gain^2 / fan; `a` is the slope of a leaky ReLU."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Fills with `gain` times orthonormal rows or columns. Later dimensions count as one.

    >>> weight = emery.nn.init.orthogonal_(emery.empty(2, 5))
    >>> emery.allclose(weight @ weight.T, emery.tensor([[1.0, 0.0], [0.0, 1.0]]), atol=1e-6)
    True
    """
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_: needs at least 2 dimensions, but got {tuple(tensor.shape)}")
    rows, columns = len(tensor), math.prod(tensor.shape[1:])
    tall = _core.randn(
        max(rows, columns), min(rows, columns), generator=generator, dtype=dtype.float64
    )
    q, r = _core.linalg_qr(tall if tensor.dtype is dtype.float64 else tall.float(), True)
    # A positive diagonal in R makes Q uniform over the orthogonal matrices.
    basis = q.mul_(gain).mul_(_core.where(r.diagonal() < 0, -1, 1))
    tensor.detach().copy_((basis if rows > columns else basis.T).reshape(tensor.shape))
    return tensor


def _reset_affine(weight: Tensor, bias: Tensor | None) -> None:
    """The default of linear and convolutional layers: uniform within 1 / sqrt(fan_in)."""
    fan_in, _ = _calculate_fan_in_and_fan_out(weight)
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    uniform_(weight, -bound, bound)
    if bias is not None:
        uniform_(bias, -bound, bound)
