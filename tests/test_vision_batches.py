"""DataLoader's batched transforms give what the same draws give one image at a time."""

import numpy as np
import pytest
from PIL import Image

import emery
from emery.utils.data import DataLoader, Subset, default_collate, random_split
from emery.vision import transforms as T
from emery.vision.datasets.vision import InMemoryImages
from emery.vision.transforms import _geometry

COUNT = 24


def images(steps, shape=(13, 18, 3), kind=InMemoryImages, **options):
    dataset = kind(transform=T.Compose(steps), **options)
    dataset.data = np.random.default_rng(0).integers(0, 256, (COUNT, *shape), dtype=np.uint8)
    dataset.targets = list(range(COUNT))
    if len(shape) == 2:
        dataset.data, dataset.targets = emery.tensor(dataset.data), emery.tensor(dataset.targets)
    return dataset


def whole_batch(dataset):
    return next(iter(DataLoader(dataset, len(dataset))))


def both_ways(dataset, monkeypatch):
    """Records the batch's draws, and deals them out to the single images."""
    draws, uniform = [], _geometry.uniform
    monkeypatch.setattr(_geometry, "uniform", lambda *a: draws.append(uniform(*a)) or draws[-1])
    batch = whole_batch(dataset)
    assert all(draw.shape[1:] == (COUNT,) for draw in draws)
    dealt = (draw[:, n] for n in range(COUNT) for draw in draws)
    monkeypatch.setattr(_geometry, "uniform", lambda *_: next(dealt))
    return batch, default_collate([dataset[n] for n in range(COUNT)])


EXACT = [
    T.RandomCrop(12, padding=4),
    T.RandomCrop((20, 9), padding=(1, 2), pad_if_needed=True, fill=200),
    *(T.RandomCrop(15, 3, padding_mode=mode) for mode in ("edge", "reflect", "symmetric")),
    T.Pad((-2, 1, 3, -4), 7),
    T.CenterCrop((8, 21)),
    T.RandomHorizontalFlip(),
    T.RandomVerticalFlip(0.3),
    T.Grayscale(),
    T.Grayscale(3),
    *(T.Resize(size, kind) for size in (5, (39, 7)) for kind in (0, 2, 3)),
    *(T.RandomResizedCrop((9, 14), interpolation=kind) for kind in (0, 2, 3)),
    T.RandomResizedCrop(6, scale=(0.9, 1), ratio=(1, 2)),
    T.RandomRotation(180),
    T.RandomRotation((90, 90)),
    T.RandomRotation(30, center=(2, 3), fill=99),
]
BY_PILLOW = [
    T.RandomResizedCrop(7, interpolation=Image.LANCZOS),
    T.RandomRotation(9, Image.BICUBIC),
]
SMOOTH_TURN = T.RandomRotation(180, Image.BILINEAR, fill=40)


@pytest.mark.kernels
@pytest.mark.parametrize("shape", [(13, 18), (13, 18, 3)])
@pytest.mark.parametrize("step", [*EXACT, *BY_PILLOW, SMOOTH_TURN], ids=lambda s: type(s).__name__)
def test_pixels(step, shape, monkeypatch):
    emery.manual_seed(0)
    batch, expected = both_ways(images([step, T.PILToTensor()], shape), monkeypatch)
    assert batch[0].dtype is emery.uint8 and batch[0].is_contiguous()
    np.testing.assert_allclose(batch[0].int(), expected[0].int(), atol=int(step is SMOOTH_TURN))
    assert batch[1].equal(expected[1])


@pytest.mark.parametrize("step", [*EXACT, SMOOTH_TURN], ids=lambda step: type(step).__name__)
def test_steps_after_to_tensor(step, monkeypatch):
    emery.manual_seed(0)
    steps = [T.ToTensor(), T.Compose([step, T.Normalize([0.5], [2], inplace=True)])]
    batch, expected = both_ways(images(steps), monkeypatch)
    np.testing.assert_allclose(batch[0], expected[0], atol=1e-6)


def test_each_image_has_its_own_draw_at_any_thread_count(at_thread_counts):
    dataset = images([T.RandomResizedCrop(40), T.RandomRotation(20), T.ToTensor()], (40, 40, 3))
    dataset.data[:] = dataset.data[0]

    def load():
        emery.manual_seed(0)
        return whole_batch(dataset)[0].numpy()

    first, *others = at_thread_counts(load)
    assert len(np.unique(first, axis=0)) == COUNT
    assert all(np.array_equal(first, other) for other in others)


def test_workers_draw_differently():
    dataset = images([T.RandomResizedCrop(9), T.RandomRotation(90), T.ToTensor()])
    dataset.data[:] = dataset.data[0]
    loaded = emery.cat([x for x, _ in DataLoader(dataset, 4, num_workers=2)])
    assert len(np.unique(loaded.numpy(), axis=0)) == COUNT


def test_subsets_are_read_in_batches(monkeypatch):
    dataset = images([T.ToTensor()], target_transform=lambda target: {"twice": 2.0 * target})
    part = Subset(random_split(dataset, [0.5, 0.5])[1], [3, -1, 0])
    expected = default_collate([part[n] for n in range(3)])
    monkeypatch.setattr(InMemoryImages, "_transformed", None)
    x, y = whole_batch(part)
    assert x.equal(expected[0]) and y["twice"].equal(expected[1]["twice"])


def test_unknown_steps_get_single_images():
    seen = []

    def note(image):
        seen.append(type(image))
        return image

    class Crop(T.CenterCrop):
        def forward(self, img):
            return super().forward(note(img))

    hooked = T.CenterCrop(5)
    hooked.register_forward_pre_hook(lambda _, inputs: note(inputs[0]))
    expected = whole_batch(images([T.CenterCrop(5), T.ToTensor()]))[0]
    for steps, kind in [
        ([T.CenterCrop(5), T.Lambda(note), T.ToTensor()], Image.Image),
        ([T.CenterCrop(5), T.ToTensor(), note], emery.Tensor),
        ([T.CenterCrop(5), T.ToTensor(), T.ToPILImage(), note, T.ToTensor()], Image.Image),
        ([Crop(5), T.ToTensor()], Image.Image),
        ([hooked, T.ToTensor()], Image.Image),
    ]:
        seen.clear()
        assert whole_batch(images(steps))[0].equal(expected)
        assert seen == [kind] * COUNT


def test_what_a_batch_cannot_hold_is_read_singly():
    class Relabelled(InMemoryImages):
        def __getitem__(self, index):
            return super().__getitem__(index)[0], -1

    assert whole_batch(images([T.ToTensor()], kind=Relabelled))[1].tolist() == [-1] * COUNT
    assert whole_batch(images([T.ToTensor()], (5, 6, 4)))[0].shape == (COUNT, 4, 5, 6)
    growing = [T.RandomRotation(45, expand=True), T.Resize((8, 8)), T.ToTensor()]
    assert whole_batch(images(growing))[0].shape == (COUNT, 3, 8, 8)
    with pytest.raises(TypeError, match="holds Image"):
        whole_batch(images([T.CenterCrop(5)]))
