"""Recognise spoken digits with a small convolutional network on log-mel spectrograms.

Run `python examples/spoken_digits.py FOLDER`, where FOLDER holds the Free Spoken Digit Dataset's
`{digit}_{speaker}_{take}.wav` files. Takes 0 to 4 are the official test set, and the others train.
To try other settings, pass `--validate`: it leaves the test takes unread and scores takes 5 and 6.
"""

import argparse
import re
from pathlib import Path

import numpy as np

import emery
from emery import audio, nn
from emery.nn import functional as F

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


def augment(pictures):
    """Shift the batch in time, and blank a few bands and frames of each picture."""

    def outside_a_gap(size, width):
        start = emery.randint(size, (len(pictures), 1, 1, 1))
        return (emery.arange(size) < start) | (emery.arange(size) >= start + width)

    kept = outside_a_gap(BANDS, 4).transpose(2, 3) & outside_a_gap(FRAMES, 8)
    return pictures.roll(int(emery.randint(-8, 9, ())), 3) * kept


def block(inputs, outputs):
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.MaxPool2d(2), nn.BatchNorm2d(outputs), nn.ReLU())


def train(pictures, digits):
    model = nn.Sequential(
        block(1, 16),
        block(16, 32),
        block(32, 64),
        nn.MaxPool2d((1, FRAMES // 8)),  # Forget when a sound came, but not at what pitch.
        nn.Flatten(),
        nn.Dropout(0.3),
        nn.Linear(64 * BANDS // 8, 10),
    )
    batches = emery.utils.data.DataLoader(
        emery.utils.data.TensorDataset(pictures, digits), BATCH, shuffle=True
    )
    optimizer = emery.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = emery.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, EPOCHS * len(batches))
    for _ in range(EPOCHS):
        for x, y in batches:
            optimizer.zero_grad()
            F.cross_entropy(model(augment(x)), y, label_smoothing=0.1).backward()
            optimizer.step()
            schedule.step()
    return model.eval()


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
        model = train(*training_set)
        with emery.no_grad():
            accuracies.append((model(pictures).argmax(1) == digits).float().mean().item())
        print(f"Seed {seed}: accuracy {accuracies[-1]:.3f}")
    print(f"Mean {np.mean(accuracies):.3f} +/- {np.std(accuracies):.3f}")


if __name__ == "__main__":
    main()
