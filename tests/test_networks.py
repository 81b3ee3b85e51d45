"""Whole networks, given PyTorch's weights and batches, train as they do there."""

import numpy as np
import pytest

import emery

from .networks import NETWORKS

OPTIMIZERS = {
    "SGD": {"lr": 0.01, "momentum": 0.9, "nesterov": True, "weight_decay": 1e-3},
    "Adam": {"lr": 1e-3},
    "AdamW": {"lr": 1e-3, "amsgrad": True},
    "RMSprop": {"lr": 1e-4, "momentum": 0.5},
    "Adagrad": {"lr": 1e-3, "initial_accumulator_value": 0.01},
    "Adadelta": {"lr": 0.5},
}


def twins(torch, network, large, dtype):
    """The network in both libraries, with PyTorch's weights."""
    torch.manual_seed(0)
    ours, theirs = network(emery, large), network(torch, large)
    theirs[0].to(getattr(torch, dtype))
    ours[0].to(getattr(emery, dtype))
    ours[0].load_state_dict(
        {key: emery.tensor(value.numpy()) for key, value in theirs[0].state_dict().items()}
    )
    return ours, theirs


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("network", NETWORKS)
def test_loss_follows_torch_for_fifty_steps(torch, network, name):
    def losses(lib, model, compute_loss):
        optimizer, rng = (
            getattr(lib.optim, name)(model.parameters(), **OPTIMIZERS[name]),
            np.random.default_rng(0),
        )
        for _ in range(50):
            optimizer.zero_grad()
            loss = compute_loss(rng, lib.float64)
            loss.backward()
            optimizer.step()
            yield loss.item()

    ours, theirs = twins(torch, network, False, "float64")
    np.testing.assert_allclose(list(losses(emery, *ours)), list(losses(torch, *theirs)), rtol=1e-8)


@pytest.mark.parametrize("network", NETWORKS)
def test_float32_gradients_match_torch_at_full_size(torch, network):
    def gradients(model, compute_loss, dtype):
        model.zero_grad()
        compute_loss(np.random.default_rng(0), dtype).backward()
        return [p.grad.double().numpy() for p in model.parameters()]

    ours, theirs = twins(torch, network, True, "float32")
    actual, peer = gradients(*ours, emery.float32), gradients(*theirs, torch.float32)
    exact = gradients(theirs[0].double(), theirs[1], torch.float64)
    # In float32 a few ReLUs flip, in PyTorch too, so its own error sets the scale.
    for name, our_grad, their_grad, truth in zip(
        dict(ours[0].named_parameters()), actual, peer, exact, strict=True
    ):
        allowed = 1e-5 * np.linalg.norm(truth) + 5 * np.linalg.norm(their_grad - truth)
        assert np.linalg.norm(our_grad - truth) <= allowed, name
