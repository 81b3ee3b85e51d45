"""One row for each op. The rows drive tests/test_ops.py and the per-op benchmark."""

import importlib
import pkgutil

ROWS = [
    row
    for module in pkgutil.iter_modules(__path__)
    for row in getattr(importlib.import_module(f"{__name__}.{module.name}"), "ROWS", [])
]
