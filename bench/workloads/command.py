"""The `emery` command as a whole process, beside the script in bench/table_script.py."""

import io
import json
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import numpy as np

from bench.workload import Arrays, Side, Trial, Workload

PROGRAMS = {
    "emery": ["-m", "emery"],
    "sklearn": [str(Path(__file__).parents[1] / "table_script.py")],
}


def table(rows: int, numbers: int = 8, labelled: bool = True) -> np.ndarray:
    """The bytes of a CSV file: numbers, two categories, and a label that some of them decide."""
    random = np.random.default_rng(rows)
    values = random.normal(size=(rows, numbers))
    frame = import_module("pandas").DataFrame((values * 10).round(4)).add_prefix("x")
    frame["city"] = random.choice(["Paris", "Oslo", "Lima", "Pune", "Kyiv"], rows)
    frame["plan"] = random.choice(["basic", "plus", "team"], rows)
    signal = 3 * values[:, 0] + values[:, 1] * values[:, 2] + (frame["city"] == "Oslo")
    if labelled:
        frame["y"] = np.where(signal + random.normal(0, 0.5, rows) > 0, "yes", "no")
    import_module("emery.tables").write_table(frame, file := io.BytesIO())
    return np.frombuffer(file.getvalue(), np.uint8)


class Folder:
    """Holds the inputs as files, and runs one library's program there."""

    def __init__(self, library: str, inputs: Arrays) -> None:
        self._library, self._folder = library, TemporaryDirectory()
        self.path, self.output = Path(self._folder.name), b""
        for name, content in inputs.items():
            content.tofile(self.path / f"{name}.csv")

    def run(self, commands: dict[str, str]) -> float:
        command = [sys.executable, *PROGRAMS[self._library], *commands[self._library].split()]
        start = perf_counter()
        self.output = subprocess.run(command, cwd=self.path, capture_output=True, check=True).stdout
        return perf_counter() - start


def train_commands(model: str) -> dict[str, str]:
    choice = "" if model == "all" else f"--model {model}"
    return {
        "emery": f"train known.csv --target y -o model --json {choice}",
        "sklearn": f"train known.csv model {model}",
    }


def training(model: str, library: str, inputs: Arrays) -> Trial:
    folder = Folder(library, inputs)
    return Trial(
        lambda seconds: folder.run(train_commands(model)),
        lambda: json.loads(folder.output)["test"]["accuracy"],
    )


def predicting(library: str, inputs: Arrays) -> Trial:
    folder = Folder(library, inputs)
    folder.run(train_commands("boosting"))
    commands = {"emery": "predict model new.csv -o out", "sklearn": "predict model new.csv out"}

    def likelier_share() -> float:
        labels = import_module("pandas").read_csv(folder.path / "out")["prediction"]
        return float((labels == "yes").mean())

    return Trial(lambda seconds: folder.run(commands), likelier_share)


def clustering(library: str, inputs: Arrays) -> Trial:
    folder = Folder(library, inputs)
    commands = {"emery": "cluster known.csv --json", "sklearn": "cluster known.csv"}
    return Trial(
        lambda seconds: folder.run(commands),
        lambda: max(json.loads(folder.output)["silhouettes"].values()),
    )


def row(name: str, title: str, prepare: Callable[..., Trial], **shapes: Any) -> Workload:
    def inputs(options: Namespace) -> Arrays:
        return {file: table(*shape) for file, shape in shapes.items()}

    sides = [Side(library, prepare) for library in PROGRAMS]
    # The two sides draw different splits, so their scores agree only as samples do.
    return Workload(
        f"command-{name}",
        "command",
        title,
        "2x",
        sides,
        inputs,
        tolerance=0.1,
        reports_memory=False,
    )


WORKLOADS = [
    row("small", "`train`, 500 rows of 11 columns", partial(training, "all"), known=[500]),
    row("tall", "`train`, 20,000 rows", partial(training, "all"), known=[20_000]),
    row(
        "wide",
        "`train --model linear`, 5,000 rows of 303 columns",
        partial(training, "linear"),
        known=[5000, 300],
    ),
    row("one", "`predict`, boosting, one row", predicting, known=[2000], new=[1, 8, False]),
    row("million", "`predict`, a million rows", predicting, known=[2000], new=[10**6, 8, False]),
    row("cluster", "`cluster`, 10,000 rows", clustering, known=[10_000, 8, False]),
]
