from .layers import F
from .spec import mask, real

NAME = "scaled_dot_product_attention"


def calling(change):
    """A call of the function on what `change` makes of the row's inputs."""
    return lambda lib, *tensors: getattr(lib.nn.functional, NAME)(*change(*tensors))


ERRORS = [
    calling(lambda q, k, v: (q[0, 0, 0], k, v)),
    calling(lambda q, k, v: (q[..., 1:], k, v)),
    calling(lambda q, k, v: (q, k[:, 1:], v)),
    calling(lambda q, k, v: (q.float(), k.double(), v)),
    calling(lambda q, k, v: (q, k, v, (q @ k.transpose(2, 3)).long())),
    calling(lambda q, k, v: (q, k, v, q)),
    calling(lambda q, k, v: (q, k, v, None, 1.5)),
]

ROWS = [
    F(NAME, real("b3mk"), real("b3nk"), real("b3nh"), errors=ERRORS, tolerance=4),
    F(NAME, real("b2wk"), real("b2wk"), real("b2wk"), is_causal=True, tolerance=4),
    F(NAME, real("mk"), real("nk"), real("nh"), is_causal=True, scale=0.1, tolerance=4),
    F(NAME, real("b2mk"), real("12nk"), real("nh"), mask("b11n"), tolerance=4),
    F(NAME, real("bmk"), real("bnk"), real("bnk"), real("mn"), tolerance=4),
    F(NAME, real("b41k"), real("b2nk"), real("b2nk"), enable_gqa=True, tolerance=4),
]
