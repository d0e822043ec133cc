"""What the latest spam lessons contain, until the traffic has shown how common it is.

It may be a campaign's pitch. It may also be a new banner that all mail has, since users report little but spam. Lessons
cannot tell the two apart, so for a while such features cannot junk mail of another source that otherwise looks like
ham.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesd.model.features import Features
from bayesd.model.sketch import source_of
from bayesd.model.table import Floats, slots_of

LESSONS = 8
"""One for each bit of a byte."""
WITNESSES = 12
"""A lesson's probation ends after so many messages of traffic."""
EVIDENCE_SHARE = 0.3
"""A message depends on the lessons if their features give this share of its evidence for spam."""
OWN_WORDS = 2
"""With fewer words that none of the lessons has, a message is a copy."""


class Probation:
    def __init__(self, bits: int) -> None:
        self._holders = np.zeros(1 << bits, np.uint8)
        """For each slot, bit `i` says that the lesson which is `i` places from the newest has the feature."""
        self._lessons = np.zeros((2, LESSONS), np.int32)
        """Newest first: each lesson's source, and how many more messages it waits for."""
        self.arrays: dict[str, NDArray[Any]] = {"probation_holders": self._holders, "probation": self._lessons}

    def begin(self, features: Features, sketch: bytes) -> None:
        """A spam lesson that has moved the model."""
        self._holders += self._holders  # numpy adds bytes much faster than it shifts them
        self._holders[slots_of(features.keys, len(self._holders))] |= 1
        self._lessons[:, 1:] = self._lessons[:, :-1]
        self._lessons[:, 0] = source_of(sketch), WITNESSES

    def note_traffic(self) -> None:
        self._lessons[1] -= self._lessons[1] > 0

    def is_running(self) -> bool:
        return bool(self._lessons.item(1, 0))

    def rest(self, features: Features, votes: Floats, sketch: bytes) -> Features | None:
        """The other features of a message that depends on such lessons. `votes` has each key's evidence for spam."""
        (sources, waits), own = self._lessons.tolist(), source_of(sketch)
        others = sum(1 << at for at in range(LESSONS) if waits[at] and (not own or sources[at] != own))
        is_free = self._holders.take(slots_of(features.keys, len(self._holders))) & others == 0
        evidence = np.maximum(votes, 0)
        if evidence[~is_free].sum() <= EVIDENCE_SHARE * evidence.sum():
            return None
        rest = features.only(is_free)
        return rest if len(rest.text_words) >= OWN_WORDS else None
