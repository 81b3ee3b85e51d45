"""Adds the saved files that are missing, and the results that are. Changes none that exist."""

import json
import warnings

import emery
from tests.specimens import FOLDER, all_specimens, plain

warnings.simplefilter("ignore")  # Tiny fits do not converge.
FOLDER.mkdir(exist_ok=True)
results_path = FOLDER / "results.json"
results = json.loads(results_path.read_text()) if results_path.exists() else {}
for name, specimen in all_specimens().items():
    if not (path := FOLDER / f"{name}.emery").exists():
        emery.manual_seed(0)
        specimen.save(specimen.make(), path)
        results[name] = {}
        print("added", path.name)
    loaded, known = specimen.load(path), results.setdefault(name, {})
    known |= {
        use: plain(call(loaded)) for use, call in specimen.recorded.items() if use not in known
    }
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(results.items()))
    results_path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
