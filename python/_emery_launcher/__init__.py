"""Starts the `emery` command. It lies outside the package in order to run before its import."""

import gc
import os
import signal

# Most of what the command allocates is modules, which stay, and which each collection would visit.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run() -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        # There is nothing to tidy up yet, and an interrupted import would print a traceback.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    from emery import cli

    signal.signal(signal.SIGINT, handler)
    status = cli.main()
    if status == cli.INTERRUPTED:
        # A shell abandons a loop or a script only if its command dies of the signal.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.kill(os.getpid(), signal.SIGINT)
    gc.freeze()  # Its files are closed, so the exit need not take the modules apart.
    return status
