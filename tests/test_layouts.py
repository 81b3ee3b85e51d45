"""Ops on random shapes and strides with short axes, beside PyTorch and at several thread counts."""

import math

import numpy as np
import pytest

import emery

pytestmark = pytest.mark.kernels

SIZES = [1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 33, 70, 700]
DTYPES = [np.uint8, np.int16, np.int64, np.float32, np.float64]


@pytest.fixture
def compare(torch, at_thread_counts):
    """Checks `function(lib)`, which yields tensors. With no `error`, they equal PyTorch's."""

    def check(function, error=0):
        def run(lib):
            return [y.detach().numpy().copy() for y in function(lib)]

        first, *others = at_thread_counts(lambda: run(emery))
        for found, expected, *repeats in zip(first, run(torch), *others, strict=True):
            np.testing.assert_allclose(found, expected, error, error, strict=True)
            assert all(again.tobytes() == found.tobytes() for again in repeats)

    return check


def draw_shape(rng):
    while True:
        shape = rng.choice(SIZES, rng.integers(3, 7)).tolist()
        if 500 < math.prod(shape) < 60_000:
            return shape


def draw_view(rng, shape, dtype, broadcasts=False):
    """A function of the library that makes a permuted, sliced tensor of small whole numbers."""
    shape = [1 if broadcasts and rng.random() < 0.4 else size for size in shape]
    order = rng.permutation(len(shape)) if rng.random() < 0.6 else np.arange(len(shape))
    steps = np.ones(len(shape), int)
    steps[rng.choice([0, -1, -1])] = rng.choice([1, 1, 2, 3, 4])
    array = rng.integers(0, 11, np.take(shape, order) * steps).astype(dtype)
    key = tuple(slice(step - 1, None, step) for step in steps.tolist())
    return lambda lib: lib.tensor(array)[key].permute(np.argsort(order).tolist())


@pytest.mark.parametrize("seed", range(60))
def test_copies_arithmetic_and_indexing(compare, seed):
    rng = np.random.default_rng(seed)
    shape, dtype = draw_shape(rng), DTYPES[seed % len(DTYPES)]
    views = [draw_view(rng, shape, dtype, broadcasts) for broadcasts in (False, True, True)]
    axis = int(rng.integers(len(shape)))
    picks = rng.integers(0, shape[axis], 5)

    def results(lib):
        x, y, z = (view(lib) for view in views)
        yield from (x.contiguous(), y.expand(shape).contiguous(), x.double(), x.flip(axis))
        yield from (x * y, y + z, x.float() - z, lib.where(y > 4, x, z))
        index = lib.tensor(picks)
        taken = x.index_select(axis, index)
        yield from (taken, x.index_add(axis, index, taken))
        yield x.mul_(y)
        yield x.copy_(z)

    compare(results)


@pytest.mark.parametrize("seed", range(40))
def test_reductions_beside_a_short_axis(compare, seed):
    rng = np.random.default_rng(seed)
    shape = [int(rng.choice(sizes)) for sizes in ([1, 3], [24, 300, 700], [2, 5, 30], range(2, 8))]
    view = draw_view(rng, shape, DTYPES[seed % len(DTYPES)])

    def results(lib):
        x = view(lib)
        for part in (x, x.contiguous()):
            yield from (part.sum(2), part.amin((0, 2)), *part.max(2), part.any(2))
            yield from (part.double().var(2), part.double().logsumexp((0, 2)))

    compare(results, 1e-12)


@pytest.mark.parametrize("columns", [2, 3, 8, 9])
def test_repeating_a_column_keeps_every_bit(columns):
    # A signalling NaN, a denormal and a negative zero, if they were taken for floats.
    for column in (np.int32([0x7F800001, 1, -(2**31)]), np.int64([0x7FF0 << 48 | 1, 1, -(2**63)])):
        found = emery.tensor(np.tile(column, 9))[:, None].expand(-1, columns).contiguous()
        assert np.array_equal(found, np.tile(column, 9)[:, None].repeat(columns, 1))


@pytest.mark.parametrize(("size", "step"), [(2, 1), (7, 3), (16, 8), (200, 190)])
@pytest.mark.parametrize("dim", [0, 1])
def test_gradients_of_overlapping_windows(compare, size, step, dim):
    array = np.random.default_rng(0).standard_normal((401, 6)).swapaxes(0, dim)

    def results(lib):
        x = lib.tensor(array, requires_grad=True)
        (grad,) = lib.autograd.grad(x.unfold(dim, size, step).sin().sum(), x, create_graph=True)
        yield from (grad, *lib.autograd.grad(grad.square().sum(), x))

    compare(results, 1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_pooling_of_a_few_large_planes(compare, seed):
    rng = np.random.default_rng(seed)
    axes, dtype = 1 + seed % 2, DTYPES[3 + seed // 2 % 2]
    plane = [rng.integers(4096, 9000)] if axes == 1 else [rng.integers(200, 400), 21]
    array = rng.integers(-9, 9, [*[1] * rng.integers(2), rng.integers(1, 4), *plane]).astype(dtype)
    kernel = rng.integers(1, 7, axes)
    window = [a.tolist() for a in (kernel, rng.integers(1, 6, axes), rng.integers(kernel // 2 + 1))]
    dilation, (ceil_mode, counts_padding) = int(rng.integers(1, 3)), (rng.random(2) < 0.5).tolist()

    def results(lib):
        x, functional = lib.tensor(array, requires_grad=True), lib.nn.functional
        for pooled in (
            getattr(functional, f"max_pool{axes}d")(x, *window, dilation, ceil_mode),
            getattr(functional, f"avg_pool{axes}d")(x, *window, ceil_mode, counts_padding),
        ):
            yield from (pooled, *lib.autograd.grad(pooled.square().sum(), x))

    compare(results, 300 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    "layer",
    [
        lambda lib, x: lib.nn.functional.avg_pool2d(x, 2),
        lambda lib, x: lib.nn.functional.max_pool2d(x, 3, 1, 1),
        lambda lib, x: lib.nn.functional.conv2d(x, lib.ones(2, 1, 3, 8)),
        lambda lib, x: lib.nn.functional.conv2d(x, lib.ones(2, 1, 1024, 8)),
    ],
)
def test_a_hook_on_a_reshaped_result_outlasts_a_write_to_a_slice(compare, layer):
    def results(lib):
        y, seen = layer(lib, lib.ones(1, 1, 1024, 8, requires_grad=True)), []
        y.register_hook(seen.append)
        y[..., 0] = 0
        y.sum().backward()
        return seen

    compare(results)


def test_an_empty_window_is_reported_with_the_shape_of_the_whole_input():
    with pytest.raises(RuntimeError, match=r"none of the input \(1, 1, 8192, 1\)"):
        emery.nn.functional.max_pool2d(emery.ones(1, 1, 8192, 1), 2, 1, padding=1, dilation=2)


@pytest.mark.parametrize("seed", range(40))
def test_maxima_along_rows_without_a_gradient(compare, seed):
    rng = np.random.default_rng(seed)
    shape = (rng.choice([1, 9, 300]), rng.choice([12, 19, 40, 101, 2100]))
    array = rng.standard_normal(shape).astype(DTYPES[3 + seed % 2])
    array.flat[rng.integers(0, array.size, 6)] = [np.nan, np.inf, -np.inf] * 2
    kernel = int(rng.integers(2, 6))
    padding, dilation, ceil_mode = rng.integers([0, 1, 0], [kernel // 2 + 1, 3, 2]).tolist()

    def results(lib):
        for stride in (1, 2, 3):
            options = (kernel, stride, padding, dilation, bool(ceil_mode))
            yield lib.nn.functional.max_pool1d(lib.tensor(array), *options)

    compare(results)


@pytest.mark.parametrize("bits", [3, 31, 49, 50, 51, 53, 62])
def test_integer_division_is_exact_at_every_size(compare, bits):
    rng = np.random.default_rng(bits)
    y = (rng.integers(1, 2**bits, 5000) >> rng.integers(0, bits, 5000)).clip(1)
    # A quotient is likeliest to round wrongly just short of a multiple.
    x = rng.integers(0, 2**bits, 5000) // y * y - rng.integers(0, 2, 5000)
    x, y = (a * rng.choice([-1, 1], 5000) for a in (x, y))

    def results(lib):
        a, b = lib.tensor(x), lib.tensor(y)
        yield from (a // b, a % b, a.fmod(b), a.div(b, rounding_mode="trunc"), a // -7, a % 7)

    compare(results)
