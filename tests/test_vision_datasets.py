"""Image data sets, read from files that the tests write in the publishers' formats."""

import gzip
import io
import pickle

import numpy as np
import pytest
from PIL import Image

import emery
from emery.vision import datasets

from .idx_files import striped_images
from .published_files import (
    cifar10_files,
    cifar_record,
    files_under,
    mnist_files,
    photographs,
    tar_bytes,
    write_files,
    zip_bytes,
)


@pytest.mark.parametrize("kind", [datasets.MNIST, datasets.FashionMNIST])
@pytest.mark.parametrize("place", ["{}/raw", "{}", "."])
def test_mnist_layouts(tmp_path, kind, place):
    plain = {
        name[:-3].upper(): gzip.decompress(data) for name, data in mnist_files("t10k", 4).items()
    }
    write_files(tmp_path / place.format(kind.__name__), mnist_files("train", 9) | plain)
    images, labels = striped_images(9)
    train = kind(tmp_path, transform=np.array, target_transform=str)
    assert (train.data.dtype, train.targets.dtype) == (emery.uint8, emery.int64)
    assert train.train_labels.tolist() == labels.tolist()
    np.testing.assert_equal(pickle.loads(pickle.dumps(train))[2], (images[2], "5"))
    assert train.class_to_idx[train.classes[9]] == 9
    test = kind(str(tmp_path), False)
    assert (len(test), test[0][0].mode, "Split: Test" in repr(test)) == (4, "L", True)


def test_missing_and_damaged_mnist(tmp_path):
    with pytest.raises(RuntimeError, match=r"train-images.*MNIST/raw.*download=True"):
        datasets.MNIST(tmp_path)
    write_files(tmp_path, {name: data[:-9] for name, data in mnist_files("train", 9).items()})
    with pytest.raises(ValueError, match=r"train-images-idx3-ubyte\.gz is a truncated"):
        datasets.MNIST(tmp_path)


@pytest.mark.parametrize("zipped", [False, True])
def test_emnist_splits(tmp_path, zipped):
    sizes = {"byclass": 62, "bymerge": 47, "balanced": 47, "letters": 27, "digits": 10, "mnist": 10}
    files = {}
    for count, split in enumerate(sizes, 1):
        files |= mnist_files(f"gzip/emnist-{split}-train", 10 * count)
        files |= mnist_files(f"gzip/emnist-{split}-test", count)
    write_files(tmp_path, {"gzip.zip": zip_bytes(files)} if zipped else files)
    for count, split in enumerate(sizes, 1):
        train, test = (datasets.EMNIST(tmp_path, split, train=part) for part in (True, False))
        assert (len(train), len(test), len(test.classes)) == (10 * count, count, sizes[split])
    with pytest.raises(ValueError, match="split must be 'byclass' or"):
        datasets.EMNIST(tmp_path, "words")


@pytest.mark.parametrize("root", [".", "cifar-10-batches-bin", "z", "z/cifar-10-binary.tar.gz"])
def test_cifar10_layouts(tmp_path, root):
    files = cifar10_files()
    write_files(tmp_path, files | {"z/cifar-10-binary.tar.gz": tar_bytes(files)})
    before = files_under(tmp_path)
    train, test = datasets.CIFAR10(tmp_path / root), datasets.CIFAR10(tmp_path / root, False)
    np.testing.assert_equal(np.concatenate([train.data, test.data]), photographs(12))
    assert (train.targets, test.targets) == (list(range(10)), [9, 9])
    assert (train.classes, train.class_to_idx["c"]) == (list("abcdefghij"), 2)
    np.testing.assert_equal(np.array(train[3][0]), photographs(12)[3])
    assert files_under(tmp_path) == before


def test_cifar100_has_the_fine_labels(tmp_path):
    names = "\ufeff" + "".join(f"kind_{i}\r\n" for i in range(100))
    files = {
        "train.bin": cifar_record(photographs(1)[0], 19, 99),
        "fine_label_names.txt": names.encode(),
    }
    write_files(tmp_path / "cifar-100-binary", files)
    train = datasets.CIFAR100(tmp_path)
    assert (train.targets, train.classes[0], len(train.classes)) == ([99], "kind_0", 100)
    np.testing.assert_equal(train.data, photographs(1))


@pytest.mark.parametrize("name", ["cifar-10-python.tar.gz", "cifar-10-batches-py/data_batch_1"])
def test_pickled_cifar_says_what_to_fetch(tmp_path, name):
    write_files(tmp_path, {name: b""})
    for root in (tmp_path, tmp_path / name.split("/")[0]):
        with pytest.raises(RuntimeError, match=r"Python version.*https:.*cifar-10-binary\.tar\.gz"):
            datasets.CIFAR10(root)


@pytest.mark.parametrize("content", [b"", bytes(3072), bytes([10]) * 3073], ids=len)
def test_damaged_cifar_batch_is_named(tmp_path, content):
    write_files(tmp_path, cifar10_files() | {"cifar-10-batches-bin/data_batch_3.bin": content})
    with pytest.raises(ValueError, match=r"data_batch_3\.bin"):
        datasets.CIFAR10(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"<html>",
        lambda data: data[:9000],
        lambda data: data[:-4],
        lambda data: data[:9000] + bytes(9) + data[9009:],
        lambda data: tar_bytes({"other": b""}),
    ],
)
def test_damaged_archives_are_named(tmp_path, damage):
    tar = tar_bytes(cifar10_files())
    zipped = zip_bytes(mnist_files("emnist-mnist-train", 900))
    write_files(tmp_path, {"cifar-10-binary.tar.gz": damage(tar), "gzip.zip": damage(zipped)})
    with pytest.raises(ValueError, match=r"cifar-10-binary\.tar\.gz (is a truncated|has no)"):
        datasets.CIFAR10(tmp_path)
    with pytest.raises(ValueError, match=r"gzip\.zip is a truncated"):
        datasets.EMNIST(tmp_path, "mnist")
    assert len(files_under(tmp_path)) == 2


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def test_image_folder_finds_the_images_alone(tmp_path):
    images = ["cat/B.PNG", "cat/a.jpeg", "cat/a/z.png", "dög/1.JPG"]
    strays = [
        "a.png",
        "cat/notes.txt",
        "cat/._a.jpeg",
        "cat/.old/a.png",
        ".git/a.png",
        "__MACOSX/a.png",
    ]
    write_files(tmp_path, dict.fromkeys(images + strays, encoded(Image.new("RGB", (2, 2)))))
    (tmp_path / "cat/a/circle").symlink_to(tmp_path)
    folder = datasets.ImageFolder(tmp_path, np.shape, str)
    assert folder.class_to_idx == {"cat": 0, "dög": 1}
    assert [path for path, _ in folder.imgs] == [str(tmp_path / name) for name in images]
    assert (folder.targets, folder[-1]) == ([0, 0, 0, 1], ((2, 2, 3), "1"))
    assert len(datasets.ImageFolder(tmp_path, is_valid_file=lambda path: "." in path[-4:])) == 4


def test_image_folder_needs_classes_with_images(tmp_path):
    with pytest.raises(FileNotFoundError, match="a subfolder for each class"):
        datasets.ImageFolder(tmp_path)
    write_files(tmp_path, {"cat/a.png": b"", "dog/notes.txt": b""})
    with pytest.raises(FileNotFoundError, match=r"\['dog'\].*allow_empty"):
        datasets.ImageFolder(tmp_path)
    assert datasets.ImageFolder(tmp_path, allow_empty=True).classes == ["cat", "dog"]

    class Cats(datasets.ImageFolder):
        def find_classes(self, directory):
            return ["cat"], {"cat": 7}

    assert Cats(tmp_path).targets == [7]


def test_every_kind_of_image_becomes_rgb(tmp_path):
    palette = Image.new("P", (3, 2), 1)
    palette.putpalette([0, 0, 0, 10, 20, 30])
    deep = Image.fromarray(np.full((2, 3), 100 * 257, np.uint16))
    turned = Image.Exif()
    turned[0x0112] = 6
    cases = {
        "grey.png": (encoded(Image.new("L", (3, 2), 100)), 100),
        "bits.png": (encoded(Image.new("1", (3, 2), 1)), 255),
        "alpha.png": (encoded(Image.new("RGBA", (3, 2), (10, 20, 30, 0))), (10, 20, 30)),
        "palette.png": (encoded(palette, transparency=b"\x10\x80"), (10, 20, 30)),
        "deep.png": (encoded(deep), 100),
        "deep.tif": (encoded(deep, "TIFF"), 100),
        "deep.pgm": (b"P5 3 2 65535\n" + bytes([100]) * 12, 100),
        "turned.jpg": (encoded(Image.new("L", (3, 2), 128), "JPEG", exif=turned), 128),
    }
    write_files(tmp_path / "a", {name: content for name, (content, _) in cases.items()})
    for name, (image, _) in zip(sorted(cases), datasets.ImageFolder(tmp_path), strict=True):
        np.testing.assert_equal(np.array(image), np.full((2, 3, 3), cases[name][1]), name)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "BMP", "WEBP"])
@pytest.mark.parametrize("kept", [0, 20, 300])
def test_damaged_image_is_named_when_it_is_read(tmp_path, kind, kept):
    write_files(tmp_path, {"a/b.png": encoded(Image.fromarray(photographs(1)[0]), kind)[:kept]})
    folder = datasets.ImageFolder(tmp_path)
    with pytest.raises(OSError, match=r"a/b\.png is not a readable image"):
        folder[0]


def test_image_that_claims_a_huge_size_is_refused(tmp_path):
    write_files(tmp_path, {"a/b.ppm": b"P6 900000 900000 255\n"})
    with pytest.raises(OSError, match=r"b\.ppm .* exceeds limit"):
        datasets.ImageFolder(tmp_path)[0]


@pytest.mark.parametrize(("size", "mode"), [((1, 4, 5), "L"), ((4, 5), "L"), ((4, 4, 5), "RGBA")])
def test_fake_data_depends_on_the_index_alone(size, mode):
    samples = list(datasets.FakeData(40, size, 3))
    assert {(image.mode, image.size) for image, _ in samples} == {(mode, (5, 4))}
    assert {label for _, label in samples} == {0, 1, 2}
    assert samples[7] == datasets.FakeData(3, size, 3, random_offset=5)[-1] != samples[8]
