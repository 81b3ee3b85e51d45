"""Writes python/emery/_core.pyi from the built extension: python tools/write_stubs.py

Native ops carry their annotated signatures, pybind11 puts its own in docstrings, and the methods
that Python adds to Tensor have theirs in the source.
"""

import inspect
import re
import subprocess
import sys
from pathlib import Path

from emery import _core

TARGET = Path(__file__).parents[1] / "python" / "emery" / "_core.pyi"

HEADER = """\
# Written by tools/write_stubs.py.
# mypy: disable-error-code="override, misc, type-arg"
import builtins
import collections.abc
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, final

import numpy
import numpy.typing
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from emery import _types
from emery._ops.reductions import ValuesAndIndices
from emery._ops.statistics import MinAndMax
from emery._types import Ints, Size
from emery.utils.hooks import RemovableHandle

@typing.type_check_only
class _Pybind11Type(type): ...
"""

# Tensor has methods with these names, which would hide the types.
QUALIFIED = dict.fromkeys(("bool", "int", "float", "type"), "builtins") | {
    "dtype": "_types",
    "device": "_types",
}
SKIPPED = {
    "__doc__",
    "__module__",
    "__dict__",
    "__weakref__",
    "__getstate__",
    "__setstate__",
    "__slotnames__",
    "__annotations__",
}


def qualify(signature):
    """Rewrites the names that stand in annotations: those not followed by `:` or `=`."""
    pattern = rf"(?<![\w.])({'|'.join(QUALIFIED)})\b(?![:=(.])"
    signature = signature.replace("emery._core.", "").replace(": object", ": Any")
    return re.sub(pattern, lambda found: f"{QUALIFIED[found[1]]}.{found[1]}", signature)


def signature_of(function):
    if inspect.isfunction(function):
        annotations = re.compile(r"(: |-> )'([^']*)'")
        return annotations.sub(r"\1\2", str(inspect.signature(function)))
    first_line = function.__doc__.partition("\n")[0]
    return first_line[first_line.index("(") :]


def overloads_of(function):
    """pybind11 numbers the signatures of an overloaded function in its docstring."""
    return re.findall(r"^\d+\. \w+(\(.*)$", function.__doc__ or "", re.MULTILINE)


def declare_method(name, function):
    signature = signature_of(function)
    if name == "__new__":
        signature = re.sub(r"cls: [^,]*", "cls", signature).replace("-> Tensor", "-> Self")
        return f"def __new__{qualify(signature)}: ..."
    signature = re.sub(r"^(\(\w+): [^,)]*", r"\1", signature)
    if name in ("__eq__", "__ne__"):
        signature = signature.replace("Tensor | float", "Any")
    return f"def {name}{qualify(signature)}: ..."


def declare_member(name, value):
    if isinstance(value, property):
        lines = ["@property", declare_method(name, value.fget)]
        if value.fset:
            kind = lines[1].partition(" -> ")[2].removesuffix(": ...")
            lines += [f"@{name}.setter", f"def {name}(self, value: {kind}) -> None: ..."]
        return lines
    if name == "__init__" and inspect.ismethoddescriptor(value) and "help(" in value.__doc__:
        # Only native code makes this class's instances.
        return ["def __init__(self, *args: Any, **kwargs: Any) -> None: ..."]
    if callable(value):
        return [declare_method(name, value)]
    return [qualify(f"{name}: {type(value).__name__}")]


def declare(name, value):
    if inspect.isclass(value):
        members = sorted(
            item
            for item in vars(value).items()
            if item[0] not in SKIPPED and not item[0].startswith("_pybind11")
        )
        body = [line for member in members for line in declare_member(*member)]
        metaclass = "" if type(value) is type else "(metaclass=_Pybind11Type)"
        marker = {"Tensor": ["@disjoint_base"], "Node": ["@final"]}.get(name, [])
        return "\n".join([*marker, f"class {name}{metaclass}:", *(f"    {line}" for line in body)])
    if callable(value) and overloads_of(value):
        return "\n".join(
            f"@typing.overload\ndef {name}{qualify(one)}: ..." for one in overloads_of(value)
        )
    if callable(value):
        return f"def {name}{qualify(signature_of(value))}: ..."
    return f"{name}: {type(value).__name__}"


def stub_text():
    names = sorted(name for name in vars(_core) if not name.startswith("__"))
    text = "\n".join(
        [
            HEADER,
            f"__all__ = {sorted(_core.__all__)}",
            *(declare(name, getattr(_core, name)) for name in names),
        ]
    )
    for command in (["check", "--fix-only", "--select=F401,I,RUF022"], ["format"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--quiet", f"--stdin-filename={TARGET}"]
        text = subprocess.run(
            ruff, input=text, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
    return text


if __name__ == "__main__":
    TARGET.write_text(stub_text())
