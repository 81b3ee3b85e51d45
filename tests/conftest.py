import _thread
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

import emery


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels: repeated on every instruction set")
    # A shell's background job starts with Ctrl-C ignored, and the tests of it would never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    """CI has every reference installed, so there a skip means that something went untested."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def kernel_runs(request, tmp_path_factory):
    """The kernels' tests on lower instruction sets take minutes, so they run beside the others."""
    command = [sys.executable, "-m", "pytest", "-x", "-m", "kernels", "-p", "no:cacheprovider"]
    runs = {}
    for item in request.session.items:
        if item.name.startswith("test_kernels_on_each_lower_instruction_set"):
            isa = item.callspec.params["isa"]
            log = tmp_path_factory.mktemp(isa) / "log"
            with log.open("w") as output:
                process = subprocess.Popen(
                    [*command, Path(__file__).parent],
                    env={**os.environ, "EMERY_ISA": isa},
                    stdout=output,
                    stderr=subprocess.STDOUT,
                )
            runs[isa] = process, log
    yield runs
    for process, _ in runs.values():
        process.kill()
        process.wait()


@pytest.fixture(autouse=True)
def _seeded():
    emery.manual_seed(0)


@pytest.fixture(scope="session")
def torch():
    module = pytest.importorskip("torch")
    module.set_num_threads(1)  # On a busy machine its threads wait for each other very slowly.
    return module


@pytest.fixture
def at_thread_counts():
    """Returns the results of a function at 1, 2, 3 and 8 threads."""
    original = emery.get_num_threads()

    def run(function):
        results = []
        for count in (1, 2, 3, 8):
            emery.set_num_threads(count)
            results.append(function())
        return results

    yield run
    emery.set_num_threads(original)


@pytest.fixture
def two_threads():
    """For a test whose time or memory would otherwise depend on the number of cores."""
    original = emery.get_num_threads()
    emery.set_num_threads(2)
    yield
    emery.set_num_threads(original)


@pytest.fixture
def interrupt(two_threads):
    """Makes a long call, and expects Ctrl-C to end it."""

    def press(has_ended):
        # By CPU time too, since on a busy machine the call may hardly have begun.
        due = time.process_time() + 0.2
        while not has_ended.wait(0.2):
            if time.process_time() > due:
                return _thread.interrupt_main()

    def run(function, *arguments):
        has_ended = threading.Event()
        try:
            with pytest.raises(KeyboardInterrupt):
                threading.Thread(target=press, args=[has_ended]).start()
                function(*arguments)
        finally:
            has_ended.set()

    return run
