"""MNIST and the data sets that share its format."""

import os
import string
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from emery._core import Tensor, from_numpy
from emery._parameters import check_argument, one_of
from emery.datasets._archives import unpack_named
from emery.datasets._download import fetch
from emery.datasets._idx import is_idx_name, load_idx
from emery.vision.datasets.vision import InMemoryImages, Transform

_DIGIT_WORDS = "zero one two three four five six seven eight nine".split()


class MNIST(InMemoryImages):
    """Handwritten digits: `data` is a uint8 tensor (N, 28, 28), and `targets` an int64 one (N,).

    The IDX files, gzipped or not, are in `root`/MNIST/raw, `root`/MNIST or `root` itself.
    `download` fetches them if they are in none of these.

    >>> image, digit = MNIST("data", download=True)[0]  # doctest: +SKIP
    """

    mirrors: Sequence[str] = (
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "http://yann.lecun.com/exdb/mnist/",
    )
    resources: Sequence[tuple[str, str]] = (
        ("train-images-idx3-ubyte.gz", "f68b3c2dcbeaaa9fbdd348bbdeb94873"),
        ("train-labels-idx1-ubyte.gz", "d53e105ee54ea40749a09fcbcd1e9432"),
        ("t10k-images-idx3-ubyte.gz", "9fb629c4189551a2d022fa330f9573f3"),
        ("t10k-labels-idx1-ubyte.gz", "ec29112dd5afa0611ce80d1b7f02629c"),
    )
    classes: Sequence[str] = [f"{digit} - {word}" for digit, word in enumerate(_DIGIT_WORDS)]

    def __init__(
        self,
        root: str | os.PathLike[str],
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(root, transform=transform, target_transform=target_transform)
        self.train = train
        if download:
            self.download()
        self.data, self.targets = self._load_data()

    def download(self) -> None:
        """Fetch the files into `raw_folder`, unless they can be read already."""
        if self._find_folder() is None:
            for name, md5 in self.resources:
                urls = [mirror + name for mirror in self.mirrors]
                fetch(type(self).__name__, urls, f"md5:{md5}", Path(self.raw_folder, name))

    @property
    def raw_folder(self) -> str:
        return os.path.join(os.path.expanduser(self.root), type(self).__name__, "raw")

    @property
    def class_to_idx(self) -> dict[str, int]:
        return {name: label for label, name in enumerate(self.classes)}

    # Older programs use these names.
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    @property
    def _prefix(self) -> str:
        return "train" if self.train else "t10k"

    def _folders(self) -> list[Path]:
        raw = Path(self.raw_folder)
        return [raw, raw.parent, raw.parent.parent]

    def _find_folder(self) -> Path | None:
        for folder in filter(Path.is_dir, self._folders()):
            names = [
                p.name.lower() for p in folder.iterdir() if is_idx_name(p.name) and p.is_file()
            ]
            if all(
                any(name.startswith(f"{self._prefix}-{role}") for name in names)
                for role in ("images", "labels")
            ):
                return folder
        return None

    def _load_data(self) -> tuple[Tensor, Tensor]:
        who, folder = type(self).__name__, self._find_folder()
        if folder is None:
            raise RuntimeError(
                f"{who}: {self._prefix}-images-idx3-ubyte and {self._prefix}-labels-idx1-ubyte, "
                f"gzipped or not, are neither in {self.raw_folder} nor in {self.root}; "
                "pass download=True to fetch them"
            )
        parts = load_idx(folder, prefix=f"{self._prefix}-")
        part = parts.train or parts.test
        assert part is not None and part.labels is not None
        if part.images.ndim != 3 or part.images.dtype != "uint8":
            raise ValueError(
                f"{who}: {folder / self._prefix}-images-idx3-ubyte must hold uint8 of shape "
                f"(N, H, W), but holds {part.images.dtype} of shape {part.images.shape}"
            )
        return from_numpy(part.images), from_numpy(part.labels)


class FashionMNIST(MNIST):
    """Zalando's pictures of clothes, in the same form as `MNIST`.

    >>> FashionMNIST("/usr/share/datasets/fashion-mnist").data.shape  # doctest: +SKIP
    emery.Size([60000, 28, 28])
    """

    mirrors = ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",)
    resources = (
        ("train-images-idx3-ubyte.gz", "8d4fb7e6c68d591d4c3dfef9ec88bf0d"),
        ("train-labels-idx1-ubyte.gz", "25c81989df183df01b3e8a0aad5dffbe"),
        ("t10k-images-idx3-ubyte.gz", "bef4ecab320f06d8554ea6380940ec79"),
        ("t10k-labels-idx1-ubyte.gz", "bb300cfdad3c16e7a12a480ee83cd310"),
    )
    classes = "T-shirt/top,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot".split(
        ","
    )


# The lower-case letters that "bymerge" and "balanced" keep are those unlike their capitals.
_CAPITALS = string.digits + string.ascii_uppercase
_EMNIST_CLASSES = {
    "byclass": [*_CAPITALS, *string.ascii_lowercase],
    "bymerge": [*_CAPITALS, *"abdefghnqrt"],
    "balanced": [*_CAPITALS, *"abdefghnqrt"],
    "letters": ["N/A", *string.ascii_lowercase],
    "digits": [*string.digits],
    "mnist": [*string.digits],
}


class EMNIST(MNIST):
    """NIST's handwritten digits and letters, in one of six `splits`; the rest is as in `MNIST`.

    As in the publisher's files and in torchvision, the images are transposed, and the labels of
    "letters" start at 1. A split's files are taken out of gzip.zip when they are first needed.

    >>> len(EMNIST("data", "balanced", download=True).classes)  # doctest: +SKIP
    47
    """

    url = "https://biometrics.nist.gov/cs_links/EMNIST/gzip.zip"
    md5 = "58c8d27c78d21e728a6bc7b3cc06412e"
    splits = tuple(_EMNIST_CLASSES)
    classes_split_dict = _EMNIST_CLASSES

    def __init__(self, root: str | os.PathLike[str], split: str, **kwargs: Any) -> None:
        check_argument(type(self).__name__, "split", split, one_of(*self.splits))
        self.split = split
        self.classes = list(self.classes_split_dict[split])
        super().__init__(root, **kwargs)

    def download(self) -> None:
        archive = Path(self.raw_folder, "gzip.zip")  # One elsewhere is the user's, and is kept.
        if self._find_folder() is None and self._find_archive() in (None, archive):
            fetch(type(self).__name__, [self.url], f"md5:{self.md5}", archive)

    @property
    def _prefix(self) -> str:
        return f"emnist-{self.split}-{'train' if self.train else 'test'}"

    def _folders(self) -> list[Path]:
        return [place for folder in super()._folders() for place in (folder, folder / "gzip")]

    def _find_archive(self) -> Path | None:
        return next(filter(Path.is_file, (f / "gzip.zip" for f in self._folders())), None)

    def _load_data(self) -> tuple[Tensor, Tensor]:
        if self._find_folder() is None and (archive := self._find_archive()):
            names = [f"{self._prefix}-{role}-ubyte.gz" for role in ("images-idx3", "labels-idx1")]
            unpack_named(type(self).__name__, archive, names, Path(self.raw_folder))
        return super()._load_data()
