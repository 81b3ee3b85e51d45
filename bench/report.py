"""Turns measurements into the rows of docs/performance.md."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import median

from bench.measure import Measurement
from bench.workload import LIBRARIES, Workload

PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
HEADER = (
    "| Work | Emery | Peers, fastest first | Ratio | Target | Of FMA peak | Peak memory |\n"
    "|---|---|---|---|---|---|---|"
)
UNITS = {
    "seconds": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")],
}
MEMORY_PEERS = ("torch", "sklearn", "stable_baselines3")
LISTED_BELOW = 0.9


def format_quantity(value: float, unit: str) -> str:
    value = float(f"{value:.3g}")
    scale, symbol = next((each for each in UNITS[unit] if value >= each[0]), UNITS[unit][-1])
    return f"{value / scale:.3g} {symbol}"


def format_row(workload: Workload, measurements: list[Measurement]) -> str:
    ours = [each for each in measurements if each.is_emery]
    peers: dict[str, Measurement] = {}
    for each in sorted(measurements, key=lambda each: each.cost):
        if not each.is_emery:
            peers.setdefault(each.side.library, each)
    fastest = next((each for each in peers.values() if each.side.sets_ratio), None)
    memories = [
        f"{LIBRARIES[each.side.library]} {format_quantity(each.memory, 'bytes')}"
        for each in [ours[0], *(peers[name] for name in MEMORY_PEERS if name in peers)]
    ]
    cells = [
        [workload.title],
        [f"{each.side.variant} {format_quantity(each.cost, workload.unit)}" for each in ours],
        [
            f"{each.side.label} {format_quantity(each.cost, workload.unit)}"
            for each in peers.values()
        ],
        [f"{fastest.cost / ours[0].cost:.2f}x"] if fastest else [],
        [workload.target],
        [f"{each.side.variant} {median(each.shares):.0%}" for each in ours if each.shares],
        memories if workload.reports_memory else [],
    ]
    return f"| {' | '.join(', '.join(map(str.strip, cell)) for cell in cells)} |"


def update_page(
    page: Path, workloads: Iterable[Workload], changed: Workload, row: str, machine: str
) -> None:
    """Puts `row` in its table. Other rows stay, unless their machine or versions were different."""
    lines = _find_table(page, changed.table)[1].splitlines()
    comparable = any(_is_same_machine(line, machine) for line in lines)
    kept = [line for line in lines if line.startswith("| ")] if comparable else []
    rows = {line.split(" | ")[0].removeprefix("| "): line for line in [*kept, row]}
    ordered = [rows[each.title] for each in workloads if each.title in rows]
    replace_table(
        page, changed.table, [HEADER, *ordered], machine, f"python -m bench {changed.table}/"
    )


def table_head(*headings: str) -> list[str]:
    return [f"| {' | '.join(headings)} |", "|---" * len(headings) + "|"]


def replace_table(page: Path, name: str, lines: list[str], machine: str, command: str) -> None:
    table = _find_table(page, name)
    body = "\n".join(["", *lines, "", machine, "", f"Command: `{command}`", ""])
    text = table.string
    page.write_text(text[: table.start(1)] + body + text[table.end(1) :], encoding="utf-8")


def _is_same_machine(old: str, new: str) -> bool:
    """A peer that only one of the descriptions names does not count."""
    before, after = (dict(re.findall(r"(\w+) (\d[\w.+]*\w)", text)) for text in (old, new))
    return old.split(". ")[0] == new.split(". ")[0] and before | after == after | before


def _find_table(page: Path, name: str) -> re.Match[str]:
    marker = f"<!-- table: {name} -->"
    table = re.search(f"(?s){re.escape(marker)}(.*?)<!-- end -->", page.read_text(encoding="utf-8"))
    if table is None:
        raise ValueError(f"{page} needs the lines {marker} and <!-- end -->")
    return table
