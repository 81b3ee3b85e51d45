from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np

from emery import _core
from emery._inputs import Matrix, Names, is_sparse
from emery._parameters import BOOLEAN, Rule, integer, one_of
from emery.base import BaseEstimator, Tags, TransformerMixin

if TYPE_CHECKING:
    from numpy.typing import NDArray

# Any more factors make over 2**63 terms, and even counting those takes long.
_MOST_FACTORS = 64
_DEGREE = integer(0)
_DEGREES = Rule(
    "a pair of them that does not fall",
    lambda pair: (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(map(_DEGREE.accepts, pair))
        and pair[0] <= pair[1]
    ),
)


class PolynomialFeatures(TransformerMixin, BaseEstimator):
    """Make all products of the features up to a degree. Sparse input gives CSR.

    Args:
        degree: The highest degree, or the lowest and the highest.
        interaction_only: Whether to leave out products in which a feature occurs twice.
        include_bias: Whether the first column is all ones.
        order: The layout of a dense result, "C" or "F".

    Attributes:
        n_output_features_: The number of columns made.
        powers_: (outputs, features) The exponent of each feature in each column.

    >>> poly = PolynomialFeatures(2)
    >>> poly.fit_transform([[2, 3]]).tolist()
    [[1.0, 2.0, 3.0, 4.0, 6.0, 9.0]]
    >>> poly.get_feature_names_out(["a", "b"]).tolist()
    ['1', 'a', 'b', 'a^2', 'a b', 'b^2']
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "degree": _DEGREE | _DEGREES,
        "interaction_only": BOOLEAN,
        "include_bias": BOOLEAN,
        "order": one_of("C", "F"),
    }
    _tags = Tags(sparse=True)

    def __init__(
        self,
        degree: int | tuple[int, int] = 2,
        *,
        interaction_only: bool = False,
        include_bias: bool = True,
        order: Literal["C", "F"] = "C",
    ) -> None:
        self.degree = degree
        self.interaction_only = interaction_only
        self.include_bias = include_bias
        self.order = order

    def fit(self, X: Any, y: Any = None) -> Self:
        """Count the columns of X, and those to be made."""
        features = self._begin_fit(X).shape[1]
        self._plan(features)
        return self._end_fit(X, features)

    def transform(self, X: Any) -> Any:
        """The products, (samples, n_output_features_), by degree and then by their factors."""
        matrix = self._check_new_data(X)
        if is_sparse(matrix):
            return self._as_output(self._expand_sparse(matrix), X)
        bias, highest = bool(self.include_bias), self._degrees.stop - 1
        terms = _core.expand_monomials(matrix, highest, bool(self.interaction_only), bias)
        if unwanted := terms.shape[1] - self.n_output_features_:
            terms = np.delete(terms, slice(bias, bias + unwanted), axis=1)
        return self._as_output(np.asarray(terms, order=self.order), X)

    @property
    def powers_(self) -> NDArray[np.int64]:
        self._check_fitted()
        width = self.n_features_in_
        return np.array([np.bincount(np.array(f, int), minlength=width) for f in self._factors()])

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """Names such as "a^2 b"."""
        names = self._input_names(input_features)
        terms = (
            " ".join(f"{names[i]}^{n}" if n > 1 else names[i] for i, n in Counter(factors).items())
            for factors in self._factors()
        )
        return np.array([term or "1" for term in terms], dtype=object)

    def _plan(self, features: int) -> None:
        least, most = self.degree if isinstance(self.degree, tuple | list) else (1, self.degree)
        most = min(most, features) if self.interaction_only else most
        self._degrees = range(max(least, 1), most + 1)
        count = int(self.include_bias)
        if self._degrees and min(most, features) > _MOST_FACTORS:
            count = 2**63
        elif self._degrees:
            count += self._count_up_to(most, features)
            count -= self._count_up_to(self._degrees.start - 1, features)
        if not 0 < count < 2**63:
            raise ValueError(
                f"{self._name}: degree={self.degree} of {features} features must make "
                f"from 1 to 2**63 columns, but makes {'too many' if count else 'none'}"
            )
        self.n_output_features_ = count

    def _count_up_to(self, degree: int, features: int) -> int:
        """The number of monomials from degree 0 to this one."""
        if self.interaction_only:
            return sum(math.comb(features, power) for power in range(degree + 1))
        return math.comb(features + degree, degree)

    def _factors(self) -> Iterator[tuple[int, ...]]:
        choose = (
            itertools.combinations
            if self.interaction_only
            else itertools.combinations_with_replacement
        )
        for degree in [0] * bool(self.include_bias) + list(self._degrees):
            yield from choose(range(self.n_features_in_), degree)

    def _expand_sparse(self, matrix: Matrix) -> Matrix:
        """Makes each degree from the one before, by multiplying stored values alone."""
        from scipy.sparse import hstack

        (height, width), skip = matrix.shape, int(self.interaction_only)
        ends = matrix.indptr[1:].repeat(np.diff(matrix.indptr))
        blocks = [type(matrix)(np.ones((height, 1), matrix.dtype))] if self.include_bias else []
        # The stored terms of one degree as CSR, and where each one's last factor lies in `matrix`.
        values, columns, starts = matrix.data, matrix.indices, matrix.indptr
        last = np.arange(len(values))
        # The least feature by which each column of that degree may be multiplied.
        least, size = np.arange(width) + skip, width
        for degree in range(1, self._degrees.stop):
            if degree > 1:
                offspring = width - least
                offsets = offspring.cumsum() - offspring - least
                counts = ends[last] - last - skip
                last = _join_ranges(last + skip, counts)
                values = values.repeat(counts) * matrix.data[last]
                columns = offsets[columns].repeat(counts) + matrix.indices[last]
                starts, size = np.append(0, counts.cumsum())[starts], offspring.sum()
                if degree + 1 < self._degrees.stop:
                    least = _join_ranges(least, offspring) + skip
            if degree in self._degrees:
                blocks.append(type(matrix)((values, columns, starts), (height, size)))
        return hstack(blocks, format="csr")

    def _check_loaded(self) -> None:
        super()._check_loaded()
        self._plan(self.n_features_in_)


def _join_ranges(starts: NDArray[Any], counts: NDArray[Any]) -> NDArray[Any]:
    """Every `arange(start, start + count)`, end to end."""
    joined: NDArray[Any] = np.arange(counts.sum()) + (starts + counts - counts.cumsum()).repeat(
        counts
    )
    return joined
