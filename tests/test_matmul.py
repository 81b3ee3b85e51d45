"""Matrix products at the shapes and strides that choose between the kernel's methods."""

import itertools
from functools import partial

import numpy as np
import pytest

import emery
from emery.nn import functional as F

pytestmark = pytest.mark.kernels

DTYPES = [np.float32, np.float64]

# (m, k, n), on both sides of the cut-offs for threads, packing, blocks and split sums.
SHAPES = [
    (1, 1, 1),
    (7, 1, 33),
    (13, 17, 19),
    (32, 64, 4),
    (1, 70, 1),
    (1, 9001, 1),
    (1, 1100, 301),
    (301, 1100, 1),
    (8, 515, 531),
    (35, 600, 260),
    (130, 2100, 10),
    (3, 20_000, 5),
    (70, 4100, 40),
    (2100, 5, 3),
    (260, 9, 2100),
    (260, 4200, 260),
    (128, 256, 128),
    (201, 530, 150),
]


def padded(values):
    """The same matrix inside a larger one of NaN, which shows up if it is read."""
    outer = np.full((values.shape[0] + 2, values.shape[1] + 5), np.nan, values.dtype)
    outer[1:-1, 2:-3] = values
    return outer[1:-1, 2:-3]


def spaced(values):
    outer = np.full((2 * values.shape[0], 3 * values.shape[1]), np.nan, values.dtype)
    outer[::2, ::3] = values
    return outer[::2, ::3]


LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    padded,
    lambda values: padded(values.T).T,
    spaced,
]


def normal(rng, dtype, *shape):
    return rng.standard_normal(shape).astype(dtype)


def multiply(a, b):
    return emery.matmul(emery.from_numpy(a), emery.from_numpy(b)).numpy()


def assert_product(result, a, b, bias=0.0):
    """Rounding errors of either sign grow with the root of the number of terms."""
    wide_a, wide_b = a.astype(np.float64), b.astype(np.float64)
    expected = wide_a @ wide_b + bias
    scale = np.sqrt(wide_a**2 @ wide_b**2) + np.abs(bias)
    bound = 4 * np.finfo(a.dtype).eps * np.sqrt(a.shape[-1] + 1) * scale
    assert (result.shape, result.dtype) == (expected.shape, a.dtype)
    assert np.all(np.abs(result - expected) <= bound), (a.shape, a.strides, b.shape, b.strides)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_values_are_right_and_the_same_at_any_thread_count(m, k, n, dtype, at_thread_counts):
    rng = np.random.default_rng(0)
    a, b = normal(rng, dtype, m, k), normal(rng, dtype, k, n)
    for lay_a, lay_b in itertools.product(LAYOUTS[:2], repeat=2):
        results = at_thread_counts(partial(multiply, lay_a(a), lay_b(b)))
        assert_product(results[0], a, b)
        assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("dtype", DTYPES)
def test_random_shapes_and_strides(dtype):
    rng = np.random.default_rng(1)
    for _ in range(400):
        m, k, n = (2 ** rng.uniform(0, 8, 3)).astype(int)
        a, b = normal(rng, dtype, m, k), normal(rng, dtype, k, n)
        lay_a, lay_b = rng.choice(LAYOUTS, 2)
        assert_product(multiply(lay_a(a), lay_b(b)), a, b)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "k", "n"), SHAPES)
def test_linear_and_its_gradients(m, k, n, dtype):
    rng = np.random.default_rng(2)
    arrays = [normal(rng, dtype, *shape) for shape in [(m, k), (n, k), (n,)]]
    x, weight, bias = (emery.tensor(array, requires_grad=True) for array in arrays)
    upstream = normal(rng, dtype, m, n)
    output = F.linear(x, weight, bias)
    output.backward(emery.from_numpy(upstream))
    assert_product(output.detach().numpy(), arrays[0], arrays[1].T, arrays[2])
    assert_product(x.grad.numpy(), upstream, arrays[1])
    assert_product(weight.grad.numpy(), upstream.T, arrays[0])


@pytest.mark.parametrize(("m", "k", "n"), [(5, 7, 3), (1, 300, 70), (70, 600, 90)])
def test_expanded_operands(m, k, n):
    rng = np.random.default_rng(3)
    for a_shape, b_shape in itertools.product([(m, k), (1, k), (m, 1)], [(k, n), (1, n), (k, 1)]):
        a = emery.from_numpy(rng.integers(-9, 9, a_shape).astype(np.float32)).expand(m, k)
        b = emery.from_numpy(rng.integers(-9, 9, b_shape).astype(np.float32)).expand(k, n)
        np.testing.assert_array_equal(emery.matmul(a, b).numpy(), a.numpy() @ b.numpy())


@pytest.mark.parametrize("count", [1, 3, 48])
@pytest.mark.parametrize(("m", "k", "n"), [(4, 4, 4), (64, 32, 64), (2, 4200, 3)])
def test_batches(count, m, k, n, at_thread_counts):
    rng = np.random.default_rng(4)
    a, b = normal(rng, np.float32, count, m, k), normal(rng, np.float32, count, n, k).mT
    results = at_thread_counts(partial(multiply, a, b))
    assert_product(results[0], a, b)
    assert len({result.tobytes() for result in results}) == 1
    assert_product(multiply(a[0], b), a[0], b)


@pytest.mark.parametrize("dtype", DTYPES)
def test_many_tiny_products_with_broadcast_batches(dtype, at_thread_counts):
    rng = np.random.default_rng(6)
    for _ in range(40):
        m, k, n = rng.integers(1, 6, 3)
        batch = rng.integers(1, 18, 3)
        # Either operand may lack leading axes, and have one element along the others.
        a_batch, b_batch = (
            np.where(rng.random(3) < 0.3, 1, batch)[rng.integers(3) :] for _ in "ab"
        )
        a = normal(rng, dtype, *a_batch, m, 2 * k)[..., ::2]
        b = normal(rng, dtype, *b_batch, n, k).mT
        results = at_thread_counts(partial(multiply, a, b))
        assert_product(results[0], a, b)
        assert len({result.tobytes() for result in results}) == 1


def with_zeros(rng, values, density):
    return values * (rng.random(values.shape) < density)


@pytest.mark.parametrize("dtype", DTYPES)
def test_operands_that_are_mostly_zero(dtype, at_thread_counts):
    rng = np.random.default_rng(5)
    for trial in range(40):
        m, k, n = (2 ** rng.uniform(5, 9.6, 3)).astype(int)
        a, b = normal(rng, dtype, m, k), normal(rng, dtype, k, n)
        density = rng.choice([0, 0.05, 0.3, 0.5])
        a, b = (with_zeros(rng, a, density), b) if trial % 2 else (a, with_zeros(rng, b, density))
        lay_a, lay_b = rng.choice(LAYOUTS, 2)
        results = at_thread_counts(partial(multiply, lay_a(a), lay_b(b)))
        assert_product(results[0], a, b)
        assert len({result.tobytes() for result in results}) == 1


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("m", "k", "n"), [(200, 700, 300), (1400, 130, 97), (64, 1100, 600)])
def test_zeros_elsewhere_do_not_change_a_result(m, k, n, dtype):
    rng = np.random.default_rng(6)
    x, weight, bias = (emery.tensor(normal(rng, dtype, *shape)) for shape in [(m, k), (n, k), (n,)])
    x[-3:].relu_()
    weight[-3:].relu_()
    expected = F.linear(x, weight, bias)
    sparse_x, sparse_weight = x.clone(), weight.clone()
    sparse_x[:-3] = sparse_weight[:-3] = 0
    assert emery.equal(F.linear(sparse_x, weight, bias)[-3:], expected[-3:])
    assert emery.equal(F.linear(x, sparse_weight, bias)[:, -3:], expected[:, -3:])


@pytest.mark.parametrize("special", [np.nan, np.inf])
def test_zero_times_a_value_that_is_not_finite_is_nan(special):
    rng = np.random.default_rng(7)
    a, b = (
        with_zeros(rng, normal(rng, np.float32, 150, 210), 0.1),
        normal(rng, np.float32, 210, 170),
    )
    a[7, 100] = b[3, 5] = b[209, 169] = special
    with np.errstate(invalid="ignore"):
        expected = np.einsum("ik,kj->ij", a.astype(np.float64), b.astype(np.float64))
    np.testing.assert_allclose(multiply(a, b), expected, atol=1e-4)
    np.testing.assert_allclose(multiply(b.T, a.T), expected.T, atol=1e-4)


def test_a_sum_of_no_terms_is_zero():
    bias = emery.arange(5.0)
    assert emery.matmul(emery.ones(3, 0), emery.ones(0, 5)).tolist() == [[0] * 5] * 3
    assert F.linear(emery.ones(3, 0), emery.ones(5, 0), bias).tolist() == [bias.tolist()] * 3


@pytest.mark.parametrize("special", [np.nan, np.inf])
@pytest.mark.parametrize(("m", "k", "n"), [(13, 17, 19), (2, 67, 70), (70, 67, 3), (3, 4101, 5)])
def test_a_special_value_reaches_its_own_row_or_column_only(m, k, n, special):
    for lay_a, lay_b, end in itertools.product(LAYOUTS[:2], LAYOUTS[:2], (0, -1)):
        a, b = np.ones((m, k), np.float32), np.ones((k, n), np.float32)
        a[end, end] = b[end, end] = special
        expected = np.full((m, n), k, np.float32)
        expected[end, :] = expected[:, end] = special
        np.testing.assert_array_equal(multiply(lay_a(a), lay_b(b)), expected)


def test_zero_times_infinity_is_nan():
    assert np.isnan(multiply(np.zeros((9, 40)), np.full((40, 50), np.inf))).all()


@pytest.mark.parametrize("width", [1, 2])
def test_long_float32_sums_do_not_drift(width):
    terms = 4_000_000
    tenths, ones = np.full((terms, width), 0.1, np.float32), np.ones((terms, width), np.float32)
    np.testing.assert_allclose(multiply(tenths.T, ones), terms / 10, rtol=1e-5)


def test_denormals_are_flushed_only_inside():
    tiny = np.full((200, 200), 1e-40, np.float32)
    assert not multiply(tiny, np.ones_like(tiny)).any()
    assert (tiny * np.float32(2)).view(np.int32).all()


def test_a_weight_changed_through_numpy_is_read_again():
    x, weight = emery.ones(64, 200), np.ones((100, 200), np.float32)
    shared = emery.from_numpy(weight)
    before = F.linear(x, shared).numpy()
    weight *= 3
    np.testing.assert_array_equal(F.linear(x, shared).numpy(), 3 * before)


@pytest.mark.kernels
@pytest.mark.parametrize(
    ("rows", "depth", "outputs"), [(1, 130, 4099), (1, 2100, 517), (2, 257, 4102), (4, 300, 7001)]
)
def test_few_rows_by_weights_beyond_the_cache(at_thread_counts, rows, depth, outputs):
    x, weight, bias = emery.randn(rows, depth), emery.randn(outputs, depth), emery.randn(outputs)
    product = x.double().numpy() @ weight.double().numpy().T
    results = at_thread_counts(lambda: emery.nn.functional.linear(x, weight, bias))
    assert all(emery.equal(result, results[0]) for result in results)
    np.testing.assert_allclose(results[0].numpy(), product + bias.numpy(), atol=1e-3)
    np.testing.assert_allclose((weight @ x.T).numpy(), product.T, atol=1e-3)
