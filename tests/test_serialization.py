import errno
import gzip
import io
import json
import math
import os
import pickle
import random
import tracemalloc
from collections import Counter, OrderedDict
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

import emery
from emery.cluster import KMeans
from emery.optim import lr_scheduler as lr
from emery.utils.data import DataLoader
from tests.helpers import dumps, loads, round_trip

POINTS = np.array([[0.0, 0], [0, 2], [9, 0], [9, 2]])


def with_structure(structure, version="1", **arrays):
    metadata = {"emery.version": version, "emery.structure": json.dumps(structure)}
    return safetensors.numpy.save(arrays, metadata)


def with_header(size, **entries):
    keys = "dtype", "shape", "data_offsets"
    text = json.dumps({name: dict(zip(keys, e, strict=False)) for name, e in entries.items()})
    return len(text).to_bytes(8, "little") + text.encode() + bytes(size)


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


@pytest.mark.parametrize("dtype", ["i1", "f2", "f8", "U1", "O"])
@pytest.mark.parametrize("fill", [None, 7])
def test_masked_arrays_keep_their_fill_value(dtype, fill):
    fill = "7" if fill and dtype == "U1" else fill
    array = np.ma.MaskedArray(np.arange(2).astype(dtype), [False, True], fill_value=fill)
    loaded = round_trip(array)
    assert (loaded.tolist(), loaded.fill_value) == (array.tolist(), array.fill_value)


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


def test_a_model_that_changed_after_its_fit_is_pickled(tmp_path):
    edited, folds = KMeans(2).fit(POINTS), emery.model_selection.KFold(2)
    edited.cluster_centers_, folds.note = np.zeros((2, 3)), "mine"
    reset = emery.mixture.GaussianMixture().fit(POINTS).set_params(n_components=2)
    for value in (edited, reset, folds):
        emery.save([value, value], tmp_path / "file")
        with pytest.raises(ValueError, match="weights_only=False"):
            emery.load(tmp_path / "file")
        loaded, again = emery.load(tmp_path / "file", weights_only=False)
        assert loaded is again
        np.testing.assert_equal(vars(loaded), vars(value))


def test_an_estimator_whose_fit_failed_is_saved_unfitted():
    failed = emery.preprocessing.OneHotEncoder(drop=[5, 5])
    with pytest.raises(ValueError, match="drop"):
        failed.fit(POINTS)
    loaded = round_trip(failed)
    assert loaded.drop == [5, 5] and not hasattr(loaded, "categories_")


def test_what_would_not_load_is_not_saved_over_an_older_file(tmp_path):
    vectors = emery.text.WordVectors(["a"], [[1]])
    vectors.vectors[0] = np.nan
    emery.save(1, tmp_path / "file")
    with pytest.raises(ValueError, match=r"best would not load again \(WordVectors"):
        emery.save({"best": vectors}, tmp_path / "file")
    assert emery.load(tmp_path / "file") == 1


def test_a_tensor_that_changes_while_it_is_saved_is_reported():
    weight = emery.zeros(3)

    class Meddling(io.BytesIO):
        def write(self, data):
            weight.add_(1)
            return super().write(data)

    with pytest.raises(RuntimeError, match="'weight' changed while it was being written"):
        emery.save({"weight": weight}, Meddling())


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [
        ("Adam", lambda o: lr.MultiStepLR(o, [1, 5])),
        ("AdamW", lambda o: lr.OneCycleLR(o, 0.1, 10)),
        ("SGD", lambda o: lr.OneCycleLR(o, 0.1, 10, anneal_strategy="linear")),
        ("RMSprop", lambda o: lr.LambdaLR(o, lambda epoch: 0.9**epoch)),
        ("Adagrad", lambda o: lr.CosineAnnealingWarmRestarts(o, 2, 2)),
        ("Adadelta", lambda o: lr.ReduceLROnPlateau(o, patience=1)),
        ("SGD", lambda o: lr.SequentialLR(o, [lr.LinearLR(o), lr.CosineAnnealingLR(o, 5)], [4])),
    ],
)
def test_training_resumes_from_a_checkpoint(kind, schedule):
    loader = DataLoader(emery.randn(8, 2), 4, shuffle=True)

    def begin():
        model = emery.models.MLP(2, 2, [8], dropout=0.5)
        optimizer = getattr(emery.optim, kind)(model.parameters())
        return model, optimizer, schedule(optimizer)

    def advance(model, optimizer, scheduler):
        for _ in range(3):
            for batch in loader:
                optimizer.zero_grad()
                model(batch).tanh().mean().backward()
                optimizer.step()
            scheduler.step(*[1.0] * isinstance(scheduler, lr.ReduceLROnPlateau))
        return [weight.tolist() for weight in model.parameters()]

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


def test_a_tensor_that_pickles_share_is_stored_once():
    model = emery.nn.Linear(100, 100)
    content = dumps([model, emery.optim.SGD(model.parameters())])
    assert len(content) < 1.1 * model.weight.nbytes
    model, sgd = loads(content, weights_only=False)
    assert sgd.param_groups[0]["params"][0] is model.weight


def test_no_second_copy_of_the_data_is_made(tmp_path):
    def peak(function, *arguments):
        tracemalloc.start()
        function(*arguments)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    weight = emery.ones(4 << 20)
    round_trip(weight[:1])
    assert peak(emery.save, weight, tmp_path / "file") < 0.1 * weight.nbytes
    assert peak(emery.load, tmp_path / "file") < 1.1 * weight.nbytes


def test_file_objects_of_every_kind(tmp_path):
    class Hesitant(io.BytesIO):
        def write(self, data):
            return super().write(data[:1000])

        def readinto(self, buffer):
            return super().readinto(buffer[:1000])

    weight, file = emery.randn(300, 301).bfloat16(), Hesitant()
    file.write(b"preamble")
    emery.save(weight, file)
    file.seek(len(b"preamble"))
    assert emery.equal(emery.load(file), weight)
    with gzip.open(tmp_path / "file", "wb") as packed:
        emery.save(weight, packed)
    with gzip.open(tmp_path / "file") as packed:
        assert emery.equal(emery.load(packed), weight)
    reader, writer = os.pipe()
    with open(writer, "wb") as pipe:
        emery.save(weight[0], pipe)
    with open(reader, "rb") as pipe:
        assert emery.equal(emery.load(pipe), weight[0])


def test_the_safetensors_package_agrees_on_every_dtype():
    names = "bool u1 i1 u2 i2 f2 u4 i4 f4 u8 i8 f8".split()
    arrays = {name: np.arange(15).astype(name).reshape(3, 5).T for name in names}
    arrays |= {"empty": np.zeros((0, 2)), "scalar é😀": np.array(1.5)}
    read = safetensors.numpy.load(dumps(arrays))
    for name, array in arrays.items():
        assert_array_equal(read[name], array, strict=True)
    signed = {name: array for name, array in read.items() if array.dtype.kind != "u"}
    for name, tensor in loads(safetensors.numpy.save(signed)).items():
        assert_array_equal(tensor.numpy(), arrays[name], strict=True)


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
    assert refused > 900


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"name,age\nAda,36\n", "neither an Emery nor a safetensors file"),
        ((2**60).to_bytes(8, "little") + b"{}", "truncated or damaged"),
        (with_header(4, a=("F32", [2**40], [0, 2**42])), "need exactly 4,398,046,511,104 bytes"),
        (with_header(5, a=("F32", [1], [0, 4])), "need exactly 4 bytes, but it has 5"),
        (with_header(4, a=("F32", [1], [0, 4]), b=("F32", [1], [0, 4])), "'b' starts at byte 0"),
        (with_header(4, a=("F32", [2], [0, 4])), "'a' lacks a dtype, shape and offsets that agree"),
        (with_header(4, a=("F32", [-1, -1], [0, 4])), "'a' lacks"),
        (with_header(4, a=("F32", [1])), "'a' lacks"),
        (with_header(0, a=("F32", [0, 2**70], [0, 0])), "damaged"),
        (with_header(8, a=("C64", [1], [0, 8])), "'a' has dtype C64, but Emery reads BOOL"),
        (with_structure(1, version="2"), "format version 2.*upgrade"),
        (with_structure(["tensor", "gone", False]), "lacks 'gone'"),
        (with_structure(["teapot"]), "unknown kind 'teapot'"),
        (with_structure(["estimator", "os.system", ["dict"], ["dict"]]), "does not load"),
        (with_structure(["estimator", "cluster.KMeans", ["dict"], ["dict", ["fit", 1]]]), "fields"),
        (with_structure(["estimator", "modelling.Predictor", ["dict"], ["dict"], "x"]), "damaged"),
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
