from .layers import F, bad
from .spec import SIGNED, between, real

WIDE = between("mn", -30, 30)


def in_place(name, *args):
    def call(lib, x):
        target = x * 1
        getattr(lib.nn.functional, name)(target, *args, inplace=True)
        return target

    return F(name, real("mn"), *args, call=call, label="inplace")


ROWS = [
    *(
        F(name, x, label=label)
        for name in "elu gelu leaky_relu logsigmoid mish selu sigmoid silu softplus tanh".split()
        for x, label in ((real("mn"), ""), (WIDE, "wide"))
    ),
    *(in_place(name) for name in "hardtanh mish relu6 selu silu".split()),
    *(in_place(name, 0.2) for name in ("elu", "leaky_relu")),
    F("leaky_relu", real("mn"), -0.5),
    F("elu", real("mn"), 0.3),
    F("gelu", real("mn"), approximate="tanh", errors=[bad("gelu", approximate="fast")]),
    F("softplus", WIDE, 2, 5),
    F("hardtanh", real("mn"), -0.5, 1.5, dtypes=SIGNED, errors=[bad("hardtanh", 1, 0)]),
    F("relu6", WIDE, dtypes=SIGNED),
    F("prelu", real("mn"), real("1")),
    F(
        "prelu",
        real("bchw"),
        real("c"),
        errors=[lambda lib, x, weight: lib.nn.functional.prelu(x, weight[:2])],
    ),
    F("glu", real("bcw"), 1, errors=[bad("glu")]),
]
