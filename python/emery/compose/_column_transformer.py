from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from emery import _sklearn
from emery._bunch import Bunch
from emery._frames import as_table, frame_library, make_frame
from emery._inputs import (
    Names,
    check_column_count,
    check_matrix,
    check_shape,
    column_names,
    densified,
    is_sparse,
)
from emery._lazy import import_optional
from emery._parameters import (
    BOOLEAN,
    CALLABLE,
    N_JOBS,
    NONE,
    VERBOSE,
    Rule,
    check_argument,
    check_parameters,
    instance_of,
    one_of,
    real,
)
from emery.base import BaseEstimator, Tags, TransformerMixin, _composition, clone
from emery.base._composition import Composition, fit_transform, is_transformer, name_parts
from emery.compose._selection import Positions, as_list, find_positions, take_columns
from emery.preprocessing import FunctionTransformer

_PART = one_of("drop", "passthrough") | Rule("a transformer", is_transformer)
_TRIPLES = Rule(
    "a list of (name, transformer, columns)",
    lambda parts: (
        isinstance(parts, list | tuple)
        and all(
            isinstance(p, list | tuple) and len(p) == 3 and isinstance(p[0], str) for p in parts
        )
    ),
)


class ColumnTransformer(TransformerMixin, Composition):
    """Apply transformers to chosen columns, and put their outputs side by side.

    After a fit on named columns, a frame's columns are found by name, so they may come in any
    order, and those that are dropped may be absent.

    Args:
        transformers: (name, transformer, columns) triples. A transformer, which is cloned, may be
            Emery's, scikit-learn's, "drop" or "passthrough". Columns are names, positions, a slice,
            a mask, or a function of X that gives one; a lone name or position passes a vector.
        remainder: The transformer of the columns that none has chosen.
        sparse_threshold: If any output is sparse and the overall density is less, so is the result.
        n_jobs: Has no effect, since the transformers have threads of their own.
        transformer_weights: A factor for each named transformer's output.
        verbose: Whether to print how long each took to fit.
        verbose_feature_names_out: Whether outputs are named "transformer__feature"; or a format
            with `{transformer_name}` and `{feature_name}`, or a function of the two.

    Attributes:
        transformers_: The fitted triples, ending with the remainder if it has columns.
        named_transformers_: The fitted transformers by name.
        output_indices_: The slice of the result that each fills.
        sparse_output_: Whether the result is a CSR matrix.

    >>> from emery.preprocessing import MinMaxScaler, OneHotEncoder
    >>> both = ColumnTransformer([("size", MinMaxScaler(), [0]), ("kind", OneHotEncoder(), [1])])
    >>> both.fit_transform([[10, "cat"], [30, "dog"]]).tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0]]
    """

    _parts_parameter = "transformers"
    _rules: ClassVar[dict[str, Rule]] = {
        "transformers": _TRIPLES,
        "remainder": _PART,
        "sparse_threshold": real(0, 1),
        "n_jobs": N_JOBS,
        "transformer_weights": NONE | instance_of("a dict", dict),
        "verbose": VERBOSE,
        "verbose_feature_names_out": BOOLEAN | instance_of("a format", str) | CALLABLE,
    }
    _saved_fields = (
        *BaseEstimator._saved_fields,
        *("transformers_", "output_indices_", "sparse_output_", "_positions"),
    )

    def __init__(
        self,
        transformers: list[tuple[str, Any, Any]],
        *,
        remainder: Any = "drop",
        sparse_threshold: float = 0.3,
        n_jobs: int | None = None,
        transformer_weights: dict[str, float] | None = None,
        verbose: bool = False,
        verbose_feature_names_out: Any = True,
    ) -> None:
        self.transformers = transformers
        self.remainder = remainder
        self.sparse_threshold = sparse_threshold
        self.n_jobs = n_jobs
        self.transformer_weights = transformer_weights
        self.verbose = verbose
        self.verbose_feature_names_out = verbose_feature_names_out

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each transformer on its columns. `name__parameter=value` goes to its `fit`."""
        self._fit(X, y, params)
        return self

    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the transformers' outputs, (samples, outputs)."""
        return self._join(self._fit(X, y, params), X)

    def transform(self, X: Any) -> Any:
        """The transformers' outputs, (samples, outputs)."""
        self._check_fitted()
        table, names = self._as_table(X), column_names(X)
        fitted = getattr(self, "feature_names_in_", None)
        by_name = fitted is not None and names is not None and names.tolist() != fitted.tolist()
        if not by_name:
            check_column_count(self._name, self.n_features_in_, table.shape[1])
        blocks = {}
        for name, part, positions in self._working_parts():
            if by_name:
                positions = find_positions(self._name, self.feature_names_in_[positions], names, 0)
            output = part.transform(take_columns(table, positions))
            blocks[name] = self._check_block(name, output, table.shape[0])
        return self._join(blocks, table)

    def get_feature_names_out(self, input_features: Any = None) -> Names:
        """The names of the result's columns."""
        features, names = self._input_names(input_features), {}
        for name, part, positions in self._working_parts():
            if not hasattr(part, "get_feature_names_out"):
                raise AttributeError(f"{self._name}: {name!r} has no get_feature_names_out")
            names[name] = part.get_feature_names_out(features[as_list(positions)])
        return np.array(self._qualify(names), dtype=object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` give a "pandas" or "polars" frame, in which columns keep their types."""
        super().set_output(transform=transform)
        fitted = [part for _, part, _ in getattr(self, "transformers_", [])]
        parts = [*self._named_parts().values(), self.remainder, *fitted]
        _composition.set_output(self._name, parts, transform)
        return self

    @property
    def named_transformers_(self) -> Bunch:
        return Bunch({name: part for name, part, _ in self.transformers_})

    def __getitem__(self, name: str) -> Any:
        self._check_fitted()
        return self.named_transformers_[name]

    @property
    def _tags(self) -> Tags:
        parts = [*self._named_parts().values(), self.remainder]
        each = [_sklearn.read_tags(part) for part in parts if not isinstance(part, str)]
        return Tags(
            sparse=all(tags.sparse for tags in each),
            allow_nan=all(tags.allow_nan for tags in each),
            preserves_dtype=("float64",),
        )

    def _fit(self, X: Any, y: Any, params: dict[str, Any]) -> dict[str, Any]:
        """Fit, and return each working part's output."""
        check_parameters(self, self._rules)
        self._check_names()
        self._mark_unfitted()
        table, routed, blocks = self._as_table(X), self._route(params), {}
        self._choose_columns(table)
        for name, part, positions in self._working_parts():
            with self._timing(name):
                output = fit_transform(
                    part, take_columns(table, positions), y, routed.get(name, {})
                )
            blocks[name] = self._check_block(name, output, table.shape[0])
        self.output_indices_ = dict.fromkeys([*self._named_parts(), "remainder"], slice(0, 0))
        width = stored = 0
        for name, block in blocks.items():
            self.output_indices_[name] = slice(width, width + block.shape[1])
            width += block.shape[1]
            stored += block.nnz if is_sparse(block) else block.shape[0] * block.shape[1]
        thin = stored < self.sparse_threshold * width * table.shape[0]
        self.sparse_output_ = bool(thin) and any(map(is_sparse, blocks.values()))
        self._end_fit(table, table.shape[1])
        return blocks

    def _choose_columns(self, table: Any) -> None:
        """Set `transformers_`, as yet unfitted, and the `_positions` of their columns."""
        names, width = column_names(table), table.shape[1]
        parts = [(n, part, c(table) if callable(c) else c) for n, part, c in self.transformers]
        self._positions = [find_positions(self._name, c, names, width) for _, _, c in parts]
        if rest := sorted(set(range(width)).difference(*map(as_list, self._positions))):
            named = all(np.asarray(chosen).dtype.kind in "OU" for _, _, chosen in parts)
            shown = names[rest].tolist() if named and names is not None else rest
            parts.append(("remainder", self.remainder, shown))
            self._positions.append(rest)
        self.transformers_ = [(name, self._fresh(name, part), c) for name, part, c in parts]

    def _fresh(self, name: str, part: Any) -> Any:
        if name == "remainder" and part is not self.remainder:
            raise ValueError(f"{self._name}: the name 'remainder' is kept for the other columns")
        if not _PART.accepts(part):
            raise TypeError(f"{self._name}: {name!r} must be {_PART.description}, but is {part!r}")
        if part == "passthrough":
            identity = FunctionTransformer(accept_sparse=True, feature_names_out="one-to-one")
            return identity.set_output(transform=self._chosen_output())
        return clone(part, safe=False)

    def _working_parts(self) -> Iterator[tuple[str, Any, Positions]]:
        for (name, part, _), positions in zip(self.transformers_, self._positions, strict=True):
            if not isinstance(part, str) and positions != []:
                yield name, part, positions

    def _as_table(self, X: Any) -> Any:
        if not (frame_library(X) or is_sparse(X)):
            return as_table(self._name, X)
        check_shape(self._name, X)
        return X.tocsr() if is_sparse(X) else X

    def _check_block(self, name: str, output: Any, rows: int) -> Any:
        block = output if frame_library(output) or is_sparse(output) else np.asarray(output)
        if len(block.shape) != 2 or block.shape[0] != rows:
            raise ValueError(
                f"{self._name}: the output of {name!r} must be a table of {rows} rows, "
                f"but has shape {block.shape}"
            )
        weight = (self.transformer_weights or {}).get(name)
        return block if weight is None else block * weight

    def _join(self, blocks: dict[str, Any], X: Any) -> Any:
        library = self._output_form()
        if not blocks:
            return self._as_output(np.zeros((np.shape(X)[0], 0)), X)
        if library:
            return self._join_frames(library, blocks, X)
        if not self.sparse_output_:
            dense = [np.asarray(densified(b)) for b in blocks.values()]
            return np.concatenate(dense, axis=1)
        from scipy.sparse import csr_matrix, hstack

        who = f"{self._name} with sparse output"
        parts = [
            csr_matrix(b if is_sparse(b) else check_matrix(who, b, repr(name), allow_nan=True))
            for name, b in blocks.items()
        ]
        return hstack(parts, format="csr")

    def _join_frames(self, library: str, blocks: dict[str, Any], X: Any) -> Any:
        frames = [make_frame(self._name, library, block, None, X) for block in blocks.values()]
        features, own = self._input_names(None), {}
        for (name, part, positions), frame in zip(self._working_parts(), frames, strict=True):
            try:
                own[name] = part.get_feature_names_out(features[as_list(positions)])
            except AttributeError:  # A pipeline has the method even if one of its steps does not.
                own[name] = frame.columns
        names = iter(self._qualify(own))
        for frame in frames:
            frame.columns = [next(names) for _ in frame.columns]
        if library == "polars":
            return frames[0].hstack([c for frame in frames[1:] for c in frame.get_columns()])
        if not all(frame.index.equals(frames[0].index) for frame in frames):
            raise ValueError(f"{self._name}: the transformers' frames must have the same index")
        return import_optional(library, self._name).concat(frames, axis=1)

    def _qualify(self, features: dict[str, Any]) -> list[str]:
        """The outputs' names, from each transformer's own."""
        style = self.verbose_feature_names_out
        pairs = [(name, feature) for name, own in features.items() for feature in own]
        if callable(style):
            return [style(*pair) for pair in pairs]
        if style:
            form = style if isinstance(style, str) else "{transformer_name}__{feature_name}"
            return [form.format(transformer_name=n, feature_name=f) for n, f in pairs]
        names = [feature for _, feature in pairs]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(
                f"{self._name}: the output names {repeated[:5]} are not unique; "
                "pass verbose_feature_names_out=True"
            )
        return names

    def _check_loaded(self) -> None:
        super()._check_loaded()
        parts, positions = getattr(self, "transformers_", None), getattr(self, "_positions", ())
        if parts is None or not _TRIPLES.accepts(parts) or len(parts) != len(positions):
            raise ValueError(f"{self._name}: transformers_ must be {_TRIPLES.description}")
        for chosen in positions:
            check_argument(self._name, "_positions", chosen, instance_of("positions", int, list))
            find_positions(self._name, chosen, None, self.n_features_in_)


def make_column_transformer(*transformers: tuple[Any, Any], **settings: Any) -> ColumnTransformer:
    """Make a `ColumnTransformer` from (transformer, columns) pairs, named after their classes.

    >>> make_column_transformer(("passthrough", [1])).fit_transform([[1, 2]]).tolist()
    [[2]]
    """
    names = name_parts([part for part, _ in transformers])
    named = [(name, *pair) for name, pair in zip(names, transformers, strict=True)]
    return ColumnTransformer(named, **settings)
