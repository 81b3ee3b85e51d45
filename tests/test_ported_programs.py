"""Whole training scripts learn under both libraries, with nothing changed but the name."""

import re
from pathlib import Path

import pytest

from tests.helpers import run_python

FOLDER = Path(__file__).parents[1] / "examples" / "porting"
# Each script ends by printing a score from 0 to 1. Without learning, none would reach 0.45.
PASS_MARKS = {"mlp": 0.95, "cnn": 0.9, "gan": 0.9, "lstm": 0.7, "gpt": 0.95, "policy_gradient": 0.9}


@pytest.mark.parametrize("library", ["emery", "torch"])
@pytest.mark.parametrize("script", sorted(path.stem for path in FOLDER.glob("*.py")))
def test_script_learns(script, library):
    pytest.importorskip(library)
    source = re.sub(r"\bemery\b", library, (FOLDER / f"{script}.py").read_text())
    # On a busy machine, PyTorch's threads can make a small script a hundred times slower.
    threads = {"OMP_NUM_THREADS": "1"} if library == "torch" else {}
    assert float(run_python(source, **threads).split()[-1]) >= PASS_MARKS[script]
