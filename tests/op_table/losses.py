from .layers import F, bad
from .spec import Op, between, index, positive, real

CLASS_WEIGHT = positive("n", differentiable=False)


def class_errors(name):
    def call(change):
        return lambda lib, x, target: getattr(lib.nn.functional, name)(*change(x, target))

    return [
        call(lambda x, target: (x, target + 5)),
        call(lambda x, target: (x, target - 9)),
        call(lambda x, target: (x, target[1:])),
        call(lambda x, target: (x, target[:, None])),
        call(lambda x, target: (x, target.float())),
        call(lambda x, target: (x, target, x[0, 1:])),
        bad(name, reduction="most"),
    ]


ROWS = [
    row
    for name in ("softmax", "log_softmax")
    for row in (
        Op(name, real("mn"), -1, errors=[bad(name, 2)]),
        Op(name, real("mn"), 0),
        Op(name, real("m4"), 1),
        Op(name, real("mn3"), 1),
        Op(name, real(""), 0),
        F(name, real("bchw"), dim=1),
        F(name, real("bhw")),
    )
]
ROWS += [
    row
    for name in ("cross_entropy", "nll_loss")
    for row in (
        F(name, real("mn"), index("m", "n"), errors=class_errors(name)),
        F(name, real("mc"), index("m", "c"), reduction="sum"),
        F(name, real("mn"), index("m", "n"), CLASS_WEIGHT, ignore_index=1),
        F(name, real("bnhw"), index("bhw", "n"), CLASS_WEIGHT, ignore_index=2, reduction="none"),
        F(name, real("n"), index("", "n"), reduction="none"),
    )
]
ROWS += [
    F("cross_entropy", real("mc"), index("m", "c"), label_smoothing=0.1),
    F(
        "cross_entropy",
        real("mn"),
        index("m", "n"),
        CLASS_WEIGHT,
        ignore_index=1,
        label_smoothing=0.2,
    ),
    F("cross_entropy", real("bnw"), index("bw", "n"), reduction="none", label_smoothing=0.3),
    F("cross_entropy", real("mn"), between("mn", 0, 1)),
    F("cross_entropy", real("bnw"), between("bnw", 0, 1), CLASS_WEIGHT, label_smoothing=0.1),
    F("mse_loss", real("mn"), real("mn"), errors=[bad("mse_loss", reduction="most")]),
    F("mse_loss", real("mn"), real("mn"), reduction="sum"),
    F("mse_loss", real("mn"), real("mn"), reduction="none"),
    F("mse_loss", real("mn"), real("mn"), None, None, "mean", positive("mn")),
]
