import numpy as np
import pytest

import emery
from emery import nn, optim
from emery.nn.parallel import DistributedDataParallel as DDP
from emery.testing import assert_close
from emery.training import Trainer
from emery.utils.data import DataLoader, DistributedSampler, TensorDataset, default_collate
from tests.ranks.collectives import on_every_rank


class Penalised(nn.Linear):
    def forward(self, x):
        output = super().forward(x)
        return output, output.square().mean()


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))


def data(rows):
    x = emery.randn(rows, 4, dtype=emery.float64)
    return x, x[:, :3].argmax(1)


def fit(make_model, make_loss, train, validation=None, **options):
    emery.manual_seed(1)
    model = make_model().double()
    sgd = optim.SGD(model.parameters(), 0.3, momentum=0.9)
    options = {"epochs": 2, "batch_size": 8, "progress": False, **options}
    history = Trainer(model, make_loss(model), sgd, **options).fit(train, validation)
    return list(model.parameters()), dict(history), history.best_epoch


def assert_same_as_alone(*arguments, **options):
    together, alone = (fit(*arguments, distributed=d, **options) for d in (True, False))
    assert_close(together[:2], alone[:2], rtol=1e-9, atol=1e-12)
    assert together[2] == alone[2]
    return together


def plain(model):
    return nn.CrossEntropyLoss()


def check_uneven_batches(rank, size):
    for rows in (17, 21, 23):
        assert_same_as_alone(network, plain, data(rows), max_grad_norm=0.5)
    assert_same_as_alone(network, plain, TensorDataset(*data(13)))
    wrapped, bare = fit(lambda: DDP(network()), plain, rows := data(9)), fit(network, plain, rows)
    assert_close(wrapped[:2], bare[:2])


def check_losses_that_are_no_mean_over_rows(rank, size):
    x, y = data(16)
    weights = emery.tensor([0.1, 1, 5], dtype=emery.float64)
    sparse = [(x[:7], y[:7].masked_fill(emery.arange(7) < 5, -100)), (x[7:], y[7:])]
    assert_same_as_alone(network, lambda _: nn.CrossEntropyLoss(weights), sparse)

    def contrast_and_decay(model):
        return lambda z, y: (z @ z.T).logsumexp(1).mean() + model[0].weight.square().sum() / 9

    assert_same_as_alone(network, contrast_and_decay, data(17))
    penalised = lambda _: lambda out, y: nn.functional.cross_entropy(out[0], y) + out[1]  # noqa: E731
    assert_same_as_alone(lambda: Penalised(4, 3), penalised, data(15))


def check_validation_and_early_stopping(rank, size):
    x, y = data(19)
    metrics = {"median": lambda y, logits: np.median(logits[np.arange(len(y)), y])}
    _, history, _ = assert_same_as_alone(
        network, plain, data(16), (x, (y + 1) % 3), epochs=20, patience=2, metrics=metrics
    )
    assert len(history["loss"]) < 20


def check_a_distributed_sampler_is_not_split_again(rank, size):
    dataset = TensorDataset(*data(6 * size))
    own = DataLoader(dataset, 4, sampler=DistributedSampler(dataset))
    whole = DataLoader(dataset, 4 * size, sampler=DistributedSampler(dataset, 1, 0))
    together = fit(network, plain, own, own)
    assert_close(together[:2], fit(network, plain, whole, whole, distributed=False)[:2])
    assert own.sampler.epoch == 1


def check_ranks_that_load_their_own_rows_may_have_different_numbers(rank, size):
    dataset = TensorDataset(*data(4 * size))

    def first_rows(samples):
        return default_collate(samples[: rank + 1])

    loader = DataLoader(dataset, 4, sampler=DistributedSampler(dataset), collate_fn=first_rows)
    assert len(set(on_every_rank(str(fit(network, plain, loader))))) == 1


def check_dropout_differs_by_rank_and_step(rank, size):
    emery.manual_seed(rank)
    model, masks = nn.Sequential(nn.Linear(4, 64), nn.BatchNorm1d(64), nn.Dropout()), []
    model.register_forward_hook(lambda _, x, out: masks.append(str((out[0] == 0).tolist())))
    x = emery.arange(60.0).view(15, 4)
    Trainer(model, lambda out, _: out.square().mean(), batch_size=6, epochs=2, progress=False).fit(
        (x, x)
    )
    seen = [mask for masks in on_every_rank(masks) for mask in masks]
    assert len(set(seen)) == len(seen) == 2 * (2 * size + 1)
    assert len(set(on_every_rank(str([v.tolist() for v in model.state_dict().values()])))) == 1


def check_fits_that_differ_are_refused(rank, size):
    x, y = data(8)
    with pytest.raises(ValueError, match=r"checksum of the training data.*distributed=False"):
        fit(network, plain, (x + rank, y))
    with pytest.raises(ValueError, match="epochs is 1 on rank 0 and 2 on rank 1"):
        fit(network, plain, (x, y), epochs=1 + rank)
    with pytest.raises(ValueError, match=r"must load the same batches.*targets differ"):
        fit(network, plain, TensorDataset(x, (y + rank) % 3))


def check_every_rank_sees_a_loss_that_is_not_finite(rank, size):
    x, y = data(3)
    x[2] = emery.nan
    with pytest.raises(FloatingPointError, match="inputs hold NaN"):
        fit(network, plain, [(x, y)])


def check_what_one_rank_may_do_alone(rank, size):
    if rank == 0:
        x, y = data(20)
        trainer = Trainer(network().double(), nn.CrossEntropyLoss())
        assert trainer.evaluate((x, y))["loss"] > 0 and len(trainer.predict(x)) == 20
        assert emery.neural_network.MLPClassifier(tol=9).fit(x.numpy(), y.numpy()).n_iter_ > 1
        assert emery.cluster.KMeans(2).fit(x.numpy()).n_iter_ > 0
