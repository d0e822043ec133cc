"""How often one report flips an altered copy of a real spam, and how often reports flip mail of the other class.

usage: python benchmarks/near_copies.py [FOLDER of the unpacked corpora]
"""

import random
import re
import sys
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from bayesd.config import Limits
from bayesd.evaluation.corpus import from_index
from bayesd.mail.extract import Extract, extract
from bayesd.model.personal import SKETCH_SIZE, Memory, personalise, sketch
from bayesd.verdict import Score
from benchmarks.support.tables import table
from tests.support.corpora import NAMES, corpus_dir

SITE = Score("unsure", 0, 3)
COPIES = 1500
CHANGES = {"Copy": (), "+ sentence": ("sentence",), "+ subject": ("subject",), "+ both": ("sentence", "subject")}


def flipped(messages: list[Extract], lessons: list[Extract], are_spam: bool) -> int:
    sketches = np.frombuffer(b"".join(map(sketch, lessons)), np.uint8).reshape(-1, SKETCH_SIZE)
    labels = np.full(len(lessons), are_spam)
    return sum(personalise(SITE, sketch(each), Memory(sketches, labels, sketches[:, :0])) != SITE for each in messages)


def copy(spam: Extract, name: str, changes: tuple[str, ...], other: Extract, chance: random.Random) -> Extract:
    """With another greeting, sender, links and numbers, and perhaps a sentence or the subject of another spam."""
    text = re.sub(r"://\S+", f"://{name}.example/", spam.text.decode())
    text = re.sub(r"\d", lambda _: str(chance.randrange(10)), text)
    if "sentence" in changes:
        length = min(60, len(text) // 4)
        start = chance.randrange(max(min(len(text), 600) - length, 1))
        text = text[:start] + other.text.decode()[20 : 20 + length] + text[start + length :]
    subject = (other if "subject" in changes else spam).subject
    return replace(spam, text=f"Dear {name}, {text}".encode(), subject=subject, sender=f"{name}@example.net".encode())


def row(name: str, folder: Path) -> list[str]:
    entries = from_index(folder, Limits().message_size)
    spam, ham = ([extract(read()) for its, read in entries if its == label] for label in ("spam", "ham"))
    chance, cells = random.Random(0), [name]
    for changes in CHANGES.values():
        pairs = (
            (copy(each, "accounts", (), each, chance), copy(each, "reception", changes, chance.choice(spam), chance))
            for each in spam[:COPIES]
        )
        cells.append(f"{np.mean([flipped([second], [first], True) for first, second in pairs]):.0%}")
    return [*cells, f"{flipped(ham, spam, True)} of {len(ham):,}", f"{flipped(spam, ham, False)} of {len(spam):,}"]


def main() -> None:
    headings = ["Corpus", *CHANGES, "Hams junked", "Spams let through"]
    rows = [row(name, Path(sys.argv[1], name) if sys.argv[1:] else corpus_dir(name)) for name in NAMES]
    print(table(headings, rows), end="")


if __name__ == "__main__":
    main()
