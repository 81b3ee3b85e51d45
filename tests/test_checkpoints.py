import collections
import signal
import subprocess
import sys

import pytest

import emery
from emery import nn, optim
from emery.training import Trainer
from emery.utils.data import DataLoader, TensorDataset
from tests import resumable_run
from tests.resumable_run import DATA, SCHEDULERS, at_step, run


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.emery"


def interrupt():
    raise KeyboardInterrupt


def run_until(step, path, *arguments):
    with pytest.raises(KeyboardInterrupt):
        run(path, *arguments, before_step=at_step(step, interrupt))


def fit_line(path, data=None, **options):
    options = {"model": nn.Linear(1, 1), "loss": nn.MSELoss(), "progress": False, **options}
    return Trainer(checkpoint=path, **options).fit(data or (emery.ones(4, 1), emery.ones(4, 1)))


@pytest.mark.parametrize("data", ["augmented", "workers"])
def test_a_killed_process_resumes_bit_for_bit(path, data):
    command = [sys.executable, resumable_run.__file__, path, data, "14"]
    assert subprocess.run(command, start_new_session=True).returncode == -signal.SIGKILL
    steps = []
    resumed = run(path, 3, data, before_step=lambda: steps.append(1))
    assert resumed == run(None, data=data)
    _, history, best_epoch, last_step, _ = resumed
    assert len(steps) == last_step - 12
    assert best_epoch < len(history["loss"]) < 20


@pytest.mark.parametrize("every", ["epoch", 1, 4])
@pytest.mark.parametrize(
    ("data", "scheduler"),
    [(data, "one cycle") for data in DATA if data != "workers"]
    + [("arrays", scheduler) for scheduler in SCHEDULERS if scheduler != "one cycle"],
)
def test_repeated_interruptions_change_nothing(path, every, data, scheduler):
    for step in (8, 2, 6, 6):
        run_until(step, path, every, data, scheduler)
    assert run(path, every, data, scheduler) == run(None, "epoch", data, scheduler)


def test_a_finished_run_is_only_loaded(path, capsys):
    expected = run(path)
    assert run(path, before_step=interrupt, progress=True) == expected
    assert "holds the finished run" in capsys.readouterr().err


def test_the_same_trainer_resumes_too(path):
    def make(checkpoint, before_step):
        emery.manual_seed(0)
        model = nn.Linear(1, 1)
        model.register_forward_pre_hook(lambda *_: before_step() or None)
        sgd = optim.SGD(model.parameters(), lr=0.1)
        decay = optim.lr_scheduler.ExponentialLR(sgd, 0.5)
        return Trainer(model, nn.MSELoss(), sgd, scheduler=decay, checkpoint=checkpoint)

    data, trainer = (emery.ones(4, 1), emery.ones(4, 1)), make(path, at_step(4, interrupt))
    with pytest.raises(KeyboardInterrupt):
        trainer.fit(data)
    assert trainer.fit(data) == make(None, bool).fit(data)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"width": 9}, "model.0.out_features is 8 there and 9 here"),
        ({"dropout": 0.1}, "model.2.p is 0.3 there and 0.1 here"),
        ({"rows": 38}, r"the training data is .*\(37, 3\).* there and .*\(38, 3\)"),
        ({"batch_size": 4}, "batch_size=8 there and .* batch_size=4 here"),
        ({"epochs": 19}, "epochs is 20 there and 19 here"),
        ({"lr": 0.5}, r"param_groups\[0\].lr is 0.05 there and 0.5 here"),
        ({"max_grad_norm": 1}, "max_grad_norm is None there and 1 here"),
    ],
)
def test_another_runs_checkpoint_is_refused_and_kept(path, change, named):
    run_until(7, path, "epoch", "arrays", "plateau")
    content = path.read_bytes()
    with pytest.raises(ValueError, match=f"run.emery belongs to another run: .*{named}"):
        run(path, scheduler="plateau", **change)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    "write",
    [
        lambda path: path.write_text("notes"),
        lambda path: path.touch(),
        lambda path: emery.save(nn.Linear(1, 1).state_dict(), path),
        lambda path: emery.save(nn.Linear(1, 1), path),
        lambda path: fit_line(path) and path.write_bytes(path.read_bytes()[:-9]),
    ],
)
def test_other_files_are_refused_and_kept(path, write):
    write(path)
    content = path.read_bytes()
    with pytest.raises(ValueError, match=r"run\.emery .* a checkpoint.* It is unchanged"):
        fit_line(path)
    assert path.read_bytes() == content


def test_what_cannot_be_saved_is_refused_before_training(path):
    with pytest.raises(FileNotFoundError):
        run(path / "absent" / "run.emery", before_step=interrupt)
    dataset = TensorDataset(emery.ones(4, 1), emery.ones(4, 1))
    with pytest.raises(ValueError, match="persistent_workers=False"):
        fit_line(path, DataLoader(dataset, num_workers=1, persistent_workers=True))
    sgd = optim.SGD(nn.Linear(1, 1).parameters())
    scheduler = optim.lr_scheduler.StepLR(sgd, 1)
    scheduler.recent = collections.deque()
    with pytest.raises(TypeError, match=r"scheduler\.recent is a deque"):
        fit_line(path, optimizer=sgd, scheduler=scheduler)
    with pytest.raises(ValueError, match="needs a checkpoint path"):
        fit_line(None, checkpoint_every=5)
    assert not path.exists()


def test_spoiled_weights_are_never_saved(path):
    with pytest.raises(FloatingPointError, match="at step 1,"):
        fit_line(path, loss=lambda output, _: (output * 0).sqrt().sum(), checkpoint_every=1)
    assert not path.exists()
