"""Does what a new user does first, with the Emery that is installed beside this Python."""

import csv
import json
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

README = Path(__file__).resolve().parents[2] / "README.md"


def command(line, folder):
    program = Path(sys.executable).with_name("emery")
    return json.loads(subprocess.check_output([program, *line.split(), "--json"], cwd=folder))


def write_houses(path, count):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["area", "town", "price"])
        for _ in range(count):
            area, town = random.uniform(30, 200), random.choice(["Bath", "Hull"])
            writer.writerow([area, town, 3 * area + 100 * (town == "Bath") + random.gauss(0, 5)])


def train_on_digits(folder):
    accuracy = command("train digits", folder)["test"]["accuracy"]
    assert accuracy > 0.95, accuracy


def train_and_predict_on_a_table(folder):
    random.seed(0)
    write_houses(folder / "houses.csv", 300)
    write_houses(folder / "new.csv", 50)
    command("train houses.csv --target price -o model", folder)
    answer = command("predict model new.csv", folder)
    assert len(answer["predictions"]) == 50 and answer["scores"]["r2"] > 0.95, answer


def run_the_readme():
    names = {}
    exec(re.search(r"```python\n(.*?)```", README.read_text(), re.DOTALL)[1], names)
    assert Path(names["emery"].__file__).is_relative_to(sys.prefix), names["emery"]
    assert (names["model"](names["x"]).argmax(1) == names["y"]).float().mean() > 0.9


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        train_on_digits(Path(folder))
        train_and_predict_on_a_table(Path(folder))
    run_the_readme()
    print("the main job works in", sys.prefix)
