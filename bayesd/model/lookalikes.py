"""Folding letters that look like ASCII ones into ASCII, one character for one, so that disguised words are known."""

import re
import unicodedata
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

# Blocks of accented, phonetic, raised, letter-like, circled, full-width, mathematical and squared letters
_BLOCKS = (
    (0xAA, 0x2E5),
    (0x1D00, 0x1DC0),
    (0x1E00, 0x1F00),
    (0x2071, 0x20A0),
    (0x2100, 0x2180),
    (0x249C, 0x24EB),
    (0x2C60, 0x2C80),
    (0xA722, 0xA7C0),
    (0xFF01, 0xFF5F),
    (0x1D400, 0x1D800),
    (0x1F110, 0x1F18A),
)
_LATIN_NAME = re.compile(r"LATIN (?:(CAPITAL)|SMALL|LETTER SMALL CAPITAL) (?:LETTER )?([A-Z])(?: WITH .*)?$")
_TWINS = (
    (
        "аеорсухіјѕԁԛԝһӏкпгмтнвьғѵүшёїАВЕКМНОРСТУХІЈЅԚԜӀҮ",
        "aeopcyxijsdqwhlknrmthbbfvyweiABEKMHOPCTYXIJSQWIY",
    ),  # Cyrillic
    ("αεικνορτυχωγηϲϳΑΒΕΖΗΙΚΜΝΟΡΤΥΧϹϜͿ", "aeikvoptuxwyncjABEZHIKMNOPTYXCFJ"),  # Greek
    ("ոսօհզցԼՍՏՕ", "nuohqgLUSO"),  # Armenian
    ("ᎪᏴᏟᎠᎬᏀᎻᎥᎫᏦᏞᎷᏢᎡᏚᎢᏙᎳᎩᏃ", "ABCDEGHiJKLMPRSTVWYZ"),  # Cherokee
    ("ꓮꓐꓚꓓꓰꓝꓖꓧꓲꓙꓗꓡꓟꓠꓳꓑꓣꓢꓔꓴꓦꓪꓫꓬꓜ", "ABCDEFGHIJKLMNOPRSTUVWXYZ"),  # Lisu
    ("ɑɡıǫ‘’", "agiq''"),  # ǫ serves as a small capital Q
)


def fold(text: bytes) -> bytes:
    """UTF-8 in and out."""
    if text.isascii():
        return text
    points = np.frombuffer(text.decode(errors="ignore").encode("utf-32"), np.uint32)
    folded: bytes = (points ^ _differences().take(points, mode="clip")).tobytes()
    return folded.decode("utf-32").encode()


@cache
def _differences() -> NDArray[np.uint32]:
    """For each code point, the bits in which it differs from what it is read as. The last entry serves all beyond."""
    twins = {letter: twin for letters, ascii_ones in _TWINS for letter, twin in zip(letters, ascii_ones, strict=True)}
    differences = np.zeros(_BLOCKS[-1][1] + 1, np.uint32)
    for letter in chain(twins, map(chr, chain.from_iterable(range(*block) for block in _BLOCKS))):
        base = unicodedata.normalize("NFKD", letter)[0]
        twin = twins.get(letter) or twins.get(base) or _by_name(letter) or base
        if twin.isascii():
            differences[ord(letter)] = ord(letter) ^ ord(twin)
    return differences


def _by_name(letter: str) -> str:
    """Unicode does not decompose small capitals, squared letters or letters with a hook, but it names them."""
    found = _LATIN_NAME.search(unicodedata.name(letter, ""))
    return "" if not found else found[2] if found[1] else found[2].lower()
