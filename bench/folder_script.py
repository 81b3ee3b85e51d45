"""What `emery` does with a folder of classes, as one would write it with other libraries.

Usage: texts FOLDER MODEL, with scikit-learn, or images FOLDER MODEL, with Pillow and PyTorch. It
has the command's models and settings, but does not look for copies or give an interval.
"""

import copy
import json
import math
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np


def split(folder: str) -> tuple[list[Path], Any, list[Any]]:
    """The files, their classes, and the rows to train, validate and test on."""
    paths = sorted(Path(folder).glob("*/*"))
    labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
    ends = np.multiply([0.6 if len(paths) < 5000 else 0.7, 0.8], len(paths)).astype(int)
    return paths, labels, np.split(np.random.default_rng(0).permutation(len(paths)), ends)


def texts(folder: str, file: str) -> list[float]:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss
    from sklearn.pipeline import make_union

    paths, y, (train, validation, test) = split(folder)
    known, held_out, new = (
        [paths[i].read_text() for i in rows] for rows in (train, validation, test)
    )
    words = {"token_pattern": r"\w+|[^\w\s]", "ngram_range": (1, 2), "max_features": 200_000}
    letters = {"analyzer": "char_wb", "ngram_range": (2, 4)}
    kinds = [words, letters] if sum(map(len, known)) <= 2_000_000 else [words]
    features = make_union(*(TfidfVectorizer(sublinear_tf=True, **kind) for kind in kinds))
    X, X_val = features.fit_transform(known), features.transform(held_out)
    model = min(
        (LogisticRegression(C=C, max_iter=1000).fit(X, y[train]) for C in (1, 10, 0.1, 100)),
        key=lambda model: log_loss(y[validation], model.predict_proba(X_val)),
    )
    Path(file).write_bytes(pickle.dumps((features, model)))
    return [model.score(X, y[train]), model.score(features.transform(new), y[test])]


def images(folder: str, file: str) -> list[float]:
    import torch
    from PIL import Image
    from torch import nn

    paths, labels, (train, validation, test) = split(folder)
    side = min(Image.open(paths[0]).width, 64)
    pixels = np.stack([Image.open(path).convert("RGB").resize((side, side)) for path in paths])
    X, y = torch.from_numpy(pixels).permute(0, 3, 1, 2).float(), torch.from_numpy(labels)
    X = (X - X[train].mean((0, 2, 3), keepdim=True)) / X[train].std((0, 2, 3), keepdim=True)

    torch.manual_seed(0)
    network, depth = nn.Sequential(), 3
    while side > 7:
        wider = min(max(2 * depth, 32), 128)
        network += nn.Sequential(nn.Conv2d(depth, wider, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())
        depth, side = wider, side // 2
    network += nn.Sequential(nn.Flatten(), nn.Dropout(0.25), nn.Linear(depth * side**2, 128))
    network += nn.Sequential(nn.ReLU(), nn.Dropout(0.25), nn.Linear(128, int(y.max()) + 1))
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def logits(rows: Any) -> Any:
        with torch.no_grad():
            return torch.cat([network.eval()(batch) for batch in X[rows].split(128)])

    size = min(max(2 ** int(math.log2(len(train)) / 2), 16), 256)
    epochs = min(max(round(350 / math.cbrt(len(train))), 3), 100)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    steps = epochs * math.ceil(len(train) / size)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps)
    loss, least, best = nn.CrossEntropyLoss(label_smoothing=0.05), math.inf, {}
    for _ in range(epochs):
        network.train()
        for rows in torch.from_numpy(train)[torch.randperm(len(train))].split(size):
            optimizer.zero_grad()
            loss(network(X[rows]), y[rows]).backward()
            optimizer.step()
            schedule.step()
        if (found := loss(logits(validation), y[validation]).item()) < least:
            least, best = found, copy.deepcopy(network.state_dict())
    network.load_state_dict(best)
    torch.save(best, file)
    return [(logits(rows).argmax(1) == y[rows]).float().mean().item() for rows in (train, test)]


if __name__ == "__main__":
    kind, *arguments = sys.argv[1:]
    train, test = {"texts": texts, "images": images}[kind](*arguments)
    print(json.dumps({"train": {"accuracy": train}, "test": {"accuracy": test}}))
