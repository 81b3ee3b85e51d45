"""Writes IDX files for tests."""

import gzip
import struct

import numpy as np

TYPE_CODES = {"uint8": 8, "int8": 9, "int16": 11, "int32": 12, "float32": 13, "float64": 14}


def idx_bytes(array, shape=None):
    shape = array.shape if shape is None else shape
    header = struct.pack(f">HBB{len(shape)}I", 0, TYPE_CODES[array.dtype.name], len(shape), *shape)
    return header + array.astype(array.dtype.newbyteorder(">")).tobytes()


def write_idx(path, array):
    data = idx_bytes(array)
    path.write_bytes(gzip.compress(data) if path.name.lower().endswith(".gz") else data)


def striped_images(count, seed=0, size=(6, 7)):
    """Noisy images whose label, 1, 3 or 5, is the row that is bright."""
    random = np.random.default_rng(seed)
    labels = (np.arange(count) % 3 * 2 + 1).astype(np.uint8)
    images = random.integers(0, 60, (count, *size), dtype=np.uint8)
    images[np.arange(count), labels] += 180
    return images, labels


def write_set(folder, part, images, labels=None):
    write_idx(folder / f"{part}-images-idx3-ubyte", images)
    if labels is not None:
        write_idx(folder / f"{part}-labels-idx1-ubyte", labels)
