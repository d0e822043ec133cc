"""Keeping the mere presence of signals from becoming evidence.

Lessons stored before extracts had signals lack them. If only spam were reported after that, signals that all mail has
would be learned as spam's. So a lesson teaches its signals only while its class has no larger share of such lessons
than the other class. Ham may lead by one lesson, so that they can begin. In a new store every lesson teaches them.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Features
from bayesd.verdict import Label


class Coverage:
    def __init__(self) -> None:
        self._counts = np.zeros((2, 2), np.int64)
        """For spam and for ham: the lessons that taught signals, and all lessons."""
        self.arrays: dict[str, NDArray[Any]] = {"coverage": self._counts}

    def admit(self, features: Features, label: Label) -> Features:
        """Count a lesson, and give the features that it is to teach."""
        (covered_spams, spams), (covered_hams, hams) = self._counts.tolist()
        if label == "spam":
            is_due = (covered_spams + 1) * hams <= covered_hams * (spams + 1)
        else:
            is_due = covered_hams * spams <= covered_spams * hams
        is_covered = is_due and features.has_signals
        self._counts[int(label == "ham")] += is_covered, 1
        return features if is_covered else features.without_signals()
