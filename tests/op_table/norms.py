from .layers import F, bad
from .spec import between, positive, real


def over_last(name, count):
    def call(lib, x, *parameters):
        return getattr(lib.nn.functional, name)(x, tuple(x.shape[-count:]), *parameters)

    return call


def tracking(name, axes, measures, affine=True, **options):
    """The result, and the running statistics afterwards."""

    def call(lib, x, mean, variance, weight=None, bias=None):
        mean, variance = mean.clone(), variance.clone()
        function = getattr(lib.nn.functional, name)
        return function(x, mean, variance, weight, bias, measures, 0.3), mean, variance

    channel = axes[1]
    inputs = [between(axes, -1, 3), real(channel, False), positive(channel, False)]
    inputs += [real(channel), real(channel)] * affine
    return F(name, *inputs, call=call, label=f"{measures=}", tolerance=3, **options)


def batch_norm_on(change):
    return lambda lib, x, *rest: lib.nn.functional.batch_norm(change(x), *rest, training=True)


ROWS = [
    *(
        F(name, *map(real, inputs), call=over_last(name, count), errors=[wrong_shape])
        for name in ("layer_norm", "rms_norm")
        for wrong_shape in [lambda lib, x, *_, name=name: bad(name, (99,))(lib, x)]
        for count, inputs in [(1, ["mn"]), (1, ["bmn", "n"]), (2, ["bchw", "hw"])]
    ),
    F("layer_norm", real("mn"), real("n"), real("n"), call=over_last("layer_norm", 1)),
    *(
        F("group_norm", real(axes), 2, real("c"), real("c"), tolerance=3)
        for axes in ("bchw", "mc3")
    ),
    F("group_norm", real("bcw"), 4, errors=[bad("group_norm", 3)]),
    *(
        tracking("batch_norm", axes, measures)
        for axes in ("bchw", "mc3", "mn")
        for measures in (True, False)
    ),
    tracking(
        "batch_norm",
        "bcw",
        True,
        affine=False,
        errors=[
            batch_norm_on(lambda x: x[:1, :, :1]),
            batch_norm_on(lambda x: x[:, :2]),
            batch_norm_on(lambda x: x.double()),
            lambda lib, x, *_: lib.nn.functional.batch_norm(x, None, None),
        ],
    ),
    *(tracking("instance_norm", "bchw", measures, empty=False) for measures in (True, False)),
    F("instance_norm", real("bcw"), errors=[lambda lib, x: bad("instance_norm")(lib, x[..., :1])]),
]
