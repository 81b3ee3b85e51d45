"""Einstein summation, as a sequence of batched matrix products."""

from __future__ import annotations

import functools
import math
import re
from typing import Any

from emery._core import Tensor

__all__ = ["einsum"]

_TERM = re.compile(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*")
_ELLIPSIS_LABELS = "0123456789#$"


def einsum(equation: str, *operands: Any) -> Tensor:
    """Multiplies the operands and sums over the labels that the output leaves out.

    Operands are contracted from left to right.

    >>> emery.einsum("ij,j->i", emery.ones(2, 3), emery.ones(3))
    tensor([3., 3.])
    """
    tensors = (
        operands[0] if len(operands) == 1 and isinstance(operands[0], tuple | list) else operands
    )
    terms, output = _parse(equation, tuple(x.ndim for x in tensors))
    result, labels = _without_repeats(tensors[0], terms[0])
    for position in range(1, len(terms)):
        needed = output + "".join(terms[position + 1 :])
        result, labels = _contract(
            result, labels, *_without_repeats(tensors[position], terms[position]), needed
        )
    result, labels = _summed(result, labels, output)
    return _arranged(result, labels, output)


@functools.lru_cache(maxsize=256)
def _parse(equation: str, ranks: tuple[int, ...]) -> tuple[list[str], str]:
    """A label for each dimension of each operand, and of the output."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    written = left.split(",")
    if len(written) != len(ranks) or not all(map(_TERM.fullmatch, [*written, output])):
        raise RuntimeError(f"einsum: {equation!r} is not an equation for {len(ranks)} operands")
    terms, widest = [], ""
    for term, rank in zip(written, ranks, strict=True):
        hidden = _ELLIPSIS_LABELS[: max(rank - len(term) + 3, 0)][::-1] if "..." in term else ""
        terms.append(term.replace("...", hidden))
        widest = max(widest, hidden, key=len)
        if len(terms[-1]) != rank:
            raise RuntimeError(
                f"einsum: the subscripts {term!r} do not fit an operand with {rank} dimensions"
            )
    if not arrow:
        output = "..." + "".join(
            sorted(label for label in left if label.isalpha() and left.count(label) == 1)
        )
    output = output.replace("...", widest)
    if len(set(output)) != len(output) or not set(output) <= set("".join(terms)):
        raise RuntimeError(
            f"einsum: each output label of {equation!r} must appear once, and in an operand"
        )
    return terms, output


def _without_repeats(x: Tensor, labels: str) -> tuple[Tensor, str]:
    while len(set(labels)) < len(labels):
        label = next(label for label in labels if labels.count(label) > 1)
        first, last = labels.index(label), labels.rindex(label)
        if x.size(first) != x.size(last):
            raise RuntimeError(
                f"einsum: the label {label!r} has two sizes in an operand of shape {tuple(x.shape)}"
            )
        x = x.diagonal(0, first, last)
        labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    return x, labels


@functools.lru_cache(maxsize=256)
def _dropped(labels: str, kept: str) -> tuple[tuple[int, ...], str]:
    """The dimensions whose labels are not kept, and the labels of the others."""
    dims = tuple(dim for dim, label in enumerate(labels) if label not in kept)
    return dims, "".join(label for label in labels if label in kept)


def _summed(x: Tensor, labels: str, kept: str) -> tuple[Tensor, str]:
    dims, remaining = _dropped(labels, kept)
    return x.sum(dims, dtype=x.dtype) if dims else x, remaining


def _arranged(x: Tensor, labels: str, order: str) -> Tensor:
    return x if labels == order else x.permute([labels.index(label) for label in order])


@functools.lru_cache(maxsize=256)
def _roles(left: str, right: str, needed: str) -> tuple[str, str, str, str]:
    """The labels of the batch, the rows, the sum and the columns of a product."""
    return (
        "".join(label for label in left if label in right and label in needed),
        "".join(label for label in left if label not in right),
        "".join(label for label in left if label in right and label not in needed),
        "".join(label for label in right if label not in left),
    )


def _contract(a: Tensor, left: str, b: Tensor, right: str, needed: str) -> tuple[Tensor, str]:
    sizes = dict(zip(left, a.shape, strict=True))
    for label, size in zip(right, b.shape, strict=True):
        known = sizes.setdefault(label, size)
        if known == size:
            continue
        # An operand that would be broadcast along a label does without it.
        if known == 1:
            a, left, sizes[label] = a.squeeze(left.index(label)), left.replace(label, ""), size
        elif size == 1:
            b, right = b.squeeze(right.index(label)), right.replace(label, "")
        else:
            raise RuntimeError(f"einsum: the label {label!r} has the sizes {known} and {size}")
    a, left = _summed(a, left, needed + right)
    b, right = _summed(b, right, needed + left)
    batch, rows, inner, columns = _roles(left, right, needed)
    labels = batch + rows + columns
    a, b = _arranged(a, left, batch + rows + inner), _arranged(b, right, batch + inner + columns)
    if not (rows or columns) and (batch or not inner):
        return _summed(a * b, batch + inner, batch)
    batch_shape = [sizes[label] for label in batch]
    m, k, n = (math.prod(map(sizes.__getitem__, group)) for group in (rows, inner, columns))
    a, b = a.reshape(*batch_shape, m, k), b.reshape(*batch_shape, k, n)
    return (a @ b if inner else a * b).view([sizes[label] for label in labels]), labels
