"""The operator's latest corrections, which hold for the very same message however firmly the learner disagrees."""

import numpy as np

from bayesd.verdict import Label

SLOTS = 1 << 14


class Corrections:
    """A newer correction takes the slot of an older one."""

    def __init__(self) -> None:
        self.entries = np.zeros(SLOTS, np.int64)
        """A fingerprint: positive for spam, negative for ham."""

    def label(self, fingerprint: int) -> Label | None:
        entry = self.entries.item(fingerprint % SLOTS)
        if not entry or abs(entry) != fingerprint:
            return None
        return "spam" if entry > 0 else "ham"

    def add(self, fingerprint: int, label: Label) -> None:
        self.entries[fingerprint % SLOTS] = fingerprint if label == "spam" else -fingerprint

    def remove(self, fingerprint: int) -> None:
        if self.label(fingerprint):
            self.entries[fingerprint % SLOTS] = 0
