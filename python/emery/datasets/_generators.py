"""Random data sets of known structure."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import check_matrix
from emery._parameters import (
    NONE,
    SEED,
    Rule,
    Seed,
    check_argument,
    integer,
    make_random_state,
    real,
)

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Pair = tuple[NDArray[np.float64], NDArray[np.int64]]

_COUNT, _NATURAL, _SHARE = integer(1), integer(0), real(0, 1)


def make_blobs(
    n_samples: int | Sequence[int] = 100,
    n_features: int = 2,
    *,
    centers: Any = None,
    cluster_std: Any = 1.0,
    center_box: tuple[float, float] = (-10.0, 10.0),
    shuffle: bool = True,
    random_state: Seed = None,
    return_centers: bool = False,
) -> tuple[NDArray[Any], ...]:
    """Points, (samples, features), scattered normally round centres, and each one's centre.

    `centers` is a matrix, or how many to draw from `center_box`: by default 3. `n_samples` and
    `cluster_std` may have a value for each centre.

    >>> X, y = make_blobs([2, 1], centers=[[0, 0], [5, 5]], cluster_std=0, shuffle=False)
    >>> X.tolist(), y.tolist()
    ([[0.0, 0.0], [0.0, 0.0], [5.0, 5.0]], [0, 0, 1])
    """
    who = "make_blobs"
    random = _begin(who, random_state, n_features=(n_features, _COUNT))
    if centers is None:
        centers = 3 if isinstance(n_samples, Integral) else np.size(n_samples)
    if isinstance(centers, Integral):
        check_argument(who, "centers", centers, _COUNT)
        centers = random.uniform(*center_box, (int(centers), n_features))
    centers = check_matrix(who, centers, "centers", np.float64)
    spreads = np.asarray(cluster_std, np.float64)
    if spreads.shape not in ((), (len(centers),)) or not spreads.min() >= 0:
        raise ValueError(
            f"{who}: cluster_std must be one or {len(centers)} numbers from 0 up, but is {spreads}"
        )
    sizes = _share_out(who, n_samples, len(centers))
    y = np.arange(len(centers)).repeat(sizes)
    if shuffle:
        random.shuffle(y)
    X = random.standard_normal((len(y), centers.shape[1]))
    X *= spreads[y, None] if spreads.ndim else spreads
    X += centers.take(y, axis=0)
    return (X, y, centers) if return_centers else (X, y)


def make_moons(
    n_samples: int | tuple[int, int] = 100,
    *,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: Seed = None,
) -> Pair:
    """Two interlocking half circles, (samples, 2), and labels. `noise` is a standard deviation.

    >>> make_moons(4, shuffle=False)[0].round(6).tolist()
    [[1.0, 0.0], [-1.0, 0.0], [0.0, 0.5], [2.0, 0.5]]
    """
    random = _begin("make_moons", random_state, noise=(noise, NONE | real(0)))
    upper, lower = (_arc(count, np.pi, True) for count in _two_sizes("make_moons", n_samples))
    return _two_shapes(upper, 1 + 0.5j - lower, shuffle, noise, random)


def make_circles(
    n_samples: int | tuple[int, int] = 100,
    *,
    shuffle: bool = True,
    noise: float | None = None,
    random_state: Seed = None,
    factor: float = 0.8,
) -> Pair:
    """A unit circle labelled 0, (samples, 2), round one of radius `factor` labelled 1.

    >>> make_circles(2, shuffle=False, factor=0.5)[0].tolist()
    [[1.0, 0.0], [0.5, 0.0]]
    """
    who = "make_circles"
    random = _begin(who, random_state, noise=(noise, NONE | real(0)), factor=(factor, _SHARE))
    outer, inner = (_arc(count, 2 * np.pi, False) for count in _two_sizes(who, n_samples))
    return _two_shapes(outer, factor * inner, shuffle, noise, random)


def make_classification(
    n_samples: int = 100,
    n_features: int = 20,
    *,
    n_informative: int = 2,
    n_redundant: int = 2,
    n_repeated: int = 0,
    n_classes: int = 2,
    n_clusters_per_class: int = 2,
    weights: Sequence[float] | None = None,
    flip_y: float = 0.01,
    class_sep: float = 1.0,
    hypercube: bool = True,
    shift: Any = 0.0,
    scale: Any = 1.0,
    shuffle: bool = True,
    random_state: Seed = None,
) -> Pair:
    """Classes made of skewed normal clusters at the corners of a cube (Guyon, 2003), and labels.

    Unless shuffled, the columns are the informative ones, redundant mixtures of those, repeats of
    either, and noise. `weights` are the classes' shares, of which the last may be left out. A share
    `flip_y` of the labels is random. A `shift` or `scale` of None is random for each column.

    >>> X, y = make_classification(10, 5, weights=[0.8], flip_y=0)
    >>> X.shape, np.bincount(y).tolist()
    ((10, 5), [8, 2])
    """
    who = "make_classification"
    random = _begin(
        who,
        random_state,
        n_samples=(n_samples, _COUNT),
        n_informative=(n_informative, _COUNT),
        n_redundant=(n_redundant, _NATURAL),
        n_repeated=(n_repeated, _NATURAL),
        n_classes=(n_classes, _COUNT),
        n_clusters_per_class=(n_clusters_per_class, _COUNT),
        flip_y=(flip_y, _SHARE),
    )
    mixed, clusters = n_informative + n_redundant, n_classes * n_clusters_per_class
    useful = mixed + n_repeated
    check_argument(who, "n_features, to hold all kinds,", n_features, integer(useful))
    least = integer(int(clusters - 1).bit_length())
    check_argument(who, f"n_informative, for {clusters} clusters,", n_informative, least)
    sizes = _cluster_sizes(n_samples, n_classes, n_clusters_per_class, weights)
    centres = class_sep * _corners(clusters, n_informative, random)
    if not hypercube:
        centres *= random.random((clusters, 1)) * random.random(n_informative)

    signal, start = np.empty((n_samples, useful)), 0
    for centre, size in zip(centres, sizes, strict=True):
        skew = random.uniform(-1, 1, (n_informative, n_informative))
        points = random.standard_normal((size, n_informative)) @ skew + centre
        signal[start : (start := start + size), :n_informative] = points
    mixture = random.uniform(-1, 1, (n_informative, n_redundant))
    signal[:, n_informative:mixed] = signal[:, :n_informative] @ mixture
    signal[:, mixed:] = signal[:, random.integers(mixed, size=n_repeated)]
    y = (np.arange(clusters) % n_classes).repeat(sizes)
    flipped = np.flatnonzero(random.random(n_samples) < flip_y)
    y[flipped] = random.integers(n_classes, size=len(flipped))

    columns = random.permutation(n_features) if shuffle else np.arange(n_features)
    if shuffle:
        order = random.permutation(n_samples)
        signal, y = signal.take(order, axis=0), y[order]
    X = random.standard_normal((n_samples, n_features))  # Noise needs no shuffling.
    X[:, columns[:useful]] = signal
    shift = random.uniform(-class_sep, class_sep, n_features) if shift is None else shift
    scale = random.uniform(1, 101, n_features) if scale is None else scale
    for change, values in (np.add, shift), (np.multiply, scale):
        if np.any(np.not_equal(values, change.identity)):
            change(X, np.broadcast_to(values, n_features)[columns.argsort()], out=X)
    return X, y


def make_regression(
    n_samples: int = 100,
    n_features: int = 100,
    *,
    n_informative: int = 10,
    n_targets: int = 1,
    bias: float = 0.0,
    effective_rank: int | None = None,
    tail_strength: float = 0.5,
    noise: float = 0.0,
    shuffle: bool = True,
    coef: bool = False,
    random_state: Seed = None,
) -> tuple[NDArray[Any], ...]:
    """Normal features, a target that is linear in some of them and, if `coef`, its coefficients.

    With an `effective_rank`, the singular values fall like a bell of that width plus a long tail,
    whose share is `tail_strength`.

    >>> X, y, coef = make_regression(10, 3, bias=2, coef=True)
    >>> np.allclose(y, X @ coef + 2)
    True
    """
    random = _begin(
        "make_regression",
        random_state,
        n_samples=(n_samples, _COUNT),
        n_features=(n_features, _COUNT),
        n_informative=(n_informative, _NATURAL),
        n_targets=(n_targets, _COUNT),
        effective_rank=(effective_rank, NONE | _COUNT),
        tail_strength=(tail_strength, _SHARE),
        noise=(noise, real(0)),
    )
    if effective_rank is None:
        X = random.standard_normal((n_samples, n_features))
    else:
        ranks = np.arange(min(n_samples, n_features)) / effective_rank
        values = (1 - tail_strength) * np.exp(-(ranks**2)) + tail_strength * np.exp(-ranks / 10)
        left, right = (
            np.linalg.qr(random.standard_normal((size, len(ranks)))).Q
            for size in (n_samples, n_features)
        )
        X = left * values @ right.T
    slopes = random.uniform(0, 100, (n_features, n_targets))
    slopes[n_informative:] = 0
    if shuffle:  # The rows and columns of X are in random order already.
        random.shuffle(slopes)
    slopes = slopes[:, 0] if n_targets == 1 else slopes
    y = X @ slopes + bias
    if noise:
        y += random.normal(0, noise, y.shape)
    return (X, y, slopes) if coef else (X, y)


def _begin(who: str, seed: Seed, **arguments: tuple[Any, Rule]) -> np.random.Generator:
    """Check the arguments, and make a generator, whose normals are faster than a RandomState's."""
    for name, (value, rule) in {**arguments, "random_state": (seed, SEED)}.items():
        check_argument(who, name, value, rule)
    # A RandomState is slow to make, so an integer is used as it is.
    entropy: Any = (
        seed if isinstance(seed, Integral) else make_random_state(seed).randint(2**32, size=4)
    )
    return np.random.Generator(np.random.SFC64(entropy))


def _share_out(who: str, n_samples: Any, parts: int) -> list[int]:
    if isinstance(n_samples, Integral):
        check_argument(who, "n_samples", n_samples, _COUNT)
        return [len(range(part, int(n_samples), parts)) for part in range(parts)]
    if np.shape(n_samples) != (parts,) or not all(map(_NATURAL.accepts, n_samples)):
        raise ValueError(f"{who}: n_samples must be one or {parts} counts, but is {n_samples!r}")
    return list(n_samples)


def _two_sizes(who: str, n_samples: Any) -> list[int]:
    sizes = _share_out(who, n_samples, 2)
    return sizes[::-1] if isinstance(n_samples, Integral) else sizes


def _arc(count: int, angle: float, closed: bool) -> NDArray[np.complex128]:
    """Evenly spaced points of the unit circle, as products of a few coarse and a few fine turns."""
    step, side = angle / max(1, count - closed), int(count**0.5) + 1
    turns = 1j * step * np.arange(side)
    return np.outer(np.exp(side * turns), np.exp(turns)).ravel()[:count]


def _two_shapes(
    first: NDArray[Any],
    second: NDArray[Any],
    shuffle: bool,
    noise: float | None,
    random: np.random.Generator,
) -> Pair:
    points = np.concatenate([first, second])
    order = random.permutation(len(points)) if shuffle else np.arange(len(points))
    X = points.take(order).view(np.float64).reshape(-1, 2)
    if noise:
        X += noise * random.standard_normal(X.shape)
    return X, (order >= len(first)).astype(np.int64)


def _cluster_sizes(rows: int, classes: int, each: int, weights: Any) -> NDArray[np.int64]:
    shares = [1 / classes] * classes if weights is None else list(weights)
    if len(shares) == classes - 1:
        shares.append(1 - sum(shares))
    if len(shares) != classes or min(shares) < 0 or round(sum(shares), 9) > 1:
        raise ValueError(
            f"make_classification: weights must be shares of the {classes} classes, "
            f"but are {weights}"
        )
    sizes = (rows * np.tile(shares, each) / each + 1e-9).astype(np.int64)
    return np.asarray(
        sizes + np.bincount(np.arange(rows - sizes.sum()) % len(sizes), None, len(sizes))
    )


def _corners(count: int, dimensions: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Distinct corners of the cube from -1 to 1."""
    bits = random.integers(2, size=(count, dimensions))
    leading = min(dimensions, 62)  # These alone tell the corners apart.
    numbers = random.choice(2 ** int(leading), count, replace=False)
    bits[:, :leading] = numbers[:, None] >> np.arange(leading) & 1
    return 2.0 * bits - 1
