from .layers import F, bad
from .spec import real


def window_errors(name):
    return [bad(name, 0), bad(name, 9), bad(name, 2, 0), bad(name, 2, 2, 2), bad(name, (2, 2, 2))]


ROWS = [
    F("max_pool1d", real("bcw"), 2),
    F("max_pool1d", real("cw"), 3, 2, 1, 2, ceil_mode=True, return_indices=True),
    F("max_pool2d", real("bchw"), 2, errors=window_errors("max_pool2d")),
    F("max_pool2d", real("bchw"), 3, 2, 1, return_indices=True),
    F("max_pool2d", real("chw"), (2, 3), (1, 2), 1, (2, 1), ceil_mode=True),
    F("avg_pool1d", real("bcw"), 3, 2, 1, ceil_mode=True),
    F("avg_pool2d", real("bchw"), 2, errors=window_errors("avg_pool2d")),
    F("avg_pool2d", real("bchw"), 3, 2, 1, ceil_mode=True, count_include_pad=False),
    F("avg_pool2d", real("chw"), (3, 2), 1, divisor_override=5),
    F("adaptive_max_pool1d", real("bcw"), 3),
    F("adaptive_max_pool2d", real("bchw"), (4, 1), return_indices=True),
    F("adaptive_avg_pool1d", real("bcw"), 9),
    F("adaptive_avg_pool2d", real("bchw"), (None, 3)),
    F("adaptive_avg_pool2d", real("bchw"), (1, 2)),
    F("adaptive_avg_pool2d", real("bchw"), 1),
]
