"""How much each feature may count, given how much of the site's mail has it.

Users report almost nothing but spam, so a banner or a new relay would look like spam if lessons were all that we saw.
A feature is therefore weighted by its inverse document frequency over some thousands of messages. Two short windows
mute at once what has just become common: it must fill both the latest traffic and the latest mail that looked like
ham. A flood of spam fills only the first.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Keys
from bayesd.model.table import Floats, slots_of

LONG_WINDOW, SHORT_WINDOW = 4096, 20
LONG_LEAST, SHORT_LEAST = 400, 10
"""A window is taken to cover at least this many, so that the first few do not make everything in them common."""
FULL_RARITY = 600
"""A feature counts in full if at most one message in this many has it."""
MUTED_FROM, MUTED_AT = 0.3, 0.75
"""The shares of the short windows between which a feature's weight is held to less and less, and at last to nothing."""

_LEVELS = 255
_WEIGHTS = np.linspace(1, 0, _LEVELS + 1, dtype=np.float32)


class Rarity:
    def __init__(self, bits: int) -> None:
        self._windows = [
            _Window(bits, LONG_LEAST, LONG_WINDOW),
            *(_Window(bits, SHORT_LEAST, SHORT_WINDOW) for _ in range(2)),
        ]
        self._commonness = np.zeros(1 << bits, np.uint8)
        """An index into `_WEIGHTS`. It is worked out when a message with the feature is counted."""
        self.arrays: dict[str, NDArray[Any]] = {"commonness": self._commonness}
        for name, window in zip(("long", "recent", "recent_ham"), self._windows, strict=True):
            self.arrays |= {f"{name}_counts": window.counts, f"{name}_messages": window.messages}

    def weights(self, slots: NDArray[np.intp]) -> Floats:
        return _WEIGHTS.take(self._commonness.take(slots))

    def count(self, keys: Keys) -> None:
        """A message that was taught. It stays out of the short windows, or reports on one campaign would mute it."""
        self._count(keys, self._windows[:1])

    def count_traffic(self, keys: Keys, *, is_ham: bool) -> None:
        self._count(keys, self._windows if is_ham else self._windows[:2])

    def _count(self, keys: Keys, windows: Sequence["_Window"]) -> None:
        slots = slots_of(keys, len(self._commonness))
        for window in windows:
            window.add(slots)
        long, recent, recent_ham = (window.shares(slots) for window in self._windows)
        by_long = np.log(np.maximum(long * FULL_RARITY, 1)) / math.log(FULL_RARITY)
        by_short = (np.minimum(recent, recent_ham) - MUTED_FROM) / (MUTED_AT - MUTED_FROM)
        self._commonness[slots] = np.minimum(np.maximum(by_long, by_short), 1) * _LEVELS


class _Window:
    """How many of the latest messages had each feature. The counts are halved when they cover `size` messages."""

    def __init__(self, bits: int, least: int, size: int) -> None:
        self._least, self._size = least, size
        self.counts, self.messages = np.zeros(1 << bits, np.min_scalar_type(size)), np.zeros(1, np.int64)

    def add(self, slots: NDArray[np.intp]) -> None:
        if self.messages.item() >= self._size:
            self.counts >>= 1
            self.messages >>= 1
        self.counts[slots] = self.counts.take(slots) + 1
        self.messages += 1

    def shares(self, slots: NDArray[np.intp]) -> Floats:
        return np.divide(self.counts.take(slots), max(self.messages.item(), self._least), dtype=np.float32)
