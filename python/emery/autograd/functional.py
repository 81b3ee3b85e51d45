"""Whole matrices of derivatives, at one backward pass for each row."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from emery import _core
from emery._core import Tensor
from emery.autograd.engine import grad
from emery.autograd.grad_mode import enable_grad

__all__ = ["hessian", "jacobian"]

Tensors = Tensor | tuple[Tensor, ...]


def _as_tuple(tensors: Tensors) -> tuple[Tensor, ...]:
    return tensors if isinstance(tensors, tuple) else (tensors,)


def _blocks(output: Tensor, inputs: list[Tensor], create_graph: bool) -> tuple[Tensor, ...]:
    if not (output.requires_grad and output.numel()):
        return tuple(x.new_zeros(output.shape + x.shape) for x in inputs)
    flat = output.flatten()
    rows = [
        grad(flat[i], inputs, None, True, create_graph, materialize_grads=True)
        for i in range(len(flat))
    ]
    return tuple(
        _core.stack(block).view(output.shape + block[0].shape) for block in zip(*rows, strict=True)
    )


@enable_grad()
def jacobian(
    func: Callable[..., Tensors],
    inputs: Tensors,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
) -> Any:
    """The derivatives of `func(*inputs)`, shaped output.shape + input.shape.

    Tuples of outputs or inputs give tuples, with the outputs outermost.

    >>> jacobian(lambda x: x**2, emery.tensor([1.0, 3.0]))
    tensor([[2., 0.],
            [0., 6.]])
    """
    variables = [
        x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
        for x in _as_tuple(inputs)
    ]
    outputs = func(*variables)
    rows = (_blocks(y, variables, create_graph) for y in _as_tuple(outputs))
    results = tuple(row if isinstance(inputs, tuple) else row[0] for row in rows)
    return results if isinstance(outputs, tuple) else results[0]


def hessian(
    func: Callable[..., Tensor],
    inputs: Tensors,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
) -> Any:
    """The second derivatives of a function that returns one number."""

    def scalar(*variables: Tensor) -> Tensor:
        return func(*variables).view(())

    def slopes(*variables: Tensor) -> Any:
        return jacobian(scalar, variables if isinstance(inputs, tuple) else variables[0], True)

    return jacobian(slopes, inputs, create_graph)
