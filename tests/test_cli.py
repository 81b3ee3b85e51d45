import json
import os
import signal
import subprocess
import sys

import pytest

import emery
from emery.cli import main
from tests.idx_files import striped_images, write_set

COMMAND = [sys.executable, "-m", "emery"]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs the command in a folder that holds the IDX folders `stripes` and `unlabelled`."""
    monkeypatch.chdir(tmp_path)
    for name in ("stripes", "unlabelled"):
        os.mkdir(name)
    write_set(tmp_path / "stripes", "train", *striped_images(60))
    write_set(tmp_path / "stripes", "t10k", *striped_images(12, seed=1))
    write_set(tmp_path / "unlabelled", "new", striped_images(4, seed=2)[0])
    return lambda line: (main(line.split()), *capsys.readouterr())


@pytest.mark.parametrize("model", ["mlp", "cnn"])
def test_train_then_predict(run, model):
    status, out, err = run(f"train stripes --model {model} --epochs 9 --json -o model")
    report = json.loads(out)
    assert (status, report["task"], report["model"]) == (0, "classification", model)
    assert report["baseline"]["accuracy"] == pytest.approx(1 / 3)
    assert [report[part]["accuracy"] for part in ("train", "validation", "test")] == [1, 1, 1]
    assert len(err.splitlines()) == 9
    assert json.loads(run("predict model stripes --json")[1])["scores"] == report["test"]
    for data in ("unlabelled", "unlabelled/new-images-idx3-ubyte"):
        assert run(f"predict model {data}") == (0, "1\n3\n5\n1\n", "")


def test_the_plain_report_and_named_classes(run):
    rows = [line.split()[0] for line in run("train iris -o model")[1].splitlines()[3:7]]
    assert rows == ["train", "validation", "test", "baseline"]
    _, out, err = run("predict model iris")
    assert out.splitlines()[::149] == ["setosa", "virginica"]
    assert err.startswith("accuracy 0.9")


def test_info_and_version(run):
    assert run("--version") == (0, f"emery {emery.__version__}\n", "")
    assert emery._core.active_isa() in run("info")[1]
    assert json.loads(run("info --json")[1])["threads"] == emery.get_num_threads()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("train iris --epochs 0", "--epochs: must be an integer from 1"),
        ("train iris --seed x", "--seed"),
        ("train iris --model cnn", "needs images"),
        ("train digit", "'digit' does not exist"),
        ("train .", "no IDX files"),
        ("train unlabelled", "no labels"),
        ("train iris -o missing/model", "'missing/model': No such file"),
        ("train iris -o stripes", "Is a directory"),
        ("train stripes -o stripes/t10k-labels-idx1-ubyte", "one of the data's files"),
        ("predict missing iris", "'missing': No such file"),
        ("predict stripes/train-images-idx3-ubyte iris", "neither an Emery"),
        ("predict weights iris", "a model saved by emery train"),
        ("predict model digits", "shape (4,), but these have shape (1, 8, 8)"),
    ],
)
def test_bad_input_gives_one_line_before_any_training(run, line, cause):
    emery.save({"weight": emery.ones(1)}, "weights")
    emery.modelling.train("iris", epochs=1, output="model")
    status, out, err = run(line)
    assert status != 0 and out == ""
    assert err.startswith("emery: ") and err.count("\n") == 1 and cause in err


def test_ctrl_c(tmp_path):
    line = [*COMMAND, "train", "iris", "--epochs", "1000000", "-o", tmp_path / "model"]
    # A job in the background would pass on that it ignores the signal.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        signal.signal(signal.SIGINT, inherited)
        process.stderr.readline()
        process.send_signal(signal.SIGINT)
        err = process.stderr.read()
    assert process.returncode == -signal.SIGINT and os.listdir(tmp_path) == []
    assert err.endswith("emery: interrupted\n") and "Traceback" not in err


def test_ctrl_c_during_the_import():
    code = """
import os, signal, sys, _emery_launcher
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(
    lambda event, what: event == "import" and what[0] == "numpy" and os.kill(os.getpid(), 2)
)
_emery_launcher.run()
"""
    result = subprocess.run([sys.executable, "-c", code], capture_output=True)
    assert (result.returncode, result.stderr) == (-signal.SIGINT, b"")


@pytest.mark.parametrize("redirection", ["2>&-", "2</dev/null"])
def test_results_do_not_depend_on_standard_error(run, redirection):
    def shell(line):
        words = ["sh", "-c", f'exec "$@" {line} {redirection}', "sh", *COMMAND]
        result = subprocess.run(words, stdout=subprocess.PIPE, text=True, env=environment)
        return result.returncode, result.stdout

    environment = {**os.environ, "PYTHONPATH": os.path.dirname(emery.__path__[0])}
    for line in ("train iris --epochs 2 -o model", "predict model iris", "train nothing"):
        assert shell(line) == run(line)[:2]


def test_a_closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*COMMAND, "info"], stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert result.returncode == 141
    assert result.stderr == "emery: the output was closed before its end\n"
