import gc
import threading
import weakref

import pytest

import emery
from emery import _core
from emery.autograd import Function, GradcheckError, grad, gradcheck, gradgradcheck
from emery.autograd.function import once_differentiable


def leaf(*values):
    return emery.tensor(values, dtype=emery.float64, requires_grad=True)


def test_two_backward_calls_accumulate():
    x = leaf(1, 2)
    (x * x).sum().backward()
    (x * 3).sum().backward()
    assert x.grad.tolist() == [5, 7]


def test_leaves_never_share_a_gradient():
    a, b, seed = leaf(1, 2), leaf(3, 4), emery.ones(2, dtype=emery.float64)
    (a + b).backward(seed)
    a.grad.mul_(5)
    assert b.grad.tolist() == seed.tolist() == [1, 1]


def test_gradient_takes_the_layout_and_dtype_of_its_leaf():
    x = emery.ones(3, 2).t().requires_grad_()
    (x.double() * emery.ones(4, 2, 3)).sum().backward()
    assert (x.grad.dtype, x.grad.stride(), x.grad.tolist()) == (x.dtype, (1, 2), [[4] * 3] * 2)


def test_graph_is_freed_unless_retained():
    x = leaf(2)
    y = x * x
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 8
    with pytest.raises(RuntimeError, match="retain_graph"):
        y.backward()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: (x * 2).backward(), "scalar outputs"),
        (lambda x: (x * 2).backward(emery.ones(3)), r"\(2,\).*\(3,\)"),
        (lambda x: x.detach().sum().backward(), "does not require grad"),
        (lambda x: x.add_(1), "leaf"),
        (lambda x: x[0].add_(1), "view of a leaf"),
        (lambda x: x.long().requires_grad_(), "floating-point"),
        (lambda x: (x * 2).requires_grad_(False), "detach"),
        (lambda x: x.numpy(), "detach"),
        (lambda x: setattr(x, "grad", emery.ones(3)), "shape"),
        (lambda x: grad(x.sum(), leaf(1)), "allow_unused"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(leaf(1, 2))


@pytest.mark.parametrize(
    "write",
    [lambda y: y.add_(1), lambda y: y[1:].zero_(), lambda y: y.detach().view(1, 2).t().mul_(2)],
)
def test_changing_a_saved_tensor_through_any_view_is_an_error(write):
    y = leaf(1, 2).exp()
    loss = y.sum()
    write(y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_writes_through_data_are_not_tracked():
    x = leaf(1, 2)
    loss = (x * x).sum()
    x.data -= 1
    loss.backward()
    assert (x.tolist(), x.grad.tolist()) == ([0, 1], [0, 2])


def test_replacing_data_keeps_the_tensor_and_changes_its_gradient_type():
    x = leaf(1, 2)
    kept = x.sum()
    x.data = emery.ones(3)
    x.sum().backward()
    assert (x.grad.dtype, x.grad.shape) == (emery.float32, (3,))
    with pytest.raises(RuntimeError, match="changed its shape"):
        kept.backward()


def test_manual_update_under_no_grad():
    x = original = leaf(1, 2)
    (x * x).sum().backward()
    with emery.no_grad():
        x -= 0.25 * x.grad
    assert x is original
    assert x.is_leaf and x.requires_grad and x.tolist() == [0.5, 1]


def test_view_follows_a_base_that_gains_a_history():
    x, buffer = leaf(1, 2), emery.zeros(2, 2, dtype=emery.float64)
    column = buffer[:, 1]
    buffer[0] = x * 3
    assert column.requires_grad
    column.sum().backward()
    assert x.grad.tolist() == [0, 3]


def test_view_taken_under_no_grad_refuses_a_tracked_write():
    y = leaf(1, 2) * 2
    with emery.no_grad():
        part = y[0]
    with pytest.raises(RuntimeError, match="no_grad"):
        part.mul_(2)


def test_repeated_index_sums_its_gradients():
    x = leaf(5, 6)
    x[[0, 0]].backward(emery.tensor([0.2, 0.3], dtype=emery.float64))
    assert x.grad.tolist() == [0.5, 0]


def test_grad_leaves_grad_alone_and_skips_other_branches():
    x, w = leaf(2), leaf(3)
    other = w * 1
    other.register_hook(lambda _: pytest.fail("this branch is not needed"))
    hidden = x * x
    assert [g.item() for g in grad(hidden * other, [hidden, x])] == [3, 12]
    assert x.grad is None


def test_backward_into_chosen_inputs():
    x, w = leaf(2), leaf(3)
    hidden = x * w
    (hidden * 2).backward(inputs=[w, hidden, w])
    assert (x.grad, w.grad.item(), hidden.grad.item()) == (None, 4, 2)


def test_hooks_run_in_order_on_the_summed_gradient_until_removed():
    x, seen = leaf(1), []
    y = x * 1
    y.retain_grad()
    y.register_hook(lambda g: seen.append(g.item()))
    handle = y.register_hook(lambda g: g * 10)
    (y + y).backward(retain_graph=True)
    handle.remove()
    (y + y).backward()
    assert (seen, y.grad.item(), x.grad.item()) == ([2, 2], 22, 22)


def test_retained_gradient_is_that_of_the_latest_value():
    y = leaf(1) * 1
    y.retain_grad()
    y.mul_(3)
    (y * 2).backward()
    assert y.grad.item() == 2


def test_exception_in_a_hook_reaches_the_caller_and_leaves_grad_mode_on():
    x = leaf(1)
    x.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        (x * 2).backward()
    assert emery.is_grad_enabled()


def test_grad_modes_as_contexts_and_decorators():
    @emery.no_grad
    def bare():
        return emery.is_grad_enabled()

    @emery.inference_mode()
    def steps():
        yield emery.is_grad_enabled()
        with emery.enable_grad():
            yield emery.is_grad_enabled()

    with emery.set_grad_enabled(False):
        assert not emery.is_grad_enabled()
    first = next(steps())
    assert (bare(), first, emery.is_grad_enabled()) == (False, False, True)


def test_grad_mode_belongs_to_one_thread():
    seen = []
    with emery.no_grad():
        thread = threading.Thread(target=lambda: seen.append(emery.is_grad_enabled()))
        thread.start()
        thread.join()
    assert seen == [True]


def test_threads_accumulate_into_one_leaf():
    w = emery.ones(300, 300, requires_grad=True)

    def work():
        for _ in range(20):
            (emery.ones(50, 300) @ w).sum().backward()

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert emery.equal(w.grad, emery.full((300, 300), 3000.0))


class Polar(Function):
    @staticmethod
    def forward(ctx, angle, radius):
        x, y = radius * angle.cos(), radius * angle.sin()
        ctx.save_for_backward(x, y)
        quadrant = (angle * 2 / emery.pi).floor()
        ctx.mark_non_differentiable(quadrant)
        return x, y, quadrant, "polar"

    @staticmethod
    def backward(ctx, grad_x, grad_y, _quadrant, _name):
        x, y = ctx.saved_tensors
        return grad_y * x - grad_x * y, None


def test_function_with_several_outputs_is_twice_differentiable():
    angle = leaf(0.3, 2.0)
    assert not Polar.apply(angle, 2)[2].requires_grad
    assert gradcheck(lambda a: Polar.apply(a, 2)[1], angle)
    assert gradgradcheck(lambda a: Polar.apply(a, 2)[:2], angle)


class Reverse(Function):
    @staticmethod
    def forward(x):
        return x

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.scale = -1

    @staticmethod
    @once_differentiable
    def backward(ctx, upstream):
        return upstream * ctx.scale


def test_function_that_returns_its_input_leaves_the_input_a_leaf():
    x = leaf(1)
    Reverse.apply(x).backward()
    assert x.is_leaf and x.grad.item() == -1
    with pytest.raises(GradcheckError, match="mismatch"):
        gradcheck(Reverse.apply, x)


def test_once_differentiable_refuses_only_the_second_derivative():
    x = leaf(3)
    (slope,) = grad(Reverse.apply(x) ** 2, x, create_graph=True)
    assert slope.item() == -6
    with pytest.raises(RuntimeError, match=r"Reverse.*second time"):
        slope.backward()


def test_function_in_place_on_a_view():
    class Triple(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(3)

        @staticmethod
        def backward(ctx, upstream):
            return upstream * 3

    x = leaf(1, 2)
    y = x * 1
    Triple.apply(y[1:])
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([1, 6], [1, 3])


@pytest.mark.parametrize(
    ("returned", "error", "message"),
    [
        (lambda g: (g, g), RuntimeError, "must return 1 gradients"),
        (lambda g: emery.ones(3), RuntimeError, r"\(3,\).*\(2,\)"),
        (lambda g: 1.0, TypeError, "tensors or None"),
    ],
)
def test_function_with_a_wrong_backward_is_named(returned, error, message):
    class Faulty(Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, upstream: returned(upstream))

    with pytest.raises(error, match=f"Faulty.*{message}"):
        Faulty.apply(leaf(1, 2)).sum().backward()


def test_backward_may_run_inside_backward():
    class Recompute(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.exp()

        @staticmethod
        def backward(ctx, upstream):
            x = ctx.saved_tensors[0].detach().requires_grad_()
            with emery.enable_grad():
                x.exp().backward(upstream)
            return x.grad

    assert gradcheck(lambda x: Recompute.apply(x * 2).sin(), leaf(0.1, 0.2))


def cycle_through_hook():
    y = leaf(1).exp()
    loss = (y * y).sum()
    y.register_hook(lambda g: (y, loss, g)[2])
    return y


def cycle_through_context():
    class Keeps(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.outputs = x * 1, x * 2
            return ctx.outputs

    return Keeps.apply(leaf(1))[0]


def cycle_through_gradient():
    x = leaf(1)
    (x**3).backward(create_graph=True)
    return x


@pytest.mark.parametrize(
    "make", [cycle_through_hook, cycle_through_context, cycle_through_gradient]
)
def test_cycles_are_collected(make):
    gc.collect()
    before = _core.allocated_bytes()
    reference = weakref.ref(make())
    gc.collect()
    assert reference() is None
    assert _core.allocated_bytes() == before


def test_tensor_keeps_its_python_object_while_only_the_graph_holds_it():
    class Tagged(emery.Tensor):
        pass

    x = leaf(1)
    x.grad = Tagged(emery.zeros(1, dtype=emery.float64))
    x.grad.note = "kept"
    gc.collect()
    x.sum().backward()
    assert (type(x.grad), x.grad.note, x.grad.item()) == (Tagged, "kept", 1)


@pytest.mark.parametrize("differentiate", [False, True])
def test_deep_graph_needs_no_stack_and_returns_its_memory(differentiate):
    gc.collect()
    before = _core.allocated_bytes()
    x = y = leaf(0.5)
    for _ in range(100_000):
        y = y.abs() * 1
    gc.collect()
    if differentiate:
        y.backward()
        assert x.grad.item() == 1
    del x, y
    assert _core.allocated_bytes() == before


def test_windows_are_views_whose_gradients_add_up_after_a_write():
    x = emery.ones(5, requires_grad=True)
    base = x * 1
    windows = base.unfold(0, 3, 1)
    base.mul_(2)
    assert windows.tolist() == [[2] * 3] * 3
    windows.sum().backward()
    assert x.grad.tolist() == [2, 4, 6, 4, 2]
    with pytest.raises(RuntimeError, match="share one place"):
        windows.detach().zero_()
