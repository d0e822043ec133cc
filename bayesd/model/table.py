"""The table: for each slot, how many spams and hams held a feature that hashes to it."""

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Keys
from bayesd.verdict import Label

Floats = NDArray[np.float32]


class Table:
    def __init__(self, bits: int) -> None:
        self.size = 1 << bits
        self.tallies = np.zeros((self.size, 2), np.float32)
        self.totals = np.zeros(2)
        """How many spams and hams the counts cover."""

    def slots(self, keys: Keys) -> NDArray[np.intp]:
        return (keys & np.uint32(self.size - 1)).astype(np.intp)

    def counts(self, keys: Keys) -> tuple[Floats, Floats]:
        """How many spams, and how many hams, held each key."""
        rows = self.tallies.take(self.slots(keys), axis=0)
        return rows[:, 0], rows[:, 1]

    def add(self, keys: Keys, label: Label, amount: float) -> None:
        column, slots = int(label == "ham"), self.slots(keys)
        self.tallies[slots, column] = np.maximum(self.tallies[slots, column] + amount, 0)
        self.totals[column] = max(self.totals[column] + amount, 0)
