"""Writes the table by which BPETokenizer tells letters, numbers and spaces apart.

It needs `pip install unicodedata2==16.0.0`. Another version of Unicode changes the ids of text
that holds newly assigned characters.
"""

import sys
import textwrap
from itertools import groupby
from pathlib import Path

import unicodedata2

TARGET = Path(__file__).parents[1] / "cpp/learn/bpe/character_classes.inc"
OTHER, LETTER, NUMBER, SPACE = range(4)


def classify(code: int) -> int:
    if chr(code) in "\t\n\v\f\r\x85":
        return SPACE
    return {"L": LETTER, "N": NUMBER, "Z": SPACE}.get(unicodedata2.category(chr(code))[0], OTHER)


runs = groupby(range(sys.maxunicode + 1), classify)
entries = " ".join(f"{next(codes) << 4 | kind:#x}," for kind, codes in runs)
TARGET.write_text(
    f"// Written by tools/{Path(__file__).name} from Unicode {unicodedata2.unidata_version}.\n"
    f"{textwrap.fill(entries, 100)}\n"
)
