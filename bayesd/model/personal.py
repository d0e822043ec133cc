"""The personal layer: a user's own latest word on a like message overrules the site's score, for that user."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.likeness import Sketches, alike, near_copies
from bayesd.model.sketch import SKETCH_SIZE, sketch
from bayesd.verdict import Score, by_lesson

__all__ = ["SKETCH_SIZE", "Memory", "near_copies", "personalise", "sketch"]

JUNKINGS = 3
"""A user who has junked this many of a sender's messages, and rescued none since, gets no more."""


class Memory(NamedTuple):
    """A user's latest lessons, oldest first."""

    sketches: Sketches
    is_spam: NDArray[np.bool_]
    stamps: NDArray[np.uint8]


def personalise(
    site: Score, sketch: bytes, memory: Memory, boilerplate: Boilerplate | None = None, *, is_unproven: bool = False
) -> Score:
    """The score for the user who has this memory. For the last argument, see `Model.is_unproven`."""
    sketches, is_spam, stamps = memory
    junkings, is_same_way, is_wanted = 0, False, False
    for row, likeness in alike(sketch, sketches, boilerplate):
        is_issue, is_copy, has_same_sender = likeness.is_issue(), likeness.is_copy(), likeness.has_same_sender()
        if not is_spam[row]:
            if is_issue or (is_copy and not likeness.is_imitation()):
                return site.overruled("ham", by_lesson(stamps[row].tobytes()))
            is_wanted |= has_same_sender
            continue
        if has_same_sender and not is_wanted:
            junkings += 1
            is_same_way |= likeness.has_same_relay()  # otherwise junking forgeries would junk the real sender
        is_known_text = is_copy and not ((site.log_odds < 0 or is_unproven) and likeness.is_stranger())
        if is_issue or is_known_text or (junkings >= JUNKINGS and is_same_way):
            return site.overruled("spam", by_lesson(stamps[row].tobytes()))
    return site
