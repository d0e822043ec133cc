"""Which bytes of a sketch say nothing, because much of the site's recent mail has the same.

A banner, a subject tag or a gateway's relay gives unrelated messages equal bytes. So does a campaign, but its copies
tend to repeat a subject or a sender, and such repeats are not counted.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.sketch import SENDER, SKETCH_SIZE, SUBJECT_END, SUBJECT_START

WINDOW = 64
COMMON = 9
"""A byte is boilerplate if this many of the window's sketches have it in the same place."""

_SUBJECT = slice(SUBJECT_START.start, SUBJECT_END.stop)


class Boilerplate:
    def __init__(self) -> None:
        self._recent = np.zeros((WINDOW, SKETCH_SIZE), np.uint8)
        self.arrays: dict[str, NDArray[Any]] = {"recent_sketches": self._recent}

    def count(self, sketch: bytes) -> None:
        same = self._recent == np.frombuffer(sketch, np.uint8)
        if not any(any(sketch[part]) and same[:, part].all(axis=1).any() for part in (SENDER, _SUBJECT)):
            self._recent[1:] = self._recent[:-1]
            self._recent[0] = np.frombuffer(sketch, np.uint8)

    def bits(self, sketch: bytes) -> int:
        """A number whose bit `i` says that byte `i` of this sketch is boilerplate."""
        row = np.frombuffer(sketch, np.uint8)
        is_common = ((self._recent == row).sum(axis=0) >= COMMON) & (row != 0)
        return int.from_bytes(np.packbits(is_common, bitorder="little").tobytes(), "little")
