"""Statistics, factorisations, second names and the less common rearrangements."""

from .composites import cube, dominant, row, unit, with_gaps, x
from .spec import ANY, NUMBERS, SIGNED, Op, index, mask, positive, real

square, tall = real("kk"), real("nk")


def gram(lib, a):
    return dominant(lib, a @ a.mT)


def linalg(name, *inputs, then=lambda result: result, first=lambda lib, a: a, **options):
    def call(lib, a, *others):
        return then(getattr(lib.linalg, name)(first(lib, a), *others))

    return Op(f"linalg.{name}", *inputs, call=call, dtypes=("float64",), tolerance=1000, **options)


def squares(factors):
    """Free of the signs that LAPACK chooses."""
    return [factor.square() for factor in factors]


def thin_svd(lib, a):
    return squares(lib.linalg.svd(a, full_matrices=False))


ROWS = [
    *(Op(name, unit) for name in "absolute negative arcsin arccos arctan arctanh".split()),
    *(Op(name, x) for name in "exp2 frac deg2rad rad2deg ravel fliplr flipud argwhere".split()),
    *(Op(name, x, positive("n")) for name in "multiply divide subtract arctan2 hypot dist".split()),
    *(Op(name, x, row) for name in "greater greater_equal less less_equal not_equal".split()),
    Op("erfinv", unit),
    Op("erfinv", with_gaps, label="gaps"),
    Op("swapdims", cube, 0, 2),
    Op("aminmax", x, dim=1, order=0),
    Op("kthvalue", x, 2, dtypes=("float64",)),
    Op("mode", x, call=lambda lib, a: a.mode(0).values, dtypes=("int64",), empty=False),
    Op("quantile", x, 0.3, dtypes=("float64",)),
    Op("quantile", cube, 0.4, 1, True, interpolation="higher", dtypes=("float64",)),
    Op("quantile", x, call=lambda lib, a: a.quantile(a.new_tensor([0, 0.5]), -1), label="vector"),
    Op("histc", x, 7, order=0, dtypes=("float64",)),
    Op("histc", x, 4, -1, 1, order=0, dtypes=("float64",)),
    Op("diff", x, 2, dtypes=(*NUMBERS, "bool")),
    *(Op(name, x, empty=False) for name in ("cov", "corrcoef")),
    Op("take", x, index("k2", "n"), empty=False),
    Op("index_put", x, index("k", "m"), row, call=lambda lib, a, i, b: a.index_put((i,), b, True)),
    Op(
        "masked_scatter",
        x,
        mask("n"),
        x,
        dtypes=ANY,
        errors=[lambda lib, a, m, b: a.masked_scatter(m | True, b[0])],
    ),
    *(
        Op(
            "scatter_reduce",
            x,
            1,
            index("mk", "n"),
            real("mk"),
            how,
            include_self=own,
            dtypes=SIGNED,
        )
        for how in ("sum", "mean", "amax", "amin")
        for own in (True, False)
    ),
    *(Op(name, 4, 5, 1) for name in ("tril_indices", "triu_indices")),
    Op("unfold", cube, 1, 3, 2),
    Op(
        "unfold",
        x,
        -1,
        2,
        2,
        errors=[lambda lib, a: a.unfold(1, 6, 1), lambda lib, a: a.unfold(1, 2, 0)],
    ),
    Op("unfold", real("bchw"), call=lambda lib, a: a.unfold(2, 3, 1).unfold(3, 3, 2)),
    *(Op("rot90", cube, turns, (2, 1)) for turns in range(-1, 3)),
    *(Op(name, real(""), row) for name in ("atleast_1d", "atleast_2d")),
    Op("column_stack", x, real("m"), call=lambda lib, *xs: lib.column_stack(xs)),
    Op("dstack", x, cube, call=lambda lib, *xs: lib.dstack(xs)),
    Op("cartesian_prod", row, real("k")),
    Op("block_diag", x, row, square),
    Op("addmv", real("m"), x, row, beta=0.5),
    Op("tensordot", cube, tall),
    Op("tensordot", cube, real("2n"), ([1], [-1])),
    Op("inner", x, real("kn")),
    Op("kron", x, real("3")),
    Op("cross", real("n3"), real("13"), 1, dtypes=SIGNED),
    Op("cross", real("k3n"), real("k3n"), -2, errors=[lambda lib, a, b: a.cross(b, 0)]),
    *(
        Op(
            name,
            real("b44"),
            call=lambda lib, a, name=name: getattr(lib, name)(gram(lib, a)),
            tolerance=10,
        )
        for name in ("inverse", "det", "logdet")
    ),
    *(linalg(name, square, first=gram) for name in ("cholesky", "slogdet", "eigvalsh")),
    linalg("eigh", square, first=gram, then=squares),
    linalg("qr", tall, then=squares),
    *(linalg(name, tall) for name in ("svdvals", "pinv", "matrix_rank")),
    linalg("lstsq", tall, real("n2"), then=lambda result: result.solution),
    *(
        Op("linalg.svd", real(axes), call=thin_svd, dtypes=("float64",), tolerance=1000)
        for axes in ("nk", "bkn")
    ),
]
