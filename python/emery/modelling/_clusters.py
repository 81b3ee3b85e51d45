"""Groups the rows of a table that has no labels, and describes the groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._parameters import NONE, check_argument, integer
from emery.cluster import KMeans
from emery.metrics import silhouette_score
from emery.modelling import _tables
from emery.modelling._cluster_columns import Contrast, Placed, place
from emery.modelling._cycle import check_output
from emery.modelling._report import ColumnChoice
from emery.modelling._sources import Source

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from emery.tables import Column

_TRAINING_OPTIONS = {"target", "task", "order", "group", "by", "time_limit"}
_MOST_TRIED, _MOST_CLUSTERS = 10, 1000
_STARTS = 10
_FITTED_ROWS = 50_000
_SILHOUETTE_ROWS = 4000  # Its cost grows with the square of the rows.
_WEAK_SILHOUETTE = 0.25  # The usual rule of thumb: below it, there is no substantial structure.
_CONTRASTS_SHOWN = 3


class Cluster(NamedTuple):
    rows: int
    contrasts: list[Contrast]  # The columns that most set it apart, the strongest first.


class Clustering(NamedTuple):
    """What `cluster` found. `summary()` is ready for JSON."""

    labels: NDArray[np.intp]  # Each row's place in `clusters`, which begins with the largest.
    clusters: list[Cluster]
    silhouettes: dict[int, float]  # For each k that was tried.
    columns: list[ColumnChoice]
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        return {
            "k": len(self.clusters),
            "silhouettes": self.silhouettes,
            "clusters": [
                {"rows": rows, "contrasts": [contrast._asdict() for contrast in contrasts]}
                for rows, contrasts in self.clusters
            ],
            "columns": [column._asdict() for column in self.columns],
            "notes": self.notes,
            "labels": self.labels.tolist(),
        }


def cluster(
    data: Any, k: int | None = None, *, seed: int = 0, output: Source | None = None, **options: Any
) -> Clustering:
    """Group the rows of a table, a path or a DataFrame, into `k` clusters by k-means.

    By default k is the number from 2 to 10 with the best silhouette. `output` gets the table with
    each row's cluster in a last column. The `options` are `ignore` and those with which `train`
    reads a table.

    >>> import pandas as pd
    >>> found = cluster(pd.DataFrame({"age": [4, 5, 6, 70, 72]}))
    >>> found.labels.tolist()
    [0, 0, 0, 1, 1]
    >>> found.clusters[1].contrasts
    [Contrast(column='age', measure='mean', inside=71.0, outside=5.0)]
    """
    from emery.tables import find_column, write_table

    check_argument("cluster", "k", k, NONE | integer(2, _MOST_CLUSTERS))
    check_argument("cluster", "seed", seed, integer(0, 2**32 - 1))
    if unsuited := sorted(_TRAINING_OPTIONS & options.keys()):
        raise TypeError(f"cluster: takes no {' or '.join(unsuited)}")
    settings = _tables.TableOptions(**options)
    if output is not None:
        check_output("cluster", output, data)
    remarks: list[str] = []
    frame = _tables.read("cluster", data, settings, remarks)
    ignored = [find_column(frame.columns, name) for name in _tables.as_list(settings.ignore)]
    schema = _tables.infer(frame, None, [], ignored, settings)
    typed = schema.parse(frame, [column.name for column in schema.columns], report=remarks.append)
    roles = {c.name: "left out: one value" for c in schema.columns if _is_flat(typed[c.name], c)}
    columns = _tables.describe(schema, typed, roles | dict.fromkeys(ignored, "left out: as asked"))
    if not any(column.used for column in columns):
        causes = "; ".join(f"{column.name}: {column.reason}" for column in columns[:10])
        raise ValueError(f"cluster: no column is left to group by ({causes}); see --kind")
    found = _group(typed, columns, k, seed)
    if output is not None:
        name = "cluster"
        while name in frame.columns:
            name = f"new_{name}"
        write_table(frame.assign(**{name: found.labels}), output)
    return found._replace(notes=[*remarks, *found.notes])


def _is_flat(cells: Any, column: Column) -> bool:
    """Whether a column that the schema would use has nothing to tell the rows apart by."""
    return column.is_used and bool(cells.nunique(dropna=column.kind in ("number", "date")) < 2)


def _group(typed: Any, columns: list[ColumnChoice], k: int | None, seed: int) -> Clustering:
    placed = [place(typed[column.name], column.kind, seed) for column in columns if column.used]
    points = np.hstack([column.coordinates for column in placed])
    order = np.random.default_rng(seed).permutation(len(points))
    fits = _fit_each_k(points[order[:_FITTED_ROWS]], k, seed)
    silhouettes = {count: score for count, (_, score) in fits.items()}
    best = max(silhouettes, key=silhouettes.__getitem__)
    labels = _largest_first(fits[best][0].predict(points))
    clusters = [_describe(placed, labels == label) for label in range(labels.max() + 1)]
    notes = []
    if len(points) > _SILHOUETTE_ROWS:
        notes.append(f"Silhouettes are measured on a sample of about {_SILHOUETTE_ROWS:,} rows.")
    if len(points) > _FITTED_ROWS:
        notes.append(f"The centres are fitted on a sample of {_FITTED_ROWS:,} rows.")
    if silhouettes[best] < _WEAK_SILHOUETTE:
        notes.append(
            f"The silhouette is below {_WEAK_SILHOUETTE}: the clusters overlap, "
            "and may not be natural groups."
        )
    return Clustering(labels, clusters, silhouettes, columns, notes)


def _fit_each_k(points: NDArray[Any], k: int | None, seed: int) -> dict[int, tuple[KMeans, float]]:
    """A model and its silhouette for each k worth trying. The points come in random order."""
    distinct = len({point.tobytes() for point in points})
    most = min(distinct, len(points) - 1)  # A silhouette needs one cluster of two rows.
    if most < (k or 2):
        raise ValueError(
            f"cluster: {k or 2} clusters need {k or 2} different rows and one more, "
            f"but there are {len(points):,} rows, of which {distinct:,} differ"
        )
    fits = {}
    for count in [k] if k else range(2, min(most, _MOST_TRIED) + 1):
        model = KMeans(count, n_init=_STARTS, random_state=seed).fit(points)
        one_of_each = np.unique(model.labels_, return_index=True)[1]
        sample = np.union1d(one_of_each, range(min(len(points), _SILHOUETTE_ROWS)))
        fits[count] = model, silhouette_score(points[sample], model.labels_[sample])
    return fits


def _largest_first(labels: NDArray[Any]) -> NDArray[np.intp]:
    ranks = np.argsort(np.argsort(-np.bincount(labels), kind="stable"))
    return np.take(ranks, labels)


def _describe(placed: list[Placed], rows: NDArray[np.bool_]) -> Cluster:
    def gap(column: Placed) -> float:
        inside, outside = (column.coordinates[part].mean(0, np.float64) for part in (rows, ~rows))
        return float(np.square(inside - outside).sum())

    strongest = sorted(placed, key=gap, reverse=True)[:_CONTRASTS_SHOWN]
    return Cluster(int(rows.sum()), [column.contrast(rows) for column in strongest])
