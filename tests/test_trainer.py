import copy
import math
import sys

import numpy as np
import pytest

import emery
from emery import nn, optim
from emery.training import Trainer
from emery.utils.data import DataLoader, TensorDataset


@pytest.fixture
def data():
    x = emery.randn(50, 3)
    return x, x.sum(1, keepdim=True)


def make_trainer(lr=0.1, **options):
    model = nn.Linear(3, 1)
    options = {"epochs": 4, "batch_size": 16, "progress": False, **options}
    return Trainer(model, nn.MSELoss(), optim.SGD(model.parameters(), lr=lr), **options)


def test_it_equals_a_plain_loop(data):
    trainer, (x, y) = make_trainer(), data
    twin = copy.deepcopy(trainer.model)
    with emery.random.fork_rng():
        trainer.fit(data)
    sgd = optim.SGD(twin.parameters(), lr=0.1)
    for _ in range(4):
        for rows in emery.randperm(50).split(16):
            sgd.zero_grad()
            nn.functional.mse_loss(twin(x[rows]), y[rows]).backward()
            sgd.step()
    assert emery.equal(twin.weight, trainer.model.weight)
    assert trainer.step == 16 and not trainer.model.training


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x, y: (x.numpy(), y.numpy()),
        TensorDataset,
        lambda x, y: DataLoader(TensorDataset(x, y), batch_size=7),
    ],
)
def test_every_form_of_data(data, wrap):
    trainer = make_trainer(metrics={"worst": lambda y, output: np.abs(y - output).max()})
    errors = (trainer.model(data[0]) - data[1]).detach()
    expected = {"loss": errors.square().mean().item(), "worst": errors.abs().max().item()}
    assert trainer.evaluate(wrap(*data)) == pytest.approx(expected, rel=1e-5)
    history = trainer.fit(wrap(*data), wrap(*data))
    assert list(history) == ["loss", "val_loss", "val_worst"]
    assert history["val_loss"][-1] < expected["loss"] / 10


@pytest.mark.parametrize(("keep_best", "epoch"), [(True, 1), (False, 4)])
def test_the_best_weights_are_kept(data, keep_best, epoch):
    trainer, opposite = make_trainer(keep_best=keep_best), (data[0], -data[1])
    history = trainer.fit(data, opposite)
    assert history.best_epoch == 1
    assert trainer.evaluate(opposite)["loss"] == history["val_loss"][epoch - 1]


def test_a_monitored_metric_is_maximised(data):
    scores = iter([math.nan, 0.2, 0.7, 0.5])
    trainer = make_trainer(metrics={"skill": lambda *_: next(scores)}, monitor="skill")
    assert trainer.fit(data, data).best_epoch == 3


@pytest.mark.parametrize(
    ("make", "by", "halvings"),
    [
        (lambda sgd: optim.lr_scheduler.ExponentialLR(sgd, 0.5), "epoch", 4),
        (lambda sgd: optim.lr_scheduler.ExponentialLR(sgd, 0.5), "step", 16),
        (lambda sgd: optim.lr_scheduler.ReduceLROnPlateau(sgd, "min", 0.5, 0), "epoch", 3),
    ],
)
def test_schedulers(data, make, by, halvings):
    model = nn.Linear(3, 1)
    sgd = optim.SGD(model.parameters(), lr=0.1)
    options = {"epochs": 4, "batch_size": 16, "scheduler": make(sgd), "schedule_by": by}
    Trainer(model, nn.MSELoss(), sgd, **options).fit(data, (data[0], -data[1]))
    assert sgd.param_groups[0]["lr"] == pytest.approx(0.1 / 2**halvings)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"schedule_by": "step"}, "needs schedule_by='epoch'"), ({"mode": "max"}, "must be 'max'")],
)
def test_a_plateau_scheduler_must_fit_the_monitored_score(options, cause):
    model = nn.Linear(3, 1)
    sgd = optim.SGD(model.parameters())
    plateau = optim.lr_scheduler.ReduceLROnPlateau(sgd)
    with pytest.raises(ValueError, match=cause):
        Trainer(model, nn.MSELoss(), sgd, scheduler=plateau, **options)


def test_evaluating_restores_the_mode_of_each_part(data):
    model = nn.Sequential(nn.Dropout().eval(), nn.Linear(3, 1))
    Trainer(model, nn.MSELoss()).evaluate(data)
    assert [module.training for module in model.modules()] == [True, False, True]


@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x,), lambda x: [x, x], DataLoader])
def test_rows_are_never_mistaken_for_an_input_and_a_target(wrap):
    trainer = Trainer(nn.Linear(3, 3), nn.MSELoss(), progress=False)
    with pytest.raises(TypeError, match=r"Trainer: .* \(\*inputs, target\)"):
        trainer.fit(wrap(emery.ones(2, 3)))


def test_a_loss_that_is_not_finite_is_explained(data):
    with pytest.raises(FloatingPointError, match=r"at step \d+, in epoch \d; the learning rate"):
        make_trainer(lr=1e6).fit(data)
    data[1][7] = math.inf
    with pytest.raises(FloatingPointError, match="targets hold NaN or infinity"):
        make_trainer().fit(data)
    data[0][7] = math.nan
    with pytest.raises(FloatingPointError, match="inputs hold NaN or infinity"):
        make_trainer().fit(data)


def test_bad_arguments(data):
    with pytest.raises(ValueError, match="Trainer: epochs"):
        make_trainer(epochs=0)
    with pytest.raises(ValueError, match="Trainer: monitor"):
        make_trainer(monitor="accuracy")
    with pytest.raises(ValueError, match=r"\(50, 3\), \(9, 1\)"):
        make_trainer().fit((data[0], data[1][:9]))
    with pytest.raises(TypeError, match="read repeatedly"):
        make_trainer().fit(iter([data]))


@pytest.mark.parametrize("terminal", [False, True])
def test_a_bar_appears_only_on_a_terminal(data, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    make_trainer(progress=True).fit(data)
    out, err = capsys.readouterr()
    assert out == ""
    assert ("\r" in err, err.count("\n")) == ((True, 0) if terminal else (False, 4))


@pytest.mark.parametrize(("min_delta", "epochs"), [(0.0, 7), (0.5, 4)])
def test_patience_counts_epochs_in_a_row_without_progress(min_delta, epochs):
    scores = iter([1.0, 2.0, 1.0, 2.1, 2.2, 2.2, 0.0, 9.0])
    data = emery.ones(2, 1), emery.ones(2, 1)
    trainer = Trainer(
        nn.Linear(1, 1),
        nn.MSELoss(),
        metrics={"score": lambda targets, outputs: next(scores)},
        monitor="score",
        patience=2,
        min_delta=min_delta,
        progress=False,
    )
    assert len(trainer.fit(data, data)["loss"]) == epochs


def test_gradients_are_clipped(data):
    trainer = make_trainer(lr=1.0, epochs=1, batch_size=50, max_grad_norm=0.01)
    before = nn.utils.parameters_to_vector(trainer.model.parameters())
    trainer.fit(data)
    moved = nn.utils.parameters_to_vector(trainer.model.parameters()) - before
    assert moved.norm().item() == pytest.approx(0.01, rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"max_grad_norm": 1}, {"epochs": 1, "batch_size": 50}])
def test_a_gradient_that_is_not_finite_is_explained(data, options):
    trainer = make_trainer(**options)
    trainer.loss = lambda output, target: (output * 0).sqrt().mean()
    with pytest.raises(FloatingPointError, match=r"step [12], in epoch 1; .* gave weight a grad"):
        trainer.fit(data)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda x, y: x,
        lambda x, y: x.numpy(),
        lambda x, y: (x, y),
        lambda x, y: TensorDataset(x),
        lambda x, y: DataLoader(x, 7),
        lambda x, y: DataLoader(TensorDataset(x, y), 7),
    ],
)
def test_predict(data, wrap):
    model = nn.Sequential(nn.Linear(3, 2), nn.Dropout())
    outputs = Trainer(model, nn.MSELoss(), batch_size=16).predict(wrap(*data))
    assert model.training and not outputs.requires_grad
    emery.testing.assert_close(outputs, model[0](data[0]).detach())


def test_predict_with_several_inputs_and_outputs():
    cell, x, state = nn.LSTMCell(3, 2), emery.randn(9, 3), emery.randn(9, 2)
    outputs = Trainer(cell, nn.MSELoss(), batch_size=4).predict(x)
    emery.testing.assert_close(outputs[1], cell(x)[1].detach())
    pair = nn.Bilinear(3, 2, 1)
    outputs = Trainer(pair, nn.MSELoss(), batch_size=4).predict(x, state)
    emery.testing.assert_close(outputs, pair(x, state).detach())


@pytest.mark.parametrize(
    "make",
    [
        lambda: emery.neural_network.MLPClassifier(max_iter=2),
        lambda: emery.neural_network.MLPRegressor(max_iter=2, solver="sgd"),
        lambda: emery.modelling.Predictor(epochs=2),
    ],
)
@pytest.mark.filterwarnings("ignore::emery.exceptions.ConvergenceWarning")
def test_estimators_and_the_command_use_this_loop(make, monkeypatch):
    histories, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda *args: histories.append(fit(*args)) or histories[-1])
    make().fit(*emery.datasets.load_iris(return_X_y=True))
    assert [len(history["loss"]) for history in histories] == [2]


def test_a_model_of_several_outputs_has_metrics_and_keeps_their_names():
    vae, images = emery.models.VAE((1, 3, 3), 2, hidden=[4]), emery.rand(9, 1, 3, 3)
    spread = {"spread": lambda _, outputs: outputs.mean.std()}
    trainer = Trainer(vae, vae.loss, batch_size=4, metrics=spread)
    means = vae.encode(images)[0].detach().numpy()
    assert trainer.evaluate((images, images))["spread"] == pytest.approx(means.std(), rel=1e-5)
    np.testing.assert_allclose(trainer.predict(images).mean.numpy(), means, atol=1e-6)


def test_batches_of_several_lengths_cannot_be_joined():
    batches = [(emery.ones(2, length, 3), emery.ones(2, length, 1)) for length in (4, 5)]
    with pytest.raises(ValueError, match=r"\(4, 1\) to \(5, 1\); pad all"):
        make_trainer().predict(batches)


def test_another_models_optimizer_is_refused(data):
    trainer = Trainer(nn.Linear(3, 1), nn.MSELoss(), make_trainer().optimizer, progress=False)
    with pytest.raises(ValueError, match="none of the optimizer's weights"):
        trainer.fit(data)


@pytest.mark.parametrize(
    ("name", "mode"),
    [("mean_squared_error", "min"), ("MAE", "min"), ("rmse", "min"), ("f1", "max")],
)
def test_errors_are_minimised(name, mode):
    assert make_trainer(metrics={name: max}, monitor=name).mode == mode


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("model", abs),
        ("loss", nn.MSELoss),
        ("loss", "mse"),
        ("optimizer", optim.SGD),
        ("metrics", ["accuracy"]),
        ("metrics", {"accuracy": "accuracy"}),
        ("metrics", {"loss": max}),
        ("monitor", None),
    ],
)
def test_a_wrong_kind_of_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=f"Trainer: {name} must be"):
        Trainer(**{"model": nn.Linear(3, 1), "loss": nn.MSELoss(), name: value})
