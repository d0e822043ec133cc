"""The operator's labels, which hold however firmly the learner disagrees.

Either label holds for the very same message. Ham also holds for near-copies from the same sender and origin.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.likeness import alike
from bayesd.model.sketch import SENDER, SKETCH_SIZE
from bayesd.verdict import STAMP_SIZE, Label

SLOTS = 1 << 14
SHELVES, SHELF_SIZE = 1 << 11, 8


class Corrections:
    def __init__(self, boilerplate: Boilerplate) -> None:
        self._boilerplate = boilerplate
        self._entries = np.zeros(SLOTS, np.int64)
        """A fingerprint: positive for spam, negative for ham. A newer one takes the slot of an older."""
        self._hams = np.zeros((SHELVES, SHELF_SIZE, SKETCH_SIZE + STAMP_SIZE), np.uint8)
        """Sketches with their lessons' stamps, newest first, on a shelf that their sender picks."""
        self.arrays: dict[str, NDArray[Any]] = {"corrections": self._entries, "operator_hams": self._hams}

    def label(self, fingerprint: int) -> Label | None:
        entry = self._entries.item(fingerprint % SLOTS)
        if not entry or abs(entry) != fingerprint:
            return None
        return "spam" if entry > 0 else "ham"

    def ham_lesson(self, sketch: bytes) -> bytes | None:
        """The stamp of a ham lesson on a near-copy."""
        rows = self._copies(sketch)
        return self._shelf(sketch)[rows[0], SKETCH_SIZE:].tobytes() if rows else None

    def add(self, fingerprint: int, sketch: bytes, label: Label, stamp: bytes, *, is_needed: bool) -> None:
        """A label is needed if the learner disagrees. One that is not is kept only where it pushes out no other."""
        self.remove(fingerprint, sketch)
        if is_needed:
            self._entries[fingerprint % SLOTS] = fingerprint if label == "spam" else -fingerprint
        if label == "ham" and any(sketch[SENDER]):
            shelf, row = self._shelf(sketch), np.frombuffer(sketch + stamp, np.uint8)
            empty = np.flatnonzero(~shelf.any(axis=1))
            if is_needed:
                end = empty[0] if len(empty) else SHELF_SIZE - 1
                shelf[1 : end + 1] = shelf[:end]
                shelf[0] = row
            elif len(empty):
                shelf[empty[-1]] = row

    def remove(self, fingerprint: int, sketch: bytes) -> None:
        if self.label(fingerprint):
            self._entries[fingerprint % SLOTS] = 0
        self._shelf(sketch)[self._copies(sketch)] = 0

    def _shelf(self, sketch: bytes) -> NDArray[np.uint8]:
        shelf: NDArray[np.uint8] = self._hams[int.from_bytes(sketch[SENDER]) % SHELVES]
        return shelf

    def _copies(self, sketch: bytes) -> list[int]:
        shelf = self._shelf(sketch)
        if sketch[SENDER] not in shelf[:, SENDER].tobytes():  # the usual case, and much quicker to see
            return []
        return [
            row
            for row, likeness in alike(sketch, shelf[:, :SKETCH_SIZE], self._boilerplate)
            if likeness.has_same_sender() and likeness.has_same_origin() and likeness.is_copy()
        ]
