"""What runs in a DataLoader's worker process, and the mailboxes through which it is reached."""

import contextlib
import copyreg
import multiprocessing
import os
import pickle
import random
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle
from typing import Any, NamedTuple

import numpy as np

import emery
from emery import _core
from emery._core import Tensor
from emery.utils.data import _worker_info
from emery.utils.data._fetch import Source
from emery.utils.data.dataset import IterableDataset


class Mailbox:
    """A nameless file that holds a request and then its reply; the two processes take turns.

    Only a mailbox's number goes down the pipe, so neither side ever blocks on sending, and a batch
    costs each of them one copy. The system frees the file however the processes end.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @staticmethod
    def create() -> "Mailbox":
        if hasattr(os, "memfd_create"):
            return Mailbox(os.memfd_create("emery-batch"))
        with tempfile.TemporaryFile() as file:
            return Mailbox(os.dup(file.fileno()))

    def put(self, message: object) -> None:
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        with open(self.descriptor, "wb", closefd=False) as file:
            pickler = pickle.Pickler(file, protocol=5)
            pickler.dispatch_table = {**copyreg.dispatch_table, Tensor: _reduce_tensor}
            pickler.dump(message)

    def get(self) -> Any:
        os.lseek(self.descriptor, 0, os.SEEK_SET)
        with open(self.descriptor, "rb", closefd=False) as file:
            return pickle.load(file)


def _reduce_tensor(tensor: Tensor) -> Any:
    """Lets the receiver keep the array that it unpickles, where it would otherwise copy it."""
    if tensor.requires_grad or tensor.dtype is emery.bfloat16 or vars(tensor):
        return tensor.__reduce_ex__(5)
    return _adopt, (tensor.numpy(),)


def _adopt(array: Any) -> Tensor:
    return _core.share_or_copy(array if array.flags.writeable else array.copy())


class Failure(NamedTuple):
    """The reply when loading raised an exception."""

    error: BaseException


class Exhausted:
    """The reply when a worker's stream has ended."""


def serve(
    source: Source,
    info: _worker_info.WorkerInfo,
    initialise: Callable[[int], None] | None,
    pipe: Connection,
    mailbox_count: int,
) -> None:
    """Answers requests until it is told to stop or its parent has died."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the caller's to handle.
    mailboxes = [Mailbox(recv_handle(pipe)) for _ in range(mailbox_count)]
    _worker_info.current = info
    _core.set_num_threads(1)
    emery.manual_seed(info.seed)
    random.seed(info.seed)
    np.random.seed(divmod(info.seed, 1 << 32))

    epoch = read = None
    for number in _requests(pipe):
        mailbox = mailboxes[number]
        try:
            if initialise:
                initialise(info.id)
                initialise = None
            requested_epoch, indices = mailbox.get()
            if read is None or requested_epoch != epoch:
                epoch, read = requested_epoch, _start_epoch(source)
            mailbox.put(read(indices))
        except Exception as error:
            mailbox.put(Failure(_portable(error, info.id)))
        with contextlib.suppress(ConnectionError):
            pipe.send(number)


def _requests(pipe: Connection) -> Iterator[int]:
    # A forked worker holds the caller's end too, so the pipe does not close as the caller dies.
    parent = multiprocessing.parent_process()
    assert parent is not None
    with contextlib.suppress(EOFError, ConnectionError):
        while wait([pipe, parent.sentinel]) == [pipe] and (number := pipe.recv()) is not None:
            yield number


def _start_epoch(source: Source) -> Callable[[Any], Any]:
    if not isinstance(source.dataset, IterableDataset):
        return source.reader()
    stream = source.stream()
    return lambda _: next(stream, Exhausted())


def _portable(error: Exception, worker: int) -> Exception:
    """The error with its traceback as a note, or a RuntimeError if it cannot be sent."""
    note = f"Raised in DataLoader worker process {worker}:\n{traceback.format_exc()}"
    try:
        twin: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        twin = RuntimeError(f"{type(error).__name__}: {error}")
    if isinstance(twin, StopIteration):  # It would pass for the end of the epoch.
        twin = RuntimeError("DataLoader: the dataset raised StopIteration")
    twin.add_note(note)
    return twin
