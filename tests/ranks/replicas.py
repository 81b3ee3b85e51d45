import copy
from unittest import mock

import pytest

import emery
from emery import nn, optim
from emery.nn.parallel import DistributedDataParallel as DDP
from emery.testing import assert_close
from tests.ranks.collectives import on_every_rank


class Awkward(nn.Module):
    """Has tied, frozen, unused and sometimes used weights, in two dtypes."""

    def __init__(self):
        super().__init__()
        self.first, self.tied, self.frozen, self.unused, self.rare = (
            nn.Linear(3, 3) for _ in range(5)
        )
        self.tied.weight = self.first.weight
        self.frozen.requires_grad_(False)
        self.head = nn.Linear(3, 1).double()

    def forward(self, x, is_rare=False):
        x = self.frozen(self.tied(self.first(x).tanh()))
        return self.head((self.rare(x) if is_rare else x).double()).square().mean()


def gradients(model):
    return {name: w.grad for name, w in model.named_parameters() if w.grad is not None}


def check_replicas_train_as_one_model(rank, size):
    whole, x = Awkward(), emery.randn(6, 2, size, 4, 3)
    emery.manual_seed(rank)
    replica = DDP(Awkward())
    assert list(replica.state_dict()) == [f"module.{key}" for key in whole.state_dict()]
    optimizers = [optim.AdamW(m.parameters(), 0.01, weight_decay=1) for m in (whole, replica)]
    for step, (early, late) in enumerate(x):
        for optimizer in optimizers:
            optimizer.zero_grad(set_to_none=step % 3 == 0)
        if step == 4:
            for model in (whole, replica.module):
                model.frozen.requires_grad_()
        with replica.no_sync():
            replica(early[rank], is_rare=rank == step).backward()
        assert len(set(on_every_rank(replica.module.head.bias.grad.item()))) == size
        replica(late[rank]).backward()
        for r in range(size):
            ((whole(early[r], is_rare=r == step) + whole(late[r])) / size).backward()
        assert_close(gradients(replica.module), gradients(whole), rtol=1e-4, atol=1e-6)
        for optimizer in optimizers:
            optimizer.step()
    assert_close(replica.module.state_dict(), whole.state_dict(), rtol=1e-4, atol=1e-6)
    assert replica.module.unused.weight.grad is None
    assert len(set(on_every_rank(str(replica.module.first.weight.tolist())))) == 1
    weight, bias = (w.grad for w in replica.module.first.parameters())
    assert bias.data_ptr() == weight.data_ptr() + weight.nbytes


def check_large_gradients(rank, size):
    whole, x = (
        nn.Sequential(nn.Linear(530, 500), nn.Linear(500, 1)).double(),
        emery.randn(size, 530).double(),
    )
    replica = DDP(copy.deepcopy(whole))
    for _ in range(2):  # The second pass adds to gradients that are already in the bucket.
        whole(x).square().mean().backward()
        replica(x[rank]).square().mean().backward()
        assert_close(gradients(replica.module), gradients(whole), rtol=1e-9, atol=1e-12)


def check_large_gradients_between_machines(rank, size):
    with mock.patch.dict(vars(emery.distributed.group.WORLD), _shared_sum=None):
        check_large_gradients(rank, size)


def check_buffers_come_from_rank_0(rank, size):
    for shares in (True, False):
        replica = DDP(nn.BatchNorm1d(1, momentum=1), broadcast_buffers=shares)
        x = emery.tensor([[-1.0], [1.0]]) + rank
        (replica(x) + replica(x)).sum().backward()
        assert replica.module.running_mean.item() == rank
        with emery.no_grad():
            replica.eval()(x)
        assert replica.module.running_mean.item() == (0 if shares else rank)


def check_only_backward_through_a_live_wrapper_averages(rank, size):
    replica, x = DDP(nn.Linear(1, 1)), emery.full((1,), float(rank))
    if rank == 0:
        emery.autograd.grad(replica(x), replica.module.weight)
    twin = copy.deepcopy(replica)
    twin(x).backward()
    assert twin.module.weight.grad.item() == pytest.approx((size - 1) / 2)
    replica(x)
    module, replica = replica.module, None
    module(x).backward()
    assert module.weight.grad.item() == rank


def check_different_models_are_refused(rank, size):
    with pytest.raises(
        ValueError, match=r"weight is .*\(1, 1\) on rank 0 and .*\(1, 2\) on rank 1"
    ):
        DDP(nn.Linear(1 + rank, 1))
