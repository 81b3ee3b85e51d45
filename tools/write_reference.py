"""Writes docs/reference/ from the docstrings: python tools/write_reference.py"""

import ast
import importlib
import inspect
import pkgutil
import re
from collections import defaultdict
from enum import Enum
from itertools import groupby
from pathlib import Path

import emery

TARGET = Path(__file__).parents[1] / "docs" / "reference"

INTRODUCTION = """\
# API reference

`python tools/write_reference.py` writes these pages from the docstrings. A name that PyTorch,
torchvision or scikit-learn also has means what it does there, apart from the differences in
[the porting page](../porting.md) and [the estimators' page](../estimators.md).

| Module | Subject |
|---|---|
"""
# Modules without `__all__` that are more than another path to their package's names.
ALSO_PUBLIC = {"emery.nn.init", "emery.utils.checkpoint", "emery.utils.hooks"}


class Source(str):
    """Shows itself without quotes."""

    __repr__ = str.__str__


def public_modules():
    """Packages come before their modules, so that a name is listed under its shortest path."""
    yield emery
    for found in pkgutil.walk_packages(emery.__path__, "emery."):
        if "._" not in found.name:
            module = importlib.import_module(found.name)
            if found.ispkg or found.name in ALSO_PUBLIC or hasattr(module, "__all__"):
                yield module


def public_members(module):
    names = getattr(module, "__all__", None) or [name for name in dir(module) if name[0] != "_"]
    for name in sorted(names, key=lambda name: (name.lower(), name)):
        member = getattr(module, name)
        home = getattr(member, "__module__", None) or ""
        is_imported = module.__name__ in ALSO_PUBLIC and home != module.__name__
        if callable(member) and home.startswith("emery") and not is_imported:
            yield name, member


def is_native(member):
    return type(member).__name__ in ("Op", "builtin_function_or_method", "instancemethod")


def parameters(member, skip=0):
    """The signature without its annotations, or its first `skip` parameters."""
    if is_native(member):
        line = member.__doc__.partition("\n")[0]
        inside = re.sub(r"<(\w+\.\w+): \d+>", r"\1", line[line.index("(") : line.rindex(" -> ")])
        arguments = ast.parse(f"def f{inside}: ...").body[0].args
        for node in ast.walk(arguments):
            if isinstance(node, ast.arg):
                node.annotation = None
        del (arguments.posonlyargs or arguments.args)[:skip]
        return f"({ast.unparse(arguments)})"
    try:
        signature = inspect.signature(member)
    except ValueError:  # Exceptions and native classes.
        return ""
    plain = [
        parameter.replace(annotation=parameter.empty, default=shown_default(parameter))
        for parameter in list(signature.parameters.values())[skip:]
    ]
    return str(inspect.Signature(plain))


def shown_default(parameter):
    value = parameter.default
    if value is parameter.empty:
        return value
    if callable(value):
        return Source(getattr(value, "__name__", "..."))
    if not repr(value).startswith("<"):
        return value
    return Source(value if isinstance(value, Enum) else "...")


def escaped(prose):
    return re.sub(r"`[^`]*`|([*<])", lambda found: "\\" * bool(found[1]) + found[0], prose)


def as_markdown(paragraph):
    if paragraph.startswith("    "):
        return paragraph
    if not re.match(r"\w+:\n    ", paragraph):
        return escaped(paragraph)
    # A section such as "Args:", whose entries become a list.
    entries = re.sub(r"\n {8,}", " ", escaped(paragraph)).replace("\n", "\n\n", 1)
    return re.sub(r"^    ([\w, ]+):", r"- `\1`:", entries, flags=re.MULTILINE)


def description(member):
    text = inspect.getdoc(member) or ""
    if is_native(member):
        text = text.partition("\n")[2].strip()
    blocks = []
    paragraphs = filter(None, text.split("\n\n"))
    for is_example, group in groupby(paragraphs, lambda text: text.lstrip().startswith(">>>")):
        if is_example:
            blocks.append("```pycon\n" + "\n".join(group) + "\n```")
        else:
            blocks += map(as_markdown, group)
    return blocks


def summary(member):
    return " ".join(description(member)[0].split()) if description(member) else ""


def describe_attribute(owner, name):
    value = inspect.getattr_static(owner, name)
    if isinstance(value, property):
        heading, text = name, summary(value.fget)
    elif callable(member := getattr(owner, name)) and not inspect.isclass(member):
        takes_self = not isinstance(value, staticmethod | classmethod)
        heading, text = name + parameters(member, takes_self), summary(member)
    else:
        return None
    return f"- `{heading}`: {text}" if text else f"- `{heading}`"


def describe_class(cls, public):
    """What a public base class supplies is listed there, not here."""
    bases = [base for base in cls.__mro__[1:] if id(base) in public]
    inherited = {ancestor for base in bases for ancestor in base.__mro__}
    own = [c for c in cls.__mro__ if c not in inherited and c.__module__.startswith("emery")]
    names = sorted({name for owner in own for name in vars(owner) if name[0] != "_"})
    blocks = []
    if cls is emery.Tensor:
        functions = [name for name in names if callable(vars(emery).get(name.rstrip("_")))]
        functions = [name for name in functions if hasattr(cls, name.rstrip("_"))]
        functions = [name for name in functions if not inspect.isclass(vars(emery).get(name))]
        blocks.append("These are also methods: " + ", ".join(f"`{n}`" for n in functions) + ".")
        names = [name for name in names if name not in functions]
    nearest = [b for b in bases if not any(b in other.__mro__[1:] for other in bases)]
    if nearest:
        blocks.append("Derives from " + ", ".join(f"`{base.__name__}`" for base in nearest) + ".")
    lines = filter(None, (describe_attribute(cls, name) for name in names))
    return [*blocks, "\n".join(lines)]


def reference_pages():
    listed, sections = set(), {}
    for module in public_modules():
        members = [item for item in public_members(module) if (item[0], id(item[1])) not in listed]
        listed.update((name, id(member)) for name, member in members)
        if members:
            sections[module] = members
    public = {identity for _, identity in listed}

    pages = defaultdict(list)
    index = []
    for module, members in sections.items():
        page = ".".join(module.__name__.split(".")[:2])
        if not pages[page]:
            package = importlib.import_module(page)
            pages[page] += [f"# {page}", *description(package)]
            index.append(f"| [{page}]({page}.md) | {summary(package)} |\n")
        if module.__name__ != page:
            pages[page] += [f"## {module.__name__}", *description(module)]
        for name, member in members:
            pages[page] += [f"### {name}", f"`{name}{parameters(member)}`", *description(member)]
            if inspect.isclass(member):
                pages[page] += describe_class(member, public)
    texts = {f"{page}.md": "\n\n".join(filter(None, text)) + "\n" for page, text in pages.items()}
    return texts | {"README.md": INTRODUCTION + "".join(index)}


if __name__ == "__main__":
    TARGET.mkdir(exist_ok=True)
    for stale in TARGET.glob("*.md"):
        stale.unlink()
    for name, text in reference_pages().items():
        (TARGET / name).write_text(text, encoding="utf-8")
