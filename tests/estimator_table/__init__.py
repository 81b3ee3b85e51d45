"""How the contract test builds each estimator. Every file here has a dict `CASES`."""

import importlib
import pkgutil
from dataclasses import dataclass, field


@dataclass
class Case:
    """An estimator without a case is built with its defaults, and is exempt from nothing."""

    # The constructor's arguments: those that it requires, and those that make it quick.
    settings: dict = field(default_factory=dict)
    # From the name of a check of scikit-learn's, or of a test of the contract, to the reason.
    exempt: dict = field(default_factory=dict)


def all_cases():
    files = [
        importlib.import_module(f"{__name__}.{m.name}") for m in pkgutil.iter_modules(__path__)
    ]
    return {kind: case for file in files for kind, case in file.CASES.items()}
