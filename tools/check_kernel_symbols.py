"""Fails if a kernel built for a newer CPU defines a function that other code could link to.

    python tools/check_kernel_symbols.py BUILD_DIRECTORY

The linker keeps one copy of each inline function or template instance. If it keeps an AVX copy of
one that lies outside that instruction set's namespace, older CPUs crash.
"""

import subprocess
import sys
from pathlib import Path

# Clang's helper makes two calls and computes nothing.
HARMLESS = {"__clang_call_terminate"}


def shared_functions(build):
    for isa in ("avx2", "avx512"):
        objects = list(build.glob(f"**/kernels_{isa}.dir/**/*.o"))
        if not objects:
            sys.exit(f"{build} has no {isa} kernels")
        for path in objects:
            listing = subprocess.check_output(
                ["nm", "--demangle", "--defined-only", path], text=True
            )
            for _, kind, name in (line.split(maxsplit=2) for line in listing.splitlines()):
                if kind in "TW" and f"emery::{isa}::" not in name and name not in HARMLESS:
                    yield f"{path.name} ({isa}): {name}"


if __name__ == "__main__":
    sys.exit("\n".join(shared_functions(Path(sys.argv[1]))) or None)
