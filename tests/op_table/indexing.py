from .spec import ANY, NUMBERS, Op, index, mask, permutation, real

x, cube = real("mn"), real("mnk")
columns = index("k", below="n")


def read(label, key, *inputs, source=x, **options):
    return Op(
        "__getitem__",
        source,
        *inputs,
        call=lambda lib, a, *rest: a[key(*rest)],
        label=label,
        **options,
    )


def write(label, key, value, *inputs, target=x, **options):
    def assign(lib, a, b, *rest):
        a = a.clone()
        a[key(*rest)] = b
        return a

    return Op("__setitem__", target, value, *inputs, call=assign, label=label, **options)


ALL = slice(None)
BAD_KEYS = [
    lambda lib, a: a[3],
    lambda lib, a: a[0, 0, 0],
    lambda lib, a: a[[0, -4]],
    lambda lib, a: a[::-1],
    lambda lib, a: a[1.5],
    lambda lib, a: a[a],
    lambda lib, a: a[a[0] > 0],
    lambda lib, a: a[[0, 1], [0, 1, 2]],
]

ROWS = [
    read("integer", lambda: (ALL, -2), errors=BAD_KEYS),
    read("slices", lambda: (slice(1, None), None, slice(None, -1, 2))),
    read("ellipsis", lambda: (..., 1, None), source=cube),
    read("list", lambda: (ALL, [-1, 0, -1]), source=cube, dtypes=ANY),
    read("rows", lambda rows: rows, index("m", below="m"), dtypes=ANY),
    read("columns", lambda at: (ALL, at), columns),
    read("pairs", lambda i, j: (i, j), index("m", below="m"), index("m", below="n")),
    read(
        "apart",
        lambda i, j: (i, ALL, j),
        index("m1", below="m"),
        index("2", below="k"),
        source=cube,
    ),
    read("mask", lambda chosen: chosen, mask("mn"), dtypes=ANY),
    read("mask", lambda chosen: (ALL, chosen), mask("nk"), source=cube),
    read("row-mask", lambda chosen: chosen, mask("m")),
    write(
        "stepped",
        lambda: (ALL, slice(1, None, 2)),
        real("m1"),
        dtypes=ANY,
        errors=[lambda lib, a, b: a.__setitem__(0, a)],
    ),
    write("leading-ones", lambda: (ALL, 0), real("11m")),
    write("rows", lambda rows: rows, real("n"), permutation("m"), dtypes=ANY),
    write("mask", lambda chosen: chosen, real(""), mask("mn"), dtypes=ANY),
    write("row-mask", lambda chosen: chosen, real("n"), mask("m")),
    Op(
        "index_put_",
        x,
        columns,
        real("k"),
        empty=False,
        dtypes=NUMBERS,
        call=lambda lib, a, at, b: a.clone().index_put_((at * 0, at), b, accumulate=True),
    ),
    Op(
        "index_select",
        x,
        1,
        columns,
        dtypes=ANY,
        errors=[
            lambda lib, a, at: a.index_select(0, at + 9),
            lambda lib, a, at: a.index_select(0, at.float()),
        ],
    ),
    Op("index_select", x, 0, index("m", below="m")),
    Op("index_add", x, 1, columns, real("mk"), dtypes=NUMBERS),
    Op("index_add", x, 0, index("m", below="m"), x),
    Op("index_copy", x, 1, permutation("n"), x),
    Op("index_fill", x, 1, columns, 2, dtypes=ANY),
    Op(
        "gather",
        x,
        1,
        index("mn", below="n"),
        dtypes=ANY,
        errors=[
            lambda lib, a, at: a.gather(1, at - 9),
            lambda lib, a, at: a.gather(1, at + 1 + (at == 0) * 4),
            lambda lib, a, at: a.gather(0, at[0]),
        ],
    ),
    Op("gather", x, 0, index("mk", below="m")),
    Op(
        "scatter",
        x,
        1,
        permutation("mn"),
        x,
        dtypes=ANY,
        errors=[lambda lib, a, at, b: a.scatter(1, at, b.long())],
    ),
    Op("scatter", x, 1, index("m1", below="n"), 1.0),
    Op("scatter_add", x, 1, index("mk", below="n"), real("mk"), dtypes=ANY),
    Op("scatter_add", x, 0, index("mn", below="m"), x),
    Op("nonzero", mask("mnk")),
    Op("nonzero", x, as_tuple=True, dtypes=ANY),
    Op("where", mask("mn")),
]
