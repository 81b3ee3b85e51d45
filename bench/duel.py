"""What the tables of ops, layers and estimators share: Emery and one peer, each in a process."""

import contextlib
import sys
import warnings
from argparse import ArgumentParser
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.connection import Connection

from bench.machine import Machine
from bench.report import LISTED_BELOW, PAGE, replace_table
from bench.worker import Process

Server = Callable[[Connection, str], None]


def make_parser(table: str, description: str | None) -> ArgumentParser:
    """With the options that every table has."""
    parser = ArgumentParser(f"python -m bench.{table}", description=description)
    parser.add_argument("filters", nargs="*", help="time only these rows, and leave the page alone")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--below", type=float, default=LISTED_BELOW, help="print ratios below this")
    return parser


def choose_rows(names: Iterable[str], filters: list[str]) -> list[int]:
    """The numbers of the names that contain a filter, or all of them if there is none."""
    chosen = [i for i, name in enumerate(names) if any(word in name for word in filters or [""])]
    if not chosen:
        sys.exit("no row's name contains a filter")
    return chosen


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
