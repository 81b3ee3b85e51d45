"""What a rank owes its job: torchrun's variables, a prompt end if it fails, and no files left."""

import atexit
import contextlib
import os
import re
import signal
import sys
from pathlib import Path

from emery._launch import Place, own_place

_TORCHRUN_VARIABLES = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"


def enlist() -> None:
    """For a program that imports `distributed`. Others under mpiexec may be independent jobs."""
    if place := own_place():
        export_variables(place)
        if place.size > 1:
            atexit.register(kill_job_on_failure)


def export_variables(place: Place) -> list[str]:
    """Set those that programs written for torchrun read, and return the names that are new."""
    pairs = zip(_TORCHRUN_VARIABLES, place, strict=True)
    missing = {name: str(value) for name, value in pairs if name not in os.environ}
    os.environ.update(missing)
    return list(missing)


def is_failing() -> bool:
    """Whether the interpreter is exiting because of an exception."""
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def unlink_shared_memory() -> None:
    """MPICH removes its files only at a clean exit. Once every rank maps them they need no name."""
    with contextlib.suppress(OSError):
        mapped = Path("/proc/self/maps").read_bytes()
        for path in re.findall(rb" (/dev/shm/mpich_shm_\w+)$", mapped, re.MULTILINE):
            os.unlink(path)


def kill_job_on_failure() -> None:
    """MPICH ignores the exit status of a rank that has not started MPI, but never a signal."""
    if is_failing() and own_place():
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        os.kill(os.getpid(), signal.SIGKILL)
