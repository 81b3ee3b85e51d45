"""Joining and leaving the default process group."""

from __future__ import annotations

import importlib.util
import os
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from emery._launch import Place, own_place
from emery.distributed._job import export_variables
from emery.distributed._world import ProcessGroup, connect


class Backend:
    """PyTorch's names for routes between ranks. All of them mean MPI."""

    GLOO, MPI, NCCL, UCC, XCCL = "gloo", "mpi", "nccl", "ucc", "xccl"


class group:
    """Holds the default group as `WORLD`, which is None until `init_process_group`."""

    WORLD: ProcessGroup | None = None


_BACKENDS = [value for name, value in vars(Backend).items() if name.isupper()]
_exported: list[str] = []


def is_available() -> bool:
    """True, since a world of one needs nothing. `is_mpi_available` tells of larger ones."""
    return True


def is_mpi_available() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_gloo_available() -> bool:
    """True, since "gloo" is accepted as a name for MPI."""
    return True


def is_nccl_available() -> bool:
    """False, as on any machine without a GPU."""
    return False


def is_initialized() -> bool:
    """Whether the default group exists."""
    return group.WORLD is not None


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Join the ranks that `mpiexec` started, or without it make a world of one.

    `backend`, `init_method` and `store` only choose a route, and MPI is always taken. `rank` and
    `world_size`, here or in the environment, must be mpiexec's. `timeout` bounds the wait for other
    ranks: by default 5 minutes for them to start, and 30 for them to reach a collective.

    >>> emery.distributed.init_process_group("gloo")
    >>> emery.distributed.get_rank(), emery.distributed.get_world_size()
    (0, 1)
    >>> emery.distributed.destroy_process_group()
    """
    who = "init_process_group"
    if is_initialized():
        raise ValueError(f"{who}: the default group exists; call destroy_process_group() first")
    routes = [part.rpartition(":")[2].strip() for part in str(backend).lower().split(",")]
    if backend is not None and not set(routes) <= set(_BACKENDS):
        raise ValueError(f"{who}: backend must be one of {_BACKENDS}, but is {backend!r}")
    if timeout is not None and not (isinstance(timeout, timedelta) and timeout > timedelta()):
        raise TypeError(f"{who}: timeout must be a positive timedelta, but is {timeout!r}")
    in_address = dict(parse_qsl(urlsplit(init_method or "").query))
    place = own_place()
    for name, given in (("world_size", world_size), ("rank", rank)):
        implied = in_address.get(name, os.environ.get(name.upper()))
        _check_claim(name, implied if given in (-1, None) else given, place)
    group.WORLD = connect(timeout.total_seconds() if timeout else None)
    _exported.extend(export_variables(place or Place()))


def _check_claim(name: str, given: object, place: Place | None) -> None:
    actual = getattr(place or Place(), name.removeprefix("world_"))
    if given is None or str(given) == str(actual):
        return
    if place is not None:
        raise ValueError(f"init_process_group: {name} is {given}, but mpiexec made it {actual}")
    raise RuntimeError(
        f"init_process_group: {name} is {given}, but mpiexec did not start this process. Ranks "
        "talk through MPI, so in place of torchrun or spawn, run `mpiexec -n 2 python train.py`"
    )


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """Leave the default group, which `init_process_group` may then make again."""
    resolve("destroy_process_group", group)
    _forget()


def _forget() -> None:
    group.WORLD = None
    while _exported:
        os.environ.pop(_exported.pop(), None)


def get_rank(group: ProcessGroup | None = None) -> int:
    """This process's number, from 0."""
    return resolve("get_rank", group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    """The number of ranks."""
    return resolve("get_world_size", group).size()


def get_backend(group: ProcessGroup | None = None) -> str:
    """Always "mpi"."""
    resolve("get_backend", group)
    return Backend.MPI


def resolve(who: str, given: object = None) -> ProcessGroup:
    if group.WORLD is None:
        raise ValueError(
            f"{who}: the default process group has not been initialized; "
            "call distributed.init_process_group() first"
        )
    if given is not None and not isinstance(given, ProcessGroup):
        raise TypeError(f"{who}: group must be None or group.WORLD, but is {given!r}")
    return group.WORLD


def join_job() -> ProcessGroup:
    """The ranks that share a fit. Under mpiexec this makes the default group if there is none."""
    if (own_place() or Place()).size == 1:
        return ProcessGroup()
    if group.WORLD is None:
        init_process_group()
    return resolve("distributed")
