"""Recognise spoken digits with a small convolutional network on log-mel spectrograms.

Run `python examples/spoken_digits.py FOLDER`, where FOLDER holds the Free Spoken Digit Dataset's
`{digit}_{speaker}_{take}.wav` files. Takes 0 to 4 are the official test set, and the others train.
To try other settings, pass `--validate`: it leaves the test takes unread and scores takes 5 and 6.
"""

import argparse
import math
import re
from pathlib import Path

import numpy as np

import emery
from emery import audio, nn
from emery.nn import functional as F
from emery.training import Trainer

RATE, BANDS, FRAMES = 8000, 32, 64
EPOCHS, BATCH = 40, 20
TEST_TAKES, VALIDATION_TAKES = range(5), range(5, 7)
NAME = re.compile(r"\d_.+_\d+\.wav", re.IGNORECASE)


def take(path):
    return int(path.stem.rpartition("_")[2])


def features(path):
    """A (1, BANDS, FRAMES) picture of the word, whatever its loudness and duration."""
    waveform, _ = audio.load(path, mono=True, rate=RATE)
    waveform = waveform / waveform.abs().max().clamp(min=1e-6)
    picture = audio.log_mel_spectrogram(waveform, RATE, n_mels=BANDS, eps=1e-4)
    picture = F.interpolate(picture, FRAMES, mode="linear")
    return picture - picture.mean()


def read(paths):
    digits = [int(path.name[0]) for path in paths]
    return emery.stack([features(path) for path in paths]), emery.tensor(digits)


class Augment(nn.Module):
    """In training, shifts the batch in time, and blanks a few bands and frames of each picture."""

    def forward(self, pictures):
        def outside_a_gap(size, width):
            start = emery.randint(size, (len(pictures), 1, 1, 1))
            return (emery.arange(size) < start) | (emery.arange(size) >= start + width)

        if not self.training:
            return pictures
        kept = outside_a_gap(BANDS, 4).transpose(2, 3) & outside_a_gap(FRAMES, 8)
        return pictures.roll(int(emery.randint(-8, 9, ())), 3) * kept


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def train(pictures, digits):
    model = nn.Sequential(
        Augment(),
        block(1, 16),
        block(16, 32),
        block(32, 64),
        nn.MaxPool2d((1, FRAMES // 8)),  # Forget when a sound came, but not at what pitch.
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(64 * BANDS // 8, 10),
    )
    optimizer = emery.optim.AdamW(model.parameters(), weight_decay=0.05)
    steps = EPOCHS * math.ceil(len(digits) / BATCH)
    cycle = emery.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, steps)
    loss = nn.CrossEntropyLoss(label_smoothing=0.1)
    settings = {"scheduler": cycle, "schedule_by": "step", "progress": False}
    trainer = Trainer(model, loss, optimizer, epochs=EPOCHS, batch_size=BATCH, **settings)
    trainer.fit((pictures, digits))
    return trainer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()

    paths = sorted(path for path in options.folder.rglob("*") if NAME.fullmatch(path.name))
    scored = VALIDATION_TAKES if options.validate else TEST_TAKES
    held_out = [path for path in paths if take(path) in scored]
    training = [path for path in paths if take(path) not in (*scored, *TEST_TAKES)]
    if not (held_out and training):
        parser.error(f"{options.folder} needs recordings from 0_george_0.wav to 9_theo_9.wav or so")
    print(f"Training on {len(training)} recordings, scoring {len(held_out)}")

    training_set, (pictures, digits) = read(training), read(held_out)
    accuracies = []
    for seed in range(options.seeds):
        emery.manual_seed(seed)
        predicted = train(*training_set).predict(pictures).argmax(1)
        accuracies.append((predicted == digits).float().mean().item())
        print(f"Seed {seed}: accuracy {accuracies[-1]:.3f}")
    print(f"Mean {np.mean(accuracies):.3f} +/- {np.std(accuracies):.3f}")


if __name__ == "__main__":
    main()
