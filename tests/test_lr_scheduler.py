import json
import pickle

import pytest

import emery
from emery.optim import lr_scheduler

pytestmark = pytest.mark.filterwarnings("ignore:.*(optimizer|scheduler).step")

LOSSES = [5, 4, 4, 4.1, 3.9999, 4, 3, 3, 3, 3, 3, 3, 2.95, 2.9, 6, 6, 7, 7, 7, 7, 7, 1, 1, 1]


def warm_then_decay(s, o):
    parts = [s.LinearLR(o, 0.1, total_iters=4), s.CosineAnnealingLR(o, 9), s.ExponentialLR(o, 0.9)]
    return s.SequentialLR(o, parts, [4, 13])


SCHEDULES = {
    "step": lambda s, o: s.StepLR(o, 3, 0.5),
    "multi step": lambda s, o: s.MultiStepLR(o, [0, 4, 4, 15], 0.5),
    "exponential": lambda s, o: s.ExponentialLR(o, 0.9),
    "constant": lambda s, o: s.ConstantLR(o, 0.25, 12),
    "linear": lambda s, o: s.LinearLR(o, 0.1, 0.8, 14),
    "linear to zero": lambda s, o: s.LinearLR(o, 1.0, 0.0, 14),
    "lambda": lambda s, o: s.LambdaLR(o, [lambda e: 1 / (1 + e), lambda e: 0.9**e]),
    "cosine": lambda s, o: s.CosineAnnealingLR(o, 7, 0.01),
    "restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 5),
    "growing restarts": lambda s, o: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.01),
    "one cycle": lambda s, o: s.OneCycleLR(o, [1, 2], 24),
    "three phases": lambda s, o: s.OneCycleLR(o, 1, None, 5, 5, 0.25, "linear", three_phase=True),
    "steady momentum": lambda s, o: s.OneCycleLR(o, 1, 30, cycle_momentum=False, div_factor=4),
    "sequential": warm_then_decay,
    "plateau": lambda s, o: s.ReduceLROnPlateau(o, patience=1, cooldown=2, min_lr=[0.002, 0]),
    "rising plateau": lambda s, o: s.ReduceLROnPlateau(o, "max", 0.5, 2, 1.5, "abs", eps=0.02),
}


def make_optimizer(library=emery, name="SGD"):
    groups = [{"params": [library.ones(1)], "lr": lr} for lr in (0.1, 0.7)]
    return getattr(library.optim, name)(groups)


def settings(optimizer):
    return [
        value
        for group in optimizer.param_groups
        for value in (group["lr"], group["betas"][0] if "betas" in group else group["momentum"])
    ]


def follow(scheduler, losses):
    seen = settings(scheduler.optimizer)
    for loss in losses:
        scheduler.step(*[loss] if "Plateau" in type(scheduler).__name__ else [])
        seen += settings(scheduler.optimizer) + scheduler.get_last_lr()
    return seen


def in_both(torch, run, optimizer="SGD"):
    ours, theirs = (
        run(lib.optim.lr_scheduler, make_optimizer(lib, optimizer)) for lib in (emery, torch)
    )
    assert ours == pytest.approx(theirs, rel=1e-12, abs=1e-15)


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES)
def test_follows_pytorch(torch, name, optimizer):
    in_both(torch, lambda s, o: follow(SCHEDULES[name](s, o), LOSSES), optimizer)


@pytest.mark.parametrize("name", SCHEDULES)
def test_a_rate_set_by_hand_acts_as_in_pytorch(torch, name):
    def run(s, o):
        scheduler = SCHEDULES[name](s, o)
        follow(scheduler, LOSSES[:2])
        o.param_groups[0]["lr"] = 0.33
        return follow(scheduler, LOSSES[2:])

    in_both(torch, run)


@pytest.mark.parametrize("name", list(SCHEDULES)[:11])
def test_jumping_to_an_epoch(torch, name):
    def run(s, o):
        scheduler = SCHEDULES[name](s, o)
        epochs = [0.5, 9.25, 3, 21] if "restarts" in name else [5, 2, 16]
        return [rate for e in epochs for rate in scheduler.step(e) or follow(scheduler, [0])]

    in_both(torch, run)


@pytest.mark.parametrize(
    "make",
    [
        lambda s, o, last: s.StepLR(o, 2, last_epoch=last),
        lambda s, o, last: s.ExponentialLR(o, 0.5, last),
        lambda s, o, last: s.LinearLR(o, total_iters=9, last_epoch=last),
        lambda s, o, last: s.CosineAnnealingLR(o, 9, last_epoch=last),
        lambda s, o, last: s.CosineAnnealingWarmRestarts(o, 9, last_epoch=last),
        lambda s, o, last: s.OneCycleLR(o, 1, 20, last_epoch=last),
    ],
)
def test_resuming_by_last_epoch(torch, make):
    in_both(torch, lambda s, o: follow(make(s, o, -1), [0] * 4) + follow(make(s, o, 3), [0] * 4))


@pytest.mark.parametrize("name", SCHEDULES)
def test_state_is_plain_and_resumes_bit_for_bit(torch, name):
    original, resumed = (SCHEDULES[name](lr_scheduler, make_optimizer()) for _ in range(2))
    follow(original, LOSSES[:9])
    json.dumps(original.state_dict())
    saved = pickle.dumps((original.optimizer.state_dict(), original.state_dict()))
    for target, state in zip((resumed.optimizer, resumed), pickle.loads(saved), strict=True):
        target.load_state_dict(state)
    assert follow(resumed, LOSSES[9:]) == follow(original, LOSSES[9:])

    theirs = SCHEDULES[name](torch.optim.lr_scheduler, make_optimizer(torch))
    assert theirs.state_dict().keys() - original.state_dict().keys() <= {
        "_get_lr_called_within_step"
    }


def test_a_one_cycle_that_peaks_at_its_first_step():
    assert lr_scheduler.OneCycleLR(make_optimizer(), 1.0, 10, pct_start=0.1).get_last_lr() == [1, 1]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda s, o: s.StepLR("optimizer", 1),
        lambda s, o: s.StepLR(o, 1, last_epoch=3),
        lambda s, o: s.LambdaLR(o, [abs]),
        lambda s, o: s.LinearLR(o, 0),
        lambda s, o: s.CosineAnnealingWarmRestarts(o, 0),
        lambda s, o: s.CosineAnnealingWarmRestarts(o, 2).step(-1),
        lambda s, o: s.OneCycleLR(o, 1),
        lambda s, o: s.OneCycleLR(o, 1, 0),
        lambda s, o: s.OneCycleLR(o, [1], 10),
        lambda s, o: s.OneCycleLR(o, 1, 10, anneal_strategy="sin"),
        lambda s, o: follow(s.OneCycleLR(o, 1, 10), [0] * 11),
        lambda s, o: s.ReduceLROnPlateau(o, "best"),
        lambda s, o: s.ReduceLROnPlateau(o, factor=1),
        lambda s, o: s.SequentialLR(o, [s.StepLR(o, 1)], [1]),
        lambda s, o: s.SequentialLR(o, [s.ReduceLROnPlateau(o)], []),
    ],
)
def test_mistakes_raise_what_pytorch_raises(torch, mistake):
    with pytest.raises((TypeError, ValueError, KeyError)) as theirs:
        mistake(torch.optim.lr_scheduler, make_optimizer(torch))
    with pytest.raises(theirs.type):
        mistake(lr_scheduler, make_optimizer())
