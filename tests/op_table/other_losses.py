from .layers import F, bad
from .spec import Input, between, index, positive, real

X, FRACTIONS, WIDE = real("mn"), between("mn", 0.05, 0.95), between("mn", -60, 60)


def signs(axes):
    return Input(axes, lambda rng, shape, _: rng.choice([-1.0, 1.0], shape), True, False)


def with_last_as(name, keyword, **options):
    def call(lib, *tensors):
        return bad(name, **{keyword: tensors[-1]}, **options)(lib, *tensors[:-1])

    return {"call": call, "label": keyword}


def reduced(name, *inputs, errors=(), **options):
    """A row for the mean, and one for the terms."""
    return [
        F(name, *inputs, errors=[bad(name, reduction="total"), *errors], **options),
        F(name, *inputs, reduction="none"),
    ]


def moved(name, *shifts):
    return lambda lib, *tensors: bad(name)(lib, *map(lib.add, tensors, shifts))


BCE, LOGITS = "binary_cross_entropy", "binary_cross_entropy_with_logits"

ROWS = [
    *reduced("l1_loss", X, X),
    F("l1_loss", X, X, False),
    F("l1_loss", X, X, positive("mn"), **with_last_as("l1_loss", "weight")),
    *reduced("huber_loss", X, X, delta=0.7, errors=[bad("huber_loss", delta=0)]),
    F("huber_loss", X, X, positive("mn"), **with_last_as("huber_loss", "weight")),
    *reduced("smooth_l1_loss", X, X, beta=0.5, errors=[bad("smooth_l1_loss", beta=-1)]),
    F("smooth_l1_loss", X, X, beta=0),
    *reduced(
        BCE, FRACTIONS, FRACTIONS, errors=[moved(BCE, 1, 0), moved(BCE, -1, 0), moved(BCE, 0, 1)]
    ),
    F(BCE, FRACTIONS, FRACTIONS, positive("n", False), reduction="sum"),
    *reduced(LOGITS, WIDE, FRACTIONS),
    F(
        LOGITS,
        X,
        FRACTIONS,
        positive("m1", False),
        positive("n", False),
        **with_last_as(LOGITS, "pos_weight"),
    ),
    *reduced("kl_div", X, FRACTIONS),
    F("kl_div", X, X, reduction="batchmean", log_target=True),
    *reduced(
        "gaussian_nll_loss", X, X, positive("mn"), errors=[moved("gaussian_nll_loss", 0, 0, -3)]
    ),
    F("gaussian_nll_loss", X, X, positive("m"), full=True),
    F("gaussian_nll_loss", X, X, 0.5, eps=0.7),
    *reduced("poisson_nll_loss", X, positive("mn")),
    F("poisson_nll_loss", positive("mn"), positive("mn"), log_input=False, full=True),
    # PyTorch leaves this loss uninitialised for an empty batch.
    *reduced(
        "multi_margin_loss", X, index("m", "n"), errors=[bad("multi_margin_loss", 3)], empty=False
    ),
    F(
        "multi_margin_loss",
        X,
        index("m", "n"),
        2,
        0.5,
        positive("n", False),
        reduction="sum",
        empty=False,
    ),
    F("multi_margin_loss", real("n"), index("", "n"), reduction="none"),
    *reduced("margin_ranking_loss", X, X, signs("mn"), margin=0.3),
    *reduced("triplet_margin_loss", X, X, X, errors=[bad("triplet_margin_loss", 0)]),
    F("triplet_margin_loss", X, X, X, 2, p=1, swap=True),
    *reduced("cosine_embedding_loss", X, X, signs("m"), margin=-0.1),
    *reduced("hinge_embedding_loss", X, signs("mn"), margin=0.5),
]
