import math

from .spec import ANY, NUMBERS, SIGNED, Input, Op, between, index, mask, positive, real

x, row, cube, unit = real("mn"), real("n"), real("mnk"), between("mn", -0.9, 0.9)
with_gaps = Input(
    "mn",
    lambda rng, shape, _: rng.choice([math.nan, math.inf, -math.inf, 1, -2], shape),
    differentiable=False,
)
ascending = Input("n", lambda rng, shape, _: rng.random(shape).cumsum() - 2, differentiable=False)


def dominant(lib, a):
    """A well-conditioned square matrix."""
    return a + a.shape[-1] * lib.eye(a.shape[-1], dtype=a.dtype)


def einsum(equation, *inputs, **options):
    return Op(
        "einsum",
        *inputs,
        call=lambda lib, *xs: lib.einsum(equation, *xs),
        label=equation,
        **options,
    )


ROWS = [
    *(Op(name, unit) for name in ("tan", "asin", "acos", "atanh")),
    *(Op(name, x, dtypes=SIGNED) for name in ("atan", "sinh", "cosh")),
    *(Op(name, positive("mn"), dtypes=NUMBERS) for name in ("log2", "log10")),
    Op("atan2", x, row),
    Op("true_divide", x, 2, dtypes=NUMBERS),
    Op("round", x, decimals=1, dtypes=("float64",)),
    Op("logit", between("mn", 0.1, 0.9)),
    Op("logit", between("mn", 0, 1), 0.1),
    Op("logaddexp", x, row),
    Op("logaddexp", with_gaps, with_gaps, label="gaps"),
    Op("xlogy", x, positive("mn")),
    Op("nan_to_num", with_gaps, 3.0, neginf=-5.0),
    *(Op(name, with_gaps, 1) for name in ("nansum", "nanmean")),
    Op("count_nonzero", mask("mn"), 1),
    *(Op(name, x, 1) for name in ("var_mean", "std_mean")),
    Op("norm", x, errors=[lambda lib, a: a.long().norm()]),
    *(Op("norm", x, p, 1) for p in (1, 2, 3, math.inf)),
    Op("norm", x, 0, 1, order=0),
    Op("norm", cube, dim=(0, 2), keepdim=True),
    Op("linalg.norm", x),
    Op("linalg.norm", x, 1, -1),
    *(Op("linalg.norm", real("kn"), p, keepdim=True) for p in ("fro", 1, -math.inf)),
    *(Op("linalg.matrix_norm", real("bk3"), p, order=1, tolerance=10) for p in (2, "nuc")),
    Op("linalg.vector_norm", cube, 3, (1, 2)),
    Op(
        "linalg.inv",
        real("bkk"),
        call=lambda lib, a: lib.linalg.inv(dominant(lib, a)),
        errors=[lambda lib, a: lib.linalg.inv(a[:, 1:])],
    ),
    Op(
        "linalg.solve",
        real("kk"),
        real("k"),
        call=lambda lib, a, b: lib.linalg.solve(dominant(lib, a), b),
    ),
    Op(
        "linalg.solve",
        real("kk"),
        real("bkn"),
        call=lambda lib, a, b: lib.linalg.solve(dominant(lib, a), b),
    ),
    *(Op("cumsum", x, dim, dtypes=ANY) for dim in (0, -1)),
    *(Op("cumprod", between("mn", 0.9, 1.1), dim) for dim in (0, 1)),
    Op(
        "cumprod",
        real("m4"),
        mask("m4"),
        call=lambda lib, a, gone: (a * ~gone).cumprod(1),
        dtypes=SIGNED,
    ),
    *(Op("sort", x, dim=dim, descending=dim == 0, stable=True, dtypes=ANY) for dim in (0, 1)),
    Op("sort", real("mk"), stable=True),
    Op("argsort", with_gaps, stable=True),
    Op("argsort", x, call=lambda lib, a: a.flatten().argsort(stable=True), dtypes=NUMBERS),
    Op("topk", x, 3, errors=[lambda lib, a: a.topk(6)]),
    Op("topk", real("km"), 2, 0, largest=False),
    Op("median", x, dtypes=("float64",)),
    Op("median", x, 1, True, dtypes=("float64",)),
    Op("unique", index("mn", below="n")),
    Op("unique", x, return_inverse=True, return_counts=True, dtypes=ANY, order=0),
    Op("unique", index("m2", below="k"), return_counts=True, dim=0, empty=False),
    Op("bincount", index("m", below="n"), errors=[lambda lib, a: (a - 9).bincount()]),
    Op("bincount", index("m", below="k"), real("m"), 9, order=0, empty=False),
    Op("searchsorted", ascending, x, right=True, order=0),
    Op(
        "searchsorted",
        positive("mn", False),
        real("mk", False),
        call=lambda lib, a, b: lib.searchsorted(
            a.double().cumsum(1).contiguous(), b.double().contiguous() * 5
        ),
    ),
    Op("bucketize", x, ascending, order=0),
    Op("isin", index("mn", below="n"), index("k", below="n")),
    Op("swapaxes", cube, 0, -1),
    *(Op(name, cube, (0, 2), (2, 1)) for name in ("movedim", "moveaxis")),
    Op(
        "squeeze_",
        real("m1n"),
        call=lambda lib, a: (a * 2).squeeze_(1).unsqueeze_(0).transpose_(0, 2)[..., 0].t_(),
    ),
    Op("broadcast_tensors", real("m1"), row),
    Op("broadcast_shapes", (2, 1), (3,), (1, 1, 1)),
    *(Op("meshgrid", real("m"), row, indexing=order) for order in ("ij", "xy")),
    Op("repeat", x, 2, 1, 3, dtypes=ANY, errors=[lambda lib, a: a.repeat(2)]),
    Op("tile", x, (2,)),
    Op("repeat_interleave", x, 2, dim=0),
    Op("repeat_interleave", x, index("n", below="k"), dim=1),
    Op("roll", x, (1, -2), (0, 1), dtypes=ANY),
    Op("roll", x, 3),
    Op("tril", x, dtypes=ANY, errors=[lambda lib, a: a[0].tril()]),
    Op("triu", x, 1),
    Op("tril", cube, -2),
    Op("diag", x, 1),
    Op("diag", row, -1),
    Op("diag_embed", real("mk")),
    Op("fill_diagonal_", x, call=lambda lib, a: a.clone().fill_diagonal_(2)),
    Op("trace", x, dtypes=NUMBERS),
    *(
        Op(name, x, x, call=lambda lib, a, b, name=name: getattr(lib, name)([a, b]))
        for name in ("hstack", "vstack")
    ),
    Op("tensor_split", x, 3, 1),
    Op("tensor_split", x, [1, 4], -1),
    Op("masked_select", x, mask("n")),
    Op("take_along_dim", x, index("1k", below="n"), 1),
    Op("linspace", x, call=lambda lib, a: lib.linspace(-1, 2, a.numel())),
    Op("logspace", -2, 1, 4),
    Op("eye", x, call=lambda lib, a: lib.eye(*a.shape)),
    Op("addmm", row, real("mk"), real("kn"), beta=0.5, alpha=2),
    Op("baddbmm", real("b1n"), real("bmk"), real("bkn")),
    Op("outer", real("m"), row, dtypes=NUMBERS),
    Op("cdist", real("mk"), real("nk"), errors=[lambda lib, a, b: lib.cdist(a, b.t())]),
    Op("cdist", real("bmk"), real("nk"), tolerance=4),
    *(Op("cdist", real("mk"), real("nk"), p) for p in (1, math.inf)),
    einsum(
        "ik,kj->ij", real("mk"), real("kn"), errors=[lambda lib, a, b: lib.einsum("ik,jk", a, b)]
    ),
    einsum("bhqd,bhkd->bhqk", real("bchw"), real("bcow")),
    einsum("...i,...i", x, real("1n")),
    einsum("ij,ij->i", x, x),
    einsum("ii->i", real("nn")),
    einsum("i,j", real("m"), row),
    einsum("bi,ij,bj->b", x, real("nk"), real("mk")),
    einsum("ijk->ki", cube),
]
