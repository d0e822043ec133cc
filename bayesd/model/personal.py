"""The personal layer: a user's own latest word on a like message overrules the site's score, for that user."""

import numpy as np
from numpy.typing import NDArray

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.likeness import Sketches, alike, near_copies
from bayesd.model.sketch import SKETCH_SIZE, sketch
from bayesd.verdict import Score

__all__ = ["SKETCH_SIZE", "near_copies", "personalise", "sketch"]

SPAM_MARGIN = 2.0
"""How far above the cutoff a spam lesson puts its near-copies, in log-odds."""
HAM_LOG_ODDS = -6.0
JUNKINGS = 3
"""A user who has junked this many of a sender's messages, and rescued none since, gets no more."""


def personalise(
    site: Score, sketch: bytes, sketches: Sketches, is_spam: NDArray[np.bool_], boilerplate: Boilerplate | None = None
) -> Score:
    """The score for a user whose lessons, oldest first, have these sketches and labels."""
    junkings, is_same_way, is_wanted = 0, False, False
    for row, likeness in alike(sketch, sketches, boilerplate):
        is_issue, is_copy, has_same_sender = likeness.is_issue(), likeness.is_copy(), likeness.has_same_sender()
        if not is_spam[row]:
            if is_issue or (is_copy and not likeness.is_imitation()):
                return Score("ham", min(site.log_odds, HAM_LOG_ODDS, site.cutoff - SPAM_MARGIN), site.cutoff)
            is_wanted |= has_same_sender
            continue
        if has_same_sender and not is_wanted:
            junkings += 1
            is_same_way |= likeness.has_same_relay()  # otherwise junking forgeries would junk the real sender
        is_known_text = is_copy and not (site.log_odds < 0 and likeness.is_stranger())
        if is_issue or is_known_text or (junkings >= JUNKINGS and is_same_way):
            return Score("spam", max(site.log_odds, site.cutoff + SPAM_MARGIN), site.cutoff)
    return site
