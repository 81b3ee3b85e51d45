"""Train word vectors on English text, and score them against people's judgements of similarity.

Run `python examples/word_vectors.py PAIRS TEXT...`. PAIRS has two words and a score on each line,
as WordSim-353 has. A TEXT is a file or a folder of .txt files. Only a line's first tab-separated
column is used, which is the English side of Tatoeba's pairs.
"""

import argparse
import re
import sys
from pathlib import Path

from scipy.stats import spearmanr

from emery.text import Word2Vec

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pairs", type=Path)
parser.add_argument("texts", type=Path, nargs="+")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
sys.stdout.reconfigure(errors="backslashreplace")  # For letters that the terminal lacks.

pairs = []
for number, line in enumerate(options.pairs.read_text("utf-8-sig").lower().splitlines(), 1):
    if line.strip() and not line.startswith("#"):
        try:
            first, second, score = line.split()
            pairs.append((first, second, float(score)))
        except ValueError:
            parser.error(f"{options.pairs}, line {number}: needs two words and a score")

sentences = (
    re.findall(r"\w+", line.partition("\t")[0].lower())
    for text in options.texts
    for file in (sorted(text.rglob("*.txt")) if text.is_dir() else [text])
    for line in file.read_text("utf-8-sig", errors="replace").splitlines()
)
vectors = Word2Vec(sentences, epochs=15, seed=options.seed, verbose=True).wv

known = [(a, b, score) for a, b, score in pairs if a in vectors and b in vectors]
if len(known) < 2:
    parser.error(f"the texts give vectors for only {len(known)} of the {len(pairs)} pairs")
agreement = spearmanr([(vectors.similarity(a, b), score) for a, b, score in known]).statistic
print(f"Spearman's correlation {agreement:.3f}, on {len(known)} of {len(pairs)} pairs")
for word in dict.fromkeys(first for first, _, _ in known[:8]):
    print(f"{word}:", *(near for near, _ in vectors.most_similar(word, topn=5)))
