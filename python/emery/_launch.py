"""What `mpiexec` tells a process about its place in a job, read without loading MPI."""

import atexit
import contextlib
import os
import sys
from typing import NamedTuple

TORCHRUN_VARIABLES = "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"
# The same four, from Open MPI, and from MPICH and its descendants.
_MPI_VARIABLES = (
    tuple(f"OMPI_COMM_WORLD_{name}" for name in ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"),
)
# A rank's children inherit its variables, but are no ranks, and would hang if they started MPI.
_OWNER = "EMERY_RANK_PID"


class Place(NamedTuple):
    rank: int = 0
    size: int = 1
    local_rank: int = 0
    local_size: int = 1


def inherited_place() -> Place | None:
    """That of this process, or of the rank that it descends from."""
    for names in _MPI_VARIABLES:
        values = [os.environ.get(name, "") for name in names]
        for known in (values, values[:2]):
            if all(value.isdecimal() for value in known):
                return Place(*map(int, known))
    return None


def own_place() -> Place | None:
    """None unless this very process is a rank."""
    return inherited_place() if os.environ.get(_OWNER) == str(os.getpid()) else None


def claim_rank() -> None:
    """Under mpiexec, set the variables that programs written for torchrun read as they start."""
    place = inherited_place()
    if place is None or os.environ.setdefault(_OWNER, str(os.getpid())) != str(os.getpid()):
        return
    for name, value in zip(TORCHRUN_VARIABLES, place, strict=True):
        os.environ.setdefault(name, str(value))
    if place.size > 1:
        atexit.register(_end_job_on_failure)


def is_failing() -> bool:
    """Whether the interpreter is exiting because of an exception."""
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def _end_job_on_failure() -> None:
    # MPICH ignores the exit status of a rank that has not started MPI, but never ignores a signal.
    if is_failing() and own_place():
        import signal

        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        os.kill(os.getpid(), signal.SIGKILL)
