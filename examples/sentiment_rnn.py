"""Tell praise from blame in sentences of film reviews with an LSTM, by 5-fold cross-validation.

Run `python examples/sentiment_rnn.py FOLDER`, where the folder has rt-polarity.neg and
rt-polarity.pos of Pang and Lee's sentence polarity data set, a sentence to a line.
"""

import numpy as np
from sentence_polarity import read_sentences

import emery
from emery.model_selection import StratifiedKFold, train_test_split
from emery.models import SequenceClassifier
from emery.text import Vocabulary
from emery.training import Trainer


def accuracy(labels, logits):
    return np.mean(labels == logits.argmax(1))


sentences, names = read_sentences(__doc__)
documents = [sentence.lower().split() for sentence in sentences]
labels = (np.array(names) == "pos").astype(np.int64)

emery.manual_seed(0)
scores = []
for rest, test in StratifiedKFold(5, shuffle=True, random_state=0).split(labels, labels):
    train, validation = train_test_split(rest, test_size=0.1, stratify=labels[rest], random_state=0)
    vocabulary = Vocabulary.build((documents[row] for row in train), min_count=2)
    ids, _ = vocabulary.encode_batch(documents)  # The model drops each batch's spare padding.
    model = SequenceClassifier(len(vocabulary), 2)
    trainer = Trainer(
        model,
        emery.nn.CrossEntropyLoss(),
        emery.optim.Adam(model.parameters(), lr=3e-3),
        metrics={"accuracy": accuracy},
        monitor="accuracy",
        patience=2,
        progress=False,
    )
    history = trainer.fit((ids[train], labels[train]), (ids[validation], labels[validation]))
    scores.append(trainer.evaluate((ids[test], labels[test]))["accuracy"])
    best = f"epoch {history.best_epoch}, validation {max(history['val_accuracy']):.3f}"
    print(f"Fold {len(scores)}: {best}, test {scores[-1]:.3f}")
print(f"Accuracy: {np.mean(scores):.3f} +/- {np.std(scores):.3f}")
