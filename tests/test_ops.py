"""Runs every row of the op table."""

import contextlib
import inspect
import warnings

import numpy as np
import pytest

import emery

from .op_table import ROWS
from .op_table.spec import REALS, SIZES

pytestmark = pytest.mark.kernels

# Relative to the largest value of a result, since a sum's error does not shrink with the sum.
TOLERANCES = {"float16": 1e-3, "bfloat16": 8e-3, "float32": 1e-5, "float64": 1e-12}


def rows(condition=lambda row: True):
    return pytest.mark.parametrize("row", [r for r in ROWS if condition(r)], ids=lambda r: r.id)


def has_gradient(row):
    return (
        row.order > 0
        and "float64" in row.dtypes
        and any(spec.differentiable for spec in row.inputs)
    )


def tensors_of(lib, row, arrays, tracked=False):
    return [
        lib.tensor(array, requires_grad=tracked and spec.differentiable)
        for spec, array in zip(row.inputs, arrays, strict=True)
    ]


def describe(result):
    """A tensor or number of either library as (dtype name, array)."""
    if not hasattr(result, "detach"):
        return type(result).__name__, np.asarray(result)
    name = str(result.dtype).partition(".")[2]
    return name, (result.double() if "float" in name else result).detach().numpy()


def assert_same(actual, expected, tolerance=1):
    assert len(actual) == len(expected)
    for (dtype, ours), (reference_dtype, reference) in zip(
        map(describe, actual), map(describe, expected), strict=True
    ):
        assert (dtype, ours.shape) == (reference_dtype, reference.shape)
        if dtype in TOLERANCES and tolerance:
            scale = np.abs(reference[np.isfinite(reference)]).max(initial=1)
            np.testing.assert_allclose(ours, reference, 0, TOLERANCES[dtype] * tolerance * scale)
        else:
            np.testing.assert_array_equal(ours, reference)


def weighted_sum(lib, outputs, seed=1):
    """A random weight for each element; equal weights would hide errors, as in softmax."""
    rng = np.random.default_rng(seed)
    terms = [
        (y.double() * lib.tensor(rng.standard_normal(tuple(y.shape)))).sum()
        for y in outputs
        if getattr(y, "requires_grad", False)
    ]
    return sum(terms) if terms else None


def gradients(lib, row, tensors, **options):
    loss = weighted_sum(lib, row.run(lib, tensors))
    variables = [x for x in tensors if x.requires_grad]
    return (
        []
        if loss is None
        else lib.autograd.grad(loss, variables, materialize_grads=True, **options)
    )


def values_and_gradients(lib, row, tensors):
    tracked = any(x.requires_grad for x in tensors)
    return [*row.run(lib, tensors), *(gradients(lib, row, tensors) if tracked else [])]


def compare_with_torch(torch, row, sizes, dtype):
    arrays = row.arrays(SIZES[sizes], dtype)
    tracked = dtype in REALS and has_gradient(row)
    ours = tensors_of(emery, row, arrays, tracked)
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = values_and_gradients(torch, row, tensors_of(torch, row, arrays, tracked))
    except (RuntimeError, IndexError) as error:
        if sizes != "empty":
            raise
        with pytest.raises(type(error)):
            row.run(emery, ours)
        return
    assert_same(values_and_gradients(emery, row, ours), expected, row.tolerance)
    assert_same(ours, tensors_of(emery, row, arrays), tolerance=0)


@rows()
def test_values_dtypes_and_gradients_match_torch(torch, row):
    for dtype in row.dtypes:
        compare_with_torch(torch, row, "small", dtype)
        compare_with_torch(torch, row, "odd", dtype)
    compare_with_torch(torch, row, "threaded", row.dtypes[0])


@rows(lambda row: row.inputs and row.empty)
def test_empty_input_matches_torch(torch, row):
    compare_with_torch(torch, row, "empty", row.dtypes[0])


def assert_matches_differences(row, function):
    """Checks the gradient of the scalar `function(tensors)` along a random direction."""
    arrays, rng, step = row.arrays(SIZES["small"], "float64"), np.random.default_rng(2), 1e-6
    directions = [
        rng.standard_normal(a.shape) if s.differentiable else 0
        for s, a in zip(row.inputs, arrays, strict=True)
    ]

    def at(distance):
        moved = [
            a + distance * d if s.differentiable else a
            for s, a, d in zip(row.inputs, arrays, directions, strict=True)
        ]
        tensors = tensors_of(emery, row, moved, tracked=True)
        return tensors, function(tensors)

    tensors, value = at(0)
    if value is None:
        return
    value.backward()
    slope = sum(
        (x.grad.numpy() * d).sum()
        for x, d in zip(tensors, directions, strict=True)
        if x.grad is not None
    )
    difference = (at(step)[1].item() - at(-step)[1].item()) / (2 * step)
    assert slope == pytest.approx(difference, rel=1e-6 * row.tolerance, abs=1e-7 * row.tolerance)


@rows(has_gradient)
def test_first_and_second_derivatives_match_finite_differences(row):
    assert_matches_differences(row, lambda tensors: weighted_sum(emery, row.run(emery, tensors)))

    def gradient_penalty(tensors):
        # Squaring makes the upstream gradient depend on the inputs too.
        loss = weighted_sum(emery, [y * y for y in row.run(emery, tensors) if emery.is_tensor(y)])
        if loss is None:
            return None
        variables = [x for x in tensors if x.requires_grad]
        return weighted_sum(
            emery,
            emery.autograd.grad(loss, variables, create_graph=True, materialize_grads=True),
            3,
        )

    try:
        assert_matches_differences(row, gradient_penalty)
    except RuntimeError as error:
        if row.order > 1 or "second time" not in str(error):
            raise


def reversed_axes(array):
    return np.array(array.T, order="C").T


def with_gaps(array):
    wide = np.zeros([2 * size + 1 for size in array.shape], array.dtype)
    part = wide[(*[slice(1, None, 2)] * array.ndim, ...)]
    part[...] = array
    return part


@rows(lambda row: row.inputs)
def test_layout_does_not_change_the_result(row):
    dtype = row.dtypes[0]
    arrays, tracked = row.arrays(SIZES["odd"], dtype), has_gradient(row)
    expected = values_and_gradients(emery, row, tensors_of(emery, row, arrays, tracked))
    for layouts in ([reversed_axes] * 9, [with_gaps] * 9, [reversed_axes, np.array] * 5):
        tensors = [
            emery.from_numpy(layout(array)).requires_grad_(tracked and spec.differentiable)
            for layout, array, spec in zip(layouts, arrays, row.inputs, strict=False)
        ]
        assert_same(values_and_gradients(emery, row, tensors), expected, row.tolerance)


@rows(lambda row: row.inputs)
def test_bits_do_not_depend_on_the_thread_count(row, at_thread_counts):
    arrays = row.arrays(SIZES["threaded"], row.dtypes[0])
    tensors = tensors_of(emery, row, arrays, has_gradient(row))
    first, *others = at_thread_counts(lambda: values_and_gradients(emery, row, tensors))
    for other in others:
        assert_same(other, first, tolerance=0)


def has_method(row, suffix=""):
    plain = row.call is None and row.inputs and row.args[0] is row.inputs[0] and row.name != "where"
    return plain and hasattr(emery.Tensor, row.name + suffix)


@rows(has_method)
def test_method_is_the_function(row):
    tensors = tensors_of(emery, row, row.arrays(SIZES["small"], row.dtypes[0]))
    assert_same(
        row.run(emery, tensors, getattr(emery.Tensor, row.name)), row.run(emery, tensors), 0
    )


@rows(
    lambda row: (
        has_method(row, "_")
        and row.inputs[0].axes == "mn"
        and row.name not in ("detach", "t", "unsqueeze")
    )
)
def test_in_place_form_matches_through_a_view(row):
    arrays = row.arrays(SIZES["odd"], row.dtypes[0])
    tracked = has_gradient(row)
    tensors, copies = (tensors_of(emery, row, arrays, tracked) for _ in range(2))
    (expected,) = row.run(emery, tensors)
    base = emery.stack([copies[0]] * 2, -1)
    target = base[..., 1]
    assert row.run(emery, [target, *copies[1:]], getattr(emery.Tensor, row.name + "_"))[0] is target
    assert_same([base[..., 0], base[..., 1]], [tensors[0], expected.to(base.dtype)], 0)
    if expected.requires_grad:
        for result in (expected, base[..., 1]):
            weighted_sum(emery, [result]).backward()
        assert_same(
            [x.grad for x in copies if x.requires_grad],
            [x.grad for x in tensors if x.requires_grad],
        )


@rows(lambda row: row.errors)
def test_bad_input_raises_what_torch_raises(torch, row):
    arrays = row.arrays(SIZES["small"], row.dtypes[0])
    for number, bad_call in enumerate(row.errors):
        with pytest.raises(Exception) as expected, warnings.catch_warnings(action="ignore"):
            bad_call(torch, *tensors_of(torch, row, arrays))
        with pytest.raises(Exception) as raised:
            bad_call(emery, *tensors_of(emery, row, arrays))
        assert isinstance(raised.value, expected.type), (number, raised.value, expected.value)


# Callables that compute nothing from a tensor's values, or draw random ones; each has its own test.
NOT_IN_THE_TABLE = {
    *"backward cpu cuda data_ptr dim element_size is_contiguous".split(),
    *"is_floating_point is_complex is_tensor item get_device set_default_tensor_type".split(),
    *"ndimension nelement numel numpy pin_memory".split(),
    *"register_hook requires_grad_ retain_grad size".split(),
    *"storage_offset stride result_type promote_types set_printoptions is_grad_enabled".split(),
    *"get_default_dtype set_default_dtype get_num_threads set_num_threads save load".split(),
    *"manual_seed seed initial_seed get_rng_state set_rng_state".split(),
    *"rand rand_like randn randn_like randint randperm uniform_ normal_ random_".split(),
    *"randint_like normal bernoulli bernoulli_ exponential_ multinomial".split(),
    *"compile get_default_device set_default_device use_deterministic_algorithms".split(),
    "set_float32_matmul_precision",
    *"is_autocast_enabled resize_ resize_as_".split(),
    "cosine_similarity",  # Its row is under nn.functional.
    "nn.functional.dropout",
    "nn.functional.dropout1d",
    "nn.functional.dropout2d",
}


def test_every_exported_op_has_a_row():
    owners = {"": [emery, emery.Tensor]}
    with contextlib.suppress(AttributeError):
        owners["nn.functional."] = [emery.nn.functional]
    exported = {
        prefix + name
        for prefix, namespaces in owners.items()
        for namespace in namespaces
        for name, value in vars(namespace).items()
        if inspect.isroutine(value) and not name.startswith("_")
    }
    covered = {row.name + suffix for row in ROWS for suffix in ("", "_")}
    assert sorted(exported - covered - NOT_IN_THE_TABLE) == []
