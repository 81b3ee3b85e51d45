"""What a library costs before it does anything."""

import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from bench.workload import Arrays, Side, Trial, Workload


def importing(module: str, library: str, inputs: Arrays) -> Trial:
    program = (
        f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
    )
    return Trial(lambda seconds: float(subprocess.check_output([sys.executable, "-c", program])))


def on_disk(library: str, inputs: Arrays) -> Trial:
    spec = find_spec(library)
    assert spec and spec.origin
    files = Path(spec.origin).parent.rglob("*")
    size = sum(path.stat().st_size for path in files if path.is_file())
    return Trial(lambda seconds: size)


def import_time(module: str, peer: str) -> Workload:
    return Workload(
        f"import-{module}",
        "footprint",
        f"`import {module}`",
        "0.5x",
        [Side(name.split(".")[0], partial(importing, name)) for name in (module, "numpy", peer)],
        reports_memory=False,
    )


WORKLOADS = [
    import_time("emery", "torch"),
    import_time("emery.nn", "torch.nn"),
    import_time("emery.cluster", "sklearn.cluster"),
    Workload(
        "size",
        "footprint",
        "Size of the package's folder",
        "under 20 MB",
        [Side(library, on_disk) for library in ("emery", "torch", "sklearn")],
        unit="bytes",
        reports_memory=False,
    ),
]
