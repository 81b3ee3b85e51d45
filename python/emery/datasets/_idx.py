"""Reads IDX, the format of MNIST and its relatives."""

from __future__ import annotations

import gzip
import io
import itertools
import math
import os
import re
import stat
import zlib
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emery._memory import check_fits
from emery.datasets._archives import BEST_GZIP_RATIO

if TYPE_CHECKING:
    from numpy.typing import NDArray

_ELEMENT_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_MOST_DIMENSIONS = 32
_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20

_FILE_NAME = re.compile(
    r"(?!\.)(?P<stem>.*?)(?P<role>images|labels)[-_.]idx\d?([-_.][a-z]+\d*)??(\.gz)?", re.IGNORECASE
)
_TEST_WORD = re.compile(r"(?<![a-z])(t10k|test)", re.IGNORECASE)


class ImageSet(NamedTuple):
    """`images` (samples, ...) and, if there is a file of them, `labels` (samples,)."""

    images: NDArray[Any]
    labels: NDArray[np.int64] | None


class IdxFolder(NamedTuple):
    """A folder's training and test sets. One that is absent is None."""

    train: ImageSet | None
    test: ImageSet | None


def load_idx(folder: str | os.PathLike[str], *, prefix: str = "") -> IdxFolder:
    """Read a folder of IDX files, such as MNIST, Fashion-MNIST or EMNIST.

    Files are named like `train-images-idx3-ubyte` or `t10k-labels.idx1-ubyte.gz`, in any letter
    case and after any prefix. Those with `t10k` or `test` in their names are the test set, and the
    others the training set. `prefix` chooses among several data sets in one folder.

    >>> load_idx("fashion-mnist").train.images.shape  # doctest: +SKIP
    (60000, 28, 28)
    """
    found: dict[str, dict[str, list[Path]]] = {"train": {}, "test": {}}
    for path in sorted(Path(folder).iterdir()):
        match = _FILE_NAME.fullmatch(path.name)
        if match and path.name.lower().startswith(prefix.lower()) and not path.is_dir():
            part = "test" if _TEST_WORD.search(match["stem"]) else "train"
            found[part].setdefault(match["role"].lower(), []).append(path)
    if not any(found.values()):
        raise ValueError(
            f"load_idx: {folder} has no IDX files, with names like {prefix}train-images-idx3-ubyte"
            + _look_deeper(Path(folder))
        )
    train, test = (_read_set(files) if files else None for files in found.values())
    if train and test and train.images.shape[1:] != test.images.shape[1:]:
        raise ValueError(
            f"load_idx: {found['train']['images'][0]} has images of shape "
            f"{train.images.shape[1:]}, but {found['test']['images'][0]} of {test.images.shape[1:]}"
        )
    return IdxFolder(train, test)


def read_idx(path: str | os.PathLike[str]) -> NDArray[Any]:
    """The array in one IDX file, which may be gzipped whatever its name.

    >>> read_idx("fashion-mnist/t10k-labels-idx1-ubyte.gz")[:3]  # doctest: +SKIP
    array([9, 2, 1], dtype=uint8)
    """
    with open(path, "rb") as file:
        facts = os.fstat(file.fileno())
        size = facts.st_size if stat.S_ISREG(facts.st_mode) else math.inf  # A pipe has no size.
        try:
            if file.peek(2).startswith(_GZIP_MAGIC):
                return _parse(path, gzip.GzipFile(fileobj=file), size * BEST_GZIP_RATIO)
            return _parse(path, file, size)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            cause = f"is a truncated or damaged gzip file ({error})"
        except ValueError as error:
            cause = str(error)
    raise ValueError(f"read_idx: {path} {cause}")


def is_idx_name(name: str) -> bool:
    """Whether `load_idx` would read a file of this name."""
    return _FILE_NAME.fullmatch(name) is not None


def _look_deeper(folder: Path) -> str:
    """A hint for downloads that unpack into a folder of their own, like torchvision's MNIST/raw."""
    nearby = itertools.chain(folder.glob("*/*"), folder.glob("*/raw/*"))
    found = next((path for path in nearby if is_idx_name(path.name)), None)
    return f"; there are some in {found.parent}" if found else ""


def _parse(path: object, stream: io.BufferedIOBase, most_bytes: float) -> NDArray[Any]:
    magic = stream.read(4)
    if len(magic) < 4:
        raise ValueError(f"is truncated: it has {len(magic)} bytes, too few for a header")
    if any(magic[:2]) or magic[2] not in _ELEMENT_TYPES or not 0 < magic[3] <= _MOST_DIMENSIONS:
        raise ValueError(f"is not an IDX file: it starts with {magic.hex(' ')}, unlike 00 00 08 03")
    sizes = stream.read(4 * magic[3])
    if len(sizes) < 4 * magic[3]:
        raise ValueError("is truncated: it ends inside its header")
    shape = tuple(np.frombuffer(sizes, ">u4").tolist())
    element = np.dtype(_ELEMENT_TYPES[magic[2]])
    promised = math.prod(shape) * element.itemsize

    if promised <= most_bytes < math.inf:
        check_fits("read_idx", f"the array {shape} in {path}", promised)
    # The buffer grows with what arrives, so a header cannot make us allocate what it claims.
    data = bytearray()
    while len(data) <= promised <= most_bytes and (chunk := stream.read(_CHUNK_BYTES)):
        data += chunk
    if len(data) != promised:
        fault = "has extra bytes" if len(data) > promised else "is truncated"
        raise ValueError(
            f"{fault}, or its header is wrong: the shape {shape} needs exactly {promised:,} bytes"
        )
    values = np.frombuffer(data, element).reshape(shape)
    return values.astype(element.newbyteorder("="), copy=False)


def _read_set(files: dict[str, list[Path]]) -> ImageSet:
    if "images" not in files:
        raise ValueError(f"load_idx: {files['labels'][0]} has no file of images beside it")
    images, images_path = _read_copies(files["images"]), files["images"][0]
    if images.ndim < 2 or images.size == 0:
        raise ValueError(
            f"load_idx: {images_path} must hold images, but its shape is {images.shape}"
        )
    if "labels" not in files:
        return ImageSet(images, None)
    labels, labels_path = _read_copies(files["labels"]), files["labels"][0]
    if labels.ndim != 1 or labels.dtype.kind == "f":
        raise ValueError(
            f"load_idx: {labels_path} must hold one integer for each image, "
            f"but holds {labels.dtype} of shape {labels.shape}"
        )
    if len(labels) != len(images):
        raise ValueError(
            f"load_idx: {images_path} has {len(images):,} images, "
            f"but {labels_path} has {len(labels):,} labels"
        )
    return ImageSet(images, labels.astype(np.int64))


def _read_copies(paths: list[Path]) -> NDArray[Any]:
    """Read files of one role. An archive often lies beside its contents, so copies are allowed."""
    first = read_idx(paths[0])
    for other in paths[1:]:
        if not np.array_equal(first, read_idx(other), equal_nan=first.dtype.kind == "f"):
            raise ValueError(
                f"load_idx: {paths[0]} and {other} differ, so it is unclear which to read; "
                "keep one data set in the folder, or pass load_idx a prefix"
            )
    return first
