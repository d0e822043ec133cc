"""The personal layer: a user's own latest word on a like message overrules the site's score, for that user."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayesd.model import sketch as parts
from bayesd.model.sketch import SKETCH_SIZE, sketch
from bayesd.verdict import Score

__all__ = ["SKETCH_SIZE", "near_copies", "personalise", "sketch"]

SPAM_MARGIN = 2.0
"""How far above the cutoff a spam lesson puts its near-copies, in log-odds."""
HAM_LOG_ODDS = -6.0


def _bits(part: slice) -> int:
    return int((1 << part.stop) - (1 << part.start))


_BODY, _OPENING, _VOICE = _bits(parts.BODY), _bits(parts.OPENING), _bits(parts.VOICE)
_NEWSLETTER, _RELAYS, _LINKED_SITE = _bits(parts.NEWSLETTER), _bits(parts.RELAYS), _bits(parts.LINKED_SITE)

# Equal bytes that are needed, of the body's 38 and the opening's 12.
_BODY_WITH_SUBJECT = 13
_BODY_WITH_OPENING = 24
_SAME_OPENING = 5

# numpy would convert plain numbers on every call.
_BODY_MASK, _NEWSLETTER_MASK = np.array(_BODY, "<u8"), np.array(_NEWSLETTER, "<u8")
_LEAST_BODY = np.array(_BODY_WITH_SUBJECT, np.uint8)


def personalise(site: Score, sketch: bytes, sketches: NDArray[np.uint8], is_spam: NDArray[np.bool_]) -> Score:
    """The score for a user whose lessons, oldest first, have these sketches and labels."""
    for index, equal in _candidates(sketch, sketches):
        is_issue, is_copy = _is_issue(sketch, equal), _is_copy(sketch, equal)
        if is_spam[index]:
            if is_issue or (is_copy and not (site.log_odds < 0 and _is_stranger(sketch, equal))):
                return Score("spam", max(site.log_odds, site.cutoff + SPAM_MARGIN), site.cutoff)
        elif is_issue or (is_copy and not _is_imitation(equal)):
            return Score("ham", min(site.log_odds, HAM_LOG_ODDS, site.cutoff - SPAM_MARGIN), site.cutoff)
    return site


def near_copies(sketch: bytes, sketches: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which of the sketches are of much the same text as this one."""
    found = np.zeros(len(sketches), np.bool_)
    for index, equal in _candidates(sketch, sketches):
        found[index] = _is_copy(sketch, equal)
    return found


def _candidates(sketch: bytes, sketches: NDArray[np.uint8]) -> Iterator[tuple[int, int]]:
    """The rows worth a closer look, last first, each with a number whose bit `i` says that byte `i` is the sketch's."""
    # One flat comparison is several times faster than broadcasting over short rows.
    same = sketches.ravel() == np.frombuffer(sketch * len(sketches), np.uint8)
    equal = np.packbits(same, bitorder="little").view("<u8")
    likely = np.bitwise_count(equal & _BODY_MASK) >= _LEAST_BODY
    if any(sketch[parts.NEWSLETTER]):
        likely |= equal & _NEWSLETTER_MASK == _NEWSLETTER_MASK
    for row in likely.nonzero()[0][::-1]:
        yield int(row), equal.item(row)


def _is_copy(sketch: bytes, equal: int) -> bool:
    """Shared text alone may be a disclaimer or a quotation, so the subject or the first words must agree too."""
    if equal & _VOICE != _VOICE:
        return False
    body = (equal & _BODY).bit_count()
    if body >= _BODY_WITH_OPENING and (equal & _OPENING).bit_count() >= _SAME_OPENING:
        return True
    return body >= _BODY_WITH_SUBJECT and _shares_subject(sketch, equal)


def _is_issue(sketch: bytes, equal: int) -> bool:
    """Anyone can copy a newsletter's From and List-Id, so it must also come the same way or link to the same site."""
    if not _shares(sketch, equal, parts.NEWSLETTER):
        return False
    return (
        _shares(sketch, equal, parts.RELAYS)
        if any(sketch[parts.RELAYS])
        else not _differs(equal, _LINKED_SITE | _RELAYS)
    )


def _is_imitation(equal: int) -> bool:
    """Phishing copies a wanted message's text, but comes from elsewhere and links elsewhere."""
    return _differs(equal, _RELAYS) and _differs(equal, _LINKED_SITE)


def _is_stranger(sketch: bytes, equal: int) -> bool:
    """With no subject, relay or link in common, the text that two messages share may be a banner or a template."""
    return _differs(equal, _RELAYS) and not (
        _shares(sketch, equal, parts.LINKED_SITE) or _shares_subject(sketch, equal)
    )


def _shares_subject(sketch: bytes, equal: int) -> bool:
    return _shares(sketch, equal, parts.SUBJECT_START) or _shares(sketch, equal, parts.SUBJECT_END)


def _shares(sketch: bytes, equal: int, part: slice) -> bool:
    return not _differs(equal, _bits(part)) and any(sketch[part])


def _differs(equal: int, bits: int) -> bool:
    return equal & bits != bits
