"""What the model has counted each unreported message as, so that a person's word on it can take that back."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.likeness import near_copies
from bayesd.model.sketch import SKETCH_SIZE

RECENT = 128
SLOTS = 1 << 16
"""A newer message takes the slot of an older one."""


class Guesses:
    def __init__(self, boilerplate: Boilerplate) -> None:
        self._boilerplate = boilerplate
        self._recent = np.zeros((RECENT, SKETCH_SIZE), np.uint8)
        self._fingerprints, self._amounts = np.zeros(SLOTS, np.uint32), np.zeros(SLOTS, np.float32)
        self.arrays: dict[str, NDArray[Any]] = {
            "guessed": self._fingerprints,
            "guesses": self._amounts,
            "unreported_sketches": self._recent,
        }

    def admit(self, sketch: bytes) -> bool:
        """False for a near-copy of a recent unreported message: a flood of copies counts as one message."""
        if near_copies(sketch, self._recent, self._boilerplate).any():
            return False
        self._recent[1:] = self._recent[:-1]
        self._recent[0] = np.frombuffer(sketch, np.uint8)
        return True

    def is_new(self, fingerprint: int) -> bool:
        """Whether there has been neither a guess nor a person's word. A message without a fingerprint never is."""
        return fingerprint not in (0, self._fingerprints.item(fingerprint % SLOTS))

    def replace(self, fingerprint: int, amount: float) -> float:
        """Note how much a message is now counted by, positive for spam, and say how much it was before."""
        slot = fingerprint % SLOTS
        before = self._amounts.item(slot) if self._fingerprints.item(slot) == fingerprint else 0.0
        self._fingerprints[slot], self._amounts[slot] = fingerprint, amount
        return float(before)
