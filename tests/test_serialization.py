import errno
import io
import json
import math
import os
import pickle
import random
from collections import Counter, OrderedDict
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import emery
from emery.cluster import KMeans

POINTS = np.array([[0.0, 0], [0, 2], [9, 0], [9, 2]])


def dumps(value):
    file = io.BytesIO()
    emery.save(value, file)
    return file.getvalue()


def loads(content, **options):
    return emery.load(io.BytesIO(content), **options)


def round_trip(value, **options):
    return loads(dumps(value), **options)


def with_structure(structure, version="1", **arrays):
    metadata = {"emery.version": version, "emery.structure": json.dumps(structure)}
    return safetensors.numpy.save(arrays, metadata)


@pytest.mark.parametrize(
    "value",
    [
        [None, True, 1, 1.0, -0.0, 0.1, math.inf, -math.inf, math.nan, -(10**40), 1 + 2j],
        ["", "é\ud800", b"", b"\0\xff", bytearray(b"a"), range(1, 9, 2)],
        {1: "a", "1": "b", (1, ("x", b"y")): {3}, None: frozenset({2}), 2.5: ()},
        [OrderedDict(z=1, a=2), Counter({30: 1, 80: 2})],
        [emery.bfloat16, emery.Size([2, 3]), emery.device("cpu"), np.dtype("<U3")],
        [np.float32(0.1), np.float64(2), np.int8(-1), np.True_, np.str_(""), np.datetime64("2020")],
        {"__metadata__": b"1", "emery.structure": b"2", "a.b": b"3", "a": {"b": b"4"}},
    ],
)
def test_plain_values_keep_type_and_order(value):
    assert repr(round_trip(value)) == repr(value)


@pytest.mark.parametrize("dtype", list(emery.dtype))
def test_tensors_of_every_dtype_and_layout(dtype):
    base = (emery.rand(3, 4) * 100).to(dtype)
    views = [base, base.T, base[1:, ::2], base[0, 0], base[:0], base[0].expand(2, 4)]
    for saved, loaded in zip(views, round_trip(views), strict=True):
        assert (loaded.dtype, loaded.shape, loaded.tolist()) == (dtype, saved.shape, saved.tolist())
        loaded.zero_()


@pytest.mark.parametrize(
    "array",
    [
        np.arange(12.0).reshape(3, 4).T[::-1],
        np.arange(3, dtype=">i4"),
        np.arange(3, dtype=np.uint64),
        np.array(True),
        np.zeros((0, 2), "U2"),
        np.array([["a", "bcé"]]),
        np.array([b"a", b"bc"]),
        np.array([["a"], [None]], dtype=object),
        np.array(["a", "bc"], dtype="T"),
        np.array([1j]),
        np.array(["2020-01-02"], "M8[D]"),
    ],
)
def test_arrays(array):
    loaded = round_trip(array)
    assert_array_equal(loaded, array, strict=True)
    assert loaded.flags.writeable


def test_ties_and_cycles_survive():
    weight = emery.ones(2, requires_grad=True)
    saved = [weight, weight, weight.detach()]
    saved.append(saved)
    first, same, tied, itself = loaded = round_trip(saved)
    assert first is same and itself is loaded
    assert first.requires_grad and not tied.requires_grad
    tied.zero_()
    assert first.tolist() == [0, 0]


def test_generators_continue_their_streams():
    ours, numpys = emery.Generator().manual_seed(5), np.random.RandomState(5)
    emery.rand(7, generator=ours), numpys.randn(7)
    our_twin, numpy_twin = round_trip((ours, numpys))
    assert emery.equal(emery.rand(3, generator=our_twin), emery.rand(3, generator=ours))
    assert numpy_twin.randn() == numpys.randn()


def test_estimators():
    model = KMeans(2, random_state=np.random.RandomState(0)).fit(POINTS)
    loaded, unfitted = round_trip([model, KMeans(5)])
    assert_array_equal(loaded.transform(POINTS), model.transform(POINTS))
    assert repr(unfitted) == "KMeans(n_clusters=5)"
    model.cluster_centers_ = np.zeros((2, 3))
    with pytest.raises(ValueError, match="damaged: KMeans: cluster_centers_"):
        round_trip(model)


def test_training_resumes_from_a_checkpoint():
    def begin():
        model = emery.nn.Linear(2, 2)
        adam = emery.optim.Adam(model.parameters())
        return model, adam, emery.optim.lr_scheduler.MultiStepLR(adam, [1, 3])

    def advance(model, adam, scheduler):
        for _ in range(2):
            adam.zero_grad()
            model(emery.randn(4, 2)).square().sum().backward()
            adam.step()
            scheduler.step()
        return model.weight.tolist()

    original, resumed = begin(), begin()
    advance(*original)
    *states, rng = round_trip([*(part.state_dict() for part in original), emery.get_rng_state()])
    expected = advance(*original)
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    emery.set_rng_state(rng)
    assert advance(*resumed) == expected


def test_format_version_1_still_loads():
    saved = emery.load(Path(__file__).with_name("data") / "version_1.emery")
    assert saved["plain"] == {1: (None, math.inf, b"x"), "set": {2}}
    weight, tied, half = saved["tensors"]
    assert type(weight) is emery.nn.Parameter and weight.data_ptr() == tied.data_ptr()
    assert (weight.tolist(), half.dtype, half.tolist()) == ([1, 2], emery.bfloat16, [1, 2])
    assert saved["kmeans"].predict(POINTS).tolist() == [1, 1, 0, 0]
    assert saved["predictor"].predict(POINTS).tolist() == ["left", "left", "right", "right"]
    assert saved["cnn"](emery.ones(1, 1, 8, 8)).item() == 12.5


def test_other_objects_need_trust():
    weight = emery.ones(2)
    content = dumps([Fraction(1, 3), slice(weight), weight])
    with pytest.raises(pickle.UnpicklingError, match=r"fractions\.Fraction.*weights_only=False"):
        loads(content)
    third, holder, loaded = loads(content, weights_only=False)
    assert third == Fraction(1, 3) and holder.stop is loaded


def test_a_long_structure_leaves_the_header():
    words = ["x" * 2**20] * 9
    content = dumps(words)
    assert int.from_bytes(content[:8], "little") < 1000
    assert loads(content) == words


def test_weights_move_to_and_from_pytorch(torch, tmp_path):
    theirs = pytest.importorskip("safetensors.torch")
    weight = emery.randn(3, 2)
    state = {"a.w": weight, "b.w": weight, "c": weight.detach(), "half": weight.T.bfloat16()}
    emery.save(state, tmp_path / "ours")
    read = theirs.load_file(tmp_path / "ours")
    assert read["half"].dtype == torch.bfloat16
    theirs.save_file(read, tmp_path / "theirs")
    for copy in (read, emery.load(tmp_path / "theirs", map_location="cpu")):
        assert {k: v.tolist() for k, v in copy.items()} == {k: v.tolist() for k, v in state.items()}


@pytest.mark.parametrize("zipped", [True, False])
def test_pytorch_files_get_advice(torch, tmp_path, zipped):
    torch.save({"a": torch.ones(1)}, tmp_path / "a.pt", _use_new_zipfile_serialization=zipped)
    with pytest.raises(ValueError, match=r"a\.pt looks like a file from torch\.save.*save_file"):
        emery.load(tmp_path / "a.pt")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def fill_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    emery.save(1, tmp_path / "file")
    monkeypatch.setattr(os, "fsync", fill_disk)
    with pytest.raises(OSError, match=r"No space.*file'"):
        emery.save(2, tmp_path / "file")
    assert emery.load(tmp_path / "file") == 1
    assert os.listdir(tmp_path) == ["file"]


def test_permissions_and_links(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    original = os.umask(0o027)
    try:
        emery.save(1, file)
    finally:
        os.umask(original)
    link.symlink_to(file)
    emery.save(2, link)
    assert (emery.load(file), file.stat().st_mode & 0o777) == (2, 0o640)


def test_wrong_arguments():
    with pytest.raises(TypeError, match="needs a path or a binary file"):
        emery.save("path", {"swapped": 1})
    with pytest.raises(RuntimeError, match="CPU only"):
        loads(dumps(1), map_location="cuda")


def test_every_truncation_is_reported():
    content = dumps({"weight": emery.ones(3)})
    for length in range(len(content)):
        with pytest.raises(ValueError, match="is truncated"):
            loads(content[:length])


def test_random_damage_is_harmless_or_reported():
    content = dumps([KMeans(2).fit(POINTS), emery.ones(2), np.array(["a"]), np.int8(1), {1: b"a"}])
    rng, refused = random.Random(0), 0
    for _ in range(1000):
        damaged = bytearray(content)
        damaged[rng.randrange(len(content))] = rng.choice(b'019[],"aO\xff')
        try:
            loads(damaged)
        except ValueError as error:
            refused += str(error).startswith("load: the file")
    assert refused > 700


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,age\nAda,36\n", "neither an Emery nor a safetensors file"),
        ((2**60).to_bytes(8, "little") + b"{}", "truncated or damaged"),
        (with_structure(1, version="2"), "format version 2.*upgrade"),
        (with_structure(["tensor", "gone", False]), "lacks 'gone'"),
        (with_structure(["teapot"]), "unknown kind 'teapot'"),
        (with_structure(["estimator", "os.system", ["dict"], ["dict"]]), "does not load"),
        (with_structure(["estimator", "cluster.KMeans", ["dict"], ["dict", ["fit", 1]]]), "fields"),
        (with_structure(["scalar", "O", "ff" * 8]), "never saved"),
        (with_structure(["scalar", "<U1", "ff" * 4]), "not a character"),
        (with_structure(["object_array", "O", [2**40], []]), "damaged"),
        (with_structure(["raw_array", "<U1", [2**40], "a"], a=np.zeros(4, np.uint8)), "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_lying_files(content, cause):
    with pytest.raises(ValueError, match=cause):
        loads(content)
