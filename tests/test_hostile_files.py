"""Files that are damaged or forged are refused, within limits on time and memory."""

import gzip
import io
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from scipy.sparse import csr_array

import emery
from emery import rl
from emery.datasets import read_idx
from emery.vision.datasets import CIFAR10
from tests.helpers import dumps, loads, round_trip
from tests.idx_files import idx_bytes
from tests.specimens import FOLDER, all_specimens
from tests.test_serialization import with_structure


def mapping(**items):
    return ["dict", *map(list, items.items())]


def doubling(first):
    """Lists that each hold the one before twice. The outer one gets the number `first`."""
    twice = (["list", ["ref", n], ["ref", n]] for n in range(first + 1, first + 60))
    return ["list", ["list", 1], *twice]


def vectors(rows):
    return with_structure(["rebuilt", "text.WordVectors", mapping(vectors=rows, words=["list"])])


def estimator(name, params, **fields):
    return with_structure(["estimator", name, mapping(**params), mapping(**fields)])


def forged(name, *changes, **arrays):
    """A specimen without its checksum. `changes` are old and new parts of its JSON, in turn."""
    with safetensors.safe_open(FOLDER / f"{name}.emery", "np") as file:
        structure, entries = file.metadata()["emery.structure"], file.get_tensors()
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in structure
        structure = structure.replace(old, new, 1)
    return with_structure(json.loads(structure), **entries | arrays)


def hostile_files():
    """Each file, after what the error says of it."""
    chain = (["object_array", "O", [1], [["ref", n]]] for n in range(1, 30_000))
    colliding = (["int", hex(n * (2**61 - 1))] for n in range(50_000))
    junk = '["junk",["tensor","junk",false]],["tokens.weight"'
    thin_gpt = forged(
        "GPT",
        '["tokens.weight"',
        junk,
        '"layers",1',
        '"layers",99999',
        junk=np.zeros(10**6, np.uint8),
    )
    empty = np.zeros(0, np.int32)
    matrix = ["sparse", "csr_matrix", [2, 2], *(["array", name] for name in "abc")]
    columns = ["object_array", "O", [10**5, 0], []]
    random = mapping(bit_generator="MT19937", state=mapping(key=["list"], pos=10**9))
    return [
        ("times as much", with_structure(doubling(0))),
        ("times as much", vectors(["range", 0, 10**15, 1])),
        ("times as much", vectors(["object_array", "O", [10**12, 0], []])),
        (
            "times as much",
            with_structure(["list", *[["tensor", "a", False]] * 9999], a=np.ones(9999)),
        ),
        ("times as much", with_structure(["list", columns, *[["ref", 1]] * 99])),
        ("holds itself", vectors(["list", ["ref", 2], ["ref", 2]])),
        ("200 deep", with_structure(["list", ["list"], *chain])),
        ("one hash", with_structure(["set", *colliding])),
        ("never saved", with_structure(["numpy_dtype", "<m8[s/0]"])),
        ("never saved", with_structure(["list", {"a": 1}])),
        ("must be numbers", with_structure(["distribution", "norm", ["list", ["list"]], ["dict"]])),
        ("outside its state", with_structure(["random_state", random])),
        ("overlap", with_structure(matrix, a=empty, b=empty, c=np.array([0, 10**9, 0], np.int32))),
        ("three vectors", with_structure([*matrix[:3], *[["range", 0, 10**15, 1]] * 3])),
        ("does not load", with_structure(["rebuilt", "this.s", ["dict"]])),
        (
            "pickled",
            with_structure(["pickle", "x", "a"], a=np.frombuffer(b"cthis\ns\n.", np.uint8)),
        ),
        ("more weights", thin_gpt),
        (
            "too many",
            estimator("preprocessing.PolynomialFeatures", {"degree": 10**9}, n_features_in_=10**9),
        ),
        ("norm must be", estimator("preprocessing.Normalizer", {"norm": 7}, n_features_in_=1)),
        (
            "n_outputs_",
            forged("DecisionTreeRegressor", '"n_outputs_",1', '"n_outputs_",2147483648'),
        ),
        ("_positions", forged("ColumnTransformer", '["list",2]]]]]', '["slice",0,9,1]]]]]')),
        ("cannot have coefs", forged("MLPRegressor", '"n_features_in_",3', '"n_features_in_",4')),
        ("positions of columns", forged("SimpleImputer", _kept=np.array([0, 1, 9]))),
    ]


LOAD_UNDER_LIMITS = """
import os, resource, sys
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")  # Each thread maps megabytes.
import emery, scipy.stats
if "asan" not in sys.argv[1]:  # The sanitizer maps terabytes.
    held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (held + (200 << 20),) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[2:]:
    try:
        emery.load(path)
        print(path, "loaded")
    except ValueError as error:
        print(repr(error))
assert "this" not in sys.modules
"""


def run_python(*arguments):
    options = {"capture_output": True, "text": True, "cwd": Path(__file__).parents[1]}
    result = subprocess.run([sys.executable, *arguments], **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.splitlines()


def test_hostile_files_are_refused_under_limits(tmp_path):
    causes = {}
    for number, (cause, content) in enumerate(hostile_files()):
        (path := tmp_path / f"{number}.emery").write_bytes(content)
        causes[str(path)] = cause
    errors = run_python("-c", LOAD_UNDER_LIMITS, os.environ.get("LD_PRELOAD", ""), *causes)
    for (path, cause), error in zip(causes.items(), errors, strict=True):
        assert path in error and cause in error


def test_a_short_run_of_the_fuzzer_finds_nothing():
    count = os.environ.get("FUZZ_COUNT", "6")
    total = run_python("-m", "tests.fuzzing", "--count", count)[-1]
    assert "refused" in total and "worked" in total and "findings" not in total


def test_trust_lifts_the_limits():
    value = [np.zeros(1 << 16)] * 1000
    with pytest.raises(ValueError, match="if you trust the file, pass weights_only=False"):
        round_trip(value)
    assert len(round_trip(value, weights_only=False)) == 1000
    assert len(round_trip(value[:100])) == 100


def test_plain_data_may_stand_for_any_number_of_items():
    numbers, *empty = round_trip([range(10**15), np.empty((10**12, 0)), csr_array((2, 10**12))])
    assert numbers == range(10**15)
    assert [array.shape for array in empty] == [(10**12, 0), (2, 10**12)]


def test_no_flipped_bit_goes_unnoticed():
    saved = {"weight": emery.randn(1100), "step": 3}  # A whole page, and a part of one.
    content = dumps(saved)
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << place % 8
        try:
            loaded = loads(damaged)
        except ValueError:
            continue
        assert place < 400  # Only in the checksum's own name, or in the header's padding.
        assert loaded["step"] == 3 and emery.equal(loaded["weight"], saved["weight"])


def test_the_checksum_survives_another_writer():
    path = FOLDER / "SVC.emery"
    with safetensors.safe_open(path, "np") as file:
        content = safetensors.numpy.save(file.get_tensors(), file.metadata())
    assert content != path.read_bytes()
    assert loads(content).n_features_in_ == 3


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('["n",48]', '["n",10000000]', "more weights than the file holds"),
        ('["array","state.episode_returns"]', '["range",0,1000000000000,1]', "times as much"),
        ('"Discrete",["dict",["n",48]', '"Box",["dict",["shape",9]', "from its bounds"),
    ],
)
def test_forged_agents(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        rl.QLearning.load(io.BytesIO(forged("QLearning", old, new)))


@pytest.mark.parametrize(("folder", "kept"), [("logs", "logs"), ("../a", None), ("/a", None)])
def test_an_agent_logs_only_below_the_current_folder(folder, kept):
    content = forged("QLearning", '"tensorboard_log",null', f'"tensorboard_log","{folder}"')
    assert rl.QLearning.load(io.BytesIO(content)).tensorboard_log == kept
    assert rl.QLearning.load(io.BytesIO(content), tensorboard_log=folder).tensorboard_log == folder


@pytest.mark.parametrize(
    "fields",
    [
        {"pax_headers": {"GNU.sparse.map": "0,0", "GNU.sparse.size": str(2**28)}},
        {"name": "other", "size": -512},
        {"type": tarfile.GNUTYPE_LONGNAME, "size": 2**40},
        {"type": tarfile.XHDTYPE, "size": 2**70},
    ],
)
def test_archives_that_claim_more_than_they_hold(tmp_path, fields):
    first, member = tarfile.TarInfo("first"), tarfile.TarInfo("test_batch.bin")
    for name, value in fields.items():
        setattr(member, name, value)
    form = tarfile.PAX_FORMAT if member.pax_headers else tarfile.GNU_FORMAT
    content = first.tobuf() + member.tobuf(form) + bytes(1024)
    (tmp_path / CIFAR10.filename).write_bytes(gzip.compress(content))
    with pytest.raises(ValueError, match=r"tar\.gz is a truncated or damaged .*cannot hold"):
        CIFAR10(tmp_path, train=False)


def test_gzip_bombs_in_idx_files(tmp_path, monkeypatch):
    path, zeros = tmp_path / "bomb.gz", np.zeros(1 << 23, np.uint8)
    path.write_bytes(gzip.compress(idx_bytes(zeros, shape=(4,)), 1)[:-8])  # The end is not reached.
    with pytest.raises(ValueError, match="extra bytes"):
        read_idx(path)
    path.write_bytes(gzip.compress(idx_bytes(zeros), 1))
    monkeypatch.setattr("emery._memory.memory_limit", lambda: 1 << 20)
    with pytest.raises(MemoryError, match=r"bomb\.gz"):
        read_idx(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"],623,0,0.0]', '"],1000000000,0,0.0]', "outside its state"),
        ('["step",3]', '["step","3"]', "step must be"),
        ('"stale_epochs"', '"other"', "lacks 'stale_epochs'"),
    ],
)
def test_forged_checkpoints(tmp_path, old, new, cause):
    (path := tmp_path / "run.emery").write_bytes(forged("checkpoint", old, new))
    with pytest.raises(ValueError, match=f"run.emery cannot be resumed: .*{cause}"):
        all_specimens()["checkpoint"].load(path)
