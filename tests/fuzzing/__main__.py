"""Feeds damaged files to Emery's readers, and uses whatever loads.

Cases run in child processes, under limits on time and memory. A finding is a crash, or a read that
exceeds a limit or raises anything but a ValueError that names the file. A case depends only on its
target and its number, so `TARGET --first NUMBER --count 1` repeats it.
"""

import argparse
import faulthandler
import fnmatch
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path
from random import Random

# A thread for each of many cores would use up the limits. BLAS starts its own again after a fork.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import numpy as np

from tests.fuzzing import data_files, model_files

TARGETS = model_files.TARGETS | data_files.TARGETS
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
CPU_SECONDS = 4 if IS_SANITIZED else 1
SPARE_BYTES = 256 << 20
# What became of a case. A model's settings may make it costly to use, which is not a finding.
OUTCOMES = "refused", "worked", "raised in use", "costly in use", "findings"
CONTEXT = multiprocessing.get_context("fork")


def run_case(name, number, folder, is_in_use):
    target = TARGETS[name]
    is_in_use.value = False
    with np.errstate(all="ignore"):
        target.write(Random(f"{name} {number}"), folder)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # It ends the process, even in native code.
    try:
        loaded = target.read(folder)
    except Exception as error:
        if isinstance(error, ValueError) and names_a_file(error) and len(str(error)) < 1500:
            return "refused"
        print(f"{name} {number}:", traceback.format_exc(-3)[-1500:], file=sys.__stderr__)
        return "findings"
    is_in_use.value, outcome = True, "worked"
    for use in target.uses:
        try:
            use(loaded)
        except Exception:
            outcome = "raised in use"
    return outcome


def names_a_file(error):
    return tempfile.gettempdir() in str(error)


def run_child(name, end, folder, number, is_in_use, counts):
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    if not IS_SANITIZED:  # The sanitizer maps terabytes, and has its own option for a limit.
        held = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + SPARE_BYTES,) * 2)
    with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
        while number.value < end:
            counts[OUTCOMES.index(run_case(name, number.value, folder, is_in_use))] += 1
            signal.setitimer(signal.ITIMER_PROF, 0)
            number.value += 1


def fuzz(name, first, count, folder):
    target = TARGETS[name]
    target.write(None, folder)
    loaded = target.read(folder)  # The children inherit the imports that this makes.
    for use in target.uses:
        use(loaded)
    number, is_in_use = CONTEXT.RawValue("q", first), CONTEXT.RawValue("b")
    counts = CONTEXT.RawArray("q", len(OUTCOMES))
    while number.value < first + count:
        shared = number, is_in_use, counts
        child = CONTEXT.Process(target=run_child, args=(name, first + count, folder, *shared))
        child.start()
        child.join()
        if child.exitcode:
            is_costly = is_in_use.value and child.exitcode == -signal.SIGPROF
            outcome = "costly in use" if is_costly else "findings"
            print(f"{name} {number.value}: exit {child.exitcode}, {outcome}", file=sys.stderr)
            counts[OUTCOMES.index(outcome)] += 1
            number.value += 1
    return Counter(dict(zip(OUTCOMES, counts, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["*"], help="names or shell patterns")
    parser.add_argument("--count", type=int, default=200, help="cases for each target")
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    total = Counter()
    for name in TARGETS:
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in options.targets):
            with tempfile.TemporaryDirectory() as folder:
                total += (counts := fuzz(name, options.first, options.count, Path(folder)))
            print(name, dict(+counts), flush=True)
    print(f"{total.total()} cases:", dict(total))
    return bool(total["findings"] or not total)


if __name__ == "__main__":
    sys.exit(main())
