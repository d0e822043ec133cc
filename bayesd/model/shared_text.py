"""What the latest spam lessons from unlike sources have in common, and ham lacks.

It may be a campaign's pitch. It may also be a new banner that all mail has, since users report little but spam. Lessons
cannot tell the two apart, so such text is not allowed to junk a message whose other features look like ham.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Features
from bayesd.model.linear import Linear
from bayesd.model.rarity import Window
from bayesd.model.sketch import source_of
from bayesd.model.table import slots_of

WINDOW, LEAST = 6, 4
SHARE, SHARED_ODDS = 0.5, 0.5
"""A feature is shared if this much of the window has it, and its log-odds of spam are above the second."""
SHARED_KEYS = 150
"""Any few spams share some features by chance. This many are about half a line of text."""


class SharedText:
    def __init__(self, bits: int, linear: Linear) -> None:
        self._linear, self._window = linear, Window(bits, LEAST, WINDOW)
        self._latest = np.zeros((2, WINDOW), np.int32)
        """For the latest lessons, newest first: the source, and how many of the features were shared."""
        self.arrays: dict[str, NDArray[Any]] = {
            "shared_counts": self._window.counts,
            "shared_messages": self._window.messages,
            "shared_latest": self._latest,
        }

    def count(self, features: Features, sketch: bytes) -> None:
        """A spam lesson. A source counts once, so that what marks its own mail is learned in full."""
        if (source := source_of(sketch)) and source not in self._latest[0]:
            self._window.add(self._slots(features))
            self._latest[:, 1:] = self._latest[:, :-1]
            self._latest[:, 0] = source, np.count_nonzero(self._shared(features))

    def exists(self) -> bool:
        return bool(max(self._latest[1].tolist()) >= SHARED_KEYS)

    def rest(self, features: Features) -> Features | None:
        """The other features of a message that has such text."""
        is_shared = self._shared(features)
        return features.only(~is_shared) if np.count_nonzero(is_shared) >= SHARED_KEYS else None

    def _shared(self, features: Features) -> NDArray[np.bool_]:
        slots = self._slots(features)
        return (self._window.shares(slots) >= SHARE) & (self._linear.odds(slots) > SHARED_ODDS)

    def _slots(self, features: Features) -> NDArray[np.intp]:
        return slots_of(features.keys, len(self._window.counts))
