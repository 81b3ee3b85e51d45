from .layers import F, bad
from .spec import index, real


def bags(mode, **options):
    """Bags of two, none and all the other indices."""

    def call(lib, indices, table, factors=None):
        ends = [0, 2, 2, len(indices)] if options.get("include_last_offset") else [0, 2, 2]
        return lib.nn.functional.embedding_bag(
            indices, table, lib.tensor(ends), mode=mode, per_sample_weights=factors, **options
        )

    return {"call": call, "label": ",".join([mode, *options])}


def limited(lib, indices, table):
    table = table.clone()
    return lib.nn.functional.embedding(indices, table, max_norm=2, norm_type=1), table


def bag_at(*offsets, **options):
    return lambda lib, indices, table: lib.nn.functional.embedding_bag(
        indices, table, lib.tensor(offsets), **options
    )


def shifted(name, by):
    return lambda lib, indices, *rest: bad(name)(lib, indices + by, *rest)


ROWS = [
    F(
        "embedding",
        index("mk", "n"),
        real("nw"),
        errors=[shifted("embedding", by) for by in (5, -5, 0.5)] + [bad("embedding", 5)],
    ),
    # Neither gradient is that of the values.
    F("embedding", index("m", "k"), real("kn", False), padding_idx=-2),
    F("embedding", index("m", "k"), real("kn", False), call=limited, label="max_norm"),
    *(F("embedding_bag", index("mk", "n"), real("nw"), mode=mode) for mode in ("sum", "mean")),
    *(
        F("embedding_bag", index("n", "k"), real("kn"), **bags(mode, padding_idx=1))
        for mode in ("sum", "mean", "max")
    ),
    F(
        "embedding_bag",
        index("n", "k"),
        real("kw"),
        **bags("mean", include_last_offset=True),
        errors=[bad("embedding_bag"), bag_at(1, 2), bag_at(0, 9), bag_at(0, mode="median")],
    ),
    F("embedding_bag", index("n", "k"), real("kw"), real("n"), **bags("sum"), tolerance=3),
    F("one_hot", index("mn", "k"), dtypes=("int64",), errors=[shifted("one_hot", -1)]),
    F("one_hot", index("m", "w"), 50, dtypes=("int64",), errors=[bad("one_hot", 1)]),
]
