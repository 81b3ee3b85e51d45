"""One row for each estimator, transformer and metric, from the `ROWS` of the files here."""

import importlib
import pkgutil

ROWS = [
    row
    for module in pkgutil.iter_modules(__path__)
    for row in getattr(importlib.import_module(f"{__name__}.{module.name}"), "ROWS", [])
]
