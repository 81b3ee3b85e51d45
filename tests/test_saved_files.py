"""Files that earlier releases saved still load, and give the results that they gave then."""

import copy
import json

import pytest

import emery
from emery import rl
from emery.serialization import _classes, find_pickled
from tests.specimens import FOLDER, all_specimens, plain

SPECIMENS = all_specimens()
RESULTS = json.loads((FOLDER / "results.json").read_text())
ADVICE = "add a specimen to tests/specimens if need be, and run python -m tests.specimens"


def assert_close(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    elif isinstance(expected, float):
        # Instruction sets round float32 sums differently.
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5, nan_ok=True)
    else:
        assert found == expected


@pytest.mark.kernels
@pytest.mark.filterwarnings("ignore::emery.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", SPECIMENS)
def test_an_old_file_gives_its_old_results(name):
    specimen = SPECIMENS[name]
    loaded = specimen.load(FOLDER / f"{name}.emery")
    assert specimen.recorded.keys() == RESULTS[name].keys(), ADVICE
    for use, call in specimen.recorded.items():
        assert_close(plain(call(loaded)), RESULTS[name][use])
    for call in specimen.others:
        call(loaded)


@pytest.mark.parametrize("name", [name.rpartition(".")[2] for name in _classes.MODELS])
def test_a_ready_model_is_still_data_after_use(name):
    model = emery.load(FOLDER / f"{name}.emery")
    for call in (*SPECIMENS[name].recorded.values(), *SPECIMENS[name].others):
        call(model)
    assert find_pickled(copy.deepcopy(model)) is None


def test_every_saveable_class_has_a_file():
    paths = list(FOLDER.glob("*.emery"))
    assert {path.stem for path in paths} == SPECIMENS.keys(), ADVICE
    content = b"".join(path.read_bytes() for path in paths)
    listed = *_classes.ESTIMATORS, *_classes.MODELS, *_classes.REBUILT, *_classes.SETTINGS
    agents = [name for name in rl.__all__ if name[0].isupper()]
    assert not [name for name in (*listed, *agents) if f'"{name}\\"'.encode() not in content], (
        ADVICE
    )
    assert len(content) < 750_000
