import copy
import pickle
import sys

import numpy as np
import pytest

import emery
from emery.text import Vocabulary

DOCUMENTS = [["b", "c", "a", "c"], [], ["d", "c", "b", "a", "<unk>"]]


def test_tokens_are_ordered_by_count_then_alphabetically():
    assert Vocabulary.build(iter(DOCUMENTS)).tokens == ("<pad>", "<unk>", "c", "a", "b", "d")
    assert Vocabulary.build(DOCUMENTS, min_count=2).tokens[2:] == ("c", "a", "b")
    limited = Vocabulary.build(DOCUMENTS, max_size=4, padding=None, specials=iter(["<mask>"]))
    assert list(limited) == ["<unk>", "<mask>", "c", "a"]
    assert (limited["d"], "d" in limited, limited.padding_id) == (0, False, None)


def test_batches_are_padded_and_keep_their_markers_when_cut():
    vocabulary = Vocabulary.build(DOCUMENTS, start="<s>", end="</s>")
    ids, lengths = vocabulary.encode_batch([["a", "z", "c"], [], ["c"]], max_length=4)
    assert ids.dtype == lengths.dtype == emery.int64
    assert ids.tolist() == [[2, 5, 1, 3], [2, 3, 0, 0], [2, 4, 3, 0]]
    assert lengths.tolist() == [4, 2, 3]
    assert [vocabulary.decode(row) for row in ids] == [["a", "<unk>"], [], ["c"]]
    assert vocabulary.decode(ids[1], strip=False) == ["<s>", "</s>", "<pad>", "<pad>"]
    assert vocabulary.decode(np.array([4, 3, 5])) == ["c"]
    columns, _ = vocabulary.encode_batch([["a"], []], batch_first=False)
    assert columns.tolist() == [[2, 2], [5, 3], [3, 0]]
    assert vocabulary.encode_batch([])[0].shape == (0, 0)


def test_copies_and_saved_files_keep_the_numbering(tmp_path):
    vocabulary = Vocabulary(["é", "\ud800", "", "a\n"], unknown=None, end="$", specials=["<m>"])
    emery.save(vocabulary, tmp_path / "words")
    pickled = pickle.loads(pickle.dumps(vocabulary))
    for other in (emery.load(tmp_path / "words"), pickled, copy.deepcopy(vocabulary)):
        assert other.tokens == vocabulary.tokens
        assert other.encode(["\ud800", "<m>"]) == [4, 2, 1]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Vocabulary.build(["a b"]), TypeError, "single string 'a b'"),
        (lambda: Vocabulary.build([["a", 1]]), TypeError, "strings, but one is 1"),
        (lambda: Vocabulary.build([], max_size=1), ValueError, "max_size .* from 2"),
        (lambda: Vocabulary(["a", "a"]), ValueError, "'a' is repeated"),
        (lambda: Vocabulary([], end="<pad>"), ValueError, "'<pad>' is repeated"),
        (lambda: Vocabulary([]).encode("a b"), TypeError, "single string"),
        (lambda: Vocabulary([])[0], TypeError, "use .tokens"),
        (lambda: Vocabulary([], unknown=None).encode(["a"]), KeyError, "'a' is not a token"),
        (lambda: Vocabulary([], padding=None).encode_batch([[], ["a"]]), ValueError, "padding"),
        (lambda: Vocabulary([]).decode([-1]), IndexError, "from 0 to 1, but one is -1"),
        (lambda: Vocabulary([]).decode([0.5]), TypeError, "integers"),
        (lambda: Vocabulary([]).decode([[0]]), ValueError, "one sequence"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("tokens", [[2, 3], [b"a"], ["a", float("nan")]])
def test_what_is_no_string_does_not_pass_for_an_unknown_token(tokens):
    with pytest.raises(TypeError, match="a token is a string"):
        Vocabulary(["a"]).encode(tokens)


@pytest.mark.parametrize("package", ["emery.text", "emery.vision.datasets"])
def test_a_star_imports_every_class(package):
    names = {}
    exec(f"from {package} import *", names)
    classes = {name for name in dir(sys.modules[package]) if name[0].isupper()}
    assert names.keys() - {"__builtins__"} == classes
