import copy
import json
import pickle
import random
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pandas as pd
import pytest
import regex
import tokenizers

import emery
from emery.text import BPETokenizer
from emery.text._bpe_table import BYTE_TOKENS

END = "<|endoftext|>"
WORD = regex.compile(r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+")
PARTS = [
    *"aaabbstdmZ  \n\t\r'''.@[`{19é²語😀𐐀\x00\x1c\x85\xa0\u3000\u0301",
    "ll",
    "re",
    "ve",
    "the",
]


def random_text(seed, size, parts=PARTS):
    return "".join(random.Random(seed).choices(parts, k=size))


def spell(text):
    return [[BYTE_TOKENS[byte] for byte in word.encode()] for word in WORD.findall(text)]


def join(word, pair):
    joined = []
    for token in word:
        if joined and (joined[-1], token) == pair:
            joined[-1] += token
        else:
            joined.append(token)
    return joined


def reference_merges(texts, count, min_count):
    words = [word for text in texts for word in spell(text)]
    ids = {token: number for number, token in enumerate(sorted(BYTE_TOKENS))}
    merges = []
    while len(merges) < count:
        counts = Counter(pair for word in words for pair in pairwise(word))
        best = min(counts, key=lambda p: (-counts[p], ids[p[0]], ids[p[1]]), default=None)
        if counts[best] < min_count:
            break
        merges.append(best)
        ids["".join(best)] = len(ids)
        words = [join(word, best) for word in words]
    return merges


@pytest.fixture(scope="module")
def tokenizer():
    texts = [random_text(0, 50_000), random_text(1, 3000, "ab")]
    return BPETokenizer.train(texts, 3000, special_tokens=[END])


@pytest.fixture
def folder(tmp_path):
    BPETokenizer.train(["low lower lowest"], 261, special_tokens=[END]).save(tmp_path)
    return tmp_path


@pytest.mark.parametrize("seed", range(12))
def test_training_joins_the_commonest_pair_and_the_lowest_of_equals(seed):
    parts, min_count = [PARTS, "ab", "aaaab "][seed % 3], 1 + seed % 4
    texts = [random_text(seed, 400, parts), "", random_text(-seed, 90, parts)]
    trained = BPETokenizer.train(iter(texts), 356, min_count=min_count)
    assert trained.merges == reference_merges(texts, 100, min_count)


def test_words_are_cut_alike_at_every_offset_into_a_long_run():
    tails = ["'ll!", "'s's", " 's", "\u3000\u3000a", "\xa0 é", "  ", "𐐀1", "😀'd", "\n'"]
    texts = [run * size + tail for run in "a! é語1" for size in range(131) for tail in tails]
    whole_words = BPETokenizer.train(texts, 10**6)  # Merges go on until each word is one token.
    for text, ids in zip(texts, whole_words.encode_batch(texts), strict=True):
        assert [whole_words.decode([number]) for number in ids] == WORD.findall(text)


def test_results_do_not_depend_on_threads(at_thread_counts):
    texts = [random_text(2, 200_000), *(random_text(i, 50) for i in range(2000))]

    def run():
        return BPETokenizer.train(texts, 2000).encode_flat(texts)[0]

    first, *others = at_thread_counts(run)
    assert all(emery.equal(first, other) for other in others)


def test_ids_are_those_of_the_tokenizers_library(tokenizer, tmp_path):
    tokenizer.save(tmp_path)
    lines = (tmp_path / "merges.txt").read_text("utf-8").splitlines()
    vocab = json.loads((tmp_path / "vocab.json").read_text("utf-8"))
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    description = {
        "version": "1.0",
        "added_tokens": [{"id": vocab[END], "content": END, "special": True, **flags}],
        "pre_tokenizer": level,
        "decoder": level,
        "model": {"type": "BPE", "vocab": vocab, "merges": lines[1:]},
    }
    peer = tokenizers.Tokenizer.from_str(json.dumps(description)).compile()
    texts = [random_text(seed, seed % 70, [*PARTS, END, "<|"]) for seed in range(3000)]
    texts += [random_text(0, 100_000, parts) for parts in (PARTS, "ab", "a é\n", " \n", "a 語")]
    expected = [encoding.ids for encoding in peer.encode_batch(texts)]
    assert tokenizer.encode_batch(texts) == expected
    assert list(map(tokenizer.encode, texts)) == expected
    ids, lengths = tokenizer.encode_flat(iter(texts))
    assert ids.dtype == lengths.dtype == emery.int64
    assert [row.tolist() for row in ids.split(lengths.tolist())] == expected


def test_any_string_round_trips(tokenizer):
    everything = "".join(map(chr, range(sys.maxunicode + 1)))
    for text in ("", " ", everything, "\ud83d\ude00 \udfff'", f"a{END}{END} "):
        assert tokenizer.decode(tokenizer.encode(text)) == text
    assert tokenizer.encode_batch([]) == []
    assert tokenizer.encode_flat([""])[1].tolist() == [0]


def test_ids_that_cut_a_character_decode_to_a_replacement():
    plain = BPETokenizer.train([], 256)
    assert plain.decode(emery.tensor(plain.encode("\ud800aé")[:-1])) == "\ud800a\ufffd"


def test_more_words_than_the_cache_holds(tokenizer):
    text = "".join(f" {number * 7919}" for number in range(300_000))
    first = tokenizer.encode(text)
    assert tokenizer.encode(text) == first
    assert tokenizer.decode(first) == text


def test_one_word_of_a_million_bytes():
    word = "a" * 2**20
    trained = BPETokenizer.train([word], 1000)
    assert len(trained) == 256 + 20
    assert trained.encode(word + "aaa") == [275, 256, trained.vocab["a"]]


def test_special_tokens_match_leftmost_then_longest():
    specials = ["<a>", "<a> b", "\n\n", "é\ud800"]
    trained = BPETokenizer.train(["<a><a> b<a>"], 300, special_tokens=specials)
    assert trained.special_tokens == dict(zip(specials, range(256, 260), strict=True))
    assert trained.encode("<a><a> b\n\né\ud800" * 20_000) == [256, 257, 258, 259] * 20_000
    assert len(trained.encode("<a>", match_special_tokens=False)) == 3
    assert trained.decode(trained.encode("x<a>y"), skip_special_tokens=True) == "xy"


def test_threads_share_a_tokenizer(tokenizer):
    texts = [random_text(seed, 40_000) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(copy.deepcopy(tokenizer).encode, texts))
    assert found == tokenizer.encode_batch(texts)


def test_copies_and_files_keep_everything(tmp_path):
    original = BPETokenizer.train(["#version é"] * 2, 300, special_tokens=[END, "E O\nS\ud800"])
    original.save(tmp_path / "new")
    emery.save(original, tmp_path / "file")
    for other in (
        BPETokenizer.load(tmp_path / "new"),
        BPETokenizer.load(tmp_path / "new/vocab.json", tmp_path / "new/merges.txt"),
        emery.load(tmp_path / "file"),
        pickle.loads(pickle.dumps(original)),
    ):
        assert other.__getstate__() == original.__getstate__()
    extended = BPETokenizer.load(tmp_path / "new", special_tokens=["<pad>", END])
    assert extended.encode("<pad>") == [len(original)]


def test_files_as_editors_save_them(folder):
    expected = BPETokenizer.load(folder).__getstate__()
    for path in folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf\n" + path.read_bytes().replace(b"\n", b" \r\n\r\n"))
    assert BPETokenizer.load(folder).__getstate__() == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("merges.txt", b"lo w", b"low", "merges.txt, line 3: a merge must be two"),
        ("merges.txt", b"lo w", b"\nlo x", "merges.txt, line 4: .*'lox', which is not in"),
        ("merges.txt", b"lo w", b"l o", "merges.txt, line 3: .*repeated"),
        ("merges.txt", b"lo w", b"lo \xff", "merges.txt, line 3: .*UTF-8"),
        ("merges.txt", b"lo w\n", b"", "vocab.json, line 259: no merge makes 'low'.*merges.txt"),
        ("merges.txt", b"lo w", b"lo " + b"w" * 400, "merges.txt, line 3: .{300}$"),
        ("vocab.json", b'"#": 2', b'"#" 2', "vocab.json, line 4: invalid JSON"),
        ("vocab.json", b'"#": 2', b'"#": "2"', "vocab.json, line 4: .*integers"),
        ("vocab.json", b'"#": 2', b'"#": 1', "vocab.json, line 4: .*share the id 1"),
        ("vocab.json", b'"#": 2', b'"#": 99999999999', "vocab.json, line 4: .*from 0 to 260"),
        ("vocab.json", b'"#": 2', b'"<#>": 2', "vocab.json: every byte needs a token"),
    ],
)
def test_damaged_files_are_reported_by_name_and_line(folder, name, old, new, message):
    (folder / name).write_bytes((folder / name).read_bytes().replace(old, new))
    with pytest.raises(ValueError, match=message):
        BPETokenizer.load(folder)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda t: t.train("some text", 300), TypeError, "single string"),
        (lambda t: t.train([None], 300), TypeError, "must be a string"),
        (lambda t: t.train([], 256, special_tokens=[END]), ValueError, "vocab_size .* from 257"),
        (lambda t: t.train([], 300, special_tokens=[""]), ValueError, "cannot be empty"),
        (lambda t: t.train([" a"], 300, special_tokens=["Ġa"]), ValueError, "a special token"),
        (lambda t: t.encode(b"text"), TypeError, "needs a string, but got bytes"),
        (lambda t: t.encode_batch("text"), TypeError, "single string"),
        (lambda t: t.decode([3000]), IndexError, "from 0 to 2999"),
        (lambda t: t.load(__file__), ValueError, "give its folder"),
    ],
)
def test_bad_input_is_refused(tokenizer, call, error, message):
    with pytest.raises(error, match=message):
        call(tokenizer)


def test_a_frame_does_not_pass_for_the_names_of_its_columns(tokenizer):
    frame = pd.DataFrame({"review": ["good", "bad"]})
    for call in (tokenizer.encode_batch, lambda texts: BPETokenizer.train(texts, 300)):
        with pytest.raises(TypeError, match="one column"):
            call(frame)
    assert tokenizer.encode_batch(frame["review"]) == tokenizer.encode_batch(["good", "bad"])
