"""Writes small data sets in their publishers' formats."""

import gzip
import io
import tarfile
import zipfile

import numpy as np

from .idx_files import idx_bytes, striped_images


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def files_under(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir())


def tar_bytes(files):
    """A string in place of a file's bytes makes a symbolic link."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname = tarfile.SYMTYPE, content
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def zip_bytes(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def mnist_files(prefix, count):
    images, labels = striped_images(count)
    return {
        f"{prefix}-images-idx3-ubyte.gz": gzip.compress(idx_bytes(images)),
        f"{prefix}-labels-idx1-ubyte.gz": gzip.compress(idx_bytes(labels)),
    }


def photographs(count):
    return np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)


def cifar_record(image, *labels):
    return bytes(labels) + b"".join(image[..., colour].tobytes() for colour in range(3))


def cifar10_files():
    """Twelve photographs: ten to train on, whose labels count up, and two of class 9."""
    records = [cifar_record(image, min(i, 9)) for i, image in enumerate(photographs(12))]
    names = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
    files = {name: records[2 * i] + records[2 * i + 1] for i, name in enumerate(names)}
    files["batches.meta.txt"] = "\n".join("abcdefghij").encode() + b"\n\n"
    return {f"cifar-10-batches-bin/{name}": content for name, content in files.items()}


IMDB_FILES = {
    "aclImdb/train/pos/1_9.txt": "Très bien".encode(),
    "aclImdb/train/pos/0_8.txt": b"Good<br />film",
    "aclImdb/train/pos/._0_8.txt": b"\xff",
    "aclImdb/train/neg/0_1.txt": b"Bad",
    "aclImdb/train/unsup/0_0.txt": b"Unrated",
    "aclImdb/train/urls_pos.txt": b"",
    "aclImdb/test/pos/0_7.txt": b"Fine",
    "aclImdb/test/neg/0_2.txt": b"Dull",
}
