from .layers import F
from .spec import real

ROWS = [
    F("normalize", real("mn")),
    F("normalize", real("bcw"), p=1, dim=-1),
    F("cosine_similarity", real("mn"), real("mn")),
    F("cosine_similarity", real("b1w"), real("cw"), dim=-1),
    F("cosine_similarity", real("m1"), real("mn")),
    F("pairwise_distance", real("mn"), real("mn")),
    F("pairwise_distance", real("mn"), real("n"), p=3, keepdim=True),
]
