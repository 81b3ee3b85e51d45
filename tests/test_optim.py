import copy
import pickle

import numpy as np
import pytest

import emery
from emery import optim
from emery.nn.utils import clip_grad_norm_, clip_grad_value_

SHAPES = [(), (0,), (3,), (5, 13), (64,), (7, 3, 11)]
COMMON = [{}, {"weight_decay": 0.1}, {"weight_decay": 0.1, "maximize": True}]
OPTIONS = {
    "SGD": [
        {"momentum": 0.9},
        {"momentum": 0.9, "dampening": 0.3, "weight_decay": 0.1},
        {"momentum": 0.9, "nesterov": True, "foreach": True},
    ],
    "Adam": [
        {"amsgrad": True, "betas": (0.8, 0.7)},
        {"betas": (0.0, 0.9), "eps": 0.1},
        {"weight_decay": 0.1, "decoupled_weight_decay": True, "fused": True},
    ],
    "AdamW": [{"amsgrad": True, "betas": (0.5, 0.6)}],
    "RMSprop": [
        {"momentum": 0.9},
        {"centered": True},
        {"centered": True, "momentum": 0.5, "alpha": 0.8},
    ],
    "Adagrad": [{"lr_decay": 0.1, "initial_accumulator_value": 0.5, "eps": 0.1}],
    "Adadelta": [{"rho": 0.5, "eps": 0.01}],
}
CASES = [(name, options) for name, own in OPTIONS.items() for options in COMMON + own]
STATEFUL = [(name, own[0]) for name, own in OPTIONS.items()]


def make_parameters(library=emery, dtype="float32", shapes=SHAPES):
    rng = np.random.default_rng(0)
    return [
        library.tensor(np.asarray(rng.normal(size=s), dtype), requires_grad=True) for s in shapes
    ]


def give_gradients(parameters, seed, library=emery):
    rng = np.random.default_rng(seed + 1)
    for p in parameters:
        p.grad = library.tensor(rng.normal(size=tuple(p.shape)), dtype=p.dtype)


def train(optimizer, steps):
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    for step in steps:
        give_gradients(parameters, step)
        optimizer.step()
    return [p.tolist() for p in parameters]


def assert_close(ours, theirs, ulps):
    ours, theirs = ours.detach().numpy(), theirs.detach().numpy()
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    tolerance = ulps * np.finfo(theirs.dtype).eps * max(1, np.abs(theirs).max(initial=0))
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_follows_pytorch(torch, name, options, dtype):
    runs = []
    for library in emery, torch:
        parameters = make_parameters(library, dtype)
        groups = [{"params": parameters[:4]}, {"params": parameters[4:], "lr": 0.03}]
        optimizer = getattr(library.optim, name)(groups, **options)
        for step in range(20):
            give_gradients(parameters, step, library)
            if step % 3 == 0:
                parameters[2].grad = None
            optimizer.param_groups[0]["lr"] = 0.05 / (1 + step)
            optimizer.step()
        runs.append((parameters, optimizer.state_dict()))
    (ours, our_state), (theirs, their_state) = runs
    for pair in zip(ours, theirs, strict=True):
        assert_close(*pair, ulps=8)
    assert our_state["param_groups"] == their_state["param_groups"]
    assert our_state["state"].keys() == their_state["state"].keys()
    for number, entries in their_state["state"].items():
        assert list(our_state["state"][number]) == list(entries)
        for key, value in entries.items():
            assert_close(our_state["state"][number][key], value, ulps=8)


@pytest.mark.parametrize("name", OPTIONS)
def test_new_optimizer_looks_like_pytorchs(torch, name):
    ours, theirs = (getattr(lib.optim, name)(make_parameters(lib)) for lib in (emery, torch))
    assert repr(ours) == repr(theirs)
    assert ours.defaults == theirs.defaults
    assert ours.state_dict()["state"].keys() == theirs.state_dict()["state"].keys()


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "options"), STATEFUL, ids=str)
def test_bits_do_not_depend_on_threads(at_thread_counts, name, options):
    def run():
        parameters = make_parameters(shapes=[(70_001,), (3,), (0,), (129, 257)])
        parameters += make_parameters(dtype="float64", shapes=[(20_003,)])
        optimizer = getattr(optim, name)(parameters, **options)
        norms = []
        for step in range(2):
            give_gradients(parameters, step)
            norms.append(clip_grad_norm_(parameters, 100).item())
            optimizer.step()
        return norms, [p.detach().numpy().tobytes() for p in parameters]

    first, *others = at_thread_counts(run)
    assert all(other == first for other in others)


def test_a_parameter_listed_twice_is_updated_twice(at_thread_counts):
    def run():
        p = emery.zeros(500_000, requires_grad=True)
        p.grad = emery.ones_like(p)
        with pytest.warns(UserWarning, match="duplicate"):
            optim.SGD([p, p], lr=1).step()
        return bool((p == -2).all())

    assert all(at_thread_counts(run))


@pytest.mark.parametrize(("name", "options"), STATEFUL, ids=str)
def test_strided_tensors_act_as_packed_ones(name, options):
    base = emery.randn(12, 10)
    untouched = base[1::2].clone()
    strided = base[::2].t().requires_grad_()
    packed = strided.detach().contiguous().requires_grad_()
    optimizers = [getattr(optim, name)([p], **options) for p in (strided, packed)]
    for grad in emery.randn(6, 10).t(), emery.randn(6).expand(10, 6), emery.randn(10, 6):
        strided.grad, packed.grad = grad, grad.contiguous()
        for optimizer in optimizers:
            optimizer.step()
        for key, value in optimizers[0].state[strided].items():
            optimizers[0].state[strided][key] = value.t().contiguous().t()
    assert emery.equal(strided, packed)
    assert emery.equal(base[1::2], untouched)


def test_half_precision_parameters_are_updated():
    p = emery.ones(3, dtype=emery.bfloat16, requires_grad=True)
    p.grad = emery.ones_like(p)
    optim.Adam([p], lr=0.25).step()
    assert p.tolist() == [0.75] * 3


@pytest.mark.kernels
def test_denormals_are_flushed_in_the_kernel_only():
    p = emery.ones(19, requires_grad=True)
    p.grad = emery.full((19,), 1e-19)
    optimizer = optim.Adam([p])
    optimizer.step()
    assert not optimizer.state[p]["exp_avg_sq"].numpy().tobytes().strip(b"\0")
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.kernels
@pytest.mark.parametrize(("name", "options"), STATEFUL, ids=str)
def test_nan_stays_in_its_place(name, options):
    p = emery.ones(37, 37, requires_grad=True)
    p.grad = emery.tensor(np.where(np.eye(37), np.nan, 1), dtype=p.dtype)
    clip_grad_value_(p, 0.5)
    getattr(optim, name)([p], **options).step()
    assert (np.isnan(p.detach().numpy()) == np.eye(37)).all()


def test_backward_notices_a_step():
    p = emery.ones(2, requires_grad=True)
    p.grad = emery.ones(2)
    loss = (p * p).sum()
    optim.SGD([p]).step()
    with pytest.raises(RuntimeError, match=r"in.?place"):
        loss.backward()


def test_closure_runs_with_grad_enabled():
    p = emery.ones(1, requires_grad=True)

    def closure():
        loss = (p * p).sum()
        loss.backward()
        return loss

    with emery.no_grad():
        assert optim.SGD([p], lr=emery.tensor(0.25)).step(closure).item() == 1
    assert p.item() == 0.5


def test_zero_grad():
    p, unused = make_parameters(shapes=[(2,), (2,)])
    optimizer = optim.SGD([p, unused])
    (p * p).sum().backward(create_graph=True)
    grad = p.grad
    optimizer.zero_grad(set_to_none=False)
    assert p.grad is grad and grad.tolist() == [0, 0] and not grad.requires_grad
    assert unused.grad is None
    optimizer.zero_grad()
    assert p.grad is None


def test_edits_between_steps_take_effect(torch):
    results = []
    for library in emery, torch:
        parameters = make_parameters(library, "float64", [(5,), (4,), (3,)])
        a, b, c = parameters
        optimizer = library.optim.Adam([a, b], lr=0.1)
        for step in range(6):
            give_gradients(parameters, step, library)
            optimizer.step()
            if step == 0:
                a.data = a.data * 2
                optimizer.state[b]["exp_avg"] = library.ones_like(b)
            elif step == 1:
                del optimizer.state[a]
                optimizer.state[b]["step"].fill_(50)
            elif step == 2:
                optimizer.add_param_group({"params": c, "betas": (0.5, 0.6)})
            elif step == 3:
                saved = optimizer.state_dict()
                saved["state"][1]["step"] = 7
                optimizer.load_state_dict(saved)
        results.append(parameters)
    for pair in zip(*results, strict=True):
        assert_close(*pair, ulps=8)


@pytest.mark.parametrize(
    ("key", "value", "error"),
    [
        ("exp_avg", emery.zeros(2), RuntimeError),
        ("exp_avg_sq", emery.zeros(3).double(), RuntimeError),
        ("exp_avg_sq", emery.zeros(1).expand(3), RuntimeError),
        ("exp_avg", np.zeros(3), TypeError),
        ("step", emery.zeros(0), RuntimeError),
        ("step", "one", TypeError),
    ],
)
def test_state_that_does_not_fit_is_refused_before_any_update(key, value, error):
    first, second = make_parameters(shapes=[(2,), (3,)])
    optimizer = optim.Adam([first, second])
    before = train(optimizer, [0])
    optimizer.state[second][key] = value
    with pytest.raises(error, match="Adam"):
        optimizer.step()
    assert [first.tolist(), second.tolist()] == before
    assert optimizer.state[first]["step"] == 1


def test_stale_gradients_and_missing_state_are_refused():
    (p,) = make_parameters(shapes=[(3,)])
    optimizer = optim.Adam([p])
    train(optimizer, [0])
    optimizer.param_groups[0]["amsgrad"] = True
    with pytest.raises(KeyError, match="max_exp_avg_sq"):
        optimizer.step()
    p.data = emery.zeros(1000)
    with pytest.raises(RuntimeError, match="its gradient"):
        optim.SGD([p]).step()


@pytest.mark.parametrize(("name", "options"), STATEFUL, ids=str)
def test_copies_resume_bit_for_bit(name, options):
    parameters = make_parameters()
    original = getattr(optim, name)(parameters, **options)
    train(original, range(3))
    loaded = getattr(optim, name)(copy.deepcopy(parameters), lr=9.0)
    loaded.load_state_dict(original.state_dict())
    twins = [loaded, copy.deepcopy(original), pickle.loads(pickle.dumps(original))]
    expected = train(original, range(3, 6))
    assert all(train(twin, range(3, 6)) == expected for twin in twins)


@pytest.mark.parametrize(("name", "options"), STATEFUL, ids=str)
def test_the_state_of_other_parameters_is_refused(name, options):
    other = getattr(optim, name)(make_parameters(shapes=[(3,), (2,)]), **options)
    train(other, [0])
    optimizer = getattr(optim, name)(make_parameters(shapes=[(3,), (500,)]), lr=9.0)
    saved, state = other.state_dict(), optimizer.state
    with pytest.raises(ValueError, match=rf"{name}: .* parameter 1 .* \(500,\), but is \(2,\)"):
        optimizer.load_state_dict(saved)
    with pytest.raises(ValueError, match="parameter 0 must be a dict, but is list"):
        optimizer.load_state_dict(saved | {"state": {0: []}})
    assert optimizer.state is state and optimizer.param_groups[0]["lr"] == 9.0


def test_loading_follows_the_parameters_dtype_and_keeps_their_names():
    single = optim.Adam(make_parameters(shapes=[(2,)]))
    train(single, [0])
    (p,) = make_parameters(dtype="float64", shapes=[(2,)])
    double = optim.AdamW([("weight", p)])
    double.load_state_dict(single.state_dict())
    assert [value.dtype for value in double.state[p].values()] == [emery.float, p.dtype, p.dtype]
    assert double.param_groups[0]["param_names"] == ["weight"]
    assert double.param_groups[0]["decoupled_weight_decay"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda o, p: o.SGD(p),
        lambda o, p: o.SGD([]),
        lambda o, p: o.SGD([1.0]),
        lambda o, p: o.SGD([p * 2]),
        lambda o, p: o.SGD([{"params": {p}}]),
        lambda o, p: o.SGD([{"params": p}, {"params": p}]),
        lambda o, p: o.SGD([p]).add_param_group([p]),
        lambda o, p: o.SGD([p]).load_state_dict({"state": {}, "param_groups": []}),
        lambda o, p: o.SGD([p], lr=-1),
        lambda o, p: o.SGD([p], momentum=-1),
        lambda o, p: o.SGD([p], nesterov=True),
        lambda o, p: o.SGD([p], momentum=0.9, dampening=0.1, nesterov=True),
        lambda o, p: o.Adam([p], lr=float("nan")),
        lambda o, p: o.Adam([p], betas=(0.9, 1.0)),
        lambda o, p: o.Adam([p], eps=-1),
        lambda o, p: o.AdamW([p], weight_decay=-1),
        lambda o, p: o.RMSprop([p], alpha=-1),
        lambda o, p: o.Adagrad([p], lr_decay=-1),
        lambda o, p: o.Adadelta([p], rho=2),
    ],
)
def test_mistakes_raise_what_pytorch_raises(torch, mistake):
    with pytest.raises((TypeError, ValueError)) as theirs:
        mistake(torch.optim, torch.ones(1, requires_grad=True))
    with pytest.raises(theirs.type):
        mistake(optim, emery.ones(1, requires_grad=True))


def test_differentiable_is_refused():
    with pytest.raises(NotImplementedError, match="differentiable=False"):
        optim.Adam(make_parameters(), differentiable=True)


@pytest.mark.kernels
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("limit", [0.5, 1e6])
@pytest.mark.parametrize("order", [2, 1, 3, "inf", None])
def test_clipping_matches_pytorch(torch, dtype, limit, order):
    results = []
    # PyTorch's own float32 norms are less accurate than the tolerance.
    for library, precision in (emery, dtype), (torch, "float64"):
        parameters = make_parameters(library, precision, [(), (3,), (9, 9), (4097,), (2,)])
        give_gradients(parameters[:-1], 0, library)
        parameters[2].grad = parameters[2].grad.t()
        if order:
            norms = [library.nn.utils.clip_grad_norm_(iter(parameters), limit, order)]
        else:
            norms = []
            library.nn.utils.clip_grad_value_(iter(parameters), limit)
        results.append(norms + [p.grad for p in parameters[:-1]])
    for ours, theirs in zip(*results, strict=True):
        assert_close(ours, theirs.to(getattr(torch, dtype)), ulps=16)


def test_clipping_extreme_gradients():
    p = emery.zeros(4, requires_grad=True)
    assert clip_grad_norm_(p, 1).item() == 0
    p.grad = emery.full((4,), 1e30)
    assert clip_grad_norm_(p, 1).item() == pytest.approx(2e30)
    assert p.grad.tolist() == pytest.approx([0.5] * 4)
    p.grad[0] = emery.nan
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(p, 1, error_if_nonfinite=True)
    assert clip_grad_norm_(p, 1).isnan() and p.grad.isnan().all()
