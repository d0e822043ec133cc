"""Folding letters that look like ASCII ones into ASCII, one character for one, so that disguised words are known."""

import unicodedata
from functools import cache
from itertools import chain

import numpy as np
from numpy.typing import NDArray

# Accented, letter-like, circled, full-width and mathematical letters, which Unicode itself decomposes
_DECOMPOSED = (
    (0xC0, 0x250),
    (0x1E00, 0x1F00),
    (0x2100, 0x2180),
    (0x24B6, 0x24EB),
    (0xFF01, 0xFF5F),
    (0x1D400, 0x1D800),
)
_TWINS = (
    ("аеорсухіјѕԁԛԝһӏкпгмтнвьАВЕКМНОРСТУХІЈЅ", "aeopcyxijsdqwhlknrmthbbABEKMHOPCTYXIJS"),  # Cyrillic
    ("αεικνορτυχωγηϲΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "aeikvoptuxwyncABEZHIKMNOPTYX"),  # Greek
    ("ᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ", "abcdefghijklmnoprstuvwyz"),  # small capitals
    ("ɑɡıłøØđոսօ‘’", "agiloOdnuo''"),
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
    differences = np.zeros(_DECOMPOSED[-1][1] + 1, np.uint32)
    for letter in chain(twins, map(chr, chain.from_iterable(range(*block) for block in _DECOMPOSED))):
        base = unicodedata.normalize("NFKD", letter)[0]
        twin = twins.get(letter) or twins.get(base, base)
        if twin.isascii():
            differences[ord(letter)] = ord(letter) ^ ord(twin)
    return differences
