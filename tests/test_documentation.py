"""The stubs, the docstrings' examples and the manual's examples match the code."""

import doctest
import importlib
import pkgutil
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import emery

ROOT = Path(__file__).parents[1]
MODULES = [
    m.name
    for m in pkgutil.walk_packages(emery.__path__, "emery.")
    if not m.name.endswith("__main__")
]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text()
]


def test_stub_is_current():
    writer = runpy.run_path(str(ROOT / "tools" / "write_stubs.py"))
    assert writer["TARGET"].read_text() == writer["stub_text"](), "run python tools/write_stubs.py"


def test_reference_is_current():
    writer = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
    pages = {page.name: page.read_text("utf-8") for page in writer["TARGET"].glob("*.md")}
    assert pages == writer["reference_pages"](), "run python tools/write_reference.py"


def test_links_lead_to_files():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), ROOT / "docs/reference/README.md"]:
        prose = re.sub(r"`+[^`]*`+", "", page.read_text("utf-8"))
        for target in re.findall(r"\]\((?!http)([^)#]+)", prose):
            assert (page.parent / target).exists(), (page.name, target)


def test_stub_agrees_with_the_extension(tmp_path):
    command = [sys.executable, "-m", "mypy.stubtest", "--concise", "emery._core"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout


@pytest.mark.parametrize("owner", [emery, emery.Tensor, emery.linalg, emery.nn.functional])
def test_every_op_says_what_it_does(owner):
    def description(member):
        text = member.__doc__ or ""
        is_native = isinstance(member, type(emery.add))
        return text.partition("\n")[2] if is_native else text

    names = [name for name in getattr(owner, "__all__", dir(owner)) if not name.startswith("_")]
    members = {name: getattr(owner, name) for name in names}
    members = {name: getattr(member, "fget", member) for name, member in members.items()}
    assert [name for name, it in members.items() if callable(it) and not description(it)] == []


def test_docstring_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results = [
        doctest.testmod(importlib.import_module(name), extraglobs={"emery": emery, "np": np})
        for name in MODULES
    ]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_manual_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    assert blocks
    exec(compile("\n".join(blocks), page.name, "exec"), {"__name__": "__main__"})
