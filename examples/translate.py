"""Translate short English sentences into French with a Transformer, and score it by BLEU.

Run `python examples/translate.py FILE`, where the file is fra.txt of the Tatoeba pairs from
manythings.org/anki: on each line a sentence, a tab and its translation.
"""

import random
import re
import sys
from argparse import ArgumentParser
from collections import defaultdict
from functools import partial
from pathlib import Path

import emery
from emery.models import Seq2Seq
from emery.text import Vocabulary, corpus_bleu
from emery.training import Trainer
from emery.utils.data import DataLoader

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
parser.add_argument("--encoding", default="utf-8-sig", help="of the file; by default UTF-8")
parser.add_argument("--max-tokens", type=int, default=5, help="in an English sentence")
parser.add_argument("--epochs", type=int, default=8)
parser.add_argument("--seed", type=int, default=0)
options = parser.parse_args()
sys.stdout.reconfigure(errors="backslashreplace")  # For letters that the terminal lacks.


def tokenize(sentence):
    """Lower-case words and punctuation marks. An apostrophe stays with the word before it."""
    return tuple(re.findall(r"\w+'?|\S", sentence.lower().replace("\u2019", "'")))


def pairs_of(sentences):
    return [(source, target) for source in sentences for target in translations[source]]


def batches_of(sentences, size=64):
    """Pairs of like length go together, so that little time is spent on padding."""
    pairs = pairs_of(sentences)
    random.shuffle(pairs)
    pairs.sort(key=lambda pair: len(pair[1]))
    batches = []
    for first in range(0, len(pairs), size):
        sources, targets = zip(*pairs[first : first + size], strict=True)
        source, target = english.encode_batch(sources)[0], french.encode_batch(targets)[0]
        batches.append((source, target[:, :-1], target[:, 1:]))
    return batches


def translate(sentences, beam_size, size=128):
    for source in english.encode_batch(sentences)[0].split(size):
        ids = model.generate(source, french.start_id, french.end_id, beam_size=beam_size)
        yield from map(french.decode, ids)


try:
    text = options.file.read_text(encoding=options.encoding)
except UnicodeDecodeError as error:
    parser.error(f"{options.file}: {error}; unpack it if it is an archive, or name its --encoding")
translations = defaultdict(list)
for line in filter(str.strip, text.split("\n")):
    if "\t" not in line:
        parser.error(f"{options.file}: each line needs a tab, but one is {line[:60]!r}")
    source, target = map(tokenize, line.split("\t")[:2])
    if len(source) <= options.max_tokens and target not in translations[source]:
        translations[source].append(target)
if len(translations) < 20:
    parser.error(f"{options.file}: needs 20 short sentences, but has {len(translations)}")

# The split is by English sentence, because many have several translations.
random.seed(options.seed)
emery.manual_seed(options.seed)
sentences = random.sample(list(translations), len(translations))
part = len(sentences) // 20
test, validation, train = sentences[:part], sentences[part : 2 * part], sentences[2 * part :]
sources, targets = zip(*pairs_of(train), strict=True)
english = Vocabulary.build(sources, min_count=2)
french = Vocabulary.build(targets, min_count=2, start="<s>", end="</s>")
print(f"{len(sources):,} training pairs; {len(english):,} English, {len(french):,} French tokens")

model = Seq2Seq(len(english), len(french))
batches = DataLoader(batches_of(train), batch_size=None, shuffle=True)
optimizer = emery.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.05)
schedule = emery.optim.lr_scheduler.OneCycleLR(
    optimizer, 3e-3, options.epochs * len(batches), pct_start=0.1, cycle_momentum=False
)
loss = partial(model.loss, label_smoothing=0.1)
trainer = Trainer(
    model, loss, optimizer, epochs=options.epochs, scheduler=schedule, schedule_by="step"
)
trainer.fit(batches, batches_of(validation))

references = [translations[sentence] for sentence in test]
for name, beam_size in (("greedy", 1), ("a beam of 5", 5)):
    guesses = list(translate(test, beam_size))
    print(f"BLEU on {len(test):,} sentences, {name}: {100 * corpus_bleu(references, guesses):.1f}")
for sentence, guess in zip(test[:8], guesses, strict=False):
    print(*sentence, "->", *guess)
