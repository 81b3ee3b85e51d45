"""Factories and random draws that are composed from native ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from emery import _core
from emery._core import Generator, Tensor
from emery._ops.shapes import broadcast_shapes
from emery._tensor.attach import method
from emery._types import dtype as DType

__all__ = ["bernoulli", "eye", "logspace", "multinomial", "normal", "randint_like"]


def logspace(
    start: float,
    end: float,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """`base` to the power of `linspace(start, end, steps)`."""
    powers = base ** _core.linspace(start, end, steps, dtype=DType.float64, device=device)
    return _core.cast(powers, dtype or _core.get_default_dtype()).requires_grad_(requires_grad)


def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: DType | None = None,
    device: Any = None,
    requires_grad: bool = False,
) -> Tensor:
    """An n x m matrix with ones on its diagonal."""
    matrix = _core.zeros(n, n if m is None else m, dtype=dtype, device=device)
    matrix.diagonal().fill_(1)
    return matrix.requires_grad_(requires_grad)


def randint_like(input: Tensor, low: int = 0, high: int | None = None, **options: Any) -> Tensor:
    """`randint` with the input's shape and dtype."""
    generator = options.pop("generator", None)
    return _core.empty_like(input, **options).random_(low, high, generator=generator)


def normal(
    mean: Tensor | float = 0.0,
    std: Tensor | float = 1.0,
    size: Sequence[int] | None = None,
    *,
    generator: Generator | None = None,
    **options: Any,
) -> Tensor:
    """Normal draws: `size` of them from two numbers, or one for each element of the tensors."""
    tensors = [x for x in (mean, std) if isinstance(x, Tensor)]
    if not tensors:
        if size is None:
            raise TypeError("normal: size is needed when mean and std are both numbers")
        requires_grad = options.pop("requires_grad", False)
        return (
            _core.empty(size, **options)
            .normal_(float(mean), float(std), generator=generator)
            .requires_grad_(requires_grad)
        )
    if not (_core.ge(std, 0).all() if isinstance(std, Tensor) else std >= 0):
        raise RuntimeError("normal: std cannot be negative or NaN")
    noise = _core.randn(
        broadcast_shapes(*(x.shape for x in tensors)), generator=generator, dtype=tensors[0].dtype
    )
    return noise.mul_(std).add_(mean).detach()


@method
def bernoulli_(
    self: Tensor, p: Tensor | float = 0.5, *, generator: Generator | None = None
) -> Tensor:
    """Fills with 1 at probability `p`, and otherwise with 0."""
    if isinstance(p, Tensor):
        valid = p.numel() == 0 or (p.amin().item() >= 0 and p.amax().item() <= 1)
    else:
        valid = 0 <= p <= 1
    if not valid:
        raise RuntimeError("bernoulli: probabilities must be from 0 to 1")
    return self.copy_(_core.rand(self.shape, generator=generator, dtype=DType.float32) < p)


@method
def bernoulli(
    input: Tensor, p: float | None = None, *, generator: Generator | None = None
) -> Tensor:
    """For each element, 1 with that probability (or with `p`), and otherwise 0."""
    return bernoulli_(_core.empty_like(input), input if p is None else p, generator=generator)


@method
def exponential_(self: Tensor, lambd: float = 1.0, *, generator: Generator | None = None) -> Tensor:
    """Fills with positive exponential draws of rate `lambd`."""
    if lambd <= 0:
        raise RuntimeError(f"exponential_: lambd must be positive, but is {lambd}")
    uniform = _core.empty(self.shape, dtype=DType.float64).uniform_(
        2.0**-53, 1, generator=generator
    )
    return self.copy_(uniform.log_().div_(-lambd))


@method
def multinomial(
    input: Tensor,
    num_samples: int,
    replacement: bool = False,
    *,
    generator: Generator | None = None,
) -> Tensor:
    """Indices drawn in proportion to the non-negative weights of a vector, or of each row.

    >>> emery.tensor([0.0, 5.0, 0.0]).multinomial(2, replacement=True)
    tensor([1, 1])
    """
    if replacement or num_samples == 1:
        return _core.draw_categories(input, num_samples, generator)
    _core.draw_categories(input, min(num_samples, 1), generator)  # Checks the weights.
    if num_samples > input.size(-1):
        raise RuntimeError(
            f"multinomial: cannot draw {num_samples} of {input.size(-1)} categories without "
            "replacement"
        )
    # Each category waits an exponential time at its own rate, and the first to arrive are drawn.
    waits = exponential_(_core.empty(input.shape, dtype=DType.float64), generator=generator)
    return _core.top_positions(input.detach() / waits, num_samples, -1, True)
