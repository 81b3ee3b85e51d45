"""What the tables of ops, layers and estimators share: Emery and one peer, each in a process."""

import contextlib
import warnings
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection

from bench.machine import Machine
from bench.report import PAGE, replace_table
from bench.worker import Process

Server = Callable[[Connection, str], None]


def start_side(serve: Server, library: str) -> Process:
    """A process in which `serve(connection, library)` answers requests."""
    return Process(library, _run, serve, library)


@contextlib.contextmanager
def start_sides(serve: Server, peer: str) -> Iterator[list[Process]]:
    """Emery's process and the peer's, once both are ready."""
    with contextlib.ExitStack() as stack:
        sides = [
            stack.enter_context(contextlib.closing(start_side(serve, library)))
            for library in ("emery", peer)
        ]
        for side in sides:
            side.wait_until_ready()
        yield sides


def publish(table: str, lines: list[str], peer: str, command: str) -> None:
    replace_table(PAGE, table, lines, Machine().describe([peer]), command)


def _run(connection: Connection, serve: Server, library: str) -> None:
    warnings.simplefilter("ignore")
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send(None)
        serve(connection, library)
