import copy

import numpy as np
import pytest
from PIL import Image

import emery
from emery import nn
from emery.datasets import load_digits
from emery.self_supervised import (
    Colorization,
    ImageClassifier,
    Jigsaw,
    RelativePosition,
    Rotation,
    fine_tune,
    pretrain,
)
from emery.utils.data import TensorDataset

TASKS = [Rotation, Jigsaw, RelativePosition, Colorization]
SHAPES = [(3, 9, 9), (1, 14, 7), (2, 8, 19)]


def small_encoder(channels):
    return nn.Sequential(nn.Conv2d(channels, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())


def puzzles_of(kind, shape, **options):
    images = emery.rand(100, *shape)
    return zip(
        *(t.numpy() for t in (images, *kind(images, **options).puzzles(images))), strict=True
    )


def tile(image, grid, place):
    tall, wide = image.shape[1] // grid, image.shape[2] // grid
    row, column = divmod(place, grid)
    return image[:, row * tall : (row + 1) * tall, column * wide : (column + 1) * wide]


@pytest.mark.parametrize("shape", SHAPES)
def test_rotation_turns_the_central_square(shape):
    side, answers = min(shape[1:]), set()
    top, left = ((length - side) // 2 for length in shape[1:])
    for image, turned, turns in puzzles_of(Rotation, shape):
        square = image[:, top : top + side, left : left + side]
        np.testing.assert_array_equal(turned, np.rot90(square, turns, (1, 2)))
        answers.add(turns)
    assert answers == set(range(4))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("grid", [2, 3])
def test_jigsaw_says_where_each_tile_came_from(shape, grid):
    orders = set()
    for image, shuffled, origins in puzzles_of(Jigsaw, shape, grid=grid):
        expected = np.zeros_like(image)
        for place, origin in enumerate(origins):
            tile(expected, grid, place)[:] = tile(image, grid, origin)
        np.testing.assert_array_equal(shuffled, expected)
        assert sorted(origins) == list(range(grid * grid))
        orders.add(tuple(origins))
    assert len(orders) > 20


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("gap", [0, 1])
def test_relative_position_pairs_the_centre_with_the_named_neighbour(shape, gap):
    answers = set()
    for image, centre, neighbour, place in puzzles_of(RelativePosition, shape, gap=gap):
        assert centre.shape[1:] == (shape[1] // 3 - gap, shape[2] // 3 - gap)
        assert np.isin(centre, tile(image, 3, 4)).all()
        assert np.isin(neighbour, tile(image, 3, [0, 1, 2, 3, 5, 6, 7, 8][place])).all()
        answers.add(place)
    assert answers == set(range(8))


def test_colorization_agrees_with_pillows_ycbcr():
    pixels = np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8)
    luma, blue, red = np.asarray(Image.fromarray(pixels).convert("YCbCr"), float).transpose(2, 0, 1)
    ((grey, chroma),) = Colorization(pixels[None], grid=3).batches()
    np.testing.assert_allclose(255 * grey[0].numpy(), [luma] * 3, atol=1.1)
    differences = np.array([1.772 * (blue - 128), 1.402 * (red - 128)])
    cells = differences.reshape(2, 3, 2, 3, 2).mean((2, 4))
    np.testing.assert_allclose(255 * chroma[0].numpy(), cells, atol=2)  # Pillow truncates.


@pytest.mark.parametrize("channels", [1, 3])
def test_every_form_of_image_set_gives_the_same_puzzles(channels):
    pixels = emery.randint(256, (7, channels, 6, 5), dtype=emery.uint8)
    floats, arrays = pixels / 255, pixels.permute(0, 2, 3, 1).squeeze(3).numpy()
    pictures = [Image.fromarray(array) for array in arrays]
    forms = [
        *(floats, pixels, arrays, floats.double().numpy(), list(arrays), pictures),
        (floats, emery.arange(7)),
        TensorDataset(floats),
        TensorDataset(pixels, emery.arange(7)),
        [(picture, "shirt") for picture in pictures],
    ]
    results = []
    for form in forms:
        emery.manual_seed(0)
        results.append(emery.cat([puzzle for puzzle, _ in Jigsaw(form).batches(4)]))
    for result in results:
        emery.testing.assert_close(result, results[0])


@pytest.mark.parametrize("kind", TASKS)
def test_pretraining_solves_unseen_puzzles(kind):
    ramp = emery.linspace(0, 1, 9)
    scene = emery.stack([ramp.expand(9, 9), ramp.expand(9, 9).T / 2, emery.zeros(9, 9)])
    images = scene + 0.02 * emery.rand(320, 3, 9, 9)
    encoder = small_encoder(3)
    before = encoder[0].weight.clone()
    history = pretrain(
        encoder, kind(images[:256]), batch_size=16, validation=kind(images[256:]), progress=False
    )
    assert history["val_loss"][-1] < 0.25 * history["loss"][0]
    assert not encoder[0].weight.equal(before)


@pytest.mark.parametrize("probe", [False, True])
def test_fine_tuning_learns_and_a_probe_leaves_the_encoder_frozen(probe):
    digits = load_digits()
    images, labels = digits.images / 16, digits.target.astype(np.int32)
    encoder = small_encoder(1)
    before = copy.deepcopy(encoder.state_dict())
    labelled = images[:642:2], labels[:642:2]  # The last batch would hold one image.
    model = fine_tune(encoder, labelled, 10, probe=probe, epochs=10, progress=False)
    assert np.mean(model(images[1:642:2]).argmax(1).numpy() == labels[1:642:2]) > 0.9
    assert len(model.history["loss"]) == 10
    assert encoder.training
    assert all(weight.requires_grad for weight in encoder.parameters())
    for key, tensor in before.items():
        assert encoder.state_dict()[key].equal(tensor)
        assert model.encoder.state_dict()[key].equal(tensor) == probe


def test_an_encoder_may_give_vectors():
    images = emery.rand(8, 6, 6)
    encoder = emery.models.MLP(36, 5)
    pretrain(encoder, Jigsaw(images), epochs=1, progress=False)
    labelled = images, emery.randint(2, (8,))
    model = fine_tune(encoder, labelled, 2, epochs=1, validation=labelled, progress=False)
    assert model(images).shape == (8, 2)
    assert model.history.best_epoch == 1


def test_layers_frozen_by_the_user_stay_frozen():
    encoder = small_encoder(1)
    encoder[0].requires_grad_(False)
    model = fine_tune(encoder, (emery.rand(8, 6, 6), emery.arange(8) % 2), 2, progress=False)
    assert model.encoder[0].weight.equal(encoder[0].weight)
    assert not model.encoder[1].weight.equal(encoder[1].weight)


@pytest.mark.parametrize("probe", [False, True])
def test_a_classifier_is_restored_from_its_state_dict(probe):
    images, labels = emery.rand(8, 20, 6), emery.arange(8) % 2
    model = fine_tune(small_encoder(1), (images, labels), 2, probe=probe, epochs=2, progress=False)
    restored = ImageClassifier(small_encoder(1), images, 2, probe)
    restored.load_state_dict(model.state_dict())
    assert restored.eval()(images).equal(model(images))


def test_one_image_in_colour_is_enough_to_colourise():
    images = emery.rand(200, 1, 4, 4).repeat(1, 3, 1, 1)
    with pytest.raises(ValueError, match=r"no colour to predict.*three equal channels"):
        Colorization(images)
    images[-1, 0] = 0
    assert Colorization(images).output_shape == (2, 8, 8)


GREY = emery.zeros(4, 6, 6)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Colorization(GREY), ValueError, "grey ones hold no colour"),
        (lambda: Rotation(GREY[0]), ValueError, r"Rotation: images must .* but have \(6, 6\)"),
        (lambda: Rotation([]), ValueError, "is empty"),
        (lambda: Rotation("folder"), TypeError, "but are str"),
        (lambda: Rotation(iter(GREY)), TypeError, "a Dataset with indices"),
        (lambda: Jigsaw(GREY, 1), ValueError, "grid must be"),
        (lambda: Jigsaw(GREY, 7), ValueError, "at least 7 x 7"),
        (lambda: RelativePosition(GREY, 2), ValueError, "at least 9 x 9"),
        (lambda: pretrain(nn.Flatten(), GREY), ValueError, "task must be"),
        (lambda: pretrain(nn.Flatten(), Jigsaw(GREY), epochs=0), ValueError, "epochs must be"),
        (lambda: pretrain(small_encoder(3), Jigsaw(GREY)), ValueError, r"accept .* \(1, 6, 6\)"),
        (lambda: fine_tune(nn.Flatten(), GREY, 2), ValueError, "images alone"),
        (lambda: fine_tune(nn.Flatten(), (GREY, emery.rand(4)), 2), TypeError, "must be integers"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("kind", TASKS)
def test_a_float64_encoder(kind):
    encoder, images = small_encoder(3).double(), emery.rand(6, 3, 9, 9).double()
    pretrain(encoder, kind(images), epochs=2, progress=False)
    model = fine_tune(encoder, (images, emery.arange(6) % 2), 2, epochs=2, progress=False)
    assert model(images).dtype is emery.float64


def test_a_resumed_run_restores_the_datasets_generator(tmp_path):
    class Noise:
        def __init__(self, reads):
            self.random, self.reads = np.random.default_rng(0), reads

        def __len__(self):
            return 4

        def __getitem__(self, index):
            self.reads -= 1
            if self.reads < 0:
                raise KeyboardInterrupt
            return self.random.random((1, 5, 5), np.float32)

    def run(name, reads=100):
        emery.manual_seed(0)
        options = {"epochs": 3, "checkpoint": tmp_path / name, "progress": False}
        return pretrain(small_encoder(1), Rotation(Noise(reads)), **options)

    with pytest.raises(KeyboardInterrupt):
        run("stopped", reads=7)
    assert run("stopped") == run("whole")
