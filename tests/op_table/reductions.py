from .spec import ANY, NUMBERS, Op, between, real

x, images = real("mn"), real("bchw")
BAD_DIMS = [lambda lib, a: a.sum(2), lambda lib, a: a.sum((0, -2)), lambda lib, a: a.sum("rows")]

ROWS = [
    Op("sum", x, dtypes=ANY, errors=BAD_DIMS),
    Op("sum", x, 0, dtypes=ANY),
    Op("sum", x, axis=-1, keepdims=True, dtypes=NUMBERS),
    Op("sum", real("nm3"), 2),
    Op("sum", real("mn2"), (0, 1)),
    Op("sum", images, (0, 2, 3)),
    Op("sum", images, 1, True),
    Op("sum", real(""), 0),
    Op("mean", x, errors=[lambda lib, a: a.long().mean()]),
    Op("mean", x, 0),
    Op("mean", images, (2, 3)),
    Op("prod", between("mn", 0.9, 1.1), 1),
    Op("prod", between("km", 0.9, 1.1), 0, True),
    Op("prod", real("3"), dtypes=NUMBERS),
    Op("var", x, empty=False),
    Op("var", x, 1, unbiased=False, keepdim=True),
    Op("var", images, (0, 2, 3), correction=0, empty=False),
    Op("std", x, 0, empty=False),
    Op("std", x, axis=1),
    Op("logsumexp", x, 1, dtypes=NUMBERS),
    Op("logsumexp", x, 0, True),
    *(Op(name, x, dtypes=ANY) for name in ("any", "all")),
    *(Op(name, x, dim, dtypes=ANY) for name in ("any", "all") for dim in (0, 1)),
    *(Op(name, x, dtypes=ANY, errors=[lambda lib, a: a[:0].max()]) for name in ("max", "min")),
    *(Op(name, x, dim, dtypes=ANY) for name in ("max", "min", "amax", "amin") for dim in (0, 1)),
    Op("max", images, 1, keepdim=True),
    Op("max", x, x, dtypes=NUMBERS),
    Op("min", x, x),
    Op("amax", images, (2, 3)),
    *(Op(name, x, dtypes=NUMBERS) for name in ("argmax", "argmin")),
    *(Op(name, x, dim, dtypes=NUMBERS) for name in ("argmax", "argmin") for dim in (0, 1)),
    Op("argmax", real("mn3"), -1, True),
]
