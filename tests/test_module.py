import copy
import pickle
import weakref

import pytest

import emery
from emery import nn


def tied(lib=emery):
    model = lib.nn.Module()
    model.first, model.second = lib.nn.Linear(2, 2), lib.nn.Linear(2, 2, bias=False)
    model.second.weight = model.first.weight
    model.again = model.first
    model.stack = lib.nn.ModuleList([lib.nn.ReLU(), lib.nn.ReLU(), lib.nn.Linear(1, 1)])
    model.named = lib.nn.ModuleDict({"z": lib.nn.Linear(1, 1), "a": lib.nn.Sequential()})
    model.loose = lib.nn.ParameterList([lib.ones(2, 3), lib.ones(1)])
    model.register_buffer("count", lib.tensor(0))
    model.register_buffer("cache", lib.ones(1), persistent=False)
    return model


def test_names_and_printing_match_torch(torch):
    ours, theirs = tied(), tied(torch)
    for walk in ("named_parameters", "named_buffers", "named_modules", "named_children"):
        assert list(dict(getattr(ours, walk)())) == list(dict(getattr(theirs, walk)()))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert repr(ours) == repr(theirs).replace("torch", "emery")


def test_replacing_and_deleting_members():
    model = tied()
    model._modules["first"] = replacement = nn.Identity()
    assert model.first is replacement is model.get_submodule("first")
    model.second = None
    del model.again, model.stack, model.named, model.loose
    model.count = emery.tensor(4)
    assert {key: x.item() for key, x in model.state_dict().items()} == {"count": 4}
    with pytest.raises(TypeError, match="'weight' must be a Parameter"):
        nn.Linear(1, 1).weight = emery.ones(1, 1)
    with pytest.raises(KeyError, match="already exists"):
        model.register_buffer("train", None)
    with pytest.raises(AttributeError, match="'missing'"):
        model.get_submodule("first.missing")


def test_forgetting_to_initialise_is_explained():
    class Forgetful(nn.Module):
        def __init__(self):
            self.layer = nn.ReLU()

    with pytest.raises(AttributeError, match=r"Forgetful.*super\(\).__init__\(\)"):
        Forgetful()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_keep_ties_and_share_nothing(duplicate):
    model = tied()
    twin = duplicate(model)
    assert twin.first.weight is twin.second.weight is twin.get_parameter("again.weight")
    assert type(twin.first.weight) is nn.Parameter
    twin.first.weight.data.zero_()
    assert model.first.weight.any()


def test_a_model_is_freed_without_the_collector():
    reference = weakref.ref(tied())
    assert reference() is None


def test_a_failed_load_reports_everything_and_changes_nothing():
    layer = nn.Linear(2, 3)
    before = layer.weight.clone()
    with pytest.raises(RuntimeError, match=r"(?s)'other'.*bias.*\(4,\).*\(3,\)"):
        layer.load_state_dict({"weight": emery.ones(3, 2), "bias": emery.ones(4), "other": 1})
    assert emery.equal(layer.weight, before)
    assert layer.load_state_dict({"other": 1}, strict=False) == (["weight", "bias"], ["other"])


def test_state_shares_memory_and_can_be_assigned():
    source, target = nn.Linear(1, 1), nn.Linear(1, 1)
    target.load_state_dict(source.state_dict(), assign=True)
    source.state_dict()["bias"].fill_(5)
    assert (target.bias.item(), target.bias.requires_grad) == (5, True)


def test_changes_reach_the_whole_tree():
    model = tied()
    weight = model.first.weight
    weight.sum().backward()
    model.to("cpu", emery.float64).eval()
    assert model.first.weight is weight
    assert {weight.dtype, weight.grad.dtype, model.cache.dtype} == {emery.float64}
    assert model.count.dtype is emery.int64
    assert not any(module.training for module in model.modules())
    model.zero_grad(set_to_none=False)
    assert not weight.grad.any()
    model.requires_grad_(False).zero_grad()
    assert (weight.grad, weight.requires_grad) == (None, False)
    visited = []
    model.named.apply(visited.append)
    assert visited == [*model.named.values(), model.named]


def test_sequences_are_edited_like_lists():
    a, b, c = nn.ReLU(), nn.Identity(), nn.Flatten()
    for layers in (nn.Sequential(a, b), nn.ModuleList([a, b])):
        layers.insert(1, c)
        del layers[0]
        layers += [a]
        assert dict(layers.named_children()) == {"0": c, "1": b, "2": a}
        assert list(layers[1:].append(c)) == [b, a, c]
        assert layers.pop(-1) is a
        with pytest.raises(IndexError):
            layers[2]


def test_forward_hooks_replace_values_in_order_until_removed():
    layer = nn.Identity()
    with (
        layer.register_forward_pre_hook(lambda module, args: args[0] + 1),
        layer.register_forward_hook(lambda module, args, output: output * 10),
        layer.register_forward_hook(lambda module, args, output: output + args[0], prepend=True),
    ):
        assert layer(1) == 40
    assert layer(1) == 1
    seen = []
    layer.register_forward_hook(lambda *call: seen.append(call), with_kwargs=True, always_call=True)
    with pytest.raises(TypeError):
        layer(wrong=2)
    assert seen == [(layer, (), {"wrong": 2}, None)]


def test_backward_hooks_see_and_replace_gradients():
    layer, seen = nn.Linear(1, 1), []
    nn.init.constant_(layer.weight, 2)
    nn.init.zeros_(layer.bias)
    layer.register_full_backward_pre_hook(lambda module, grads: (grads[0] * 3,))
    layer.register_full_backward_hook(
        lambda module, ins, outs: seen.append((ins[0], outs[0].item()))
    )
    with layer.register_full_backward_hook(lambda module, ins, outs: (-ins[0],)):
        x = emery.ones(1, requires_grad=True)
        layer(x).relu_().backward()
    layer(emery.ones(1)).backward()
    assert (x.grad.item(), seen) == (-6, [(6, 3), (None, 3)])


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("wrapper", ["spectral_norm", "weight_norm"])
@pytest.mark.parametrize("layer", ["Conv2d", "ConvTranspose2d"])
def test_computed_weights_match_torch_over_two_calls(torch, wrapper, layer):
    ours, theirs = (
        getattr(lib.nn.utils, wrapper)(getattr(lib.nn, layer)(2, 3, 2)).double()
        for lib in (emery, torch)
    )
    ours.load_state_dict({key: emery.from_dlpack(x) for key, x in theirs.state_dict().items()})
    x = emery.randn(1, 2, 4, 4).double().numpy()
    for lib, model in ((emery, ours), (torch, theirs)):
        (model(lib.tensor(x)) * model(lib.tensor(x).sin())).sum().backward()
    for actual, expected in zip(ours.parameters(), theirs.parameters(), strict=True):
        emery.testing.assert_close(actual.grad, expected.grad.numpy())
