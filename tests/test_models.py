import io
import pickle

import pytest

import emery
from emery import nn
from emery.models import CNN, MLP
from tests.helpers import round_trip


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 8, 8), (3, 1, 40), (2, 29, 15), (4, 70, 70)])
def test_cnn_takes_any_image(shape):
    model = CNN(shape, 5)
    images = emery.randn(3, *shape)
    output = model(images)
    output.square().sum().backward()
    assert output.shape == (3, 5)
    assert max(model.features(images).shape[2:]) <= 7
    assert all(weight.grad.any() for weight in model.parameters())


def test_cnn_computes_what_pytorch_does(torch):
    model, images = CNN((2, 9, 6), 3, channels=[4], hidden=[]).eval(), emery.randn(5, 2, 9, 6)
    x, *weights = (torch.tensor(t.detach().numpy()) for t in (images, *model.parameters()))
    F = torch.nn.functional
    features = F.max_pool2d(F.conv2d(x, *weights[:2], padding=1).relu(), (2, 1))
    expected = F.linear(features.flatten(1), *weights[2:])
    torch.testing.assert_close(torch.from_numpy(model(images).detach().numpy()), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP(0, 2), "MLP: in_features"),
        (lambda: MLP(2, 2, hidden=8), "MLP: hidden"),
        (lambda: MLP(2, 2, dropout=1), "MLP: dropout"),
        (lambda: CNN((8, 8), 2), r"CNN: image_shape must be \(channels"),
        (lambda: CNN((3, 8, 8), 2)(emery.zeros(1, 8, 8, 3)), r"\(N, C, H, W\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("make", [lambda: MLP(72, 3, [5], 0.5), lambda: CNN((1, 8, 9), 3)])
def test_models_load_without_pickle(make):
    model, images = make().double().eval(), emery.randn(2, 1, 8, 9).double()
    next(model.parameters()).requires_grad_(False)
    state = emery.get_rng_state()
    loaded = round_trip(model)
    assert emery.equal(emery.get_rng_state(), state)
    assert emery.equal(round_trip(loaded)(images), model(images))
    assert [weight.requires_grad for weight in loaded.parameters()][:2] == [False, True]


@pytest.mark.parametrize(
    "change",
    [
        lambda model: model.layers.append(nn.ReLU()),
        lambda model: setattr(model, "note", "mine"),
        lambda model: model.layers[1].register_forward_hook(print),
        lambda model: setattr(model.layers[-1].weight, "data", emery.ones(3, 7)),
    ],
)
def test_a_changed_model_is_pickled_and_not_silently_undone(change):
    model = MLP(2, 2)
    change(model)
    with pytest.raises(pickle.UnpicklingError):
        round_trip(model)
    assert repr(round_trip(model, weights_only=False)) == repr(model)


def test_a_model_whose_hooks_were_removed_is_saved_as_data():
    model, x = MLP(2, 2), emery.ones(1, 2)
    model.layers[1].register_forward_hook(print).remove()
    assert emery.equal(round_trip(model)(x), model(x))


@pytest.mark.parametrize(("width", "cause"), [(b"999999", "more weights"), (b"     5", "not fit")])
def test_arguments_must_match_the_saved_weights(width, cause):
    file = io.BytesIO()
    emery.save(MLP(1, 1, hidden=[123456]), file)
    content = file.getvalue().replace(b'tuple\\",123456', b'tuple\\",' + width)
    content = content.replace(b"emery.checksum", b"other.checksum")
    with pytest.raises(ValueError, match=cause):
        emery.load(io.BytesIO(content))
