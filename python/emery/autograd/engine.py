"""Running the backward pass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

from emery import _core
from emery._core import Tensor

Tensors: TypeAlias = Tensor | Iterable[Tensor]
Seeds: TypeAlias = Tensor | Iterable[Tensor | None] | None


def _listed(tensors: Any, count: int = 0) -> list[Any]:
    if tensors is None:
        return [None] * count
    return [tensors] if isinstance(tensors, Tensor) else list(tensors)


def backward(
    tensors: Tensors,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Tensors | None = None,
) -> None:
    """Adds the gradients of `tensors` to the `grad` of every leaf, or of `inputs` only."""
    roots = _listed(tensors)
    retain = create_graph if retain_graph is None else retain_graph
    _core.run_backward(
        roots, _listed(grad_tensors, len(roots)), _listed(inputs), retain, create_graph
    )


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    *,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradients of `outputs` with respect to `inputs`, leaving every `grad` as it is.

    With `create_graph` they can be differentiated again. An input that no output depends on is an
    error, or gets None with `allow_unused`, or zeros with `materialize_grads`.

    >>> x = emery.tensor(3.0, requires_grad=True)
    >>> (slope,) = emery.autograd.grad(x**3, x, create_graph=True)
    >>> emery.autograd.grad(slope, x)
    (tensor(18.),)
    """
    roots, targets = _listed(outputs), _listed(inputs)
    retain = create_graph if retain_graph is None else retain_graph
    grads = _core.gradients(roots, _listed(grad_outputs, len(roots)), targets, retain, create_graph)
    unused = [position for position, gradient in enumerate(grads) if gradient is None]
    if unused and materialize_grads:
        return tuple(
            _core.zeros_like(x) if g is None else g for x, g in zip(targets, grads, strict=True)
        )
    if unused and not allow_unused:
        raise RuntimeError(
            f"grad: input {unused[0]} appears to not have been used in the graph; "
            "pass allow_unused=True if that is intended"
        )
    return grads


# Programs also reach the gradient as `_grad`, and drop it with `del`.
_gradient = vars(Tensor)["grad"].deleter(lambda self: setattr(self, "grad", None))
for _name in ("grad", "_grad"):
    setattr(Tensor, _name, _gradient)
