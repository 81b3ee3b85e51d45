"""Starts the `emery` command. It lies outside the package in order to run before its import."""

import os
import signal


def run() -> int:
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
    return status
