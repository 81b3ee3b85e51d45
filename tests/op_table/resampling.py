from .layers import F, bad
from .spec import ANY, REALS, real

IMAGES, SIGNALS = real("bchw"), real("bcw")

ROWS = [
    F(
        "interpolate",
        IMAGES,
        scale_factor=2,
        dtypes=(*REALS, "uint8"),
        errors=[
            bad("interpolate"),
            bad("interpolate", 3, 2),
            bad("interpolate", (3, 3, 3)),
            bad("interpolate", 0),
            bad("interpolate", 3, align_corners=True),
            bad("interpolate", 3, mode="linear"),
            bad("interpolate", 3, antialias=True),
        ],
    ),
    F("interpolate", IMAGES, (4, 23)),
    F("interpolate", SIGNALS, scale_factor=0.75),
    F("interpolate", IMAGES, scale_factor=(1.5, 0.5), mode="nearest-exact"),
    F("interpolate", SIGNALS, 10, mode="linear"),
    F("interpolate", IMAGES, scale_factor=2, mode="bilinear"),
    F("interpolate", IMAGES, scale_factor=1.7, mode="bilinear"),
    F("interpolate", IMAGES, scale_factor=0.7, mode="bilinear", recompute_scale_factor=True),
    F("interpolate", IMAGES, (1, 13), mode="bilinear", align_corners=True),
    F("interpolate", IMAGES, (9, 5), mode="bicubic"),
    F("interpolate", IMAGES, (4, 3), mode="area"),
    F("interpolate", IMAGES, (3, 23), mode="bicubic", antialias=True),
    F("interpolate", IMAGES, scale_factor=0.45, mode="bilinear", antialias=True),
    F("pad", IMAGES, (-1, 2, 3, -2), "circular"),
    F("pad", IMAGES, (3, -2, 0, 1), errors=[bad("pad", (-5, -5, 0, 0))]),
    F("pixel_shuffle", IMAGES, 2, dtypes=ANY, errors=[bad("pixel_shuffle", 3)], empty=False),
]
