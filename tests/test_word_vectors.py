import gzip

import numpy as np
import pytest

import emery
from emery.text import Vocabulary, WordVectors

CLEAN = "the 0.5 -1 2e-3\ncafé 1 2 3\n7 4 5 6\n"


def random_vectors(count, size):
    values = np.random.default_rng(size).normal(size=(count, size))
    return WordVectors([f"w{i}" for i in range(count)], values)


@pytest.fixture
def read(tmp_path):
    def read(content, name="vectors.txt", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return WordVectors.load_word2vec_format(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "3 3\n" + CLEAN,
        "\ufeff3 3\r\n" + CLEAN.replace("\n", " \r\n"),
        "\n \n" + CLEAN.replace("\n", "\n\n"),
        CLEAN.replace(" ", "\t").rstrip(),
        CLEAN.replace(" ", "  ").replace("0.5", "+.5").replace("e-3", "E-03"),
    ],
)
def test_files_read_alike_however_they_were_saved(read, content):
    wv = read(content)
    assert wv.index_to_key == ("the", "café", "7")
    np.testing.assert_array_equal(wv.vectors, np.float32([[0.5, -1, 2e-3], [1, 2, 3], [4, 5, 6]]))


def test_reading_options(read):
    assert read("3 3\n" + CLEAN, limit=2).index_to_key == ("the", "café")
    assert read(CLEAN + "broken\n", limit=3).index_to_key == ("the", "café", "7")
    assert "café" in read(CLEAN.encode("utf-16"), encoding="utf-16")
    assert "café" in read(gzip.compress(CLEAN.encode()), "VECTORS.TXT.GZ")
    assert read(b"caf\xc3 1 2\n", unicode_errors="replace").index_to_key == ("caf\ufffd",)
    assert read("1 2\n3 4\n", no_header=True).vectors.tolist() == [[2], [4]]
    assert read("tiny 1e-60\n").vectors.tolist() == [[0]]
    with pytest.warns(UserWarning, match="repeats words .*'the'"):
        assert read(CLEAN + "the 9 9 9\n")["the"][0] == 0.5


@pytest.mark.parametrize("name", ["vectors.txt", "vectors.gz"])
@pytest.mark.parametrize("header", [True, False])
def test_written_files_read_back_exactly(tmp_path, name, header):
    odd = [". . .", "\xa0", "1\u202f000", "\x85", "a\u2028b", "\u3000", "\x0c", "at a@b.c", "nan"]
    words = (*odd, *(f"w{i}" for i in range(3000)))
    bits = np.random.default_rng(0).integers(0, 2**32, (len(words), 50), np.uint32).view(np.float32)
    vectors = np.where(np.isfinite(bits), bits, 0)
    WordVectors(words, vectors).save_word2vec_format(tmp_path / name, write_header=header)
    restored = WordVectors.load_word2vec_format(tmp_path / name)
    assert restored.index_to_key == words
    np.testing.assert_array_equal(restored.vectors, vectors)


@pytest.mark.parametrize("word", ["", " a", "a ", "a\nb", "route 66", "\ud800"])
def test_a_word_that_would_not_read_back_is_not_written(tmp_path, word):
    with pytest.raises(ValueError, match="would not read back"):
        WordVectors([word], [[1]]).save_word2vec_format(tmp_path / "vectors.txt")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "\ncat 1 2\n", "line 5: needs a word and 3 finite numbers, but 'cat' has 2"),
        (CLEAN + "cat 1 2 3 4\n", "line 4: .* has 4"),
        (CLEAN + "cat\n", "line 4: .* has 0"),
        (CLEAN + "cat 1 x 3\n", "line 4: .* has 'x'"),
        (CLEAN + "cat 1 2,5 3\n", "line 4: .* has '2,5'"),
        (CLEAN + "cat 1 nan 3\n", "line 4: .* has 'nan'"),
        (CLEAN + "cat 1 2 1e39\n", "line 4: .* has '1e39'"),
        ("".join(f"w{i} 1 2\n" for i in range(70_000)) + "cat 1\n", "line 70001: "),
        ("4 3\n" + CLEAN, "promises 4 words, but has 3"),
        ("2 3\n" + CLEAN, "promises 2 words, but has 3"),
        ("999999999999 999999999999999999\n" + CLEAN, "line 2: .* has 3"),
        ("\n", "holds no vectors"),
        (CLEAN.encode("latin-1"), "is not utf-8 text"),
    ],
    ids=lambda value: repr(value[-20:]),
)
def test_a_faulty_file_is_reported(read, content, message):
    with pytest.raises(ValueError, match=rf"WordVectors: .*vectors\.txt.*{message}"):
        read(content)


def test_a_truncated_archive_is_reported(read):
    with pytest.raises(ValueError, match=r"vectors\.gz is not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-9], "vectors.gz")


@pytest.mark.kernels
@pytest.mark.parametrize("size", [3, 16, 50])
def test_neighbours_and_analogies_match_numpy(size, at_thread_counts):
    wv = random_vectors(2000, size)
    units = wv.vectors / np.linalg.norm(wv.vectors.astype(float), axis=1, keepdims=True)
    query = units[0] + units[1] - units[2]
    cosines = units @ query / np.linalg.norm(query)
    best = 3 + np.argsort(-cosines[3:])[:5]
    first, *others = at_thread_counts(
        lambda: wv.most_similar(["w0", wv["w1"], "w1"], ["w1", "w2"], 5)
    )
    assert others == [first] * 3
    assert [word for word, _ in first] == [f"w{row}" for row in best]
    np.testing.assert_allclose([cosine for _, cosine in first], cosines[best], atol=1e-6)
    assert wv.similarity("w3", "w4") == pytest.approx(units[3] @ units[4], abs=1e-6)
    assert wv.most_similar(wv["w9"], topn=1)[0][0] == "w9"
    assert {word for word, _ in wv.most_similar("w0", restrict_vocab=3)} == {"w1", "w2"}


def test_a_vector_of_zeros_resembles_nothing():
    wv = WordVectors(["none", "one"], [[0, 0], [1, 0]])
    assert wv.most_similar("one") == [("none", 0)]
    assert wv.similarity("one", "none") == 0


def test_bad_arguments_are_refused():
    wv = random_vectors(3, 2)
    with pytest.raises(KeyError, match="no vector for 'cat'"):
        wv.most_similar("cat")
    with pytest.raises(ValueError, match=r"vector of 2 values, but has shape \(3,\)"):
        wv.most_similar(np.ones(3))
    with pytest.raises(ValueError, match="2 words need as many vectors, but have 3"):
        WordVectors(["a", "b"], wv.vectors)
    with pytest.raises(ValueError, match="'a' is repeated"):
        WordVectors(["a", "b", "a"], wv.vectors)
    with pytest.raises(ValueError, match=r"no token of .* has a vector"):
        wv.to_embedding(Vocabulary(["cat"]))


def test_an_embedding_holds_a_copy():
    wv = random_vectors(3, 4)
    layer = wv.to_embedding()
    np.testing.assert_array_equal(layer(emery.tensor([2, 0])).numpy(), wv[["w2", "w0"]])
    assert not layer.weight.requires_grad
    assert not np.shares_memory(layer.weight.numpy(), wv.vectors)


def test_an_embedding_follows_a_vocabulary():
    wv, vocabulary = random_vectors(9, 4), Vocabulary(["w7", "new", "w2"])
    layer = wv.to_embedding(vocabulary, freeze=False)
    table = layer.weight.detach().numpy()
    np.testing.assert_array_equal(table[vocabulary.encode(["w2", "w7"])], wv[["w2", "w7"]])
    assert layer.weight.requires_grad
    assert layer.padding_idx == vocabulary.padding_id
    assert not table[vocabulary.padding_id].any()
    assert len(np.unique(table, axis=0)) == len(vocabulary)


@pytest.mark.parametrize("encoding", ["utf8", "utf-16-le"])
def test_a_byte_order_mark_is_no_part_of_the_first_word(encoding, tmp_path):
    (path := tmp_path / "glove.txt").write_text("\ufeffthe 1 2\n", encoding)
    assert list(WordVectors.load_word2vec_format(path, encoding=encoding)) == ["the"]
