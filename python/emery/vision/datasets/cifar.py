"""CIFAR-10 and CIFAR-100, from their binary form: the Python form would have to be unpickled."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from emery.datasets._archives import read_named, unpack_named
from emery.datasets._download import fetch
from emery.vision.datasets.vision import InMemoryImages, Transform

if TYPE_CHECKING:
    from numpy.typing import NDArray

_PLANES, _SIDE = 3, 32


class CIFAR10(InMemoryImages):
    """Small photographs: `data` is a uint8 array (N, 32, 32, 3), and `targets` a list of N ints.

    `root` is the publisher's binary archive, the folder that it unpacks to, or a folder that holds
    either. `download` fetches and unpacks the archive unless the unpacked files are there.

    >>> CIFAR10("data", download=True).classes[:2]  # doctest: +SKIP
    ['airplane', 'automobile']
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
    filename = "cifar-10-binary.tar.gz"
    sha256 = "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
    base_folder = "cifar-10-batches-bin"
    _train_files = tuple(f"data_batch_{number}.bin" for number in range(1, 6))
    _test_file = "test_batch.bin"
    _classes_file = "batches.meta.txt"
    _pickled_names = ("cifar-10-batches-py", "cifar-10-python.tar.gz")
    _label_bytes = 1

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
        source, contents = self._read_files()
        self.classes = contents.pop(self._classes_file).decode("utf-8-sig", "replace").split()
        self.class_to_idx = {name: label for label, name in enumerate(self.classes)}
        batches = [self._records(source / name, contents[name]) for name in self._batch_files]
        self.targets = [n for batch in batches for n in batch[:, self._label_bytes - 1].tolist()]
        self.data = np.empty((len(self.targets), _SIDE, _SIDE, _PLANES), np.uint8)
        planes = [b[:, self._label_bytes :].reshape(-1, _PLANES, _SIDE, _SIDE) for b in batches]
        # A plane at a time, because NumPy is slow to copy along an axis of length 3.
        for plane in range(_PLANES):
            np.concatenate([batch[:, plane] for batch in planes], out=self.data[..., plane])

    def download(self) -> None:
        """Fetch the archive into `root` and unpack it, unless that is done or `root` is a file."""
        who, root = type(self).__name__, self._root
        if self._find_folder() is None and not root.is_file():
            fetch(who, [self.url], f"sha256:{self.sha256}", root / self.filename)
            names = [*self._train_files, self._test_file, self._classes_file]
            unpack_named(who, root / self.filename, names, root / self.base_folder)

    def extra_repr(self) -> str:
        return f"Split: {'Train' if self.train else 'Test'}"

    @property
    def _root(self) -> Path:
        return Path(self.root).expanduser()

    @property
    def _batch_files(self) -> tuple[str, ...]:
        return self._train_files if self.train else (self._test_file,)

    @property
    def _needed_files(self) -> list[str]:
        return [*self._batch_files, self._classes_file]

    def _find_folder(self) -> Path | None:
        for folder in (self._root / self.base_folder, self._root):
            if all((folder / name).is_file() for name in self._needed_files):
                return folder
        return None

    def _read_files(self) -> tuple[Path, dict[str, bytes]]:
        who, root, names = type(self).__name__, self._root, self._needed_files
        if folder := self._find_folder():
            return folder, {name: (folder / name).read_bytes() for name in names}
        archive = root if root.is_file() else root / self.filename
        if archive.is_file() and archive.name not in self._pickled_names:
            return archive, read_named(who, archive, names)
        if any(root.name == name or (root / name).exists() for name in self._pickled_names):
            fault = "holds the Python version, which is not read because unpickling can run code"
        else:
            fault = f"has neither {self.filename} nor all of {', '.join(names)}"
        raise RuntimeError(f"{who}: {root} {fault}; pass download=True, or fetch {self.url}")

    def _records(self, path: Path, content: bytes) -> NDArray[np.uint8]:
        """A row for each image: its labels, the finest last, then red, green and blue planes."""
        who, size = type(self).__name__, self._label_bytes + _PLANES * _SIDE * _SIDE
        if not content or len(content) % size:
            raise ValueError(
                f"{who}: {path} is truncated or damaged: it must hold records of {size:,} bytes, "
                f"but has {len(content):,} bytes"
            )
        records = np.frombuffer(content, np.uint8).reshape(-1, size)
        if (label := int(records[:, self._label_bytes - 1].max())) >= len(self.classes):
            raise ValueError(
                f"{who}: {path} has the label {label}, "
                f"but {self._classes_file} names {len(self.classes)} classes"
            )
        return records


class CIFAR100(CIFAR10):
    """As `CIFAR10`, with 100 classes. The targets are the fine labels.

    >>> len(CIFAR100("data", download=True).classes)  # doctest: +SKIP
    100
    """

    url = "https://www.cs.toronto.edu/~kriz/cifar-100-binary.tar.gz"
    filename = "cifar-100-binary.tar.gz"
    sha256 = "58a81ae192c23a4be8b1804d68e518ed807d710a4eb253b1f2a199162a40d8ec"
    base_folder = "cifar-100-binary"
    _train_files = ("train.bin",)
    _test_file = "test.bin"
    _classes_file = "fine_label_names.txt"
    _pickled_names = ("cifar-100-python", "cifar-100-python.tar.gz")
    _label_bytes = 2
