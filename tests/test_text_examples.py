"""The text examples, run as a user runs them, on a terminal that shows only ASCII."""

import io
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(monkeypatch):
    def run(name, *arguments):
        screen = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
        monkeypatch.setattr(sys, "stdout", screen)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return screen.buffer.getvalue().decode()

    return run


@pytest.mark.parametrize("script", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.name)
def test_every_scripts_own_words_are_ascii(script):
    assert script.read_bytes().isascii()


def test_the_users_letters_are_escaped(run, tmp_path):
    (tmp_path / "text").write_text("\xe9\xe8" * 400, "utf-8")
    assert "\\xe9" in run("shakespeare.py", tmp_path / "text", "--steps", 2)
    pairs = [f"go {n}\t\xe9t\xe9\n" for n in range(20)]
    (tmp_path / "pairs").write_text("".join(pairs).replace("go", "caf\xe9"), "utf-8")
    assert "caf\\xe9" in run("translate.py", tmp_path / "pairs", "--epochs", 2)


def test_spam_and_polarity(run, tmp_path):
    lines = [f"{kind}\t{kind} {n}\n" for n in range(30) for kind in ("ham", "spam")]
    (tmp_path / "sms").write_text("".join(lines))
    assert "1.000 +/- 0.000" in run("sms_spam.py", tmp_path / "sms")
    for label in ("neg", "pos"):
        (tmp_path / f"rt-polarity.{label}").write_text(f"so {label}\n" * 5)
    assert "1.000 +/- 0.000" in run("sentence_polarity.py", tmp_path)


@pytest.mark.parametrize(
    ("name", "arguments", "content"),
    [
        ("sms_spam.py", ["rt-polarity.neg"], b""),
        ("sms_spam.py", ["rt-polarity.neg"], b"ham\t\xa35"),
        ("sentence_polarity.py", ["."], b""),
        ("word_vectors.py", ["rt-polarity.neg", "."], b"cat,dog,7"),
    ],
)
def test_an_unusable_file_is_named(name, arguments, content, run, tmp_path, capsys):
    (tmp_path / "rt-polarity.neg").write_bytes(content)
    with pytest.raises(SystemExit):
        run(name, *(tmp_path / argument for argument in arguments))
    assert "rt-polarity.neg" in capsys.readouterr().err
