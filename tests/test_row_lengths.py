"""Ops whose loops depend on the length of a row, beside PyTorch on both sides of each threshold."""

import operator

import numpy as np
import pytest

import emery

pytestmark = pytest.mark.kernels

LENGTHS = [0, 1, 2, 3, 4, 7, 8, 9, 11, 12, 16, 17, 23, 24, 33, 64, 65, 131, 2049, 4099]
REALS = [np.float32, np.float64]


@pytest.fixture
def compare(torch):
    """Checks `function(lib, *tensors)`, which yields tensors. With no `error`, they are equal."""

    def check(function, *arrays, error=0):
        ours, theirs = (
            [y.detach().numpy() for y in function(lib, *map(lib.tensor, arrays))]
            for lib in (emery, torch)
        )
        for found, expected in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(found, expected, error, error, strict=True)

    return check


def normal(dtype, *shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def rounding(dtype):
    return 100 * np.finfo(dtype).eps


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", REALS)
def test_arithmetic_with_a_column_or_a_number(compare, length, dtype):
    def results(lib, x, columns):
        column = columns[:, 1:2]
        fixed = [
            column,
            column.float(),
            (column * 9).int() | 1,
            column[0, 0],
            column.expand_as(x[0]),
        ]
        for op in (operator.add, operator.sub, operator.mul, operator.truediv):
            for rows in (x, x[0, 0], x[:, :, 1:], x[..., ::2], x.mT.contiguous().mT, x[:0]):
                for other in fixed:
                    other = other[:, : rows.size(-1)] if other.ndim else other
                    yield from (op(rows, other), op(other, rows))
        yield column.expand_as(x[0]) - columns[:, :1].expand_as(x[0])
        yield from (3 - x, x * 3, x.half().sub_(column.half()), x.clone()[..., ::2].div_(column))
        yield x.sub_(column)

    compare(results, normal(dtype, 2, 19, length), normal(dtype, 19, 3))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, *REALS])
def test_rows_are_copied_whole_and_alone(compare, length, dtype):
    def results(lib, x, index):
        inner = x[:, 1:-1]
        yield from (inner.contiguous(), inner.flip(0), lib.cat([inner, x, inner], 1))
        yield from (inner[index - 37], inner[index[:0]], inner.view(37, 1, length)[index, 0])
        yield x[:36].view(4, 9, -1).index_select(1, index[0] % 9)
        yield lib.nn.functional.embedding(index.T.int(), inner)
        target = lib.zeros_like(x)
        target[:, 1:-1] = inner
        yield target

    rng = np.random.default_rng(0)
    compare(
        results, rng.integers(1, 250, (37, length + 2)).astype(dtype), rng.integers(0, 37, (3, 50))
    )


@pytest.mark.parametrize("bad", [-1, 9, 2**62])
@pytest.mark.parametrize("place", [0, 39_999])
def test_one_bad_row_among_many_is_an_error(bad, place):
    index, table = emery.zeros(40_000, dtype=emery.int64), emery.ones(9, 20)
    index[place] = bad
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
        emery.nn.functional.embedding(index, table)
    with pytest.raises(RuntimeError, match=f"index {bad} is out of bounds"):
        emery.nn.functional.embedding_bag(index.view(-1, 4), table)


@pytest.mark.parametrize("padding", [None, 2])
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("dtype", REALS)
def test_bags_of_every_size(compare, padding, mode, dtype):
    ends = np.cumsum([0, 0, *LENGTHS[:-2], 0])

    def results(lib, table, index, offsets, factors):
        leaves = [table.requires_grad_(), *[factors.requires_grad_()] * (mode == "sum")]
        for includes_last in (False, True):
            bags = lib.nn.functional.embedding_bag(
                index[::2],
                table,
                offsets,
                mode=mode,
                include_last_offset=includes_last,
                per_sample_weights=factors[::2] if mode == "sum" else None,
                padding_idx=padding,
            )
            yield from (bags, *lib.autograd.grad(bags.sin().sum(), leaves))

    index = np.random.default_rng(0).integers(0, 9, 2 * ends[-1])
    factors = normal(dtype, len(index)) / 9
    compare(results, normal(dtype, 9, 21), index, ends, factors, error=rounding(dtype))


def test_factors_of_bags_that_change_before_backward_give_no_wrong_gradient():
    index, table = emery.tensor([[0, 1]]), emery.ones(3, 1, requires_grad=True)
    factors = emery.ones(1, 2)
    whole, padded = (
        emery.nn.functional.embedding_bag(
            index, table, mode="sum", per_sample_weights=factors, padding_idx=padding
        )
        for padding in (None, 1)
    )
    factors.mul_(5)
    with pytest.raises(RuntimeError, match="embedding_bag needs"):
        whole.sum().backward()
    padded.sum().backward()  # Dropping the padding made a copy.
    assert table.grad.tolist() == [[1], [0], [0]]


def test_gradient_of_bags_ignores_later_writes_through_numpy():
    index, table = np.array([[0, 1], [1, 1]]), emery.ones(2, 1, requires_grad=True)
    bags = emery.nn.functional.embedding_bag(emery.from_numpy(index), table, mode="sum")
    index[:] = 2**40
    bags.sum().backward()
    assert table.grad.tolist() == [[1], [3]]


@pytest.mark.parametrize("dtype", REALS)
def test_any_byte_but_zero_sets_a_mask(torch, dtype):
    x, flags = (
        normal(dtype, 9001),
        np.random.default_rng(0).choice(np.uint8([0, 0, 1, 2, 255]), 9001),
    )
    ours, theirs = (
        (emery.tensor(x), emery.from_numpy(flags.view(bool))),
        (torch.tensor(x), torch.tensor(flags > 0)),
    )
    for function in (
        lambda a, m: a.masked_scatter(m, -a),
        lambda a, m: a[m],
        lambda a, m: m.nonzero(),
    ):
        assert np.array_equal(function(*ours), function(*theirs).numpy())


@pytest.mark.parametrize("length", LENGTHS[1:])
@pytest.mark.parametrize("dtype", REALS)
def test_reductions_along_and_across_rows(compare, length, dtype):
    def results(lib, x):
        for part in (x, x[::2], x.T):
            for dim in (0, 1):
                yield from (part.mean(dim), part.amax(dim), part.argmin(dim), part.norm(2, dim))
                yield from (part.var(dim, unbiased=False), part.logsumexp(dim))

    compare(results, normal(dtype, 100_000 // length, length), error=rounding(dtype))


@pytest.mark.parametrize("length", [3, 24, 1000, 70_001])
def test_float32_norms_keep_their_digits_at_any_scale(length):
    scales = np.float32([0, *10.0 ** np.arange(-37, 35)])
    x = normal(np.float32, len(scales), length) * scales[:, None]
    x[1, -1], x[2, 0], x[3, -1] = 1e30, np.inf, np.nan
    expected = np.linalg.norm(x.astype(float), axis=1)
    np.testing.assert_allclose(emery.tensor(x).norm(2, 1), expected, 2e-7)
    np.testing.assert_allclose([row.norm().item() for row in emery.tensor(x)], expected, 2e-7)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("dtype", REALS)
def test_pooling_along_rows(compare, size, dtype):
    def results(lib, x):
        functional, x = lib.nn.functional, x.requires_grad_()
        for stride, padding in ((size, 0), (1, size // 2), (2, size // 2)):
            options = {"stride": stride, "padding": padding, "ceil_mode": True}
            yield functional.max_pool1d(x.detach()[..., ::2], size, dilation=2, **options)
            yield functional.max_pool1d(x.detach()[:0], size, **options)
            for pool in (functional.max_pool1d, functional.avg_pool1d):
                pooled = pool(x, size, **options)
                yield from (pooled, *lib.autograd.grad(pooled.square().sum(), x))

    compare(results, normal(dtype, 3, 7, 61), error=rounding(dtype))
