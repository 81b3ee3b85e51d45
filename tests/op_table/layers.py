from .spec import ANY, Op, real


def F(name, *args, **kwargs):
    return Op(f"nn.functional.{name}", *args, **kwargs)


def bad(name, *args, **kwargs):
    """A call of the function on the row's inputs with other settings."""
    return lambda lib, *tensors: getattr(lib.nn.functional, name)(*tensors, *args, **kwargs)


ROWS = [
    Op("unflatten", real("bcw"), 1, (2, -1), errors=[lambda lib, x: x.unflatten(2, (2, -1))]),
    F("relu", real("mn")),
    F("linear", real("mk"), real("nk"), real("n")),
    F("linear", real("bmk"), real("nk")),
    F("bilinear", real("bmk"), real("bm6"), real("ok6"), real("o")),
    F("conv1d", real("bcw"), real("oc3"), real("o"), stride=2, padding=1),
    F("conv1d", real("cw"), real("oc4"), padding="same"),
    F(
        "conv2d",
        real("bchw"),
        real("oc33"),
        real("o"),
        padding=1,
        tolerance=10,
        errors=[bad("conv2d", padding="full"), bad("conv2d", stride=2, padding="same")],
    ),
    F("conv2d", real("bchw"), real("oc23"), padding="same", dilation=(1, 2)),
    F("conv2d", real("bchw"), real("oc32"), stride=(2, 1), padding="valid"),
    F("conv_transpose1d", real("bcw"), real("co3"), real("o"), 2, 1, 1),
    F("conv_transpose2d", real("bchw"), real("co44"), real("o"), 2, 1, tolerance=10),
    F("pad", real("bhw"), (1, 2, -1, 3), value=1, dtypes=ANY, errors=[bad("pad", (1, 2, 3))]),
    F("pad", real("bchw"), (1, 2, 0, 3), "reflect", errors=[bad("pad", (7, 0, 0, 0), "reflect")]),
    F("pad", real("bcw"), (9, 2), "replicate"),
    F("pad", real("bchw"), (1, 2, 3, 0), "circular"),
]
