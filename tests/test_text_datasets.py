"""Folders of documents, against scikit-learn, and the IMDB reviews."""

import numpy as np
import pytest
import sklearn.datasets

from emery.datasets import load_files, load_imdb

from .published_files import IMDB_FILES, tar_bytes, write_files


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"shuffle": False, "encoding": "utf-8", "description": "Letters"},
        {"random_state": 3, "categories": ["c", "a"], "allowed_extensions": [".txt"]},
        {"encoding": "ascii", "decode_error": "replace"},
        {"load_content": False},
    ],
)
def test_load_files_matches_scikit_learn(tmp_path, options):
    names = [f"{kind}/{i}.{'md' if i % 3 else 'txt'}" for kind in "bac" for i in range(12)]
    write_files(tmp_path, {name: f"é\n{name}".encode() for name in [*names, "README"]})
    expected = sklearn.datasets.load_files(tmp_path, **options)
    np.testing.assert_equal(dict(load_files(tmp_path, **options)), dict(expected))


def test_load_files_reads_what_people_save(tmp_path):
    files = {"a/1.TXT": b"\xef\xbb\xbfx\r\ny", "a/more/2.txt": b"x\ny", "a/Thumbs.db": b"\xff"}
    write_files(tmp_path, files | {"a/.DS_Store": b"\xff", ".git/HEAD": b""})
    for extensions in (None, [".txt"]):
        texts = load_files(tmp_path, encoding="utf-8", allowed_extensions=extensions)
        assert (texts.data, texts.target_names) == (["x\ny"] * 2, ["a"])


def test_load_files_names_the_fault(tmp_path):
    write_files(tmp_path, {"a/old.txt": b"caf\xe9"})
    with pytest.raises(ValueError, match=r"old\.txt is not utf-8"):
        load_files(tmp_path, encoding="utf-8")
    with pytest.raises(ValueError, match=r"no folders \['b'\]"):
        load_files(tmp_path, categories=["a", "b"])


@pytest.mark.parametrize("root", [".", "aclImdb", "z", "z/aclImdb_v1.tar.gz"])
def test_imdb_layouts(tmp_path, root):
    write_files(tmp_path, IMDB_FILES | {"z/aclImdb_v1.tar.gz": tar_bytes(IMDB_FILES)})
    train = load_imdb(tmp_path / root, shuffle=False)
    assert train.data == ["Bad", "Good<br />film", "Très bien"]
    assert (train.target.tolist(), train.target_names) == ([0, 1, 1], ["neg", "pos"])
    reviews, liked = load_imdb(tmp_path / root, subset="test", return_X_y=True)
    assert (reviews, liked.tolist()) == (["Fine", "Dull"], [1, 0])


def test_missing_and_damaged_imdb(tmp_path):
    with pytest.raises(FileNotFoundError, match="download=True"):
        load_imdb(tmp_path)
    write_files(tmp_path, {"aclImdb_v1.tar.gz": tar_bytes(IMDB_FILES)[:-20]})
    with pytest.raises(ValueError, match=r"aclImdb_v1\.tar\.gz is a truncated"):
        load_imdb(tmp_path)
    write_files(tmp_path, {"train/pos/1.txt": b""})
    with pytest.raises(ValueError, match="both train/neg and train/pos"):
        load_imdb(tmp_path)
