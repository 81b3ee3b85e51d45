"""Train a small GPT on the characters of a text, and let it write more.

Run `python examples/shakespeare.py FILE`, where the file is UTF-8 text such as tiny Shakespeare.
Its last tenth is kept for validation.
"""

import sys
from argparse import ArgumentParser
from pathlib import Path

import emery
from emery.models import GPT
from emery.text import Vocabulary
from emery.training import Trainer

LENGTH, BATCH = 64, 12

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("--steps", type=int, default=2000)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
sys.stdout.reconfigure(errors="backslashreplace")  # For letters that the terminal lacks.
try:
    text = options.file.read_text(encoding="utf-8-sig")
except (OSError, UnicodeDecodeError) as error:
    parser.error(f"{options.file} must be plain UTF-8 text: {error}")
if len(text) // 10 <= LENGTH:
    parser.error(f"{options.file} needs {10 * (LENGTH + 1)} characters, but has {len(text)}")

emery.manual_seed(options.seed)
vocabulary = Vocabulary(sorted(set(text)), padding=None, unknown=None)
ids = emery.tensor(vocabulary.encode(list(text)))
cut = len(ids) * 9 // 10


def windows(starts: emery.Tensor) -> tuple[emery.Tensor, emery.Tensor]:
    """The characters from each start on, and the character that follows each of those."""
    places = starts[:, None] + emery.arange(LENGTH)
    return ids[places], ids[places + 1]


train = windows(emery.randint(cut - LENGTH, (options.steps * BATCH,)))
validation = windows(emery.arange(cut, len(ids) - LENGTH, LENGTH))

model = GPT(len(vocabulary), LENGTH, width=128, heads=4, layers=4)
groups = [
    {"params": [p for p in model.parameters() if p.ndim == 2], "weight_decay": 0.1},
    {"params": [p for p in model.parameters() if p.ndim == 1], "weight_decay": 0.0},
]
optimizer = emery.optim.AdamW(groups, betas=(0.9, 0.99))
schedule = emery.optim.lr_scheduler.OneCycleLR(
    optimizer, 3e-3, options.steps, pct_start=0.1, anneal_strategy="linear", cycle_momentum=False
)
trainer = Trainer(
    model,
    model.loss,
    optimizer,
    epochs=1,
    batch_size=BATCH,
    scheduler=schedule,
    schedule_by="step",
    max_grad_norm=1.0,
)
history = trainer.fit(train, validation)
print(f"Validation loss: {history['val_loss'][-1]:.3f}\n")
print("".join(vocabulary.decode(model.generate(ids[cut : cut + 1], 300, temperature=0.8))))
