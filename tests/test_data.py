import collections
import itertools

import numpy as np
import pytest

import emery
from emery.utils import data

Point = collections.namedtuple("Point", "x y")


def plain(value):
    """A description that is the same for Emery's and PyTorch's tensors."""
    if type(value).__name__ == "Tensor":
        return str(value.dtype).partition(".")[2], value.tolist(), value.is_contiguous()
    if isinstance(value, dict):
        return type(value), {key: plain(item) for key, item in value.items()}
    return (type(value), list(map(plain, value))) if isinstance(value, list | tuple) else value


def table(library=emery, rows=11):
    features = library.arange(3.0 * rows).view(3, rows).t()
    return library.utils.data.TensorDataset(features, library.arange(rows))


def stream(library):
    class Stream(library.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(7))

        def __len__(self):
            return 7

    return Stream()


LOADERS = {
    "default": lambda d, lib: d.DataLoader(table(lib)),
    "batches": lambda d, lib: d.DataLoader(table(lib), 4),
    "drop last": lambda d, lib: d.DataLoader(table(lib), 4, drop_last=True),
    "no rows": lambda d, lib: d.DataLoader(table(lib, 0), 4),
    "no batches": lambda d, lib: d.DataLoader([(np.ones(2), "a", 1), {"b": np.int32(1)}], None),
    "tensor": lambda d, lib: d.DataLoader(lib.arange(10).view(5, 2), 2),
    "array": lambda d, lib: d.DataLoader(np.arange(10.0).reshape(5, 2), 2),
    "sampler": lambda d, lib: d.DataLoader(table(lib), 2, sampler=[3, -1, 0]),
    "keys": lambda d, lib: d.DataLoader({"a": 1, "b": 2}, 2, sampler="aba"),
    "slices": lambda d, lib: d.DataLoader(table(lib), 2, sampler=[slice(2), slice(3, 5)]),
    "batch sampler": lambda d, lib: d.DataLoader(table(lib), batch_sampler=[[1, 5], [2]]),
    "whole batches": lambda d, lib: d.DataLoader(table(lib), None, sampler=[[1, 5], [2]]),
    "collate": lambda d, lib: d.DataLoader(table(lib), 4, collate_fn=len),
    "subset": lambda d, lib: d.DataLoader(
        d.Subset(d.Subset(table(lib), range(2, 9)), np.array([4, -1, 0])), 2
    ),
    "concat": lambda d, lib: d.DataLoader(table(lib, 3) + table(lib, 0) + table(lib, 4), 2),
    "stream": lambda d, lib: d.DataLoader(stream(lib), 3),
    "chain": lambda d, lib: d.DataLoader(stream(lib) + stream(lib), 3, drop_last=True),
    "single stream": lambda d, lib: d.DataLoader(stream(lib), None),
}


@pytest.mark.parametrize("name", LOADERS)
def test_loader_matches_pytorch(torch, name):
    ours, theirs = (LOADERS[name](lib.utils.data, lib) for lib in (emery, torch))
    assert plain(list(ours)) == plain(list(theirs))
    assert (len(ours), len(iter(ours)), ours.batch_size) == (
        len(theirs),
        len(theirs),
        theirs.batch_size,
    )


@pytest.mark.parametrize(
    "sample",
    [
        lambda lib, i: (lib.ones(2) * i, i, i / 2, i > 0, str(i)),
        lambda lib, i: {"a": [np.full((2, 3), i, "f4").T, np.uint8(i)], "b": np.float64(i)},
        lambda lib, i: collections.OrderedDict(point=Point(i, np.array(i > 1))),
        lambda lib, i: range(i, i + 2),
    ],
)
def test_collate_matches_pytorch(torch, sample):
    ours, theirs = (
        lib.utils.data.default_collate([sample(lib, i) for i in range(3)]) for lib in (emery, torch)
    )
    assert plain(ours) == plain(theirs)


@pytest.mark.parametrize("drop_last", [False, True])
@pytest.mark.parametrize("size", [7, 5000, 20_000])
@pytest.mark.parametrize(
    "sampler",
    [
        lambda rows: data.SequentialSampler(rows),
        lambda rows: data.RandomSampler(range(100), num_samples=950),
        lambda rows: data.RandomSampler(rows, replacement=True),
        lambda rows: data.WeightedRandomSampler([1, 2, 3], 40_000),
    ],
)
def test_gathered_batches_are_the_batch_samplers(sampler, size, drop_last):
    rows = emery.arange(40_001)
    loader = data.DataLoader(
        rows, size, sampler=sampler(rows), drop_last=drop_last, generator=emery.Generator()
    )
    emery.manual_seed(1)
    gathered = [batch.tolist() for batch in loader]
    emery.manual_seed(1)
    assert gathered == list(loader.batch_sampler)
    assert len(gathered) == len(loader)


def test_subclasses_are_never_bypassed():
    class Negated(data.TensorDataset):
        def __getitem__(self, index):
            assert type(index) is int
            return -super().__getitem__(index)[0]

    class Doubled(data.Subset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)

    class Bulk(data.TensorDataset):
        def __getitems__(self, indices):
            return [10 * index for index in indices]

    class Backwards(data.SequentialSampler):
        def __iter__(self):
            return reversed(range(len(self)))

    def only_batch(dataset, **options):
        (batch,) = data.DataLoader(dataset, 9, **options)
        return batch.tolist()

    rows = emery.arange(3)
    assert only_batch(data.Subset(Negated(rows), [2, 1])) == [-2, -1]
    assert only_batch(Doubled(rows, [2, 1])) == [4, 2]
    assert only_batch(data.Subset(Bulk(rows), [2, 1])) == [20, 10]
    assert only_batch(rows, sampler=Backwards(rows)) == [2, 1, 0]


def test_batches_are_copies_that_carry_gradients():
    rows = emery.ones(4, requires_grad=True)
    batch = next(iter(data.DataLoader(rows, 3)))
    batch.mul_(2).sum().backward()
    assert (rows.tolist(), rows.grad.tolist()) == ([1] * 4, [2, 2, 2, 0])


def test_shuffling_follows_its_generator_and_changes_each_epoch():
    def two_epochs():
        loader = data.DataLoader(
            emery.arange(50), 50, True, generator=emery.Generator().manual_seed(3)
        )
        return [batch.tolist() for _ in range(2) for batch in loader]

    first, second = two_epochs()
    assert first != second and sorted(first) == sorted(second) == list(range(50))
    assert two_epochs() == [first, second]


@pytest.mark.parametrize("replacement", [False, True])
def test_a_huge_sampler_starts_at_once(replacement):
    sampler = data.RandomSampler(range(10), replacement, 10**10)
    loader = data.DataLoader(emery.arange(10), 500, sampler=sampler)
    assert set(next(iter(loader)).tolist()) == set(itertools.islice(sampler, 500)) == set(range(10))
    assert len(loader) == 2 * 10**7


def test_weighted_sampler_draws_in_proportion():
    weights = [0, 1, 3, 0, 6]
    draws = list(data.WeightedRandomSampler(weights, 20_000))
    np.testing.assert_allclose(np.bincount(draws) / 2000, weights, atol=0.15)
    orders = [list(data.WeightedRandomSampler(weights, 3, False)) for _ in range(1000)]
    assert all(sorted(order) == [1, 2, 4] for order in orders)
    np.testing.assert_allclose(np.bincount([order[0] for order in orders]) / 100, weights, atol=0.6)


def test_subset_sampler_permutes_its_indices():
    order = list(data.SubsetRandomSampler(range(100, 150)))
    assert order != sorted(order) == list(range(100, 150))


@pytest.mark.parametrize("lengths", [[3, 8], [0.3, 0.3, 0.4], [1.0]])
def test_random_split(torch, lengths):
    parts = data.random_split(range(11), lengths)
    assert list(map(len, parts)) == list(
        map(len, torch.utils.data.random_split(range(11), lengths))
    )
    assert sorted(sample for part in parts for sample in part) == list(range(11))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda d, lib: d.TensorDataset(lib.ones(2), lib.ones(3)),
        lambda d, lib: d.ConcatDataset([]),
        lambda d, lib: d.ConcatDataset([[1]])[1],
        lambda d, lib: d.ConcatDataset([[1]])[-2],
        lambda d, lib: d.random_split(range(5), [2, 2]),
        lambda d, lib: d.RandomSampler([]),
        lambda d, lib: d.RandomSampler([1], replacement=1),
        lambda d, lib: d.WeightedRandomSampler([[1]], 1),
        lambda d, lib: list(d.WeightedRandomSampler([1, -1], 1)),
        lambda d, lib: list(d.WeightedRandomSampler([1, 1], 3, False)),
        lambda d, lib: d.DataLoader([1], 0),
        lambda d, lib: d.DataLoader([1], 1.5),
        lambda d, lib: d.DataLoader([1], None, drop_last=True),
        lambda d, lib: d.DataLoader([1], shuffle=True, sampler=[0]),
        lambda d, lib: d.DataLoader([1], 2, batch_sampler=[[0]]),
        lambda d, lib: d.DataLoader([1], num_workers=-1),
        lambda d, lib: d.DataLoader([1], timeout=-1),
        lambda d, lib: d.DataLoader([1], prefetch_factor=2),
        lambda d, lib: d.DataLoader([1], persistent_workers=True),
        lambda d, lib: d.DataLoader(stream(lib), shuffle=True),
        lambda d, lib: setattr(d.DataLoader([1]), "batch_size", 2),
        lambda d, lib: list(d.DataLoader(table(lib), sampler=[11])),
        lambda d, lib: d.default_collate([None]),
        lambda d, lib: d.default_collate([np.array(["a"])]),
        lambda d, lib: d.default_collate([[1], [1, 2]]),
        lambda d, lib: d.default_collate([np.ones(1), np.ones(2)]),
        lambda d, lib: d.default_collate([lib.ones(1), lib.ones(2)]),
    ],
)
def test_mistakes_raise_what_pytorch_raises(torch, mistake):
    with pytest.raises((AssertionError, IndexError, RuntimeError, TypeError, ValueError)) as theirs:
        mistake(torch.utils.data, torch)
    with pytest.raises(theirs.type):
        mistake(data, emery)
