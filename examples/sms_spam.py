"""Tell spam from other text messages, by 5-fold cross-validation.

Run `python examples/sms_spam.py SMSSpamCollection` on Almeida and Gomez Hidalgo's SMS Spam
Collection, whose lines are "ham" or "spam", a tab, and the message.
"""

from argparse import ArgumentParser
from pathlib import Path

from emery.feature_extraction.text import TfidfVectorizer
from emery.model_selection import GroupKFold, cross_val_score
from emery.pipeline import make_pipeline
from emery.svm import LinearSVC

parser = ArgumentParser(description=__doc__)
parser.add_argument("file", type=Path)
path = parser.parse_args().file

try:
    text = path.read_text(encoding="utf-8-sig")
except (OSError, UnicodeDecodeError) as error:
    parser.error(f"{path}: needs a UTF-8 file: {error}")

messages, is_spam = [], []
for number, line in enumerate(text.split("\n"), 1):
    if not line.strip():
        continue
    label, tab, message = line.partition("\t")
    if not tab or (label := label.strip().lower()) not in ("ham", "spam"):
        parser.error(f"{path}, line {number}: needs ham or spam and a tab, but has {line[:30]!r}")
    messages.append(message)
    is_spam.append(label == "spam")

if min(is_spam.count(False), is_spam.count(True)) < 5:
    parser.error(
        f"{path}: needs 5 each of ham and spam, but has {sum(is_spam)} spam in {len(is_spam)}"
    )

# Copies of a message share a fold, or the model would be tested on what it was trained on.
groups = [" ".join(message.lower().split()) for message in messages]
model = make_pipeline(
    TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    LinearSVC(random_state=0),
)
folds = GroupKFold(5, shuffle=True, random_state=0)
scores = cross_val_score(model, messages, is_spam, groups=groups, cv=folds, scoring="f1")
print(f"{len(messages):,} messages, {len(set(groups)):,} distinct")
print(f"F1 of spam: {scores.mean():.3f} +/- {scores.std():.3f}")
