"""Collectives on flat arrays and on objects, through MPI, that fail rather than hang."""

from __future__ import annotations

import atexit
import faulthandler
import functools
import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import emery
from emery._launch import own_place
from emery._lazy import import_optional
from emery.distributed._job import is_failing, kill_job_on_failure, unlink_shared_memory
from emery.distributed._shared_sum import SharedSum

if TYPE_CHECKING:
    from numpy.typing import NDArray

T = TypeVar("T")

START_SECONDS, WAIT_SECONDS = 300.0, 1800.0
# Pieces of this size, and the scratch for them, stay in the cache. Their counts also fit the
# 32 bits that MPI before version 4 allows.
_PIECE_BYTES = 1 << 20
# Below this, the Python around a sum in shared memory costs more than it saves.
_LEAST_SHARED_BYTES = 128 << 10
_NOTICE_BYTES = 128
# A late rank is awaited busily for this long, and then in naps of a small share of the wait so far.
_SPIN_SECONDS, _NAP_SHARE, _LONGEST_NAP = 2e-3, 0.05, 0.02
_EXIT = "exit"


class ProcessGroup:
    """All the ranks of the job. There are no smaller groups."""

    def __init__(self, mpi: Any = None) -> None:
        self._mpi = mpi
        # A communicator of our own cannot be confused with the program's other use of MPI.
        self._comm = mpi and mpi.COMM_WORLD.Dup()
        self._rank: int = self._comm.rank if mpi else 0
        self._size: int = self._comm.size if mpi else 1
        self._notices = bytearray(_NOTICE_BYTES * self._size)
        self._is_broken = False
        self.timeout = WAIT_SECONDS

    def rank(self) -> int:
        return self._rank

    def size(self) -> int:
        return self._size

    def meet(self, purpose: str) -> None:
        """Wait for every rank, and raise unless all have come for the same purpose.

        Every exchange opens with this. MPI itself would hang or mix up data if a rank had left, or
        had called something else.
        """
        if self._size == 1:
            return
        if self._is_broken:
            raise RuntimeError("distributed: an earlier call failed, so the ranks are out of step")
        notice = purpose.encode()[:_NOTICE_BYTES].ljust(_NOTICE_BYTES)
        self._is_broken = True
        request = self._comm.Iallgather(notice, self._notices)
        if not request.Test():
            self._await(request, purpose)
        if self._notices != notice * self._size:
            calls = np.frombuffer(self._notices, f"S{_NOTICE_BYTES}").tolist()
            other = next(rank for rank, call in enumerate(calls) if call != notice)
            raise RuntimeError(
                f"distributed: all ranks must make the same calls, but rank {self._rank} reached "
                f"{purpose} and rank {other} reached "
                f"{calls[other].decode(errors='replace').strip()}"
            )
        self._is_broken = False

    def reduce_array(
        self,
        values: NDArray[Any],
        operation: str = "SUM",
        divisor: int = 1,
        source: NDArray[Any] | None = None,
    ) -> None:
        """Combine the ranks' flat `source`, by default `values`, into `values`."""
        for piece, given in zip(
            _pieces(values), _pieces(values if source is None else source), strict=True
        ):
            if operation == "SUM" and piece.nbytes >= _LEAST_SHARED_BYTES and self._shared_sum:
                self._shared_sum.add_up(given, piece, divisor)
                continue
            if self._size > 1:
                sent = self._mpi.IN_PLACE if np.may_share_memory(given, piece) else given
                self._comm.Allreduce(sent, piece, getattr(self._mpi, operation))
            else:
                piece[:] = given
            if divisor != 1:
                with np.errstate(all="ignore"):
                    piece /= divisor

    def broadcast_array(self, values: NDArray[Any], source: int) -> None:
        if self._size > 1:
            for piece in _pieces(values.view(np.uint8)):
                self._comm.Bcast(piece, source)

    def gather_objects(self, purpose: str, value: T) -> list[T]:
        """Every rank's value, by pickle."""
        self.meet(purpose)
        return [value] if self._size == 1 else list(self._pickling.allgather(value))

    def broadcast_object(self, purpose: str, value: T, source: int = 0) -> T:
        """The source's value: there the object itself, and elsewhere a copy."""
        self.meet(purpose)
        received: T = value if self._size == 1 else self._pickling.bcast(value, source)
        return value if self._rank == source else received

    def run_on_first(self, purpose: str, action: Callable[[], T]) -> T:
        """Call `action` on rank 0 alone, and return or raise on every rank what it did there."""
        result: Any = None
        failure = None
        if self._rank == 0:
            try:
                result = action()
            except Exception as error:
                failure = error
        outcome: tuple[T, Exception | None] = self.broadcast_object(purpose, (result, failure))
        if outcome[1] is not None:
            raise outcome[1]
        return outcome[0]

    def check_same(self, who: str, settings: dict[str, str], advice: str = "") -> None:
        """Raise on every rank unless all give the same settings."""
        first, *others = self.gather_objects(who, settings)
        for rank, other in enumerate(others, 1):
            for name in {**first, **other}:
                if first.get(name) != other.get(name):
                    raise ValueError(
                        f"{who}: the ranks must agree, but {name} is {first.get(name, 'absent')} "
                        f"on rank 0 and {other.get(name, 'absent')} on rank {rank}{advice}"
                    )

    @functools.cached_property
    def _shared_sum(self) -> SharedSum | None:
        """None unless there are several ranks, all on one machine."""
        if self._size == 1:
            return None
        machine = self._comm.Split_type(self._mpi.COMM_TYPE_SHARED, self._rank)
        return SharedSum(self._mpi, machine, _PIECE_BYTES) if machine.size == self._size else None

    @functools.cached_property
    def _pickling(self) -> Any:
        """Unlike the plain communicator, this one can send an object of over 2 GiB."""
        return import_optional("mpi4py.util.pkl5", "distributed", "mpi4py").Intracomm(self._comm)

    def _await(self, request: Any, purpose: str) -> None:
        start = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - start
            if waited < _SPIN_SECONDS:
                os.sched_yield()
            elif waited < self.timeout:
                time.sleep(min(waited * _NAP_SHARE, _LONGEST_NAP))
            else:
                raise RuntimeError(
                    f"distributed: rank {self._rank} waited {self.timeout:g} s for the others to "
                    f"reach {purpose}; init_process_group takes a longer timeout"
                )

    def _leave(self) -> None:
        """Exit together, or else end the job, since MPI would wait for the others for ever."""
        if own_place() is None or self._mpi.Is_finalized():
            return
        self.timeout = math.inf
        try:
            if not is_failing():
                return self.meet(_EXIT)
        except RuntimeError as error:
            print(error, file=sys.stderr)
        import_optional("mpi4py.run", "distributed", "mpi4py").set_abort_status(1)


_connected: ProcessGroup | None = None


def connect(timeout: float | None = None) -> ProcessGroup:
    """The ranks that mpiexec started. MPI can start only once, so they last until the exit."""
    global _connected
    place = own_place()
    if place is None or place.size == 1:
        return ProcessGroup()
    if _connected is None:
        world = _wait_for_all_ranks_to_start(timeout or START_SECONDS)
        if world.size() != place.size:
            raise RuntimeError(
                f"distributed: mpiexec started {place.size} ranks, but MPI sees {world.size()}; "
                "mpiexec and mpi4py must come from the same MPI"
            )
        atexit.unregister(kill_job_on_failure)
        atexit.register(world._leave)
        unlink_shared_memory()
        _limit_blas()
        _connected = world
    _connected.timeout = timeout or WAIT_SECONDS
    return _connected


def _wait_for_all_ranks_to_start(seconds: float) -> ProcessGroup:
    # MPI starts holding the interpreter's lock, and only this timer can fire without it.
    faulthandler.dump_traceback_later(seconds, exit=True, file=2)
    try:
        world = ProcessGroup(import_optional("mpi4py.MPI", "Running under mpiexec", "mpi4py"))
        world.meet("the start")
        return world
    finally:
        faulthandler.cancel_dump_traceback_later()


def _limit_blas() -> None:
    """NumPy's BLAS would otherwise take every core in every rank."""
    from threadpoolctl import threadpool_limits

    threadpool_limits(emery.get_num_threads(), "blas")


def _pieces(values: NDArray[Any]) -> Iterator[NDArray[Any]]:
    step = _PIECE_BYTES // values.itemsize
    return (values[start : start + step] for start in range(0, len(values), step))
