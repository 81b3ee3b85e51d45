from .spec import SIGNED, Op, real

BAD_PRODUCTS = [
    lambda lib, a, b: a @ a,
    lambda lib, a, b: a.float() @ b.double(),
    lambda lib, a, b: a @ b[0, 0],
]

ROWS = [
    Op("matmul", real("mk"), real("kn"), dtypes=SIGNED, errors=BAD_PRODUCTS),
    Op("matmul", real("km"), real("mn")),
    Op("matmul", real("n"), real("n")),
    Op("matmul", real("mn"), real("n")),
    Op("matmul", real("k"), real("bkn")),
    Op("matmul", real("bmk"), real("kn")),
    Op("matmul", real("mk"), real("bkn"), dtypes=SIGNED),
    Op("matmul", real("b1hw"), real("cwk")),
    Op("mm", real("mk"), real("kn"), errors=[lambda lib, a, b: lib.mm(a[None], b)]),
    Op("bmm", real("bmk"), real("bkn"), errors=[lambda lib, a, b: lib.bmm(a[:1], b)]),
    Op("mv", real("mn"), real("n")),
    Op("dot", real("n"), real("n")),
]
