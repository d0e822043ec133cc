"""The table of words: for each slot, how many spams and hams held a word that hashes to it."""

import math

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Keys
from bayesd.verdict import Label

Floats = NDArray[np.float32]

_SMOOTHING, _VOTE_FLOOR = 1.0, 5.0
_SLOTS_PER_MESSAGE = 16
"""When the counts cover more messages than leaves each this many slots, all are halved: old evidence fades."""


def slots_of(keys: Keys, size: int) -> NDArray[np.intp]:
    return (keys & (size - 1)).astype(np.intp)


class Table:
    def __init__(self, bits: int) -> None:
        self.size = 1 << bits
        self.tallies = np.zeros((2, self.size), np.float32)
        self.totals = np.zeros(2)
        """How many spams and hams the counts cover."""

    def counts(self, keys: Keys) -> tuple[Floats, Floats]:
        """How many spams, and how many hams, held each key. Only `Features.words` are counted."""
        spam, ham = self.tallies.take(slots_of(keys, self.size), axis=1)
        return spam, ham

    def vote(self, keys: Keys) -> float:
        """From -1 if all that is known of the words speaks for ham, to 1 if for spam."""
        spam, ham = self.counts(keys)
        spams, hams = self.totals.tolist()
        balance = math.sqrt((spams + 1) / (hams + 1))
        odds = np.log((spam / balance + _SMOOTHING) / (ham * balance + _SMOOTHING))
        return float(odds.sum()) / (float(np.abs(odds).sum()) + _VOTE_FLOOR)

    def add(self, keys: Keys, label: Label, amount: int) -> None:
        row, slots = int(label == "ham"), slots_of(keys, self.size)
        tallies = self.tallies[row]
        tallies[slots] = np.maximum(tallies.take(slots) + amount, 0)
        self.totals[row] = max(self.totals[row] + amount, 0)
        if (self.totals[0] + self.totals[1]) * _SLOTS_PER_MESSAGE > self.size:
            self.tallies /= 2
            self.totals /= 2
