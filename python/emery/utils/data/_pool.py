"""The caller's side of loading in worker processes."""

import contextlib
import itertools
import multiprocessing
import os
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import send_handle
from typing import Any, NamedTuple, NoReturn

from emery.utils.data._fetch import Source
from emery.utils.data._worker import Exhausted, Failure, Mailbox, serve
from emery.utils.data._worker_info import WorkerInfo

# How long workers get to finish what they are loading before they are killed.
_GRACE_SECONDS = 0.5


class _Worker(NamedTuple):
    process: multiprocessing.Process
    pipe: Connection
    mailboxes: list[Mailbox]


class WorkerPool(Iterator[Any]):
    """Deals requests to the workers in turn, and yields the replies in the same order.

    The workers end with the epoch unless they are `persistent`, and always with this object.
    """

    def __init__(self, prefetch: int, timeout: float, persistent: bool) -> None:
        self._prefetch = prefetch
        self._timeout = timeout
        self._persistent = persistent
        self._workers: list[_Worker] = []
        self._pending: deque[tuple[_Worker, int]] = deque()
        self._epoch = 0
        self._stop = weakref.finalize(self, _stop, self._workers, os.getpid())

    @property
    def is_open(self) -> bool:
        return self._stop.alive

    def add_worker(
        self,
        context: Any,
        source: Source,
        info: WorkerInfo,
        initialise: Callable[[int], None] | None,
    ) -> None:
        pipe, far_end = multiprocessing.Pipe()
        arguments = (source, info, initialise, far_end, self._prefetch)
        process = context.Process(target=serve, args=arguments, daemon=True)
        with far_end:
            process.start()
        worker = _Worker(process, pipe, [])
        self._workers.append(worker)
        for _ in range(self._prefetch):
            worker.mailboxes.append(Mailbox.create())
            with contextlib.suppress(ConnectionError):  # Its death is reported by `_receive`.
                send_handle(pipe, worker.mailboxes[-1].descriptor, process.pid)

    def start_epoch(self, requests: Iterator[Any]) -> None:
        while self._pending:  # What is left of an epoch that was broken off.
            self._receive()
        self._epoch += 1
        self._requests = requests
        for number in range(self._prefetch):
            for worker in self._workers:
                self._request(worker, number)

    def __next__(self) -> Any:
        while self._pending:
            worker, number = self._receive()
            reply = worker.mailboxes[number].get()
            if isinstance(reply, Exhausted):
                continue
            self._request(worker, number)
            if not isinstance(reply, Failure):
                return reply
            try:
                raise reply.error
            finally:
                del reply  # A cycle through the traceback would keep the workers alive.
        if not self._persistent:
            self._stop()
        raise StopIteration

    def _request(self, worker: _Worker, number: int) -> None:
        for indices in itertools.islice(self._requests, 1):
            worker.mailboxes[number].put((self._epoch, indices))
            self._pending.append((worker, number))
            with contextlib.suppress(ConnectionError):
                worker.pipe.send(number)

    def _receive(self) -> tuple[_Worker, int]:
        """Waits until the oldest request has its reply."""
        process, pipe, _ = self._pending[0][0]
        # Any worker's death counts: it may have held a lock that the others wait for.
        processes = {worker.process.sentinel: worker.process for worker in self._workers}
        ready = wait([pipe, *processes], self._timeout or None)
        if not ready:
            self._fail(f"timed out after {self._timeout} seconds")
        if pipe in ready:
            with contextlib.suppress(EOFError, ConnectionError):
                pipe.recv()
                return self._pending.popleft()
        dead = next((processes[end] for end in processes if end in ready), process)
        dead.join(_GRACE_SECONDS)
        self._fail(f"worker (pid {dead.pid}) exited unexpectedly with code {dead.exitcode}")

    def _fail(self, reason: str) -> NoReturn:
        self._pending.clear()
        self._stop()
        raise RuntimeError(f"DataLoader {reason}") from None


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # A forked child has copies of its parent's pools.
        return
    for worker in workers:
        with contextlib.suppress(ConnectionError):
            worker.pipe.send(None)
    deadline = time.monotonic() + _GRACE_SECONDS
    for process, pipe, mailboxes in workers:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()
        pipe.close()
        for mailbox in mailboxes:
            os.close(mailbox.descriptor)
    workers.clear()
