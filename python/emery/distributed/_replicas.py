"""Keeps the ranks' copies of a model alike."""

from __future__ import annotations

from collections.abc import Iterable

import emery
from emery import Tensor
from emery.distributed._collectives import copy_from_rank, reduce_tensor
from emery.distributed._world import ProcessGroup

# Larger tensors are sent from where they lie; smaller ones are worth packing into one message.
_PACKED_BYTES = 256 << 10


def copy_from_first(world: ProcessGroup, purpose: str, tensors: Iterable[Tensor]) -> None:
    """Give every rank the values of rank 0, unseen by any backward pass that is still to come."""
    world.meet(purpose)
    for alike in _by_dtype(tensor.data for tensor in tensors):
        small = []
        for tensor in alike:
            if tensor.nbytes > _PACKED_BYTES:
                copy_from_rank(world, tensor, 0)
            else:
                small.append(tensor)
        if not small:
            continue
        packed = emery.cat([tensor.reshape(-1) for tensor in small])
        copy_from_rank(world, packed, 0)
        if world.rank() != 0:
            for tensor, values in zip(small, _views(packed, small), strict=True):
                tensor.copy_(values)


class GradientBuckets:
    """One flat tensor for each dtype, of which the weights' gradients become views."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self._weights = list(dict.fromkeys(weights))
        self._layout: list[object] = []
        self._buckets: list[_Bucket] = []

    def average(self, world: ProcessGroup, contributors: int) -> None:
        """Replace each gradient by its sum over the ranks, divided by `contributors`."""
        # Weights may be frozen, thawed or cast between steps.
        layout: list[object] = [weight.requires_grad and weight.dtype for weight in self._weights]
        if layout != self._layout:
            trained = (weight for weight in self._weights if weight.requires_grad)
            self._layout, self._buckets = layout, list(map(_Bucket, _by_dtype(trained)))
        for bucket in self._buckets:
            bucket.average(world, contributors)


class _Bucket:
    """The large gradients, then the small, then a mark for each, set if any rank has it.

    A large one is summed from where `backward` left it straight into its place.
    """

    def __init__(self, weights: list[Tensor]) -> None:
        self._weights = weights = sorted(weights, key=lambda w: w.nbytes <= _PACKED_BYTES)
        sizes, dtype = [weight.numel() for weight in weights], weights[0].dtype
        size, flat = sum(sizes), emery.empty(sum(sizes) + len(weights), dtype=dtype)
        self._large = sum(weight.nbytes > _PACKED_BYTES for weight in weights)
        self._views, self._marks = _views(flat[:size], weights), flat[size:]
        self._packed = flat[sum(sizes[: self._large]) :]
        self._purpose = f"the averaging of {len(weights)} gradients, {size} {dtype} elements"

    def average(self, world: ProcessGroup, contributors: int) -> None:
        world.meet(self._purpose)
        self._marks.fill_(1)
        for index, (weight, view) in enumerate(zip(self._weights, self._views, strict=True)):
            grad = weight.grad
            source = None if grad is None or grad is view else grad.detach()
            if grad is None:
                view.zero_()
                self._marks[index] = 0
            if index < self._large:
                reduce_tensor(world, view, "SUM", contributors, source)
            elif source is not None:
                view.copy_(source)
        reduce_tensor(world, self._packed, "SUM", contributors)
        # An optimizer skips a weight without a gradient, but would decay one whose gradient is 0.
        for weight, view, mark in zip(
            self._weights, self._views, self._marks.tolist(), strict=True
        ):
            if mark:
                weight.grad = view


def _by_dtype(tensors: Iterable[Tensor]) -> Iterable[list[Tensor]]:
    groups: dict[emery.dtype, list[Tensor]] = {}
    for tensor in tensors:
        groups.setdefault(tensor.dtype, []).append(tensor)
    return groups.values()


def _views(flat: Tensor, tensors: list[Tensor]) -> list[Tensor]:
    parts = flat.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape).detach() for part, tensor in zip(parts, tensors, strict=True)]
