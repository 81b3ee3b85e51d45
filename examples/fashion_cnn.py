"""Train `models.CNN` on Fashion-MNIST.

Run `python examples/fashion_cnn.py FOLDER`, where the folder holds the four IDX files. With
`--checkpoint FILE`, a run that is stopped continues when the same command is given again.
"""

import argparse
import math

import emery
from emery import nn, optim
from emery.metrics import accuracy_score
from emery.training import Trainer

EPOCHS, BATCH_SIZE, VALIDATION_ROWS = 9, 128, 5000

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder")
parser.add_argument("--checkpoint")
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
emery.manual_seed(options.seed)

known, test = emery.datasets.load_idx(options.folder)
images, test_images = (emery.tensor(part.images[:, None]).float() for part in (known, test))
labels, test_labels = (emery.tensor(part.labels).long() for part in (known, test))
order = emery.randperm(len(images))
held_out, kept = order[:VALIDATION_ROWS], order[VALIDATION_ROWS:]
mean, deviation = images[kept].mean(), images[kept].std()
images, test_images = (images - mean) / deviation, (test_images - mean) / deviation

model = emery.models.CNN(image_shape=(1, 28, 28), out_features=10)
optimizer = optim.AdamW(model.parameters(), weight_decay=0.05)
steps = EPOCHS * math.ceil(len(kept) / BATCH_SIZE)
trainer = Trainer(
    model,
    nn.CrossEntropyLoss(label_smoothing=0.05),
    optimizer,
    epochs=EPOCHS,
    batch_size=BATCH_SIZE,
    scheduler=optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps),
    schedule_by="step",
    metrics={"accuracy": lambda truth, logits: accuracy_score(truth, logits.argmax(1))},
    checkpoint=options.checkpoint,
    checkpoint_every=200 if options.checkpoint else "epoch",
)
history = trainer.fit((images[kept], labels[kept]), (images[held_out], labels[held_out]))

best = history.best_epoch
print(f"Validation accuracy {history['val_accuracy'][best - 1]:.2%}, in epoch {best}")
print(f"Test accuracy {trainer.evaluate((test_images, test_labels))['accuracy']:.2%}")
