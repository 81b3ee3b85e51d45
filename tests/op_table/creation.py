from .spec import ANY, Op, real

like = real("mn", differentiable=False)

ROWS = [
    *(
        Op(
            name,
            like,
            call=lambda lib, a, name=name: getattr(lib, name)(*a.shape, dtype=a.dtype),
            dtypes=ANY,
        )
        for name in ("zeros", "ones")
    ),
    Op(
        "empty",
        like,
        call=lambda lib, a: lib.empty(a.shape).fill_(2),
        errors=[
            lambda lib, a: lib.empty(2, -1),
            lambda lib, a: lib.empty(2.5),
            lambda lib, a: lib.empty(2**40, 2**40),
        ],
    ),
    Op(
        "full",
        like,
        call=lambda lib, a: lib.full(a.shape, 7),
        errors=[lambda lib, a: lib.full((2,), 300, dtype=lib.uint8)],
    ),
    Op("full", (2,), 0.5),
    Op("full", (2,), True),
    *(Op(name, like, dtypes=ANY) for name in ("zeros_like", "ones_like")),
    Op("full_like", like, 3, dtypes=ANY),
    Op("empty_like", like, call=lambda lib, a: lib.empty_like(a).fill_(1), dtypes=ANY),
    *(Op(name, like, (2, 3), dtypes=ANY) for name in ("new_zeros", "new_ones")),
    Op("new_full", like, (2,), 1, dtypes=ANY),
    Op("new_empty", like, call=lambda lib, a: a.new_empty(2, 3).zero_(), dtypes=ANY),
    Op("new_tensor", like, [1, 0], dtypes=ANY),
    Op("new", like, [1, 0], dtypes=ANY),
    Op(
        "arange",
        like,
        call=lambda lib, a: lib.arange(a.numel()),
        errors=[lambda lib, a: lib.arange(0, 5, 0), lambda lib, a: lib.arange(5, 0)],
    ),
    Op("arange", 10, -3, -4),
    Op("arange", 0, 1, 0.1),
    Op(
        "tensor",
        [[1, 2], [3, 4]],
        errors=[lambda lib: lib.tensor([[1, 2], [3]]), lambda lib: lib.tensor([lib.ones(2)] * 2)],
    ),
    Op("tensor", [True, 2.5]),
    Op("tensor", range(3)),
    Op("tensor", [[], []]),
    Op("as_tensor", like, call=lambda lib, a: lib.as_tensor(a.numpy()), dtypes=ANY),
    Op("from_numpy", like, call=lambda lib, a: lib.from_numpy(a.numpy()), dtypes=ANY),
    Op("from_dlpack", like, call=lambda lib, a: lib.from_dlpack(a), dtypes=ANY),
    Op("tolist", like, call=lambda lib, a: lib.tensor(a.tolist()), dtypes=ANY),
]
