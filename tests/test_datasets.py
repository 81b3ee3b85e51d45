import copy
import gzip
import os
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from emery import datasets
from tests.idx_files import TYPE_CODES, idx_bytes, striped_images, write_idx, write_set

IMAGES, LABELS = striped_images(9)


@pytest.mark.parametrize("as_frame", [False, True])
@pytest.mark.parametrize(
    ("name", "options"), [("load_iris", {}), ("load_digits", {}), ("load_digits", {"n_class": 3})]
)
def test_embedded_data_equals_scikit_learns(name, options, as_frame):
    reference = pytest.importorskip("sklearn.datasets")
    expected = getattr(reference, name)(as_frame=as_frame, **options)
    actual = getattr(datasets, name)(as_frame=as_frame, **options)
    for key in expected.keys() - {"DESCR", "filename", "data_module"}:
        assert type(actual[key]) is type(expected[key])
        assert_array_equal(np.asarray(actual[key]), np.asarray(expected[key]), strict=True)
    assert "CC BY 4.0" in actual.DESCR


def test_a_bunch_can_be_copied():
    iris = datasets.load_iris()
    for twin in (copy.deepcopy(iris), pickle.loads(pickle.dumps(iris))):
        assert_array_equal(twin.data, iris["data"])


@pytest.mark.parametrize("n_class", [0, 11, 2.5])
def test_digits_refuses_a_bad_class_count(n_class):
    with pytest.raises(ValueError, match="n_class must be an integer from 1 to 10"):
        datasets.load_digits(n_class=n_class)


@pytest.mark.parametrize(
    ("pattern", "part"),
    [
        ("train-{}-idx{}-ubyte", "train"),
        ("train-{}.idx{}-ubyte", "train"),
        ("TRAIN-{}-IDX{}-UBYTE.GZ", "train"),
        ("emnist-letters-train-{}-idx{}-ubyte.gz", "train"),
        ("latest_{}.idx{}", "train"),
        ("t10k-{}-idx{}-ubyte.gz", "test"),
        ("emnist-digits-Test-{}-idx{}-ubyte", "test"),
    ],
)
def test_file_names_as_people_have_them(tmp_path, pattern, part):
    write_idx(tmp_path / pattern.format("images", 3), IMAGES)
    write_idx(tmp_path / pattern.format("labels", 1), LABELS)
    (tmp_path / ("._" + pattern.format("images", 3))).write_text("macOS metadata")
    sets = datasets.load_idx(tmp_path)._asdict()
    images, labels = sets.pop(part)
    assert_array_equal(images, IMAGES, strict=True)
    assert_array_equal(labels, LABELS)
    assert list(sets.values()) == [None]


@pytest.mark.parametrize("dtype", TYPE_CODES)
def test_every_element_type(tmp_path, dtype):
    values = np.arange(-3, 9).astype(dtype).reshape(2, 3, 2)
    write_idx(tmp_path / "values", values)
    assert_array_equal(datasets.read_idx(tmp_path / "values"), values, strict=True)


def test_copies_are_accepted_and_rivals_refused(tmp_path):
    write_set(tmp_path, "a-train", IMAGES)
    write_idx(tmp_path / "a-train-images-idx3-ubyte.gz", IMAGES)
    assert datasets.load_idx(tmp_path).train.labels is None
    write_set(tmp_path, "b-train", IMAGES[:4])
    with pytest.raises(ValueError, match=r"a-train.* and .*b-train.* differ"):
        datasets.load_idx(tmp_path)
    assert len(datasets.load_idx(tmp_path, prefix="b-").train.images) == 4


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is truncated"),
        (b"<html>", "not an IDX file"),
        (idx_bytes(IMAGES)[:9], "ends inside its header"),
        (idx_bytes(IMAGES)[:-1], "is truncated"),
        (idx_bytes(IMAGES) + b"\n", "extra bytes"),
        (idx_bytes(IMAGES, (2**31, 28, 28)), "header is wrong"),
        (idx_bytes(IMAGES, (2**32 - 1,) * 3), "header is wrong"),
        (idx_bytes(IMAGES[:0]), "must hold images"),
        (idx_bytes(LABELS), "must hold images"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_costs_no_memory(tmp_path, pack, content, cause):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(pack(content))
    tracemalloc.start()
    with pytest.raises(ValueError, match=f"train-images-idx3-ubyte .*{cause}"):
        datasets.load_idx(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


def test_a_cut_archive(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(idx_bytes(IMAGES))[:-5])
    with pytest.raises(ValueError, match=r"cut\.gz is a truncated or damaged gzip file"):
        datasets.read_idx(tmp_path / "cut.gz")


def test_files_must_agree(tmp_path):
    with pytest.raises(ValueError, match="no IDX files"):
        datasets.load_idx(tmp_path)
    write_idx(tmp_path / "train-labels-idx1-ubyte", LABELS[:8])
    with pytest.raises(ValueError, match="no file of images"):
        datasets.load_idx(tmp_path)
    write_set(tmp_path, "train", IMAGES)
    with pytest.raises(ValueError, match=r"has 9 images, but .* has 8 labels"):
        datasets.load_idx(tmp_path)
    write_set(tmp_path, "train", IMAGES, LABELS)
    write_set(tmp_path, "t10k", IMAGES[:, :5], LABELS)
    with pytest.raises(ValueError, match=r"shape \(6, 7\), but .*t10k.* \(5, 7\)"):
        datasets.load_idx(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_read(pack):
    reader, writer = os.pipe()
    with open(writer, "wb") as pipe:
        pipe.write(pack(idx_bytes(IMAGES)))
    with open(reader, "rb"):
        assert_array_equal(datasets.read_idx(f"/dev/fd/{reader}"), IMAGES)


def test_files_in_a_subfolder_are_pointed_out(tmp_path):
    raw = tmp_path / "MNIST" / "raw"
    raw.mkdir(parents=True)
    write_set(raw, "train", IMAGES, LABELS)
    for folder in (tmp_path, raw.parent):
        with pytest.raises(ValueError, match=r"no IDX files.*there are some in .*MNIST/raw$"):
            datasets.load_idx(folder)
