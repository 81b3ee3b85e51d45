"""What all distributions share."""

from __future__ import annotations

from collections.abc import Sequence

from emery import _core
from emery._core import Tensor
from emery._ops.shapes import broadcast_tensors
from emery._types import Size
from emery.autograd.grad_mode import no_grad


class Distribution:
    """A batch of distributions. A sample has the shape sample_shape + batch_shape + event_shape."""

    has_rsample = False
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        Distribution._validate_args = value

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """A sample through which gradients reach the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no differentiable sample")

    def log_prob(self, value: Tensor) -> Tensor:
        raise NotImplementedError

    def entropy(self) -> Tensor:
        raise NotImplementedError

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def _require(self, holds: Tensor, rule: str) -> None:
        if not holds.all():
            raise ValueError(
                f"{type(self).__name__}: {rule}, "
                f"but {int((~holds).sum())} of {holds.numel()} values break that rule"
            )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(batch_shape={tuple(self.batch_shape)})"


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Tensors of one shape. Numbers take the dtype of the first tensor."""
    dtype = next((x.dtype for x in values if isinstance(x, Tensor)), _core.get_default_dtype())
    return broadcast_tensors(
        *[x if isinstance(x, Tensor) else _core.tensor(x, dtype=dtype) for x in values]
    )


def one_of(name: str, probs: Tensor | float | None, logits: Tensor | float | None) -> Tensor:
    given = probs if logits is None else logits
    if given is None or (probs is not None and logits is not None):
        raise ValueError(f"{name}: give either probs or logits, but not both")
    return given if isinstance(given, Tensor) else broadcast_all(given)[0]
