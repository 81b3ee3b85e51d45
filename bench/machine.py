"""The machine and libraries that the figures belong to."""

import json
import os
import platform
import re
import subprocess
from collections.abc import Collection, Mapping
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from bench.workload import LIBRARIES

NATIVE = Path(__file__).parents[1] / "build" / "emery_bench"


def is_installed(library: str) -> bool:
    return find_spec(library) is not None


# Installed peers come with their bytecode; without it a checkout would be compiled at each start.
_HINDRANCES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")


def count_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def use_default_settings() -> None:
    """Removes what would hold a library back. Workers inherit the environment."""
    for name in list(os.environ):
        if name.endswith("_NUM_THREADS") or name in _HINDRANCES:
            del os.environ[name]


class Machine:
    """Measures through `emery_bench`; without it the peak is unknown."""

    def __init__(self, native: Path = NATIVE) -> None:
        self._native = native if native.is_file() else None
        self.isa: str = import_module("emery._core").active_isa()

    def fma_peak(self, environment: Mapping[str, str]) -> float:
        """Float32 operations a second at this moment, or 0 if unknown."""
        return float(self._probe(environment).get("float32_gflops", 0)) * 1e9

    def describe(self, libraries: Collection[str]) -> str:
        """The hardware, and the versions of Python, Emery, NumPy and these."""
        named = {key: LIBRARIES[key] for key in LIBRARIES if key in {"emery", "numpy", *libraries}}
        distributions = metadata.packages_distributions()
        versions = [
            f"{label} {metadata.version(distributions[library][0])}"
            if library != "emery"
            else f"{label} {import_module(library).__version__}"
            for library, label in named.items()
            if is_installed(library)
        ]
        hardware = f"{_processor()}, {self.isa}, {count_cpus()} threads"
        text = f"{hardware}. Python {platform.python_version()}, {', '.join(versions)}."
        absent = [label for library, label in named.items() if not is_installed(library)]
        return f"{text} Not installed: {', '.join(absent)}." if absent else text

    def _probe(self, environment: Mapping[str, str]) -> dict[str, str]:
        if self._native is None:
            return {}
        command = [str(self._native.absolute()), "--peaks", "--json"]
        return dict(json.loads(subprocess.check_output(command, env={**os.environ, **environment})))


def _processor() -> str:
    path = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"(?m)^(.+?)\s*: (.+)$", path.read_text() if path.exists() else ""))
    if "model name" not in fields or "cpu family" not in fields:
        return platform.processor() or platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
