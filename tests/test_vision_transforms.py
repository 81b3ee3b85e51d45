"""Transforms of single images, against Pillow, NumPy and PyTorch."""

import colorsys
import copy
import io
import pickle

import numpy as np
import pytest
from PIL import Image, ImageOps

import emery
from emery.vision import transforms as T
from emery.vision.transforms import functional as F
from emery.vision.utils import make_grid, save_image

MODES = ["L", "RGB", "RGBA", "P"]
NEAREST, BILINEAR, BICUBIC = (T.InterpolationMode(n) for n in ("nearest", "bilinear", "bicubic"))


def picture(mode="RGB", height=13, width=17):
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 4), dtype=np.uint8)
    return Image.fromarray(noise if mode == "RGBA" else noise[..., :3]).convert(mode)


def planes(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def assert_same_picture(actual, expected):
    assert (actual.mode, actual.getpalette()) == (expected.mode, expected.getpalette())
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.kernels
@pytest.mark.parametrize("mode", MODES)
def test_conversions(mode):
    image = picture(mode)
    np.testing.assert_array_equal(T.PILToTensor()(image).add_(0), planes(image))
    np.testing.assert_array_equal(T.ToTensor()(image), planes(image) / np.float32(255))
    np.testing.assert_array_equal(
        T.ToTensor()(np.asarray(image)[::-1]), F.to_tensor(F.vflip(image))
    )
    np.testing.assert_array_equal(T.ToPILImage()(T.ToTensor()(image)), image)


def test_only_bytes_and_bits_are_scaled():
    assert F.to_tensor(picture("1")).unique().tolist() == [0, 1]
    deep = np.array([[0, 300, 65535]], np.uint16)
    assert F.to_tensor(Image.fromarray(deep)).tolist() == [[[0, 300, 65535]]]
    assert F.to_tensor(np.full((1, 1), 7.0)).item() == 7


@pytest.mark.parametrize("factor", [0, 0.4, 1.7])
def test_brightness_contrast_and_saturation(factor):
    image = picture()
    x = planes(image) / 255
    grey = np.tensordot([0.299, 0.587, 0.114], x, 1)
    adjustments = [F.adjust_brightness, F.adjust_contrast, F.adjust_saturation]
    for adjust, dull in zip(adjustments, [0, grey.mean(), grey], strict=True):
        expected = (dull + factor * (x - dull)).clip(0, 1)
        np.testing.assert_allclose(adjust(F.to_tensor(image), factor), expected, atol=1e-4)
        for result in (adjust(F.pil_to_tensor(image), factor), planes(adjust(image, factor))):
            np.testing.assert_allclose(result, 255 * expected, atol=2)  # The grey is rounded too.


@pytest.mark.parametrize("turn", [-0.5, -0.2, 0, 0.4])
def test_hue(turn):
    image = picture()
    image.paste((9, 9, 9), (0, 0, 2, 2))

    def turned(colour):
        hue, *others = colorsys.rgb_to_hsv(*colour)
        return colorsys.hsv_to_rgb((hue + turn) % 1, *others)

    expected = np.apply_along_axis(turned, 0, planes(image) / 255)
    np.testing.assert_allclose(F.adjust_hue(F.to_tensor(image), turn), expected, atol=1e-5)
    # Pillow's hue has 255 steps, of up to 6 levels each, and is rounded down twice.
    np.testing.assert_allclose(planes(F.adjust_hue(image, turn)), 255 * expected, atol=12)


def test_color_jitter():
    emery.manual_seed(0)
    half = emery.full((3, 1, 1), 0.5)
    levels = [T.ColorJitter(0.4, 0.4, 0.4, 0.1)(half).mean().item() for _ in range(200)]
    assert 0.299 < min(levels) < 0.32 and 0.68 < max(levels) < 0.701
    assert T.ColorJitter()(half) is half
    jitter = T.ColorJitter(0.4, 0.4, 0.4, 0.1)
    assert [jitter(picture(mode)).mode for mode in MODES] == ["L", "RGB", "RGBA", "RGB"]
    for wrong in ({"hue": 0.6}, {"contrast": -1}, {"brightness": (2, 1)}):
        with pytest.raises(ValueError, match=f"ColorJitter: {next(iter(wrong))}"):
            T.ColorJitter(**wrong)


def test_normalize():
    x = emery.rand(2, 3, 4, 5)
    expected = (x.numpy() - np.reshape([1, 2, 3], (3, 1, 1))) / 4
    np.testing.assert_allclose(T.Normalize([1, 2, 3], 4)(x), expected, rtol=1e-6)
    assert T.Normalize(emery.tensor([1, 2, 3]), np.array([4.0]), inplace=True)(x) is x
    np.testing.assert_allclose(x, expected, rtol=1e-6)


@pytest.mark.parametrize("mode", MODES)
def test_pillow_images_get_pillows_results(mode):
    image = picture(mode)
    nine = 9 if mode in "LP" else (9,) * len(mode)
    for transform, expected in [
        (T.Resize(26), image.resize((34, 26), Image.BILINEAR)),
        (T.Resize(26, Image.LANCZOS, max_size=30), image.resize((30, 22), Image.LANCZOS)),
        (T.CenterCrop((6, 20)), image.crop((-1, 4, 19, 10))),
        (T.Pad((1, 2), 9), ImageOps.expand(image, (1, 2), nine)),
        (T.RandomHorizontalFlip(1), ImageOps.mirror(image)),
        (T.RandomVerticalFlip(1), ImageOps.flip(image)),
        (T.RandomVerticalFlip(0), image),
        (
            T.RandomRotation((20, 20), expand=True, fill=9),
            image.rotate(20, 0, True, fillcolor=nine),
        ),
        (T.Grayscale(3), image.convert("L").convert("RGB")),
    ]:
        assert_same_picture(transform(image), expected)


@pytest.mark.kernels
@pytest.mark.parametrize("mode", ["L", "RGB"])
@pytest.mark.parametrize("kind", [Image.BILINEAR, Image.BICUBIC])
def test_photographs_are_resized_as_by_pillow(mode, kind):
    image = picture(mode, 131, 207)
    for size in [(1, 1), (50, 33), (131, 100), (300, 207), (17, 401)]:
        assert_same_picture(F.resize(image, size, kind), image.resize(size[::-1], kind))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rule", ["constant", "edge", "reflect", "symmetric"])
def test_pad(mode, rule):
    image = picture(mode)
    expected = np.pad(planes(image)[:, 2:], [(0, 0), (0, 4), (1, 3)], rule)
    pad = T.Pad((1, -2, 3, 4), padding_mode=rule)
    assert (pad(image).mode, pad(image).getpalette()) == (mode, image.getpalette())
    np.testing.assert_array_equal(planes(pad(image)), expected)
    np.testing.assert_array_equal(pad(F.pil_to_tensor(image)), expected)
    np.testing.assert_array_equal(pad(F.pil_to_tensor(image).double()), expected)


@pytest.mark.parametrize(
    "operation",
    [
        lambda x: F.crop(x, -2, 5, 30, 4),
        lambda x: F.crop(x, 40, -40, 3, 4),
        lambda x: F.center_crop(x, (8, 20)),
        lambda x: F.pad(x, 2, (1, 2, 3)),
        lambda x: F.rotate(x, 31, fill=5),
        lambda x: F.rotate(x, -100, expand=True),
        lambda x: F.rotate(x, 200, center=(4, 6)),
    ],
)
def test_tensors_move_as_pillow_images_do(operation):
    np.testing.assert_array_equal(
        operation(F.pil_to_tensor(picture())), planes(operation(picture()))
    )


@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("mode", [BILINEAR, BICUBIC])
@pytest.mark.parametrize("size", [(5, 60), (110, 7), (130, 90)])
def test_tensors_are_resized_as_by_pytorch(torch, size, mode, antialias):
    rng = np.random.default_rng(0)
    values, upstream = rng.random((2, 3, 120, 70)), rng.random((2, 3, *size))
    x, twin = emery.tensor(values, requires_grad=True), torch.tensor(values, requires_grad=True)
    y = F.resize(x, size, mode, antialias=antialias)
    expected = torch.nn.functional.interpolate(twin, size, mode=mode.value, antialias=antialias)
    y.backward(emery.tensor(upstream))
    expected.backward(torch.tensor(upstream))
    np.testing.assert_allclose(y.detach(), expected.detach(), atol=1e-12)
    np.testing.assert_allclose(x.grad, twin.grad, atol=1e-11)


def test_tensors_are_rotated_as_by_grid_sample(torch):
    x, angle = np.random.default_rng(0).random((2, 3, 9, 9)), np.radians(25)
    turn = [[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0]]
    grid = torch.nn.functional.affine_grid(torch.tensor([turn] * 2), x.shape, align_corners=False)
    expected = torch.nn.functional.grid_sample(torch.tensor(x), grid, align_corners=False)
    np.testing.assert_allclose(F.rotate(emery.tensor(x), 25, BILINEAR), expected, atol=1e-5)


def test_grey_tensors():
    actual = T.Grayscale()(F.to_tensor(picture())).numpy() * 255
    np.testing.assert_allclose(actual, planes(picture().convert("L")), atol=0.53)


def test_random_parameters_cover_their_ranges():
    emery.manual_seed(0)
    image = picture()
    corners = {T.RandomCrop.get_params(image, (11, 16))[:2] for _ in range(200)}
    assert corners == {(top, left) for top in range(3) for left in range(2)}
    angles = [T.RandomRotation.get_params((-10, 30)) for _ in range(500)]
    assert -10 <= min(angles) < -9 and 29 < max(angles) <= 30
    big = emery.zeros(1, 300, 400)
    boxes = [T.RandomResizedCrop.get_params(big, (0.1, 0.3), (0.5, 2)) for _ in range(500)]
    top, left, height, width = np.transpose(boxes)
    assert min(*top, *left) >= 0 and max(top + height) <= 300 and max(left + width) <= 400
    assert np.mean(height * width) / big.numel() == pytest.approx(0.2, abs=0.01)
    assert np.mean(np.log(width / height)) == pytest.approx(0, abs=0.06)
    assert T.RandomResizedCrop.get_params(big, (2, 3), (1, 1)) == (0, 50, 300, 300)
    assert T.RandomCrop((20, 5), pad_if_needed=True)(image).size == (5, 20)


def test_seeds_and_copies_repeat_the_draws():
    chain = T.Compose([T.RandomResizedCrop(9), T.RandomRotation(40), T.RandomCrop(7), T.ToTensor()])
    results = []
    for twin in (chain, copy.deepcopy(chain), pickle.loads(pickle.dumps(chain))):
        emery.manual_seed(3)
        results.append(twin(picture()))
    assert results[0].equal(results[1]) and results[0].equal(results[2])
    assert not results[0].equal(chain(picture()))
    assert "\n    RandomCrop(size=(7, 7), padding=None" in repr(chain)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: T.Resize(0), ValueError, "must be positive"),
        (lambda: T.Resize(2.5), TypeError, "integers"),
        (lambda: T.Resize(4, "bilinear"), TypeError, "InterpolationMode"),
        (lambda: T.Resize(4)(np.zeros((5, 5))), TypeError, "Pillow image or a tensor"),
        (lambda: T.Resize(4, Image.LANCZOS)(emery.zeros(1, 5, 5)), ValueError, "lanczos"),
        (lambda: T.Pad((1, 2, 3)), ValueError, "1 or 2 or 4"),
        (lambda: T.Pad(-9)(picture()), ValueError, "leaves nothing"),
        (lambda: T.Pad(1, (1, 2))(picture()), ValueError, "each of 3 channels"),
        (lambda: T.RandomCrop(14)(picture()), ValueError, "larger than the image"),
        (lambda: T.RandomRotation(float("nan")), ValueError, "finite"),
        (lambda: T.ToTensor()(emery.zeros(1, 2, 2)), TypeError, "Pillow image"),
        (lambda: T.Normalize(0, 1)(picture()), TypeError, "ToTensor first"),
        (lambda: T.Normalize(0, 0)(emery.zeros(1, 2, 2)), ValueError, "not be zero"),
        (lambda: T.Normalize([0] * 3, 1)(emery.zeros(1, 2, 2)), RuntimeError, "has 1 channels"),
        (lambda: T.ToPILImage()(emery.zeros(8, 8, 3)), ValueError, "1 to 4 channels"),
        (lambda: make_grid(emery.zeros(0, 1, 2, 2)), ValueError, "needs images"),
        (lambda: save_image(emery.zeros(2, 2), "no-extension"), ValueError, "give a format"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_make_grid():
    images = emery.arange(6.0).view(3, 1, 1, 2)
    frame = [9] * 7
    expected = [frame, [9, 0, 1, 9, 2, 3, 9], frame, [9, 4, 5, 9, 9, 9, 9], frame]
    assert make_grid(list(images), 2, 1, pad_value=9).tolist() == [expected] * 3
    for options, row in [
        ({}, [0, 0.2, 0.4, 0.6, 0.8, 1]),
        ({"scale_each": True}, [0, 1] * 3),
        ({"value_range": (1, 3)}, [0, 0, 0.5, 1, 1, 1]),
    ]:
        grid = make_grid(images, padding=0, normalize=True, **options)
        assert grid[0, 0].tolist() == pytest.approx(row)


def test_save_image(tmp_path):
    values, file = F.to_tensor(picture()).requires_grad_(), io.BytesIO()
    save_image(values, tmp_path / "a.PNG")
    save_image(values, file, "bmp")
    for source in (tmp_path / "a.PNG", file):
        with Image.open(source) as image:
            assert_same_picture(image, picture())
