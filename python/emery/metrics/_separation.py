"""How compact and how far apart clusters are, judged from the data alone."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from emery import _core
from emery._inputs import Floats, Matrix, check_matrix, check_not_negative
from emery._labels import Codes, encode_groups, encode_labels
from emery._pairwise import EXPONENT, METRIC, Metric, block_height, check_square, dense, row_blocks
from emery._parameters import CALLABLE, NONE, SEED, Seed, check_argument, integer, make_random_state
from emery.metrics.pairwise import pairwise_distances

if TYPE_CHECKING:
    from numpy.typing import NDArray


def silhouette_samples(
    X: Any, labels: Any, *, metric: str | Callable[..., float] = "euclidean", **kwds: Any
) -> Floats:
    """Each row's (b - a) / max(a, b), from -1 to 1, or 0 if it is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b that to the nearest other cluster.
    X is (samples, features), or (samples, samples) if precomputed. Memory is linear in the rows.

    >>> silhouette_samples([[0], [1], [4]], [0, 0, 1]).round(2)
    array([0.75, 0.67, 0.  ])
    """
    who = "silhouette_samples"
    points, codes = _check_silhouette(who, X, labels, metric)
    return _silhouettes(who, points, codes, metric, kwds).astype(points.dtype, copy=False)


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str | Callable[..., float] = "euclidean",
    sample_size: int | None = None,
    random_state: Seed = None,
    **kwds: Any,
) -> float:
    """The mean of `silhouette_samples`, on all rows or on `sample_size` drawn at random.

    >>> round(silhouette_score([[0], [1], [10], [11]], [0, 0, 1, 1]), 2)
    0.9
    """
    who = "silhouette_score"
    check_argument(who, "sample_size", sample_size, NONE | integer(1))
    check_argument(who, "random_state", random_state, SEED)
    points, codes = _check_silhouette(who, X, labels, metric)
    if sample_size is not None:
        rows = make_random_state(random_state).permutation(len(codes))[:sample_size]
        points = points[np.ix_(rows, rows)] if metric == "precomputed" else points[rows]
        codes = encode_labels(codes[rows])[1]
    return float(_silhouettes(who, points, codes, metric, kwds).mean())


def calinski_harabasz_score(X: Any, labels: Any) -> float:
    """The variance between clusters over that within them, each by its degrees of freedom.

    >>> calinski_harabasz_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    50.0
    """
    codes, sizes, centres, squares = _scatter("calinski_harabasz_score", X, labels)
    centres -= np.average(centres, axis=0, weights=sizes)
    between, within = np.einsum("i,ij,ij", sizes, centres, centres), squares.sum()
    if within == 0:
        return 1.0
    return float(between * (len(codes) - len(sizes)) / (within * (len(sizes) - 1)))


def davies_bouldin_score(X: Any, labels: Any) -> float:
    """The mean over clusters of the worst ratio of two radii to the distance between their centres.

    A radius is the mean distance to the centre. Lower is better.

    >>> davies_bouldin_score([[0], [2], [10], [12]], [0, 0, 1, 1])
    0.2
    """
    codes, sizes, centres, squares = _scatter("davies_bouldin_score", X, labels)
    radii = np.bincount(codes, np.sqrt(squares)) / sizes
    total = 0.0
    for rows in row_blocks(np.arange(len(sizes)), len(sizes)):
        gaps = Metric.named("euclidean").distances(centres[rows], centres)
        gaps[gaps == 0] = np.inf
        total += ((radii[rows, None] + radii) / gaps).max(axis=1).sum()
    return float(total / len(sizes))


def _encode(who: str, labels: Any, rows: int) -> Codes:
    codes = encode_groups(who, labels, "labels")[1]
    if len(codes) != rows:
        raise ValueError(f"{who}: X has {rows} rows, but there are {len(codes)} labels")
    return codes


def _count_members(who: str, codes: Codes) -> Codes:
    sizes = np.bincount(codes)
    if not 1 < len(sizes) < len(codes):
        raise ValueError(
            f"{who}: needs at least 2 clusters, and fewer than the {len(codes)} rows, "
            f"but the labels name {len(sizes)}"
        )
    return sizes


def _scatter(who: str, X: Any, labels: Any) -> tuple[Codes, Codes, Floats, Floats]:
    """The rows' clusters, the clusters' sizes and centres, and each row's squared offset."""
    points = check_matrix(who, X)
    codes = _encode(who, labels, len(points))
    sizes = _count_members(who, codes)
    centres, squares = _core.cluster_scatter(points, codes.astype(np.int32), len(sizes))
    return codes, sizes, centres, squares


def _check_silhouette(who: str, X: Any, labels: Any, metric: Any) -> tuple[Matrix, Codes]:
    check_argument(who, "metric", metric, METRIC | CALLABLE)
    points = check_matrix(who, X, sparse=True)
    if metric == "precomputed":
        check_square(who, points)
        check_not_negative(who, points)
        if (largest := points.diagonal().max()) > 100 * np.finfo(points.dtype).eps:
            raise ValueError(
                f"{who}: precomputed distances must have zeros on the diagonal, but have {largest}"
            )
    return points, _encode(who, labels, points.shape[0])


def _silhouettes(
    who: str, points: Matrix, codes: Codes, metric: Any, options: dict[str, Any]
) -> NDArray[np.float64]:
    sizes = _count_members(who, codes)
    options.pop("n_jobs", None)
    if metric == "precomputed" and not options:
        terms = _reduce(row_blocks(points), codes, sizes)
    else:
        terms = _native_terms(who, points, codes, metric, options) or _reduce(
            _distance_blocks(points, metric, options), codes, sizes
        )
    own_sums, apart = terms
    others = sizes[codes] - 1
    within = own_sums / np.maximum(others, 1)
    scale = np.maximum(within, apart)
    scores: NDArray[np.float64] = np.zeros(len(codes))
    np.divide(apart - within, scale, out=scores, where=(others > 0) & (scale > 0))
    return scores


def _native_terms(
    who: str, points: Matrix, codes: Codes, name: Any, options: dict[str, Any]
) -> tuple[Any, ...] | None:
    """Each row's sum of distances within its cluster, and its least mean distance to another.

    None if no kernel serves. Cosine distances come out doubled, which leaves a silhouette as it is.
    """
    if callable(name) or options.keys() - ({"p"} if name == "minkowski" else set()):
        return None
    check_argument(who, "p", p := options.get("p", 2), EXPONENT)
    metric = Metric.named(name, p)
    if (embedded := metric.embed_among_themselves(points)) is None:
        return None
    labels = codes.astype(np.int32)
    return _core.silhouette_terms(embedded, metric.p, metric.is_squared, labels, labels.max() + 1)


def _distance_blocks(points: Matrix, metric: Any, options: dict[str, Any]) -> Iterator[Floats]:
    count = points.shape[0]
    for first in range(0, count, height := block_height(count)):
        block = pairwise_distances(points[first : first + height], points, metric, **options)
        np.fill_diagonal(block[:, first:], 0)
        yield block


def _reduce(blocks: Iterable[Matrix], codes: Codes, sizes: Codes) -> tuple[Any, ...]:
    """`_native_terms` for consecutive runs of rows of the matrix of distances."""
    order, starts = codes.argsort(kind="stable"), sizes.cumsum() - sizes
    own_sums, apart = np.empty((2, len(codes)))
    rows = slice(0)
    for block in blocks:
        rows = slice(rows.stop, rows.stop + block.shape[0])
        sums = np.add.reduceat(dense(block).take(order, axis=1), starts, axis=1, dtype=np.float64)
        own = np.arange(len(sums)), codes[rows]
        own_sums[rows] = sums[own]
        sums[own] = np.inf
        apart[rows] = (sums / sizes).min(axis=1)
    return own_sums, apart
