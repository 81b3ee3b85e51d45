"""Takes the README's headline ratios and their chart from docs/performance.md."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]

# For each group, its short names and the titles of their rows.
HEADLINES = {
    "Operations": {
        "small addition": "add, 16 elements",
        "large matrix product": "matmul, 2048 square",
    },
    "Training steps": {
        "CNN": "CNN, batch 64",
        "ResNet": "ResNet, batch 64",
        "small MLP": "MLP 8-64-64-4, batch 32",
        "middle MLP": "MLP 784-256-128-10, batch 128",
        "large MLP": "MLP 1024-2048-2048-10, batch 512",
        "GRU": "GRU, batch 32",
        "LSTM": "LSTM, batch 32",
        "GPT": "GPT, batch 12",
    },
    "Fitting": {
        "decision tree": "Decision tree, 100,000 x 28",
        "SVC": "SVC, 8,000 rows of Fashion-MNIST, fit and 2,000 predictions",
        "logistic regression": "LogisticRegression, Fashion-MNIST, 100 iterations",
        "boosting": "Boosting, 100 trees, 180,000 x 28",
        "random forest": "Random forest, 50 trees, 100,000 x 28",
        "k-means": "k-means, Fashion-MNIST, k 100, 30 iterations",
        "PCA": "PCA, Fashion-MNIST, 50 components",
        "linear regression": "LinearRegression, Fashion-MNIST",
    },
    "Text and agents": {
        "TF-IDF": "TF-IDF of words, fit and transform",
        "skip-gram": "Skip-gram, 100 dimensions, 2 epochs",
        "PPO": "PPO, CartPole-v1, 20,480 steps",
        "DQN": "DQN, CartPole-v1, 20,480 steps",
    },
}
GOAL = 2


class Headline(NamedTuple):
    name: str
    ratio: float
    peer: str


def read_headlines(page: str) -> dict[str, list[Headline]]:
    def read(name: str, title: str) -> Headline:
        row = next(line for line in page.splitlines() if line.startswith(f"| {title} | "))
        _, _, peers, ratio, *_ = row.split(" | ")
        return Headline(name, float(ratio.removesuffix("x")), peers.split()[0])

    return {
        group: sorted((read(*row) for row in rows.items()), key=lambda each: -each.ratio)
        for group, rows in HEADLINES.items()
    }


def with_table(readme: str, groups: dict[str, list[Headline]]) -> str:
    rows = "".join(
        f"| {group} | {', '.join(f'{each.name} {each.ratio:.1f}x' for each in headlines)} |\n"
        for group, headlines in groups.items()
    )
    return re.sub(r"(\| Work \| Ratios \|\n\|---\|---\|\n)(\|.*\n)*", rf"\g<1>{rows}", readme)


def draw(groups: dict[str, list[Headline]], path: Path) -> None:
    from matplotlib.figure import Figure

    sizes = [len(headlines) for headlines in groups.values()]
    figure = Figure(figsize=(7.5, 0.24 * sum(sizes) + 1.5), layout="constrained")
    panels = figure.subplots(len(groups), sharex=True, height_ratios=sizes)
    longest = max(each.ratio for headlines in groups.values() for each in headlines)
    for axes, (group, headlines) in zip(panels, groups.items(), strict=True):
        bars = axes.barh(
            [each.name for each in headlines],
            [each.ratio for each in headlines],
            color=["#2a6f97" if each.ratio >= GOAL else "#9db4c0" for each in headlines],
        )
        labels = [f"{each.ratio:.1f}x {each.peer}" for each in headlines]
        axes.bar_label(bars, labels, padding=3, bbox={"color": "white", "pad": 0})
        axes.axvline(1, color="black", linewidth=0.6)
        axes.set_title(group, loc="left", fontsize=10, fontweight="bold")
        axes.set(xlim=(0, 1.3 * longest), ylim=(len(headlines) - 0.5, -0.5))
        axes.spines[["top", "right", "left"]].set_visible(False)
        axes.tick_params(left=False)
    panels[-1].set_xlabel(
        f"Times the fastest peer's speed. The line is parity; pale bars are under {GOAL}x."
    )
    figure.savefig(path, dpi=110)


def main() -> None:
    groups = read_headlines((ROOT / "docs" / "performance.md").read_text(encoding="utf-8"))
    readme = ROOT / "README.md"
    readme.write_text(with_table(readme.read_text(encoding="utf-8"), groups), encoding="utf-8")
    draw(groups, ROOT / "docs" / "speed.png")


if __name__ == "__main__":
    main()
