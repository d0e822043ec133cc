"""How far each user's lessons move the site's model.

An honest report seldom contradicts a confident score, and a false one nearly always does. Each contradiction adds to a
suspicion, which other lessons wear off slowly. A suspected user's lessons change nothing, so they go on contradicting.
Each label has its own suspicion, so that true ham lessons cannot buy false spam reports. Spam reports do wear off the
other one: an honest ham report is rare, and always contradicts.
"""

import zlib

import numpy as np

from bayesd.verdict import OPERATOR, Label, sigmoid

SLOTS = 1 << 17
CONTRADICTION = {"spam": 0.15, "ham": 0.45}
"""A label that goes against a margin of this size is half a contradiction. Junking ham is the worse harm."""
CONTRADICTING_VOTE = 0.4
"""The same for the words' plain counts, which a run of borderline reports cannot shift as it does the margin."""
SLOPE = 10.0
MEMORY = 0.93
"""What each lesson leaves of the suspicion before it."""
TRUSTED, DISTRUSTED = 1.5, 3.0
"""The suspicions between which trust falls from 1 to 0."""
WITNESSES = 30.0
"""Contradictions count in full from this many lessons by others: a site's only teacher contradicts nobody."""
SENT_CONTRADICTION, SENT_MEMORY = 0.0, 0.97
"""Outgoing mail with this margin is half a contradiction. It has a suspicion of its own, for a stolen account."""

_SPAM, _HAM, _LESSONS, _SENT = range(4)


class Trust:
    def __init__(self) -> None:
        self.records = np.zeros((SLOTS, 4), np.float32)
        """For each user: the suspicions of spam and of ham lessons, the lessons counted, and that of sent mail."""

    def of(self, user: str, label: Label) -> float:
        """From 0 to 1."""
        if user == OPERATOR:
            return 1.0
        return _trust(self.records.item(_slot(user), _SPAM if label == "spam" else _HAM))

    def observe_sent(self, user: str, margin: float) -> float:
        """Note the margin of a message that a user sent, and say how far their mail now counts as ham."""
        record = self.records[_slot(user)]
        record[_SENT] = SENT_MEMORY * record.item(_SENT) + sigmoid(SLOPE * (margin - SENT_CONTRADICTION))
        return _trust(record.item(_SENT))

    def observe(self, user: str, label: Label, margin: float, vote: float, site_lessons: float) -> None:
        """Note a user's lesson, given the margin and the vote that the site's model had against its label."""
        record = self.records[_slot(user)]
        spam, ham, lessons, _ = record.tolist()
        witnesses = min(max(site_lessons - lessons, 0.0) / WITNESSES, 1.0)
        contradiction = margin - CONTRADICTION[label]
        if self.of(user, label):  # otherwise the user no longer moves the margin, and must be able to win trust back
            contradiction = max(contradiction, vote - CONTRADICTING_VOTE + min(margin, 0) / 2)
        rise = witnesses * sigmoid(SLOPE * contradiction)
        record[:_LESSONS] = (MEMORY * spam + rise, MEMORY * ham) if label == "spam" else (spam, MEMORY * ham + rise)

    def count(self, user: str, amount: int) -> None:
        if user != OPERATOR:
            self.records[_slot(user), _LESSONS] += amount


def _trust(suspicion: float) -> float:
    return min(max((DISTRUSTED - suspicion) / (DISTRUSTED - TRUSTED), 0.0), 1.0)


def _slot(user: str) -> int:
    return zlib.crc32(user.encode(errors="replace")) % SLOTS
