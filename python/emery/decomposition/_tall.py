"""A data matrix as factorisations see it: centred without a copy, and turned if it is wide."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from emery import _core
from emery._design import Doubles, as_design, centred_gram, column_moments
from emery._inputs import Floats, Matrix, check_squares, row_major
from emery._pairwise import dense

# Blocks take 8 MB in float64.
_BLOCK_VALUES = 2**20
_UNIT_VECTORS_AT_ONCE = 32


def project(X: Matrix, axes: Floats, centre: Floats | None = None) -> Floats:
    """`(X - centre) @ axes.T` in the dtype of X. Dense rows are centred first."""
    if isinstance(X, np.ndarray):
        return as_design(X).project(axes.T, centre)
    result = as_design(X).project(axes.T)
    if centre is not None:
        result -= as_design(centre[None].astype(np.float64)).project(axes.T)
    return result.astype(X.dtype, copy=False)


class Tall:
    """The matrix Y, with `size` columns and no fewer rows, that is `X - centre` or its transpose.

    The centre is the mean or, unless `centred`, the origin.
    """

    def __init__(self, who: str, X: Matrix, *, centred: bool) -> None:
        self.who, self.X, self.design = who, X, as_design(X)
        self.dense = isinstance(X, np.ndarray)
        self.turned = X.shape[0] < X.shape[1]
        self.size, self.length = sorted(X.shape)
        with np.errstate(over="ignore", invalid="ignore"):
            (means,), (self.variances,) = column_moments(X, np.ones(X.shape[0]))
            # Of each column of X, about the centre.
            self.squares = X.shape[0] * (self.variances if centred else self.variances + means**2)
        check_squares(who, X, self.squares)
        self.centre = means if centred else np.zeros_like(means)
        # Kernels subtract what they can of the centre, and the rest comes off their results.
        self._rounded = means.astype(X.dtype) if centred and self.dense else None
        self._shift = self.centre if self._rounded is None else means - self._rounded
        self.single = self.dense and X.dtype == np.float32

    def fits_precision(self) -> bool:
        """Whether products in the precision of X stay far from the ends of its range."""
        squares = self.squares[self.squares > 0]
        return not self.single or bool(((squares > 1e-20) & (squares < 1e30)).all())

    def times(self, columns: Floats, *, transposed: bool = False) -> Floats:
        """`Y @ columns` or `Y.T @ columns`, in float32 if X is `single`."""
        centre, shift = (None, self.centre) if self._is_near else (self._rounded, self._shift)
        if transposed == self.turned:
            result = self.design.project(columns, centre)
            if shift.any():
                offsets = as_design(shift[None]).project(columns).astype(result.dtype)
                _core.from_numpy(result).sub_(_core.from_numpy(offsets))
            return result
        if self.dense:
            result = self.design.project(columns, centre, transposed=True)
        else:
            result = self._transpose.project(columns)
        if shift.any():
            sums = _core.from_numpy(columns).sum(0).numpy().astype(result.dtype)
            factors = _core.from_numpy(-shift[:, None].astype(result.dtype))
            _core.from_numpy(result).addmm_(factors, _core.from_numpy(sums[None]))
        return result

    def gram_times(self, rows: Doubles) -> Doubles:
        """`rows @ Y.T @ Y`."""
        images = self.times(self.times(transpose(rows)), transposed=True)
        return transpose(images).astype(np.float64, copy=False)

    @cached_property
    def gram(self) -> Doubles:
        """Y'Y, from products in the precision of X."""
        if not self.dense:
            firsts = range(0, self.size, _UNIT_VECTORS_AT_ONCE)
            units = (
                np.eye(min(_UNIT_VECTORS_AT_ONCE, self.size - i), self.size, i) for i in firsts
            )
            return np.vstack([self.gram_times(rows) for rows in units])
        if self.turned:
            return self._gram_of_blocks(self.X.dtype)
        return centred_gram(self.X, self.centre, self.variances)

    @cached_property
    def double_gram(self) -> Doubles:
        """Y'Y, from products in float64."""
        return self._gram_of_blocks(np.float64)

    def blocks(self, dtype: Any, *, largest_first: bool = False) -> Iterator[Floats]:
        """The rows of Y, some at a time. `largest_first` sorts them if they are features."""
        step = max(_BLOCK_VALUES // self.size, min(2 * self.size, 2048))
        order = np.argsort(-self.squares) if largest_first and self.turned else None
        for first in range(0, self.length, step):
            part: Any = slice(first, first + step)
            if not self.turned:
                yield dense(self.X[part]) - self.centre
                continue
            part = part if order is None else order[part]
            columns = self.X[:, part] if self.dense else dense(self.X[:, part])
            rounded = self.centre[part].astype(dtype)
            block = _core.from_numpy(columns) - _core.from_numpy(rounded)
            if (shift := (self.centre[part] - rounded).astype(dtype)).any():
                block -= _core.from_numpy(shift)
            yield transpose(block.numpy())

    @cached_property
    def _is_near(self) -> bool:
        """Whether the centre is so near the origin that products lose nothing by ignoring it."""
        return bool((np.abs(self.centre) <= np.sqrt(self.variances)).all())

    @cached_property
    def _transpose(self) -> _core.Design:
        return as_design(self.X.T.tocsr())

    def _gram_of_blocks(self, dtype: Any) -> Doubles:
        gram, origin = np.zeros((self.size, self.size)), np.zeros(self.size)
        for block in self.blocks(dtype):
            gram += as_design(block).gram(origin, None)
        return gram


def transpose(matrix: Floats) -> Floats:
    return row_major(matrix.T)
