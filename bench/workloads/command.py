"""The `emery` command as a whole process, beside bench/table_script.py and folder_script.py."""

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

TABLE_SCRIPT, FOLDER_SCRIPT = (
    str(Path(__file__).parents[1] / f"{kind}_script.py") for kind in ("table", "folder")
)
CLASSES = 3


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


def texts(count: int, options: Namespace) -> Arrays:
    """150 words each, by Zipf's law. Each class moves a fifth of them to other ranks."""
    random = np.random.default_rng(count)
    letters = list("abcdefghijklmnop")
    words = np.array(["".join(random.choice(letters, n)) for n in random.integers(2, 9, 20_000)])
    shifts = 7 * (np.arange(count)[:, None] % CLASSES) * (random.random((count, 150)) < 0.2)
    return {"texts": words[(random.zipf(1.2, shifts.shape) + shifts) % len(words)]}


def images(count: int, options: Namespace) -> Arrays:
    """Noise with a tint that tells the class."""
    tints = 30 * np.eye(3)[np.arange(count) % CLASSES, None, None]
    noise = np.random.default_rng(count).integers(200, size=(count, 32, 32, 3))
    return {"images": (noise + tints).astype(np.uint8)}


class Folder:
    """Holds the inputs as files, and runs one library's program there."""

    def __init__(self, library: str, tables: Arrays, script: str = TABLE_SCRIPT) -> None:
        self._program = ["-m", "emery"] if library == "emery" else [script]
        self._is_ours, self._folder = library == "emery", TemporaryDirectory()
        self.path, self.output = Path(self._folder.name), b""
        for name, content in tables.items():
            content.tofile(self.path / f"{name}.csv")

    def run(self, ours: str, theirs: str) -> float:
        command = [sys.executable, *self._program, *(ours if self._is_ours else theirs).split()]
        start = perf_counter()
        self.output = subprocess.run(command, cwd=self.path, capture_output=True, check=True).stdout
        return perf_counter() - start

    def training(self, ours: str, theirs: str) -> Trial:
        return Trial(
            lambda seconds: self.run(ours, theirs),
            lambda: json.loads(self.output)["test"]["accuracy"],
        )


def train_commands(model: str, file: str = "known.csv") -> tuple[str, str]:
    choice = "" if model == "all" else f"--model {model}"
    return f"train {file} --target y -o model --json {choice}", f"train {file} model {model}"


def training(model: str, library: str, inputs: Arrays, suffix: str = "csv") -> Trial:
    folder, file = Folder(library, inputs), f"known.{suffix}"
    if suffix != "csv":
        frame = import_module("pandas").read_csv(folder.path / "known.csv")
        (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(folder.path / file, index=False)
    return folder.training(*train_commands(model, file))


def training_on_files(library: str, inputs: Arrays) -> Trial:
    folder, ((kind, examples),) = Folder(library, {}, FOLDER_SCRIPT), inputs.items()
    for number, example in enumerate(examples):
        path = folder.path / "data" / str(number % CLASSES) / str(number)
        path.parent.mkdir(parents=True, exist_ok=True)
        if kind == "texts":
            path.with_suffix(".txt").write_text(" ".join(example))
        else:
            import_module("PIL.Image").fromarray(example).save(path.with_suffix(".jpg"))
    return folder.training("train data -o model --json", f"{kind} data model")


def predicting(library: str, inputs: Arrays) -> Trial:
    folder = Folder(library, inputs)
    folder.run(*train_commands("boosting"))
    commands = "predict model new.csv -o out", "predict model new.csv out"

    def likelier_share() -> float:
        labels = import_module("pandas").read_csv(folder.path / "out")["prediction"]
        return float((labels == "yes").mean())

    return Trial(lambda seconds: folder.run(*commands), likelier_share)


def clustering(library: str, inputs: Arrays) -> Trial:
    folder = Folder(library, inputs)
    return Trial(
        lambda seconds: folder.run("cluster known.csv --json", "cluster known.csv"),
        lambda: max(json.loads(folder.output)["silhouettes"].values()),
    )


def tables(**shapes: Any) -> Callable[[Namespace], Arrays]:
    return lambda options: {file: table(*shape) for file, shape in shapes.items()}


def row(
    name: str,
    title: str,
    prepare: Callable[..., Trial],
    inputs: Callable[[Namespace], Arrays],
    peer: str = "sklearn",
) -> Workload:
    sides = [Side(library, prepare) for library in ("emery", peer)]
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
    row("small", "`train`, 500 rows of 11 columns", partial(training, "all"), tables(known=[500])),
    row("tall", "`train`, 20,000 rows", partial(training, "all"), tables(known=[20_000])),
    row(
        "wide",
        "`train --model linear`, 5,000 rows of 303 columns",
        partial(training, "linear"),
        tables(known=[5000, 300]),
    ),
    *(
        row(
            suffix.lower(),
            f"`train --model linear`, {rows:,} rows of {suffix}",
            partial(training, "linear", suffix=suffix.lower()),
            tables(known=[rows]),
        )
        for suffix, rows in [("Parquet", 300_000), ("xlsx", 20_000)]
    ),
    row("texts", "`train`, a folder of 2,000 texts", training_on_files, partial(texts, 2000)),
    row(
        "images",
        "`train`, a folder of 300 images of 32 x 32",
        training_on_files,
        partial(images, 300),
        "torch",
    ),
    row("one", "`predict`, boosting, one row", predicting, tables(known=[2000], new=[1, 8, False])),
    row(
        "million",
        "`predict`, a million rows",
        predicting,
        tables(known=[2000], new=[10**6, 8, False]),
    ),
    row("cluster", "`cluster`, 10,000 rows", clustering, tables(known=[10_000, 8, False])),
]
