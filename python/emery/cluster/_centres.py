"""What the two kinds of k-means share: their starts, and the use of their centres."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from emery import _core
from emery._inputs import (
    Floats,
    Matrix,
    Names,
    as_native,
    check_matrix,
    check_weights,
    densified,
    is_sparse,
)
from emery._pairwise import dense
from emery._parameters import ARRAY, CALLABLE, SEED, VERBOSE, Rule, integer, one_of, real
from emery._sklearn import Tags
from emery.base import BaseEstimator, ClusterMixin, TransformerMixin
from emery.cluster._seeding import Weights, choose_at_random, choose_spread_out

if TYPE_CHECKING:
    from numpy.typing import NDArray


class CentreClusterer(ClusterMixin, TransformerMixin, BaseEstimator):
    _tags = Tags(sparse=True)
    _rules: ClassVar[dict[str, Rule]] = {
        "n_clusters": integer(1),
        "init": one_of("k-means++", "random") | ARRAY | CALLABLE,
        "n_init": one_of("auto") | integer(1),
        "max_iter": integer(1),
        "tol": real(0),
        "verbose": VERBOSE,
        "random_state": SEED,
    }
    _saved_fields: ClassVar[tuple[str, ...]] = (
        *BaseEstimator._saved_fields,
        "cluster_centers_",
        "labels_",
        "inertia_",
        "n_iter_",
    )

    n_clusters: int
    init: Any
    n_init: int | str
    cluster_centers_: Floats

    def predict(self, X: Any) -> NDArray[np.int32]:
        """The index of the nearest centre to each row, (samples,)."""
        points, centres = self._with_centres(X)
        if is_sparse(points):
            return _core.kmeans_label(as_native(points), None, centres)[0]
        return _core.nearest_targets(points, centres)

    def transform(self, X: Any) -> Any:
        """The distance from each row to each centre, (samples, n_clusters)."""
        points, centres = self._with_centres(X)
        if is_sparse(points):
            return self._as_output(as_native(points).distances(centres), X)
        return self._as_output(_core.minkowski_distances(points, centres), X)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the weighted sum of squared distances from the rows to their nearest centres."""
        points, centres = self._with_centres(X)
        weights = check_weights(self._name, sample_weight, points.shape[0])
        return -_core.kmeans_label(as_native(points), weights, centres)[1]

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names of the columns that `transform` gives: "kmeans0", "kmeans1" or the like."""
        self._check_fitted()
        return self._number_outputs(len(self.cluster_centers_), input_features)

    def _with_centres(self, X: Any) -> tuple[Any, Any]:
        """New data and the centres, in the wider of their dtypes."""
        points = self._check_new_data(X)
        dtype = np.promote_types(points.dtype, self.cluster_centers_.dtype)
        return points.astype(dtype, copy=False), self.cluster_centers_.astype(dtype, copy=False)

    def _count_starts(self, if_random: int) -> int:
        if not (isinstance(self.init, str) or callable(self.init)):
            if self.n_init not in ("auto", 1):
                message = f"{self._name}: init is an array, so n_init={self.n_init} makes one run"
                warnings.warn(message, RuntimeWarning, stacklevel=3)
            return 1
        automatic = 1 if self.init == "k-means++" else if_random
        return automatic if self.n_init == "auto" else int(self.n_init)

    def _start(self, points: Matrix, weights: Weights, random: np.random.RandomState) -> Floats:
        """New centres to start from."""
        if isinstance(self.init, str):
            count = int(self.n_clusters)
            if self.init == "random":
                return dense(points[choose_at_random(points.shape[0], weights, count, random)])
            return dense(points[choose_spread_out(points, weights, count, random)])
        if callable(self.init):
            return self._check_start(
                self.init(points, self.n_clusters, random_state=random), points
            )
        return self._check_start(self.init, points)

    def _check_start(self, start: Any, points: Matrix) -> Floats:
        centres: Floats = check_matrix(self._name, densified(start), "init", points.dtype)
        if centres.shape != (self.n_clusters, points.shape[1]):
            raise ValueError(
                f"{self._name}: init must have shape (n_clusters, features), "
                f"({self.n_clusters}, {points.shape[1]}), but has shape {centres.shape}"
            )
        return centres.copy()

    def _check_range(self, centres: Floats, inertia: float) -> None:
        smallest = float(np.finfo(centres.dtype).tiny)
        underflow = inertia < smallest and 0 < np.abs(centres).max() < math.sqrt(smallest)
        if underflow or not math.isfinite(inertia):
            raise ValueError(
                f"{self._name}: squared distances must fit in {centres.dtype}, "
                f"but they {'underflow' if underflow else 'overflow'}; rescale the data"
            )

    def _check_loaded(self) -> None:
        super()._check_loaded()
        shape = (None, self.n_features_in_)
        centres = self._check_field("cluster_centers_", shape, np.float32, np.float64)
        check_matrix(self._name, centres, "cluster_centers_")
        if hasattr(self, "labels_"):
            self._check_field("labels_", (None,), np.int32)
