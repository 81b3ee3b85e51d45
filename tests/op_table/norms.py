from .layers import F
from .spec import real

ROWS = [F("layer_norm", real("m8"), (8,), real("8"), real("8"))]
