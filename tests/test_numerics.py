"""Error bounds of the elementary functions, special values, and long or badly placed sums."""

import numpy as np
import pytest
from scipy import special

import emery
from emery import _core

pytestmark = pytest.mark.kernels

BOUNDS = {
    "exp": (np.exp, 2),
    "exp2": (np.exp2, 2),
    "expm1": (np.expm1, 3),
    "log": (np.log, 2),
    "log1p": (np.log1p, 3),
    "tanh": (np.tanh, 4),
    "asin": (np.arcsin, 4),
    "acos": (np.arccos, 4),
    "atanh": (np.arctanh, 4),
    "sinh": (np.sinh, 4),
    "cosh": (np.cosh, 4),
    "log2": (np.log2, 3),
    "sin": (np.sin, 3),
    "cos": (np.cos, 3),
    "tan": (np.tan, 4),
    "atan": (np.arctan, 4),
    "erf": (lambda x: special.erf(x.astype(np.float64)), 4),
    "erfinv": (lambda x: special.erfinv(x.astype(np.float64)), 6),
}


def samples(dtype):
    """Every magnitude, and more where the functions bend or overflow."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.exp(rng.uniform(np.log(info.smallest_subnormal), np.log(info.max), 20_000))
    spans = [rng.uniform(-limit, limit, 20_000) for limit in (1, 6, 1.2 * np.log(info.max), 1e5)]
    spans.append(1 - np.geomspace(info.epsneg, 0.1, 2000))
    special_values = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.tiny]
    return np.concatenate([*spans, sizes, -sizes, special_values]).astype(dtype)


def assert_within_ulp(actual, exact, bound):
    rounded = exact.astype(actual.dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    errors = np.abs(actual[finite] - exact[finite]) / np.spacing(np.abs(rounded[finite]))
    assert errors.max() <= bound


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BOUNDS)
def test_elementary_function_meets_its_bound(name, dtype):
    reference, bound = BOUNDS[name]
    x = samples(dtype)
    with np.errstate(all="ignore"):
        assert_within_ulp(
            getattr(emery, name)(emery.tensor(x)).numpy(), reference(x.astype(np.longdouble)), bound
        )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "reference", "bound"),
    [(emery.sigmoid, special.expit, 4), (_core.logsigmoid, lambda x: -np.logaddexp(0, -x), 5)],
)
def test_gate_meets_its_bound_or_is_zero_near_underflow(function, reference, bound, dtype):
    x = samples(dtype)
    with np.errstate(all="ignore"):
        actual, exact = function(emery.tensor(x)).numpy(), reference(x.astype(np.longdouble))
        flushed = (actual == 0) & (np.abs(exact) < 2.1 * np.finfo(dtype).tiny)
        assert_within_ulp(actual[~flushed], exact[~flushed], bound)


ODD_VALUES = [0, -0.0, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 1e-42]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("extremes", [[], [1e30, -1e30], [np.inf, -np.inf, np.nan]])
@pytest.mark.parametrize(
    ("name", "reference", "bound"),
    [("pow", np.power, 3), ("atan2", np.arctan2, 4), ("hypot", np.hypot, 2)],
)
def test_function_of_two_meets_its_bound_and_the_special_cases_of_c(
    name, reference, bound, extremes, dtype
):
    rng, limit = np.random.default_rng(0), np.log(np.finfo(dtype).max)
    sizes = np.exp([*rng.uniform(-20, 20, 200), *rng.uniform(-1.04 * limit, limit, 50)])
    x = dtype([*ODD_VALUES, 1e30, -1e30, *extremes, *sizes, *rng.uniform(0.5, 2, 50)])[:, None]
    y = dtype([*ODD_VALUES, *extremes, *rng.uniform(-8, 8, 200), *rng.uniform(-32, 32, 20)])
    with np.errstate(all="ignore"):
        actual = getattr(emery, name)(emery.tensor(x), emery.tensor(y)).numpy()
        assert_within_ulp(actual, reference(x, y, dtype=np.longdouble), bound)


def test_power_overflows_only_where_it_must():
    x = np.float32(np.linspace(1 - 1e-5, 1 + 1e-5, 21) + 5e-7) * np.float32(2**64)
    with np.errstate(over="ignore"):
        actual = emery.tensor(x) ** emery.full((21,), 2.0)
        assert_within_ulp(actual.numpy(), x.astype(np.float64) ** 2, 3)


def test_whole_powers_are_exact_in_double_precision():
    pairs = [(x, y) for x in range(1, 3000) for y in range(33) if x**y < 2**53]
    x, y = emery.tensor(pairs, dtype=emery.float64).unbind(1)
    assert (x**y).tolist() == [x**y for x, y in pairs]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("extremes", [[], [1e30, 0, np.inf]])
@pytest.mark.parametrize("name", ["fmod", "remainder", "floor_divide"])
def test_remainders_are_exact(name, extremes, dtype):
    x = dtype([*np.arange(-50, 50) / 10, 12345.678, *extremes[:1]])[:, None]
    y = dtype([0.1, -0.1, 0.3, 1, -7, *extremes])
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(
            getattr(emery, name)(emery.tensor(x), emery.tensor(y)), getattr(np, name)(x, y)
        )


def test_gelu_keeps_its_digits_far_into_the_tail_in_double_precision():
    x = np.linspace(-30, 10, 100_001)
    np.testing.assert_allclose(_core.gelu(emery.tensor(x)), x * special.ndtr(x), rtol=1e-12)


def test_gelu_meets_its_bound():
    x = np.linspace(-12, 12, 100_001, dtype=np.float32)
    error = _core.gelu(emery.tensor(x)).numpy() - x * special.ndtr(x.astype(np.float64))
    assert np.all(np.abs(error) <= 4e-7 * np.abs(x))


def test_gelu_slope_meets_its_bound():
    x = emery.linspace(-12, 12, 100_001, requires_grad=True)
    _core.gelu(x).sum().backward()
    exact = x.detach().double().numpy()
    slope = special.ndtr(exact) + exact * np.exp(-(exact**2) / 2) / np.sqrt(2 * np.pi)
    assert np.abs(x.grad.numpy() - slope).max() <= 4e-7


def test_half_precision_conversions_round_as_the_references_do(torch):
    every_half = np.arange(2**16, dtype=np.uint16).view(np.float16)
    np.testing.assert_array_equal(emery.tensor(every_half).float(), every_half.astype(np.float32))
    finite = np.sort(every_half[np.isfinite(every_half)]).astype(np.float32)
    x = np.concatenate(
        [samples(np.float32), (finite[1:] + finite[:-1]) / 2, [65519, 65520]], dtype=np.float32
    )
    for name in ("half", "bfloat16"):
        ours, theirs = (getattr(lib.tensor(x), name)().float().numpy() for lib in (emery, torch))
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", [emery.float32, emery.float64])
def test_nan_comes_out_at_every_position(dtype):
    for length in range(1, 66):
        diagonal = emery.arange(length)
        x = emery.randn(length, length, dtype=dtype)
        x[diagonal, diagonal] = emery.nan
        for result in (x.relu(), x.clamp(0, 1), x.clamp(min=0), x.maximum(x[:1] * 0), (-x).abs()):
            assert result[diagonal, diagonal].isnan().all()
        for dim in (0, 1):
            assert x.amax(dim).isnan().all() and x.min(dim).values.isnan().all()
            assert emery.equal(x.argmax(dim), diagonal)


@pytest.mark.parametrize("length", [5, 100, 300_000])
def test_ties_go_to_the_first_position(length):
    x = emery.zeros(length, 2)
    x[length // 3 :] = 1
    assert x.argmax(0).tolist() == x.t().contiguous().argmax(1).tolist() == [length // 3] * 2
    assert emery.full((length,), -emery.inf).argmax().item() == 0


@pytest.mark.parametrize("width", [128, 129, 257, 700, 1025, 2050, 4099])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64, np.int16])
def test_column_is_broadcast_along_rows_of_any_length(width, dtype):
    rng = np.random.default_rng(0)
    x, column = (rng.integers(-9, 9, (2, 37, n)).astype(dtype) for n in (width, 1))
    ours, our_column = emery.tensor(x), emery.tensor(column)
    assert np.array_equal(ours - our_column, x - column)
    assert np.array_equal(our_column < ours[0, 0], column < x[0, 0])
    assert np.array_equal(ours[..., ::2] * our_column.char(), x[..., ::2] * column)
    assert np.array_equal(
        emery.where(our_column > 0, ours, our_column), np.where(column > 0, x, column)
    )
    assert np.array_equal(our_column.expand_as(ours).half(), np.broadcast_to(column, x.shape))
    ours[..., ::2].sub_(our_column)
    x[..., ::2] -= column
    assert np.array_equal(ours, x)


def test_long_float32_sums_stay_accurate():
    ones = emery.ones(20_000_000, 2)
    assert ones.mean(0).tolist() == pytest.approx([1, 1], abs=1e-6)
    tenths = ones.fill_(0.1)
    assert [tenths.mean().item(), *tenths.mean(0).tolist()] == pytest.approx([0.1] * 3, rel=1e-6)


@pytest.mark.parametrize("rows", [1, 7, 50_000])
@pytest.mark.parametrize("offset", [2000, 1e6, 1.6e7])
def test_variance_holds_far_from_the_origin(rows, offset):
    x = emery.arange(4.0).expand(rows, 4) + offset
    for variance in (
        x.var(1, unbiased=False),
        x.t().contiguous().var(0, unbiased=False),
        x.var(unbiased=False),
    ):
        np.testing.assert_allclose(variance, 1.25, rtol=1e-6)


def test_logsumexp_of_extremes():
    x = emery.tensor([[1000, 1000], [-emery.inf, -emery.inf], [emery.inf, 0], [-emery.inf, 3]])
    assert x.logsumexp(1).tolist() == pytest.approx([1000.6931, -emery.inf, emery.inf, 3])


def test_product_gradient_with_zeros_matches_finite_differences():
    x = emery.tensor([[2, 0, 3], [0, 0, 4], [0, 0, 0], [1, 2, 3]], dtype=float, requires_grad=True)
    assert emery.autograd.gradcheck(lambda x: x.prod(1), x)
    assert emery.autograd.gradgradcheck(lambda x: x.prod(1), x)


def test_integer_arithmetic_wraps_and_sums_widen():
    lowest = emery.tensor([-(2**63)])
    assert (lowest // -1).item() == (lowest - 1 + 1).item() == -(2**63)
    pixels = emery.full((1000,), 200, dtype=emery.uint8)
    assert ((pixels + pixels)[0].item(), pixels.sum().item()) == (144, 200_000)


@pytest.mark.parametrize("rows", [1, 26, 3000])
def test_distances_hold_far_from_the_origin(rows):
    x = (10_000 + emery.arange(rows)[:, None] % 50 * emery.ones(1, 4)).requires_grad_()
    distances = emery.cdist(x, x[:50].detach() + 1)
    assert distances[0, 0].item() == 2
    distances[:, 0].sum().backward()
    assert x.grad[0].tolist() == [-0.5] * 4


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
@pytest.mark.parametrize("length", [1, 32, 33, 48, 49, 700, 70_000])
def test_sorting_is_stable_with_nan_last(length, dtype):
    rng = np.random.default_rng(length)
    x = rng.integers(-9, 9, (2, length)).astype(dtype) * rng.choice(
        [1, 10**12], (2, length)
    ).astype(dtype)
    if dtype != np.int64:
        x[1] = rng.choice([np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0, 1e-40, -1], length)
    expected = x.argsort(kind="stable")
    np.testing.assert_array_equal(emery.tensor(x).argsort(), expected)
    for k in {0, 1, length // 25, length // 2}:
        np.testing.assert_array_equal(
            emery.tensor(x).topk(k, largest=False).indices, expected[:, :k]
        )
