"""What the Trainer costs over a hand-written loop: `python -m bench.trainer`.

A few percent are lost in the noise between processes, so both loops run in this one, in turns.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import median
from time import perf_counter

import emery
from bench.report import format_quantity
from emery import Tensor, nn, optim
from emery.training import Trainer

CASES = [((8, 64, 64, 4), 32, 300), ((784, 256, 128, 10), 64, 30)]  # Widths, batch, steps.
ROUNDS = 51


def make_loops(widths: Sequence[int], batch: int, steps: int) -> dict[str, Callable[[], object]]:
    """One epoch of shuffled batches under Adam, in three ways."""
    x, y = emery.randn(batch * steps, widths[0]), emery.randint(widths[-1], (batch * steps,))
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    model, criterion = nn.Sequential(*layers[:-1]), nn.CrossEntropyLoss()
    optimizer = optim.Adam(model.parameters(), lr=1e-5)  # Learning would change the steps' cost.
    trainer = Trainer(model, criterion, optimizer, epochs=1, batch_size=batch, progress=False)

    def usual() -> float:
        total = 0.0
        for rows in emery.randperm(len(x)).split(batch):
            loss: Tensor = criterion(model(x[rows]), y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total

    def bare() -> None:
        order = emery.randperm(len(x))
        for inputs, labels in zip(x[order].split(batch), y[order].split(batch), strict=True):
            optimizer.zero_grad()
            criterion(model(inputs), labels).backward()
            optimizer.step()

    return {"trainer": lambda: trainer.fit((x, y)), "usual": usual, "bare": bare}


def seconds(loop: Callable[[], object]) -> float:
    start = perf_counter()
    loop()
    return perf_counter() - start


def main() -> None:
    print("| MLP | Trainer's step | Over the usual loop | Over the bare loop |\n|---|---|---|---|")
    for widths, batch, steps in CASES:
        loops = make_loops(widths, batch, steps)
        rounds = [{name: seconds(loop) for name, loop in loops.items()} for _ in range(ROUNDS)]
        step = format_quantity(median(times["trainer"] for times in rounds) / steps, "seconds")
        usual, bare = (median(t["trainer"] / t[name] for t in rounds) for name in ("usual", "bare"))
        title = f"{'-'.join(map(str, widths))}, batch {batch}"
        print(f"| {title} | {step} | {usual - 1:+.1%} | {bare - 1:+.1%} |")


if __name__ == "__main__":
    main()
