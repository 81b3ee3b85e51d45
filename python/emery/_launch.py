"""What `mpiexec` tells a process about its place in a job, read without loading MPI."""

import os
from typing import NamedTuple

# The fields of a Place, from Open MPI, and from MPICH and its descendants.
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
    place = inherited_place()
    is_own = place and (place.size == 1 or os.environ.get(_OWNER) == str(os.getpid()))
    return place if is_own else None


def claim_rank() -> None:
    """Tell children that the rank is taken. A job of one may be a script that starts a larger."""
    if (place := inherited_place()) and place.size > 1:
        os.environ.setdefault(_OWNER, str(os.getpid()))
