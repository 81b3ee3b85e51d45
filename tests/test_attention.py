"""scaled_dot_product_attention, on shapes around each of the kernel's boundaries."""

import numpy as np
import pytest

import emery
from emery.nn.functional import scaled_dot_product_attention as attention
from tests.helpers import run_python

pytestmark = pytest.mark.kernels

QUERIES = [1, 1, 2, 3, 8, 9, 16, 17, 63, 64, 65, 130, 300]
KEYS = [1, 2, 7, 33, 64, 95, 96, 97, 200, 513, 1100]
WIDTHS = [1, 3, 8, 13, 16, 20, 32, 67]


def random_mask(rng, shape):
    """None, or a bool or float mask that broadcasts to `shape`."""
    queries, keys = shape[-2:]
    shape = [size if rng.random() < 0.7 else 1 for size in shape][rng.integers(len(shape) - 1) :]
    seen = [
        None,
        rng.random(shape) < 0.7,
        np.arange(keys) < rng.integers(0, keys + 1, (*shape[:-1], 1)),
        np.arange(keys) >= rng.integers(0, keys + 1, (*shape[:-2], 1, 1)),
        np.abs(np.arange(keys) - np.arange(queries)[:, None]) < 20,
    ][rng.integers(5)]
    if seen is None or rng.random() < 0.5:
        return seen
    return np.where(seen, rng.standard_normal(seen.shape), -np.inf)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    queries, keys, width, value_width = (
        int(rng.choice(sizes)) for sizes in (QUERIES, KEYS, WIDTHS, WIDTHS)
    )
    leading = [(), (3,), (1, 1), (2, 2), (1, 4), (2, 1, 2)][rng.integers(6)]
    grouped = bool(leading) and leading[-1] % 2 == 0 and rng.random() < 0.6

    def operand(rows, columns, shared):
        axes = [1 if shared and rng.random() < 0.15 else size for size in leading]
        if shared and grouped:
            axes[-1] = leading[-1] // int(rng.choice([2, 2, 2, 1]))
        shape = (*axes, rows, columns)
        order = rng.permutation(len(shape))
        if rng.random() < 0.8:
            order = np.append(order[order < len(axes) + 1], len(axes) + 1)
        return rng.standard_normal([shape[axis] for axis in order]).transpose(np.argsort(order))

    arrays = [operand(queries, width, False), operand(keys, width, True)]
    arrays += [operand(keys, value_width, True), random_mask(rng, (*leading, queries, keys))]
    options = {"is_causal": bool(rng.random() < 0.3), "enable_gqa": bool(grouped)}
    return arrays, {**options, "scale": [None, 0.3][rng.integers(2)]}


def results(lib, function, arrays, dtype="float64"):
    """The output and the gradients, as arrays."""
    tensors = [
        lib.from_numpy(a if a.dtype == bool else a.astype(dtype)).requires_grad_(a.dtype != bool)
        for a in arrays
        if a is not None
    ]
    output = function(*tensors)
    upstream = np.random.default_rng(0).standard_normal(output.shape).astype(dtype)
    tracked = [tensor for tensor in tensors if tensor.requires_grad]
    grads = lib.autograd.grad(output, tracked, lib.from_numpy(upstream))
    return [tensor.detach().numpy() for tensor in (output, *grads)]


def reference(torch, arrays, is_causal=False, **options):
    def call(q, k, v, mask=None):
        if is_causal:  # PyTorch does not always take both a mask and is_causal.
            past = torch.ones(q.shape[-2], k.shape[-2], dtype=torch.bool).tril()
            mask = past if mask is None else mask
            mask = mask & past if mask.dtype == torch.bool else mask.where(past, -np.inf)
        with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, mask, **options)

    return results(torch, call, arrays)


def assert_close(actual, expected, tolerance):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.abs(ours - theirs).max() <= tolerance * max(1, np.abs(theirs).max())


@pytest.mark.parametrize("seed", range(150))
def test_random_problems_match_torch(torch, seed):
    arrays, options = random_problem(seed)
    expected = reference(torch, arrays, **options)
    for dtype, tolerance in (("float64", 1e-12), ("float32", 3e-5)):
        actual = results(emery, lambda *tensors: attention(*tensors, **options), arrays, dtype)
        assert_close(actual, expected, tolerance)


@pytest.mark.parametrize("seed", range(30))
def test_bits_do_not_depend_on_the_thread_count(seed, at_thread_counts):
    arrays, options = random_problem(seed)

    def call(*tensors):
        emery.manual_seed(1)
        return attention(*tensors, dropout_p=seed % 2 * 0.2, **options)

    first, *others = at_thread_counts(lambda: results(emery, call, arrays, "float32"))
    for other in others:
        assert_close(other, first, 0)


@pytest.mark.parametrize("queries", [1, 20])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_query_that_sees_nothing_gives_zeros(queries, dtype):
    rng = np.random.default_rng(0)
    arrays = [rng.standard_normal((2, rows, 5)) for rows in (queries, 700, 700)]
    mask = np.zeros((2, 1, 700))
    mask[0], mask[1, :, :600] = -np.inf, -np.inf
    for result in results(emery, attention, [*arrays, mask], dtype):
        assert np.isfinite(result).all() and not result[0].any() and result[1].any()


@pytest.mark.parametrize("fill", [-1e30, np.finfo("float32").min])
def test_a_huge_finite_mask_on_every_key_attends_evenly(fill):
    arrays = [*np.random.default_rng(0).standard_normal((3, 10, 4)), np.full((10, 10), fill)]
    output, _, _, value_grad, _ = results(emery, attention, arrays, "float32")
    upstream = np.random.default_rng(0).standard_normal((10, 4))
    means = [np.tile(each.mean(0), (10, 1)) for each in (arrays[2], upstream)]
    assert_close([output, value_grad], means, 1e-6)


@pytest.mark.parametrize("queries", [1, 20])
def test_nan_reaches_only_its_own_query(queries):
    q, k = emery.randn(2, queries, 4), emery.randn(2, 100, 4)
    q[1, -1, 2] = np.nan
    assert attention(q, k, k).isnan().flatten().tolist() == [False] * (8 * queries - 4) + [True] * 4


def test_without_keys_the_result_is_zero():
    q = emery.randn(2, 3, 4, requires_grad=True)
    output = attention(q, emery.zeros(2, 0, 4), emery.zeros(2, 0, 5))
    output.sum().backward()
    assert output.shape == (2, 3, 5) and not output.any() and not q.grad.any()


def test_half_precision_is_computed_in_float32():
    x = emery.randn(2, 9, 4).bfloat16()
    assert emery.equal(attention(x, x, x), attention(x.float(), x.float(), x.float()).bfloat16())


def test_heads_of_a_split_projection_join_without_a_copy():
    parts = emery.randn(2, 9, 36, requires_grad=True).split(12, 2)
    heads = [part.view(2, 9, 3, 4).transpose(1, 2) for part in parts]
    output = attention(*heads)
    for tensor in (output, *emery.autograd.grad(output.sum(), heads)):
        assert tensor.transpose(1, 2).is_contiguous()


def dropout_factors(shape, p):
    """With even weights and the identity as values, the output shows what dropout kept."""
    keys = shape[-1]
    q, k = emery.zeros(*shape[:-1], 1), emery.zeros(keys, 1)
    return attention(q, k, emery.eye(keys), dropout_p=p).numpy() * keys


def test_dropout_is_independent_with_the_right_rate():
    factors = np.stack([dropout_factors((2, 3, 150, 210), 0.25) for _ in range(2)])
    np.testing.assert_allclose(factors[factors != 0], 4 / 3, rtol=1e-5)
    noise = ((factors != 0) - 0.75) / np.sqrt(0.75 * 0.25)
    limit = 5 / np.sqrt(noise.size / 2)
    assert abs(noise.mean()) < limit
    for axis, size in enumerate(noise.shape):
        for shift in {1, 8, 16, 64, 96} & set(range(size)):
            assert abs((noise * np.roll(noise, shift, axis)).mean()) < limit
    assert not dropout_factors((5, 7), 1.0).any()


@pytest.mark.parametrize("causal", [False, True])
def test_dropout_matches_its_own_mask_across_blocks(torch, causal):
    arrays = [np.random.default_rng(rows).standard_normal((2, rows, 6)) for rows in (270, 205, 205)]
    emery.manual_seed(3)
    factors = torch.from_numpy((dropout_factors((2, 270, 205), 0.3) != 0) / 0.7)
    future = torch.ones(270, 205, dtype=torch.bool).triu(1) & causal

    def by_hand(q, k, v):
        return (q @ k.mT / 6**0.5).masked_fill(future, -np.inf).softmax(-1) * factors @ v

    emery.manual_seed(3)
    actual = results(emery, lambda q, k, v: attention(q, k, v, None, 0.3, causal), arrays)
    assert_close(actual, results(torch, by_hand, arrays), 1e-12)


def test_derivatives_with_dropout_match_finite_differences():
    shapes = [(4, 3, 2), (2, 5, 2), (2, 5, 3), (3, 5)]
    inputs = [emery.randn(shape, dtype=emery.float64, requires_grad=True) for shape in shapes]
    blind = emery.tensor([[0], [-np.inf], [0]])

    def call(q, k, v, mask):
        emery.manual_seed(5)
        return attention(q, k, v, mask + blind, 0.4, is_causal=True, enable_gqa=True)

    def gradients(*tensors, create_graph=True):
        return emery.autograd.grad(call(*tensors).square().sum(), tensors, None, None, create_graph)

    assert emery.autograd.gradcheck(call, inputs)
    assert emery.autograd.gradcheck(gradients, inputs)
    assert all(map(emery.allclose, gradients(*inputs), gradients(*inputs, create_graph=False)))


def test_memory_is_linear_in_the_length():
    growth = run_python("""
        import emery
        emery.set_num_threads(2)  # Each has a workspace.
        # getrusage would start from the parent's peak.
        peak = lambda: int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        x = emery.randn(8192, 4, requires_grad=True)
        padding, before = emery.arange(8192) < 8000, peak()
        emery.nn.functional.scaled_dot_product_attention(x, x, x, padding, 0.1).sum().backward()
        print(peak() / before)
    """)
    assert float(growth) < 2  # The scores alone would take 256 MiB.
