"""A job whose last rank fails in the given way, at the given step of a run with a checkpoint."""

import os
import signal
import sys
from datetime import timedelta

import emery
from emery import distributed as dist
from tests.resumable_run import at_step, run

FAILURES = {
    "raises": lambda: 1 / 0,
    "exits": sys.exit,
    "is killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "strays": lambda: dist.all_reduce(emery.ones(3)),
}

if __name__ == "__main__":
    failure, step, *paths = sys.argv[1:]
    is_last = int(os.environ["RANK"]) == int(os.environ["WORLD_SIZE"]) - 1
    if step == "0":
        if is_last:
            FAILURES[failure]()
        dist.init_process_group(timeout=timedelta(seconds=1 if failure == "exits" else 600))
    before_step = at_step(int(step), FAILURES[failure]) if is_last and failure else None
    results = [run(path, 3, "augmented", before_step=before_step, progress=True) for path in paths]
    assert all(result == results[0] for result in results)
