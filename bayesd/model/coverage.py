"""Keeping the mere presence of signals from becoming evidence.

Lessons that were stored before extracts had signals lack them. If only spam were reported after that, signals that all
mail has would be learned as spam's. So a lesson teaches its signals only while its class has no larger share of such
lessons than the other class. Ham may lead by one, so that they can begin. In a new store every lesson teaches them.
"""

import numpy as np


class Coverage:
    def __init__(self) -> None:
        self.counts = np.zeros((2, 2), np.int64)
        """For spam and for ham: the lessons that taught signals, and all that taught anything."""

    def admits(self, *, is_spam: bool, has_signals: bool) -> bool:
        """Count a lesson, and say whether it is to teach its signals."""
        (covered_spams, spams), (covered_hams, hams) = self.counts.tolist()
        if is_spam:
            is_due = (covered_spams + 1) * hams <= covered_hams * (spams + 1)
        else:
            is_due = covered_hams * spams <= covered_spams * hams
        self.counts[int(not is_spam)] += is_due and has_signals, 1
        return is_due
