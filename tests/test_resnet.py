import pickle

import numpy as np
import pytest

import emery
from emery import nn
from emery.models import ResNet, resnet18, resnet34, resnet50
from emery.training import Trainer
from tests.helpers import round_trip


def reference_logits(torch, state, x, layers, bottleneck, training):
    """Takes each weight from `state` by torchvision's key."""
    F = torch.nn.functional

    def unit(x, convolution, norm, stride=1):
        weight = state.pop(f"{convolution}.weight")
        x = F.conv2d(x, weight, None, stride, weight.size(2) // 2)
        names = "running_mean", "running_var", "weight", "bias"
        del state[f"{norm}.num_batches_tracked"]
        return F.batch_norm(x, *(state.pop(f"{norm}.{name}") for name in names), training)

    x = F.max_pool2d(unit(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage, count in enumerate(layers, 1):
        for index in range(count):
            at, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = x
            for number, step in enumerate([1, stride, 1] if bottleneck else [stride, 1], 1):
                y = unit(y.relu(), f"{at}.conv{number}", f"{at}.bn{number}", step)
            if x.shape != y.shape:
                x = unit(x, f"{at}.downsample.0", f"{at}.downsample.1", stride)
            x = (x + y).relu()
    return F.linear(x.mean((2, 3)), state.pop("fc.weight"), state.pop("fc.bias"))


@pytest.mark.parametrize("bottleneck", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_it_computes_what_pytorch_does(torch, bottleneck, training):
    model = ResNet([2, 1], 5, bottleneck=bottleneck).double().train(training)
    for tensor in model.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.5, 1.5)
    state = {key: torch.tensor(tensor.numpy()) for key, tensor in model.state_dict().items()}
    images = emery.randn(3, 3, 21, 18).double()
    x = torch.tensor(images.numpy())
    expected = reference_logits(torch, state, x, [2, 1], bottleneck, training)
    np.testing.assert_allclose(model(images).detach().numpy(), expected, rtol=1e-8)
    assert not state


@pytest.mark.parametrize(
    ("make", "count"), [(resnet18, 11_689_512), (resnet34, 21_797_672), (resnet50, 25_557_032)]
)
def test_sizes_are_torchvisions(make, count):
    assert getattr(emery.vision.models, make.__name__) is make
    assert sum(weight.numel() for weight in make(weights=None).parameters()) == count


def test_it_learns_the_direction_of_stripes():
    stripes = emery.randn(64, 1, 1, 12).expand(64, 1, 12, 12)
    images, labels = emery.cat([stripes, stripes.mT]), emery.arange(128) // 64
    model = ResNet([1], 2, in_channels=1, zero_init_residual=True)
    assert not model.layer1[0].bn2.weight.any()
    trainer = Trainer(model, nn.CrossEntropyLoss(), epochs=10, batch_size=16, progress=False)
    trainer.fit((images[::2], labels[::2]))
    assert (model(images[1::2]).argmax(1) == labels[1::2]).float().mean() > 0.9


def test_a_new_head_trains_alone_and_saves_without_pickle():
    model, images = ResNet([1]).requires_grad_(False), emery.randn(4, 3, 9, 9)
    model.fc = nn.Linear(model.fc.in_features, 3)
    model(images).square().sum().backward()
    trained = [name for name, weight in model.named_parameters() if weight.grad is not None]
    assert trained == ["fc.weight", "fc.bias"]
    assert emery.equal(round_trip(model.eval())(images), model(images))


@pytest.mark.parametrize("head", [nn.Identity(), nn.Linear(64, 3, bias=False)])
def test_another_kind_of_head_is_pickled(head):
    model, images = ResNet([1]).eval(), emery.randn(2, 3, 9, 9)
    model.fc = head
    with pytest.raises(pickle.UnpicklingError):
        round_trip(model)
    assert emery.equal(round_trip(model, weights_only=False)(images), model(images))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resnet18(pretrained=True), r"emery\.load"),
        (lambda: resnet18(weights=emery.vision.models.ResNet18_Weights.DEFAULT), r"emery\.load"),
        (lambda: resnet50(weights="IMAGENET1K_V2"), "resnet50: Emery downloads no weights"),
        (lambda: resnet18(num_classes=0), "ResNet: num_classes"),
        (lambda: ResNet([1, 0]), "ResNet: layers"),
        (lambda: ResNet([1])(emery.zeros(3, 8, 8)), r"\(N, C, H, W\)"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
