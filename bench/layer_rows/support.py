"""What surrounds the layers: optimizers, autograd, distributions, loading and saving."""

import io
from collections.abc import Callable
from functools import partial
from typing import Any

from bench.layer_rows.spec import Call, Calls, Kit, Row, action

# How many parameters a large case has, and their shape.
PARAMETERS = {"few large": (4, (500, 500)), "many small": (200, (24, 24))}
FUSED = ("SGD", "Adam", "AdamW", "Adagrad")
OPTIMIZERS: list[tuple[str, dict[str, Any]]] = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.9, "weight_decay": 1e-4}),
    *((kind, {}) for kind in ("Adam", "AdamW", "RMSprop", "Adagrad", "Adadelta")),
]
SCHEDULERS: dict[str, tuple[Any, ...]] = {
    "StepLR": (10, 0.99),
    "MultiStepLR": ([10, 20],),
    "ExponentialLR": (0.9999,),
    "LinearLR": (),
    "ConstantLR": (),
    "LambdaLR": (lambda step: 1 / (1 + step),),
    "CosineAnnealingLR": (100,),
    "CosineAnnealingWarmRestarts": (100,),
    "OneCycleLR": (0.1, 10**7),
    "ReduceLROnPlateau": (),
}
INITIALISERS = "uniform_ normal_ trunc_normal_ xavier_uniform_ kaiming_normal_ orthogonal_ zeros_"


def parameters(kit: Kit, count: int, shape: tuple[int, ...]) -> list[Any]:
    tensors = [kit.nn.Parameter(kit.normal(*shape)) for _ in range(kit.batch(count))]
    for tensor in tensors:
        tensor.grad = kit.normal(*shape)
    return tensors


def network(kit: Kit, layers: int = 48, width: int = 64) -> Any:
    nn = kit.nn
    blocks = (nn.Sequential(nn.Linear(width, width), nn.Tanh()) for _ in range(kit.batch(layers)))
    return kit.prepare(nn.Sequential(*blocks))


def optimizer_steps(kind: str, options: dict[str, Any], kit: Kit) -> Calls:
    def stepping(tensors: list[Any], route: dict[str, bool]) -> Call:
        optimizer = getattr(kit.lib.optim, kind)(tensors, lr=0.01, **options, **route)
        return lambda: (optimizer.step(), tensors[0])[1]

    best = [{"fused": True}] if kind in FUSED else [{"foreach": True}, {"foreach": False}]
    routes = best if kit.is_peer else [{}]
    lists = {case: parameters(kit, *sizes) for case, sizes in PARAMETERS.items()}
    return {case: [stepping(each, route) for route in routes] for case, each in lists.items()}


def scheduler_step(kind: str, kit: Kit) -> Call:
    groups = [{"params": [tensor]} for tensor in parameters(kit, 8, (1,))]
    optimizer = kit.lib.optim.SGD(groups, lr=0.1, momentum=0.9)
    optimizer.step()
    scheduler = getattr(kit.lib.optim.lr_scheduler, kind)(optimizer, *SCHEDULERS[kind])
    metric = (1.0,) if kind == "ReduceLROnPlateau" else ()
    return lambda: (scheduler.step(*metric), groups[0]["lr"])[1]


def on_parameters(name: str, use: Callable[..., Any]) -> Row:
    def prepare(kit: Kit) -> Calls:
        lists = {case: parameters(kit, *sizes) for case, sizes in PARAMETERS.items()}
        return {case: [partial(use, kit.nn.utils, tensors)] for case, tensors in lists.items()}

    return Row("nn.utils and nn.init", name, prepare)


def initialise(kind: str, kit: Kit) -> Call:
    return partial(getattr(kit.nn.init, kind), kit.normal(kit.batch(400), 300))


def reparametrised(kind: str, kit: Kit) -> Call:
    layer = getattr(kit.nn.utils, kind)(kit.prepare(kit.nn.Linear(300, kit.batch(400))))
    x = kit.normal(16, 300)
    return lambda: kit.lib.autograd.grad(layer(x).square().sum(), list(layer.parameters()))


def pad_sequences(kit: Kit) -> Call:
    sequences = [kit.normal(10 + i % 40, 32) for i in range(kit.batch(128))]
    return partial(kit.nn.utils.rnn.pad_sequence, sequences)


def distribution(kind: str, make: Callable[..., Any], width: int) -> Row:
    def prepare(kit: Kit) -> Calls:
        found, x = kit.lib.distributions, kit.normal(kit.batch(1024), width).requires_grad_()
        build = partial(make, getattr(found, kind), x, kit.lib.eye(width, dtype=kit.dtype))
        value = build().sample()

        def score() -> Any:
            each = build()
            return kit.lib.autograd.grad((each.log_prob(value) + each.entropy()).sum(), x)

        return {"sample": [lambda: build().sample()], "log_prob, entropy and gradient": [score]}

    return Row("distributions", kind, prepare, is_random=True)


def divergence(kit: Kit) -> Call:
    found, (a, b) = kit.lib.distributions, kit.normal(2, kit.batch(1024), 20)
    return lambda: found.kl_divergence(found.Normal(a, b.exp()), found.Normal(b, a.exp()))


def custom_function(kit: Kit) -> Call:
    class Reverse(kit.lib.autograd.Function):  # type: ignore[misc, name-defined]
        @staticmethod
        def forward(ctx: Any, x: Any) -> Any:
            ctx.save_for_backward(x)
            return x.clamp(min=0)

        @staticmethod
        def backward(ctx: Any, grad: Any) -> Any:
            return -grad * ctx.saved_tensors[0]

    x = kit.normal(kit.batch(256), 64).requires_grad_()
    return lambda: kit.lib.autograd.grad(Reverse.apply(x).sum(), x)


def hooked(kit: Kit) -> Call:
    model, x = network(kit), kit.normal(4, 64).requires_grad_()
    for block in model:
        block.register_forward_hook(lambda *_: None)
        block.register_full_backward_hook(lambda *_: None)
        block[0].weight.register_hook(lambda grad: grad)
    return lambda: (model.zero_grad(), model(x).sum().backward(), model[0][0].weight.grad)[2]


def gradient_penalty(kit: Kit, convolutional: bool = False) -> Call:
    nn, grad = kit.nn, kit.lib.autograd.grad
    if convolutional:
        stack = nn.Conv2d(3, 16, 4, 2), nn.LeakyReLU(), nn.Conv2d(16, 32, 4, 2), nn.Softplus()
        model, x = kit.prepare(nn.Sequential(*stack)), kit.normal(kit.batch(32), 3, 32, 32)
    else:
        model, x = network(kit, 4), kit.normal(kit.batch(1024), 64)
    x.requires_grad_()

    def penalise() -> Any:
        (slope,) = grad(model(x).sum(), x, create_graph=True)
        return grad(slope.square().sum(), list(model.parameters()))

    return penalise


def derivative(kind: str, kit: Kit) -> Call:
    model, x = network(kit, 4, 24), kit.normal(24)
    function = model if kind == "jacobian" else lambda x: model(x).sum()
    return partial(getattr(kit.lib.autograd.functional, kind), function, x)


def epoch(make: Callable[..., Any], kit: Kit) -> Call:
    rows = kit.batch(512)
    dataset = make(kit.lib.utils.data, kit.normal(rows, 3, 16, 16), kit.integers(10, rows))
    loader = kit.lib.utils.data.DataLoader(dataset, batch_size=32)
    return lambda: list(loader)[-1]


def state(kit: Kit) -> Calls:
    model, file = network(kit), io.BytesIO()
    weights = model.state_dict()
    kit.lib.save(weights, file)
    calls: dict[str, Call] = {
        "parameters": lambda: list(model.parameters())[-1],
        "train": lambda: model.train().training,
        "zero_grad": lambda: model.zero_grad() is None,
        "state_dict": lambda: len(model.state_dict()),
        "load_state_dict": lambda: len(model.load_state_dict(weights).missing_keys),
        "save": lambda: kit.lib.save(weights, io.BytesIO()) is None,
        "load": lambda: kit.lib.load(io.BytesIO(file.getvalue()))["0.0.weight"],
    }
    return {name: [call] for name, call in calls.items()}


DATASETS: dict[str, Callable[..., Any]] = {
    "a TensorDataset": lambda data, x, y: data.TensorDataset(x, y),
    "pairs of a tensor and an int": lambda data, x, y: list(zip(x, y.tolist(), strict=True)),
    "dicts of arrays": lambda data, x, y: [{"x": row, "y": 1.0} for row in x.numpy()],
}
optim, utils = partial(Row, "optim"), partial(action, "nn.utils and nn.init")
autograd = partial(action, "autograd")

ROWS = [
    *(
        optim(f"{kind} {' '.join(options)}".strip(), partial(optimizer_steps, kind, options))
        for kind, options in OPTIMIZERS
    ),
    *(action("optim", kind, partial(scheduler_step, kind)) for kind in SCHEDULERS),
    on_parameters("clip_grad_norm_", lambda found, each: found.clip_grad_norm_(each, 1.0)),
    on_parameters("clip_grad_value_", lambda found, each: found.clip_grad_value_(each, 1) is None),
    on_parameters("parameters_to_vector", lambda found, each: found.parameters_to_vector(each)),
    utils("weight_norm", partial(reparametrised, "weight_norm")),
    utils("spectral_norm", partial(reparametrised, "spectral_norm"), True),
    utils("pad_sequence", pad_sequences),
    *(utils(kind, partial(initialise, kind), True) for kind in INITIALISERS.split()),
    distribution("Normal", lambda kind, x, _: kind(x, 0.5), 20),
    distribution("Uniform", lambda kind, x, _: kind(x - 1, x.abs() + 1), 20),
    distribution("Bernoulli", lambda kind, x, _: kind(logits=x), 20),
    distribution("Categorical", lambda kind, x, _: kind(logits=x), 20),
    distribution("MultivariateNormal", lambda kind, x, eye: kind(x, eye), 20),
    action("distributions", "kl_divergence", divergence),
    autograd("Function", custom_function),
    autograd("hooks", hooked),
    autograd("gradient penalty", gradient_penalty),
    autograd("gradient penalty of convolutions", partial(gradient_penalty, convolutional=True)),
    *(autograd(kind, partial(derivative, kind)) for kind in ("jacobian", "hessian")),
    *(
        action("loading and saving", f"DataLoader of {name}", partial(epoch, make))
        for name, make in DATASETS.items()
    ),
    Row("loading and saving", "Module", state),
]
