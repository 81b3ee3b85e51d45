"""One rank's part in a k-means fit to rows that are shared out among ranks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from emery._inputs import Floats, Matrix, check_weights, column_names
from emery._pairwise import dense
from emery._parameters import check_parameters, make_random_state
from emery.cluster._seeding import Weights, check_enough_rows, choose_at_random, choose_spread_out
from emery.distributed._group import join_job

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.cluster._kmeans import KMeans


class Shard:
    """Checks this rank's rows against the others'.

    The native loops read `index`, `count` and `is_empty`, and call `add_up`.
    """

    def __init__(self, model: KMeans, X: Any, sample_weight: Any) -> None:
        who = model._name
        check_parameters(model, model._rules)
        if callable(model.init):
            raise ValueError(f"{who}: a function as init would see one shard; pass its centres")
        self._model, self._world = model, join_job()
        self.index, self.count = self._world.rank(), self._world.size()
        self.is_empty = len(X) == 0 if isinstance(X, list | tuple) else np.shape(X)[:1] == (0,)
        own = None
        if not self.is_empty:
            points = model._check_data(X)
            rows, features = points.shape
            self.weights = check_weights(who, sample_weight, rows, allow_all_zero=True)
            has_weight = self.weights is None or self.weights.any()
            own = rows, features, points.dtype, has_weight, column_names(X)

        shards = self._world.gather_objects(f"{who}'s fit", own)
        self._rows = [shard[0] if shard else 0 for shard in shards]
        check_enough_rows(who, model.n_clusters, sum(self._rows))
        _, widths, dtypes, have_weight, names = zip(*filter(None, shards), strict=True)
        if len(set(widths)) > 1:
            raise ValueError(f"{who}: the shards need the same features, but have {widths}")
        orders = list(dict.fromkeys(tuple(order) for order in names if order is not None))
        if len(orders) > 1:
            raise ValueError(
                f"{who}: the shards need the same columns in the same order, "
                f"but have {orders[0]!s:.300} and {orders[1]!s:.300}"
            )
        if not any(have_weight):
            raise ValueError(f"{who}: sample_weight must have a positive entry, but all are zero")
        if self.is_empty:  # The native loops need a row, and one without weight changes nothing.
            points, self.weights = np.zeros((1, widths[0])), np.zeros(1)
        self.points = points.astype(np.result_type(*dtypes), copy=False)

        settings = {
            name: str(getattr(model, name)) for name in ("n_clusters", "n_init", "max_iter", "tol")
        }
        settings["init"] = model.init if isinstance(model.init, str) else "an array"
        self._world.check_same(who, settings)
        self.random = self._world.broadcast_object(who, make_random_state(model.random_state))

    def add_up(self, values: NDArray[Any]) -> None:
        self._world.meet(f"a sum of {len(values)} values in k-means")
        self._world.reduce_array(values)

    def start(self, points: Matrix, weights: Weights, random: np.random.RandomState) -> Floats:
        """New centres to start from, the same on every rank."""
        model, count = self._model, int(self._model.n_clusters)
        if not isinstance(model.init, str):
            return self._world.broadcast_object("init", model._check_start(model.init, points))
        rows = self._rows[self.index]
        if model.init == "random":
            own = np.ones(rows) if weights is None else weights[:rows]
            everyone = np.concatenate(self._world.gather_objects("init", own))
            chosen = choose_at_random(len(everyone), everyone, count, random)
            chosen -= sum(self._rows[: self.index])
        else:
            chosen = choose_spread_out(points, weights, count, random, shard=self)
        is_own = (chosen >= 0) & (chosen < rows)
        centres = np.zeros((count, points.shape[1]), points.dtype)
        centres[is_own] = dense(points[chosen[is_own]])
        self.add_up(centres.reshape(-1))
        return centres
