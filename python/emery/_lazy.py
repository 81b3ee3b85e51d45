"""Imports a package's submodules on first use, which keeps `import emery` quick."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any


def lazy_attributes(
    package: str, **homes: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """A package's `__getattr__` and `__dir__`: its submodules, and names from their `homes`."""

    def get(name: str) -> Any:
        if name in homes:
            value = getattr(importlib.import_module(homes[name]), name)
            setattr(sys.modules[package], name, value)
            return value
        if (
            name.isidentifier()
            and not name.startswith("_")
            and importlib.util.find_spec(f"{package}.{name}")
        ):
            return importlib.import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    def names() -> list[str]:
        import pkgutil

        module = sys.modules[package]
        return sorted(
            {*vars(module), *homes, *(sub.name for sub in pkgutil.iter_modules(module.__path__))}
        )

    return get, names


def import_optional(package: str, purpose: str, distribution: str = "") -> Any:
    """Import a package that Emery does not require, or say how to install it."""
    try:
        return importlib.import_module(package)
    except ImportError as error:
        name = distribution or package
        raise ImportError(f"{purpose} needs {name}; pip install {name}") from error
