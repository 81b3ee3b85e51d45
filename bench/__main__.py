"""Times Emery beside its peers and writes the tables in docs/performance.md."""

import signal
import sys
from argparse import ArgumentDefaultsHelpFormatter, ArgumentParser, Namespace
from pathlib import Path

from bench.machine import NATIVE, Machine, is_installed, use_default_settings
from bench.measure import MismatchError, measure
from bench.report import HEADER, PAGE, format_row, update_page
from bench.worker import WorkerError
from bench.workload import UnavailableError, Workload, libraries_of
from bench.workloads import WORKLOADS


def parse_arguments() -> tuple[Namespace, list[Workload]]:
    parser = ArgumentParser(
        "python -m bench", description=__doc__, formatter_class=ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("filters", nargs="*", metavar="FILTER", help="run the rows whose table/name contains one")
    add("--list", action="store_true", help="name the rows without running them")
    add("--dry-run", action="store_true", help="print the rows but leave the page alone")
    add("--rounds", type=int, default=5, help="samples from each side")
    add("--seconds", type=float, default=0.06, help="length of a sample")
    add(
        "--skip",
        action="append",
        default=[],
        metavar="WORD",
        help="leave out the peers so named; implies --dry-run",
    )
    add(
        "--fashion",
        type=Path,
        default="/usr/share/datasets/fashion-mnist",
        metavar="DIR",
        help="Fashion-MNIST's IDX files",
    )
    add("--corpus", type=Path, metavar="FILE", help="UTF-8 text, a document to a line")
    add(
        "--native",
        type=Path,
        default=NATIVE,
        metavar="FILE",
        help="measures the FMA peak",
    )
    add(
        "--page",
        type=Path,
        default=PAGE,
        metavar="FILE",
        help="holds the tables",
    )
    options = parser.parse_args()
    selected = [
        workload
        for workload in WORKLOADS.values()
        if any(word in f"{workload.table}/{workload.name}" for word in options.filters or [""])
    ]
    if not selected:
        parser.error("no row matches; see --list")
    if options.rounds < 1:
        parser.error(f"--rounds must be at least 1, but is {options.rounds}")
    if not options.list and not is_installed("emery"):
        parser.error("Emery is not installed; run `pip install .` first")
    return options, selected


def main() -> int:
    options, selected = parse_arguments()
    if options.list:
        print("\n".join(f"{workload.table}/{workload.name}" for workload in selected))
        return 0

    # Unwinding ends the workers, which would otherwise stay suspended.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    use_default_settings()
    machine = Machine(options.native)
    if not options.native.is_file():
        print(f"No shares of the FMA peak: {options.native} is not built", file=sys.stderr)
    print(machine.describe(libraries_of(selected)), HEADER, sep="\n\n", flush=True)
    failed = False
    for workload in selected:
        try:
            row = format_row(workload, measure(workload, machine, options))
        except UnavailableError as error:
            print(f"{workload.name} is skipped: {error}", file=sys.stderr)
        except (WorkerError, MismatchError) as error:
            print(f"{workload.name} failed: {error}", file=sys.stderr)
            failed = True
        else:
            print(row, flush=True)
            if not options.dry_run and not options.skip:
                table = [each for each in WORKLOADS.values() if each.table == workload.table]
                description = machine.describe(libraries_of(table))
                update_page(options.page, table, workload, row, description)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
