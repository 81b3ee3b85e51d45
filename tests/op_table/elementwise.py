from .spec import ANY, INTEGERS, NUMBERS, SIGNED, Op, between, mask, positive, real

x, row, column, scalar = real("mn"), real("n"), real("m1"), real("")
p = positive("mn")

MISMATCHED = [
    lambda lib, a, b: lib.add(a, lib.ones(2, 2)),
    lambda lib, a, b: a.add("one"),
    lambda lib, a, b: a[0].add_(b),
]

ROWS = [
    Op("add", x, x, dtypes=ANY, errors=MISMATCHED),
    Op("add", x, row, dtypes=NUMBERS),
    Op("add", column, row),
    Op("add", x, scalar),
    Op("add", x, 2.5, dtypes=ANY),
    Op("add", x, x, alpha=3, dtypes=NUMBERS),
    Op("sub", x, column, dtypes=NUMBERS, errors=[lambda lib, a, b: (a > 0) - (b > 0)]),
    Op("sub", x, x, alpha=2, dtypes=SIGNED),
    Op("mul", x, x, dtypes=ANY, errors=[lambda lib, a, b: a.long().mul_(b)]),
    Op("mul", x, 3, dtypes=ANY),
    Op("div", x, p, dtypes=NUMBERS, errors=[lambda lib, a, b: a.div(b, rounding_mode="up")]),
    Op("div", x, 3.0, dtypes=NUMBERS),
    Op("div", x, p, rounding_mode="trunc", dtypes=NUMBERS),
    Op("div", x, p, rounding_mode="floor", dtypes=NUMBERS),
    Op("floor_divide", x, p, dtypes=NUMBERS, order=0, errors=[lambda lib, a, b: a.long() // 0]),
    Op("remainder", x, p, dtypes=NUMBERS),
    Op("remainder", x, -2, dtypes=SIGNED),
    Op("fmod", x, p, dtypes=NUMBERS),
    Op("addcmul", x, x, row, value=2, dtypes=SIGNED),
    Op("addcdiv", x, x, p, value=0.5),
    Op("lerp", x, x, 0.3),
    Op("lerp", x, row, between("mn", 0, 1)),
    Op("pow", p, x, dtypes=("float32", "float64")),
    Op("pow", between("mn", 0.1, 1), p, dtypes=INTEGERS, errors=[lambda lib, a, b: a.long() ** -1]),
    Op("pow", 2.0, x),
    *(Op("pow", x, power, dtypes=NUMBERS) for power in (0, 1, 2, 3, 2.0, 4)),
    *(Op("pow", p, power) for power in (0.5, -0.5, -1, 1.7)),
    *(
        Op(name, x, dtypes=NUMBERS)
        for name in ("neg", "abs", "sign", "square", "relu", "floor", "ceil", "trunc", "round")
    ),
    *(Op(name, x, dtypes=ANY) for name in ("exp", "expm1", "sin", "cos", "tanh", "sigmoid", "erf")),
    *(Op(name, p, dtypes=NUMBERS) for name in ("log", "log1p", "sqrt", "rsqrt", "reciprocal")),
    Op("maximum", x, row, dtypes=ANY),
    Op("minimum", x, x, dtypes=ANY),
    Op("clamp", x, -0.5, 0.7, dtypes=SIGNED, errors=[lambda lib, a: a.clamp()]),
    Op("clamp", x, min=0, dtypes=NUMBERS),
    Op("clamp", x, between("n", -1, 0), between("mn", 0, 1)),
    Op("clip", x, max=1, dtypes=NUMBERS),
    Op("clamp_min", x, row),
    Op("clamp_max", x, row),
    Op("heaviside", x, x, dtypes=NUMBERS, order=0),
    Op("where", mask("mn"), x, row, dtypes=ANY, errors=[lambda lib, c, a, b: lib.where(a, a, b)]),
    Op("where", mask("mn"), x, 0.5, dtypes=NUMBERS),
    Op("where", mask("mn"), 1.0, 0.0),
    Op(
        "masked_fill",
        x,
        mask("n"),
        2,
        dtypes=ANY,
        errors=[lambda lib, a, m: a.masked_fill(m.float(), 0)],
    ),
    Op("masked_fill", x, mask("mn"), scalar),
    *(
        Op(name, x, row, dtypes=ANY)
        for name in ("eq", "ne", "lt", "le", "gt", "ge", "logical_and", "logical_or", "logical_xor")
    ),
    Op("gt", x, 0.5, dtypes=NUMBERS),
    *(Op(name, x, dtypes=ANY) for name in ("isnan", "isinf", "isfinite", "logical_not")),
    Op("isclose", x, x, rtol=0.5, atol=0.2, dtypes=SIGNED),
    Op("allclose", x, x, atol=100.0),
    Op("equal", x, x, dtypes=ANY),
    *(Op(f"bitwise_{name}", x, row, dtypes=(*INTEGERS, "bool")) for name in ("and", "or", "xor")),
    Op("bitwise_not", x, dtypes=(*INTEGERS, "bool"), errors=[lambda lib, a: ~a.float()]),
    *(Op(f"bitwise_{side}_shift", x, p, dtypes=("int64", "int32")) for side in ("left", "right")),
]
