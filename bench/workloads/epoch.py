"""A whole epoch of an ordinary training script."""

import sys
from argparse import Namespace
from importlib import import_module
from time import perf_counter

from bench.workload import Arrays, Side, Trial, Workload
from bench.workloads.estimators import load_fashion
from bench.workloads.models import cnn


def fashion_sets(options: Namespace) -> Arrays:
    train, test = (getattr(load_fashion(options), part) for part in ("train", "test"))
    return {"x": train.images, "y": train.labels, "test_x": test.images, "test_y": test.labels}


def script(library: str, inputs: Arrays) -> Trial:
    torch = import_module(library)
    data = import_module(f"{library}.utils.data")
    torch.manual_seed(0)
    x, test_x = (torch.tensor(inputs[name]).unsqueeze(1) / 255 for name in ("x", "test_x"))
    loader = data.DataLoader(data.TensorDataset(x, torch.tensor(inputs["y"]).long()), 64, True)
    network = cnn().build(torch.nn)
    optimizer = torch.optim.Adam(network.parameters())

    def epoch(seconds: float) -> float:
        start = perf_counter()
        for images, labels in loader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(network(images), labels).backward()
            optimizer.step()
        return perf_counter() - start

    def test_accuracy() -> float:
        network.eval()
        with torch.no_grad():
            answers = torch.cat([network(images).argmax(1) for images in test_x.split(250)])
        accuracy = float((answers.numpy() == inputs["test_y"]).mean())
        print(f"{library} reaches {accuracy:.1%} in one epoch", file=sys.stderr)
        return accuracy

    return Trial(epoch, test_accuracy)


WORKLOADS = [
    Workload(
        "epoch",
        "training",
        "One epoch of Fashion-MNIST through DataLoader, the CNN, batch 64",
        "2x",
        [Side("emery", script), Side("torch", script)],
        fashion_sets,
        tolerance=0.015,
        most_rounds=1,
    )
]
