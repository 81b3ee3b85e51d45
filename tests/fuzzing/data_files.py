"""Mutates the bytes of data sets, tokenizers' files, word vectors and safetensors headers."""

import gzip
import io
import re
import tarfile
from functools import cache
from operator import methodcaller

import numpy as np

import emery
from emery.datasets import load_idx
from emery.text import BPETokenizer, WordVectors
from emery.vision.datasets import CIFAR10
from tests.fuzzing import Target
from tests.idx_files import idx_bytes, striped_images
from tests.specimens import FOLDER

_PIECES = [
    *(b"", b"\0", b"\xff", b"\xff" * 4, b"\x7f\xff\xff\xff", b"\0" * 4, b"\x0e", b"\x80", b"\n"),
    *(b" ", b"\t", b"\r", b'"', b"[" * 2000, b"{}", b"null", b"-", b"-1", b"0", b"1e999", b"nan"),
    *(b"9" * 10, b"9" * 18, b"9" * 5000, b"\\ud800", b"\xed\xa0\x80", b"\xef\xbb\xbf", b"\xc4\xa0"),
    *(b"<s>", b"#version: 0.2 special_tokens: [[]]\n", b" 0" * 300, "\U0001f600".encode()),
]


def _mutate(random, content, chance=1.0):
    if not random or random.random() > chance:
        return content
    for _ in range(random.choice([1, 1, 2, 4])):
        start = random.randrange(1 + min(len(content), random.choice([16, 160, len(content)])))
        end, piece = start + random.choice([0, 1, 1, 4, 30]), random.choice(_PIECES)
        match random.randrange(8):
            case 0:
                piece, end = b"", len(content)
            case 1:
                piece = content[start:end] * random.choice([2, 200])
            case 2:
                piece, end = random.randbytes(1), start + 1
            case 3 | 4:
                end = start + len(piece)
            case 5 | 6 if words := list(re.finditer(rb'[^\s",:\[\]]+', content[:5000])):
                (start, end), piece = (
                    random.choice(words).span(),
                    random.choice([piece, random.choice(words)[0]]),
                )
        content = content[:start] + piece + content[end:]
    return content


def _zipped(random, content):
    return _mutate(random, gzip.compress(content, 1, mtime=0), 0.2)


def _write_idx(random, folder):
    images, labels = striped_images(3)
    content = _mutate(random, idx_bytes(images.astype(np.int16)), 0.6)
    (folder / "train-images-idx3-ubyte.gz").write_bytes(_zipped(random, content))
    (folder / "train-labels-idx1-ubyte").write_bytes(_mutate(random, idx_bytes(labels), 0.4))


def _write_cifar(random, folder):
    archive = b""
    for name, content in ("test_batch.bin", bytes([1] * 3073)), ("batches.meta.txt", b"a\nb\n"):
        content, member = _mutate(random, content, 0.2), tarfile.TarInfo(name)
        member.size = len(content)
        if random and random.random() < 0.3:  # A header whose own checksum is right.
            size = random.choice([-1, -512, -1024, 0, 1, 2**28, 2**31, 2**40, 2**70])
            member.size = random.choice([member.size, size])
            member.type = random.choice([b"0", b"0", b"1", b"2", b"5", b"S", b"L", b"x", b"g"])
            holes = {"GNU.sparse.map": "0,1", "GNU.sparse.size": str(size)}
            member.pax_headers = random.choice([{}, holes, {"size": str(size)}])
        form = tarfile.PAX_FORMAT if member.pax_headers else tarfile.GNU_FORMAT
        archive += member.tobuf(form) + content + bytes(-len(content) % 512)
    archive = _mutate(random, archive + bytes(1024), 0.2)
    (folder / CIFAR10.filename).write_bytes(_zipped(random, archive))


@cache
def _tokenizer_files(folder):
    emery.load(FOLDER / "BPETokenizer.emery").save(folder)
    return {path: path.read_bytes() for path in (folder / "vocab.json", folder / "merges.txt")}


def _write_tokenizer(random, folder):
    for path, content in _tokenizer_files(folder).items():
        path.write_bytes(_mutate(random, content, 0.55))


def _vectors(name, content):
    def write(random, folder):
        damaged = _mutate(random, content)
        (folder / name).write_bytes(_zipped(random, damaged) if name.endswith("gz") else damaged)

    uses = lambda v: v.most_similar(v.index_to_key[0]), methodcaller("to_embedding")
    return Target(write, lambda folder: WordVectors.load_word2vec_format(folder / name), uses)


def _write_header(random, folder):
    """Without the checksum, which would stop nearly all of these."""
    file = io.BytesIO()
    emery.save({"a": emery.ones(2, 1), "b": emery.ones(1).bfloat16()}, file)
    content = file.getvalue().replace(b"emery.checksum", b"other.checksum")
    if random and random.random() < 0.5:
        content = content.replace(b"emery.version", b"other.version")
    end = 8 + int.from_bytes(content[:8], "little")
    header = _mutate(random, content[8:end])
    content = len(header).to_bytes(8, "little") + header + content[end:]
    (folder / "weights").write_bytes(_mutate(random, content, 0.1))


_GLOVE = "the 0.5 -1e-3 2\ncafé 1 2 3.25\n. . 0 0 0\n".encode()
_TEXT = "<s>the dog sat, [a] é\n" * 3

TARGETS = {
    "safetensors": Target(_write_header, lambda folder: emery.load(folder / "weights"), (repr,)),
    "idx": Target(_write_idx, load_idx, (repr,)),
    "cifar": Target(_write_cifar, lambda folder: CIFAR10(folder, train=False), (list,)),
    "tokenizer": Target(
        _write_tokenizer, BPETokenizer.load, (lambda t: t.decode(t.encode(_TEXT)),)
    ),
    "glove": _vectors("vectors.txt", _GLOVE),
    "word2vec": _vectors("vectors.txt.gz", b"3 3\n" + _GLOVE),
    # The binary form is refused, but one whose bytes happen to be text reaches the parser.
    "word2vec-binary": _vectors("vectors.bin", b"2 1\nthe 0000\ndog 1111\n"),
}
