import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from PIL import Image

import emery
from emery.cli import main
from emery.modelling import FolderModel, _folders, _listing, _media, predict, train

CLASSES = ("high", "low")
FILES = 15


def write_image(stem, high, random):
    """A bright upper or lower half, in one of several sizes, modes and formats."""
    height, width = random.integers(10, 20, 2)
    pixels = random.integers(0, 90, (height, width, 3), np.uint8)
    pixels[(np.arange(height) < height / 2) == high] += 150
    formats = [("RGB", ".JPG"), ("L", ".bmp"), ("RGBA", ".png"), ("P", ".gif"), ("CMYK", ".tif")]
    mode, suffix = formats[random.integers(len(formats))]
    Image.fromarray(pixels).convert(mode).save(stem.with_suffix(suffix))


def write_recording(stem, high, random):
    rate, channels = random.choice([11025, 16000, 44100]), random.integers(1, 3)
    times = np.arange(int(rate * random.uniform(0.05, 1))) / rate
    tone = np.sin(2 * np.pi * (2000 if high else 300) * times) * random.uniform(0.01, 0.9)
    soundfile.write(stem.with_suffix(".wav"), np.tile(tone[:, None], channels), rate)


def write_text(stem, high, random):
    words = [*random.choice(["the", "a", "café", "is", "near", "our"], 8), "sky" if high else "sea"]
    stem.with_suffix(".txt").write_text("\r\n".join(words), random.choice(["utf-8", "utf-8-sig"]))


WRITERS = {"images": write_image, "recordings": write_recording, "texts": write_text}


@pytest.fixture(autouse=True)
def inside_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make_folder(kind, root="data", files=FILES, seed=0):
    random = np.random.default_rng(seed)
    for name in CLASSES:
        Path(root, name).mkdir(parents=True, exist_ok=True)
        for number in range(files):
            WRITERS[kind](Path(root, name, f"{number:02}"), name == "high", random)
    return sorted(map(str, Path(root).glob("*/*")))


@pytest.mark.parametrize("kind", WRITERS)
def test_a_saved_model_labels_new_files_and_reproduces_the_report(kind, capsys):
    paths, new = make_folder(kind), make_folder(kind, "new", files=3, seed=1)
    options = {} if kind == "texts" else {"epochs": 12}
    report, model = train("data", output="model", **options)
    assert (report.classes, report.test["accuracy"]) == (list(CLASSES), 1)
    for copy in emery.load("model"), pickle.loads(pickle.dumps(model)):
        again = copy.predict_proba([paths[row] for row in report.test_rows])
        np.testing.assert_array_equal(again, report.outcomes.probabilities)

    assert main(["predict", "model", "new", "-o", "out.csv"]) == 0
    assert "accuracy 1.0000" in capsys.readouterr().err
    table = pd.read_csv("out.csv")
    assert list(table) == ["file", "prediction", "probability_high", "probability_low"]
    assert (table.file.tolist(), table.prediction.tolist()) == (new, ["high"] * 3 + ["low"] * 3)
    for source, count in (new[-1], 1), ("new/low", 3):
        table, scores = predict("model", source)
        assert (table.prediction.tolist(), scores) == (["low"] * count, None)


def test_decisions_and_skipped_files_are_printed(capsys):
    make_folder("images")
    for name in ("data/README.txt", "data/low/notes.txt", "data/low/.DS_Store"):
        Path(name).write_text("words")
    os.mkdir("data/void")
    assert main(["train", "data", "--epochs", "1", "--json"]) == 0
    found, *skipped, size = json.loads(capsys.readouterr().out)["notes"]
    assert found == "Found 30 images; the classes have 15 each."
    names = [note.rpartition(": ")[2] for note in skipped]
    assert names == ["data/low/notes.txt", "data/README.txt", "void"]
    assert "pixels, in colour" in size


@pytest.mark.parametrize("kind", ["images", "texts"])
def test_identical_files_stay_on_one_side(kind):
    originals = make_folder(kind, files=6)
    for path in map(Path, originals):
        shutil.copy(path, path.with_stem(f"{path.stem}_copy"))
    paths = _listing.list_classes("data").paths
    for seed in range(3):
        report, _ = train("data", seed=seed, **({"epochs": 1} if kind == "images" else {}))
        tested = {paths[row] for row in report.test_rows}
        assert len(tested) == 2 * len({path.replace("_copy", "") for path in tested}) > 0
        assert report.rows["validation"] % 2 == 0


@pytest.mark.parametrize(
    ("verdict", "kept", "expected"),
    [
        ("underfitting", 6, "overfitting"),
        ("underfitting", 30, "underfitting"),
        ("good fit", 6, "good fit"),
    ],
)
def test_a_network_that_peaked_early_is_not_told_to_train_longer(verdict, kept, expected):
    diagnosis = _folders._allow_for_early_stop({"verdict": verdict, "remedy": ""}, kept, 33)
    assert diagnosis["verdict"] == expected


def test_a_file_in_two_classes_is_pointed_out():
    shutil.copy(make_folder("texts")[0], "data/low/copy.txt")
    assert "classes: data/high/00.txt and data/low/copy.txt" in " ".join(train("data")[0].notes)


def test_large_grey_photographs_are_shrunk_and_turned_upright():
    upright = np.zeros((200, 100), np.uint8)
    upright[:100] = 255
    tags = Image.Exif()
    tags[0x0112] = 6  # To be turned a quarter clockwise.
    Image.fromarray(np.rot90(upright)).save("photo.jpg", exif=tags)
    assert _media.choose_image_shape(["photo.jpg"]) == (1, 64, 32)
    pixels = _media.read_image("photo.jpg", (1, 64, 32))
    assert pixels[0, :30].min() > 245
    assert pixels[0, 34:].max() < 10


def test_the_size_of_the_photographs_does_not_change_their_chosen_shape():
    for scales in [(1, 1, 1), (1, 7, 3), (16, 1, 2)]:
        paths = [f"{index}.jpg" for index in range(3)]
        for path, scale, height in zip(paths, scales, (64, 96, 112), strict=True):
            Image.new("RGB", (128 * scale, height * scale), "red").save(path)
        assert _media.choose_image_shape(paths) == (3, 48, 64)


def test_a_photograph_that_is_decoded_at_a_smaller_scale_looks_the_same():
    coarse = np.random.default_rng(0).integers(256, size=(30, 40, 3), dtype=np.uint8)
    Image.fromarray(coarse).resize((1600, 1200)).save("photo.jpg", quality=95, subsampling=0)
    expected = Image.open("photo.jpg").resize((32, 24), Image.Resampling.BILINEAR)
    found = _media.read_image("photo.jpg", (3, 24, 32)).transpose(1, 2, 0)
    np.testing.assert_allclose(found, np.asarray(expected, float), atol=4)


def test_a_recording_looks_alike_at_any_rate_and_loudness():
    for rate, loudness in (8000, 0.9), (44100, 0.05):
        times = np.arange(2 * rate) / rate
        sweep = loudness * np.sin(2 * np.pi * 700 * times**2) * np.hanning(len(times))
        soundfile.write(f"{rate}.wav", sweep, rate, "FLOAT")
    first, second = (_media.read_recording(f"{rate}.wav", 8000) for rate in (8000, 44100))
    np.testing.assert_allclose(first, second, atol=0.2)
    soundfile.write("silence.wav", np.zeros(1), 8000)
    np.testing.assert_allclose(_media.read_recording("silence.wav", 8000), 0, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "name", "cause"),
    [
        ("images", "bad.png", "is not a readable image"),
        ("recordings", "bad.wav", "is not a readable recording"),
        ("texts", "bad.txt", "is not utf-8-sig text .* --encoding"),
    ],
)
def test_a_corrupt_file_is_named(kind, name, cause):
    make_folder(kind, files=4)
    Path("data/low", name).write_bytes(b"\xff\x01 nonsense")
    with pytest.raises(ValueError, match=f"data/low/{name} {cause}"):
        train("data")


def test_the_encoding_is_saved():
    for path in map(Path, make_folder("texts")):
        path.write_text(path.read_text("utf-8-sig"), "utf-16")
    train("data", encoding="utf-16", output="model")
    assert predict("model", "data")[1]["accuracy"] == 1


def test_folders_that_cannot_be_trained_on():
    make_folder("images", "mixed", files=3)
    make_folder("texts", "mixed", files=3)
    for part in ("train", "test"):
        make_folder("texts", f"parts/{part}", files=1)
    make_folder("texts", "single", files=3)
    shutil.rmtree("single/low")
    for root, cause in [
        ("mixed", r"mixes images \(6, .* and texts \(6, "),
        ("parts", "parts of a split; train on parts/train"),
        ("single", "at least two classes.* only 'high'"),
        ("single/high", "a subfolder for each class"),
        ("parts/train", "at least 5 different"),
    ]:
        with pytest.raises((ValueError, FileNotFoundError), match=cause):
            train(root)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FILE_BYTES", "MAX_TEXT_BYTES"])
def test_limits(limit, monkeypatch):
    make_folder("texts")
    monkeypatch.setattr(_listing, limit, 20)
    with pytest.raises(ValueError, match="the limit is 20 "):
        train("data")


def test_misuse():
    first, *_ = make_folder("texts")
    image, *_ = make_folder("images", "pictures", files=1)
    _, model = train("data", output="model")
    for call, cause in [
        (lambda: train("data", output=first), "one of the data's files"),
        (lambda: predict("model", "data", output=first), "one of the data's files"),
        (lambda: train("data", target="x", epochs=1), "texts takes no epochs or target"),
        (lambda: train("data", "cnn"), "model for texts"),
        (lambda: predict("model", "data", sheet="x"), "only a table takes sheet"),
        (lambda: predict("model", "pictures"), "takes texts .* none in pictures"),
        (lambda: predict("model", image), "takes texts"),
        (lambda: model.predict(first), "a list of one or more paths"),
        (lambda: FolderModel("images", model.classifier), "need a Predictor"),
    ]:
        with pytest.raises(ValueError, match=cause):
            call()
