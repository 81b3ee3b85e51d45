"""Pillow, which is imported when the first image needs it."""

import functools
from typing import Any

from emery._lazy import import_optional


@functools.cache
def pillow() -> Any:
    """The module `PIL.Image`."""
    return import_optional("PIL.Image", "emery.vision", distribution="Pillow")
