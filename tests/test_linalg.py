"""The factorisations, by what defines them, at sizes on both sides of each block size."""

import numpy as np
import pytest

import emery
from emery import linalg

pytestmark = pytest.mark.kernels

SIDES = [0, 1, 2, 3, 8, 16, 17, 33, 70, 150]
SHAPES = [(n, n) for n in SIDES] + [(0, 3), (3, 0), (1, 5), (5, 1), (40, 9), (20, 90), (200, 135)]


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


def awkward_matrices(shape, dtype):
    """A batch: random, of low rank, graded both ways, with zeros and ties, huge and tiny."""
    rng, (m, n) = np.random.default_rng(0), shape
    a, huge = rng.standard_normal(shape), float(np.finfo(dtype).max) ** 0.9
    graded = a * np.geomspace(1, 1e-15, m)[:, None] * np.geomspace(1, 1e-15, n)
    ties = np.eye(m, n) * (np.arange(n) % 3) + np.eye(m, n, 1)
    kinds = [a, a[:, :2] @ a[: min(n, 2)] if m > 1 else a, graded, graded[::-1, ::-1], ties]
    kinds += [np.ones(shape), np.zeros(shape), np.eye(m, n, 1), a * huge, a / huge]
    return np.array(kinds, dtype)


def exact(factors):
    return [x.double().numpy() for x in factors]


def assert_near(actual, expected, dtype, scale=None):
    """To within rounding of each matrix's largest element, or `scale`, allowing for its size."""
    assert actual.shape == expected.shape
    if scale is None:
        scale = np.abs(expected).max((-2, -1), keepdims=True, initial=0)
    allowed = 4 * (4 + max(expected.shape[-2:])) * np.finfo(dtype).eps * scale.astype(np.float64)
    assert np.all(np.abs(actual - expected) <= allowed)


def assert_orthonormal(columns, dtype):
    product = columns.mT @ columns
    assert_near(product, np.broadcast_to(np.eye(columns.shape[-1]), product.shape), dtype)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", ["reduced", "complete"])
def test_qr(shape, mode, dtype):
    a = awkward_matrices(shape, dtype)
    q, r = exact(linalg.qr(emery.tensor(a), mode))
    assert_orthonormal(q, dtype)
    assert np.array_equal(r, np.triu(r))
    assert_near(q @ r, a, dtype)
    assert_near(r[0], np.linalg.qr(a[0], mode).R, dtype)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("full", [False, True])
def test_svd(shape, full, dtype):
    a, count = awkward_matrices(shape, dtype), min(shape)
    u, s, vh = exact(linalg.svd(emery.tensor(a), full))
    assert (u.shape[-1], vh.shape[-2]) == (shape if full else (count, count))
    assert_orthonormal(u, dtype)
    assert_orthonormal(vh.mT, dtype)
    # Reflections from both sides gather a matrix's whole length in one element, and round that.
    longest_column = np.hypot.reduce(a, -2, initial=0).max(-1, initial=0)[:, None, None]
    assert_near(u[..., :count] * s[:, None] @ vh[:, :count], a, dtype, longest_column)
    for values in (s, linalg.svdvals(emery.tensor(a)).numpy()):
        assert_near(values[:, None], np.linalg.svdvals(a.astype(np.float64))[:, None], dtype)


@pytest.mark.parametrize("n", SIDES)
def test_eigh_reads_one_triangle(n, dtype):
    a = awkward_matrices((n, n), dtype)
    a = a + a.mT
    lower = emery.tensor(np.where(np.tri(n), a, np.nan))
    values, vectors = exact(linalg.eigh(lower))
    assert_orthonormal(vectors, dtype)
    assert_near(vectors * values[:, None] @ vectors.mT, a, dtype)
    assert np.all(np.diff(values) >= 0)
    assert_near(linalg.eigvalsh(lower.mT, "U").numpy()[:, None], values[:, None], dtype)


def test_small_values_keep_their_digits_beside_large_ones(dtype):
    huge = float(np.finfo(dtype).max) ** 0.7
    wide = emery.tensor(np.array([huge, 1 / huge], dtype)).diag()
    np.testing.assert_allclose(linalg.svdvals(wide), [huge, 1 / huge], 1e-6)
    np.testing.assert_allclose(linalg.eigvalsh(wide), [1 / huge, huge], 1e-6)
    # The values multiply to the determinant.
    chain = emery.tensor((1e-6 * np.eye(4) + np.eye(4, k=1)).astype(dtype))
    assert linalg.svdvals(chain).prod().item() == pytest.approx(1e-24, rel=1e-5, abs=0)
    grades, inner = np.geomspace(1, 1e-14, 8), np.eye(8) + 0.5
    graded = emery.tensor((inner * grades * grades[:, None]).astype(dtype))
    expected = np.linalg.det(inner) * grades.prod() ** 2
    np.testing.assert_allclose(linalg.eigvalsh(graded).double().prod(), expected, 1e-5)


def test_qr_is_blind_to_the_scales_of_columns(dtype):
    a = np.random.default_rng(0).standard_normal((90, 40)).astype(dtype)
    scales = np.ldexp(dtype(1), np.resize([1, -1], 40) * (np.finfo(dtype).maxexp * 3 // 4))
    (q, r), scaled = linalg.qr(emery.tensor(a)), linalg.qr(emery.tensor(a * scales))
    assert np.array_equal(scaled.Q, q)
    assert np.array_equal(scaled.R, r.numpy() * scales)


@pytest.mark.parametrize("is_huge", [False, True])
def test_systems_at_the_ends_of_the_range(is_huge, dtype):
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    a = np.eye(40) + rng.integers(-8, 9, (40, 40)) / 1024
    a += a.T
    scale = np.ldexp(1.0, info.maxexp - 6 if is_huge else info.minexp + 2)
    ours, b = emery.tensor((a * scale).astype(dtype)), rng.integers(-4, 5, (40, 3))
    found = exact([linalg.solve(ours, emery.tensor((b * scale).astype(dtype))), linalg.inv(ours)])
    assert_near(found[0], np.linalg.solve(a, b), dtype)
    assert_near(found[1] * scale, np.linalg.inv(a), dtype)
    assert_near(linalg.cholesky(ours).numpy() / np.sqrt(scale), np.linalg.cholesky(a), dtype)
    expected = np.linalg.slogdet(a).logabsdet + 40 * np.log(scale)
    np.testing.assert_allclose(linalg.slogdet(ours).logabsdet, expected, 4 * info.eps)


@pytest.mark.parametrize("n", [*SIDES, 420])
def test_systems_determinants_and_cholesky(n, dtype):
    rng = np.random.default_rng(0)
    a = (np.linalg.qr(rng.standard_normal((2, n, n))).Q * rng.uniform(0.7, 1.4, n)).astype(dtype)
    ours, a = emery.tensor(a), a.astype(np.float64)
    for shape in [(n, 1), (3, 1, n, 5), (2, n, 170)]:
        b = rng.standard_normal(shape).astype(dtype)
        assert_near(linalg.solve(ours, emery.tensor(b)).numpy(), np.linalg.solve(a, b), dtype)
    assert_near(linalg.inv(ours).numpy(), np.linalg.inv(a), dtype)
    tolerance = 8 * (n + 1) * np.finfo(dtype).eps
    np.testing.assert_allclose(exact(linalg.slogdet(ours)), np.linalg.slogdet(a), 0, tolerance)
    np.testing.assert_allclose(linalg.det(ours), np.linalg.det(a), tolerance)
    gram = a @ a.mT
    lower = emery.tensor(np.where(np.tri(n), gram, np.nan).astype(dtype))
    assert_near(linalg.cholesky(lower).numpy(), np.linalg.cholesky(gram), dtype)


def test_oblong_svd_has_gradients_and_takes_any_layout(torch):
    a, weights = np.random.default_rng(0).standard_normal((2, 2, 90, 12))

    def gradients(lib):
        x, w = lib.tensor(a, requires_grad=True), lib.tensor(weights)
        for matrices, factors in ((x, w), (x.mT, w.mT), (x[:, ::2], w[:, ::2])):
            u, s, vh = lib.linalg.svd(matrices, full_matrices=False)
            yield lib.autograd.grad((u @ vh * factors).sum() + s.log().sum(), x)[0]

    for ours, theirs in zip(gradients(emery), gradients(torch), strict=True):
        assert_near(ours.numpy(), theirs.numpy(), np.float64)


@pytest.mark.parametrize("shape", [shape for shape in SHAPES if min(shape) < 30])
def test_lstsq_gives_the_smallest_best_solution(shape, dtype):
    (m, n), rng = shape, np.random.default_rng(0)
    u, _, vh = np.linalg.svd(rng.standard_normal((2, m, n)), full_matrices=False)
    b, sizes = rng.standard_normal((m, 3)).astype(dtype), np.linspace(1, 2, min(shape))
    huge = float(np.finfo(dtype).max) ** 0.8
    # The first singular value is as the others, is zero, or falls below the given cutoff.
    for first, rcond in ((1, None), (0, None), (0.01, 0.1)):
        for scale in (1, huge, 1 / huge):
            sizes[:1] = first
            a = (u * sizes @ vh * scale).astype(dtype)
            expected = np.linalg.pinv(a.astype(float) / scale, 0.1) @ b / scale
            for given, wanted in ((b, expected), (b[:, 0], expected[..., 0])):
                found = linalg.lstsq(emery.tensor(a), emery.tensor(given), rcond).solution
                assert_near(found.numpy(), wanted, dtype, np.abs(expected).max(initial=0) * 4)


@pytest.mark.parametrize("a, b", [((3,), (3,)), ((3, 4), (4, 2)), ((4, 3), (3,)), ((3, 3), ())])
def test_lstsq_names_shapes_that_make_no_system(a, b):
    with pytest.raises(RuntimeError, match=r"lstsq: needs matrices A with as many rows as B"):
        linalg.lstsq(emery.ones(a), emery.ones(b))


@pytest.mark.parametrize("shape", [(2, 9, 4), (4, 9), (5, 5)])
def test_lstsq_has_gradients_where_singular_values_tie(torch, shape):
    a = np.broadcast_to(2 * np.eye(*shape[-2:]), shape)
    b = np.random.default_rng(0).standard_normal((*shape[:-1], 3))

    def gradients(lib, **options):
        inputs = [lib.tensor(x.copy(), requires_grad=True) for x in (a, b)]
        return lib.autograd.grad(lib.linalg.lstsq(*inputs, **options).solution.sin().sum(), inputs)

    # PyTorch's default driver gives the wide matrix a different gradient from call to call.
    for ours, theirs in zip(gradients(emery), gradients(torch, driver="gelsd"), strict=True):
        assert_near(ours.numpy(), theirs.numpy(), np.float64)


def test_determinants_survive_products_that_overflow_or_vanish():
    assert linalg.det(emery.tensor([1e30, 1e30, 1e-30, -1e-30]).diag()).item() == pytest.approx(-1)
    assert linalg.slogdet(1e30 * emery.eye(40)).logabsdet.item() == pytest.approx(1200 * np.log(10))
    assert [x.item() for x in linalg.slogdet(emery.ones(3, 3))] == [0, -np.inf]


@pytest.mark.parametrize(
    ("function", "value", "complaint"),
    [
        (linalg.inv, 0, "singular"),
        (lambda a: linalg.solve(a, a), 0, "singular"),
        *((linalg.cholesky, value, "positive definite") for value in (0, -1, np.nan)),
        *((f, value, "finite") for f in (linalg.eigh, linalg.svd) for value in (np.nan, np.inf)),
        *((lambda a: linalg.svdvals(a[..., 1:]), value, "finite") for value in (np.nan, np.inf)),
        *((lambda a: linalg.pinv(a.repeat(1, 3, 1)), x, "finite") for x in (np.nan, np.inf)),
        *((lambda a: linalg.lstsq(a, a), value, "finite") for value in (np.nan, np.inf)),
    ],
)
def test_one_bad_matrix_of_a_batch_is_an_error(function, value, complaint):
    batch = emery.eye(20).repeat(3, 1, 1)
    batch[1, 18, 18] = value
    with pytest.raises(linalg.LinAlgError, match=complaint):
        function(batch)


def test_bits_do_not_depend_on_the_thread_count(at_thread_counts):
    a = emery.tensor(np.random.default_rng(0).standard_normal((300, 300), np.float32))

    def factorise():
        gram = a @ a.T + emery.eye(300)
        factors = [linalg.inv(a), linalg.cholesky(gram), *linalg.eigh(gram), *linalg.svd(a[:, 9:])]
        return [x.numpy().tobytes() for x in factors]

    first, *others = at_thread_counts(factorise)
    assert all(other == first for other in others)
