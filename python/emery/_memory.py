"""Refuses arrays that cannot fit. Linux would grant them, and kill the process as they fill."""

import functools
import os

from emery._cgroups import read_limits


def check_fits(who: str, what: str, nbytes: int) -> None:
    """Raise MemoryError if `what`, such as "the 9 x 9 kernel matrix", exceeds all the memory."""
    if nbytes > (limit := memory_limit()):
        raise MemoryError(
            f"{who}: {what} would take {nbytes / 1e9:,.2f} GB, "
            f"but this process can have at most {limit / 1e9:,.2f} GB"
        )


@functools.cache
def memory_limit(root: str = "/") -> int:
    """The bytes of physical memory, or the fewer that a control group allows."""
    groups = read_limits(root, "memory", ["memory.limit_in_bytes"], ["memory.max"])
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(limits[0] for limits in groups)])
