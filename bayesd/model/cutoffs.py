"""The margins from which a message is spam, and up to which it is ham. Both follow the site's own evidence.

The spam cutoff lies above the highest margins of the ham that people confirm. It is low where all ham is alike, and
high where some looks like spam. The ham cutoff rises when too much of the traffic would be unsure.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

HAMS, TRAFFIC = 512, 512
"""How many of the latest margins are kept."""
HALF_LIFE = 100
"""A margin counts half after this many more hams, since the model has learned meanwhile."""
TAIL_SHARE = 0.04
"""The tail is the mean of this share of the confirmed ham's margins, the highest."""
TAIL_DISTANCE, TAIL_SLOPE = 0.43, 0.6
"""The spam cutoff is the first plus the second times the tail, which a few hams decide and so may mislead."""
PRIOR_MARGIN, PRIOR_HAMS = -0.1, 2.0
"""The tail is averaged with this many margins that nobody gave, so that little evidence moves the cutoff little."""
HEARD_SHARE = 0.1
"""People confirm about this share of ham. Where they confirm less, it is the hard cases, and not a fair sample."""
LOWEST_SPAM, HIGHEST_SPAM = 0.17, 0.85
NOVICE_MARGIN, NOVICE_HAMS = 0.6, 25.0
"""The spam cutoff is at least this much above its lowest while no ham is known, and half as much at so many hams."""
UNSEEN_MARGIN, UNSEEN_MESSAGES = 0.25, 150
"""Likewise while the model has seen no traffic, and so cannot know what is usual at the site."""
LOWEST_HAM, HIGHEST_HAM = -0.35, -0.02
"""The highest is under zero, the margin of mail of which nothing is known."""
UNSURE_SHARE = 0.03
LATEST, LOW_SHARE = 24, 0.35


class Cutoffs:
    def __init__(self) -> None:
        self._hams, self._traffic = np.zeros(HAMS, np.float32), np.zeros(TRAFFIC, np.float32)
        self._counts = np.zeros(3, np.int64)
        """Of confirmed hams, of messages in the traffic, and of those that leaned to ham."""
        self.arrays: dict[str, NDArray[Any]] = {
            "ham_margins": self._hams,
            "traffic_margins": self._traffic,
            "margin_counts": self._counts,
        }

    @property
    def evidence(self) -> list[int]:
        """It changes whenever the cutoffs may."""
        counts: list[int] = self._counts.tolist()
        return counts

    def note_ham(self, margin: float) -> None:
        """The margin that a confirmed ham had before it was learned."""
        self._hams[self._counts[0] % HAMS] = min(margin, HIGHEST_SPAM)
        self._counts[0] += 1

    def note_traffic(self, margin: float) -> None:
        self._traffic[self._counts[1] % TRAFFIC] = margin
        self._counts[1:] += 1, margin < 0

    def is_low(self, margin: float) -> bool:
        """Whether it is among the lowest margins of the latest traffic."""
        count = self._counts.item(1)
        latest = self._traffic.take(np.arange(max(count - LATEST, 0), count), mode="wrap")
        return bool((latest < margin).sum() <= LOW_SHARE * len(latest))

    def spam(self, hams_learned: float) -> float:
        confirmed, traffic, leaning = self.evidence
        margins = self._hams[:confirmed]
        weights = 0.5 ** ((confirmed - 1 - np.arange(len(margins))) % HAMS / HALF_LIFE)
        wanted = TAIL_SHARE * float(weights.sum()) * max(HEARD_SHARE * leaning / max(confirmed, 1), 1)
        order = np.argsort(-margins, kind="stable")
        in_tail = np.diff(np.minimum(weights[order].cumsum(), wanted), prepend=0)
        supposed = PRIOR_HAMS + wanted - float(in_tail.sum())
        mean = (float((in_tail * margins[order]).sum()) + supposed * PRIOR_MARGIN) / (wanted + PRIOR_HAMS)
        novice = NOVICE_MARGIN * NOVICE_HAMS / (NOVICE_HAMS + hams_learned)
        lowest = LOWEST_SPAM + max(novice, UNSEEN_MARGIN * 0.5 ** (traffic / UNSEEN_MESSAGES))
        return min(max(TAIL_DISTANCE + TAIL_SLOPE * mean, lowest), HIGHEST_SPAM)

    def ham(self, spam_cutoff: float) -> float:
        margins = self._traffic[: self._counts[1]]
        delivered, room = np.sort(margins[margins < spam_cutoff])[::-1], int(UNSURE_SHARE * TRAFFIC)
        return min(max(delivered.item(room), LOWEST_HAM), HIGHEST_HAM) if len(delivered) > room else LOWEST_HAM
