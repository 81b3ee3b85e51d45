"""Tell praise from blame in sentences of film reviews, by 5-fold cross-validation.

Run `python examples/sentence_polarity.py FOLDER`, where the folder has rt-polarity.neg and
rt-polarity.pos of Pang and Lee's sentence polarity data set, a sentence to a line.
"""

from argparse import ArgumentParser
from pathlib import Path

from emery.feature_extraction.text import TfidfVectorizer
from emery.model_selection import StratifiedKFold, cross_val_score
from emery.naive_bayes import MultinomialNB
from emery.pipeline import make_pipeline


def read_sentences(description):
    """The sentences in the folder that the command line names, and their labels."""
    parser = ArgumentParser(description=description)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--encoding", default="utf-8-sig", help="of the files; by default UTF-8")
    options = parser.parse_args()

    sentences, labels = [], []
    for label in ("neg", "pos"):
        path = options.folder / f"rt-polarity.{label}"
        try:
            text = path.read_text(encoding=options.encoding)
        except UnicodeDecodeError as error:
            parser.error(f"{path}: {error}; name its --encoding, such as cp1252")
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) < 5:
            parser.error(f"{path}: needs a sentence for each of 5 folds, but has {len(lines)}")
        sentences += lines
        labels += [label] * len(lines)
    return sentences, labels


if __name__ == "__main__":
    sentences, labels = read_sentences(__doc__)
    model = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), MultinomialNB())
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scores = cross_val_score(model, sentences, labels, cv=folds)
    print(f"{len(sentences):,} sentences, {len(set(sentences)):,} distinct")
    print(f"Accuracy: {scores.mean():.3f} +/- {scores.std():.3f}")
