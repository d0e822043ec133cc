"""What two messages have in common, by their sketches."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from bayesd.model import sketch as parts
from bayesd.model.boilerplate import Boilerplate

Sketches = NDArray[np.uint8]


def _bits(part: slice) -> int:
    return int((1 << part.stop) - (1 << part.start))


_BODY, _OPENING, _VOICE = _bits(parts.BODY), _bits(parts.OPENING), _bits(parts.VOICE)
_SENDER, _LIST = _bits(parts.SENDER), _bits(parts.LIST_NAME) | _bits(parts.LIST)
_SUBJECT = _bits(parts.SUBJECT_START) | _bits(parts.SUBJECT_END)
_RELAY, _LINKED_SITE = _bits(parts.RELAY), _bits(parts.LINKED_SITE)

# The shares of equal bytes that are needed, among those that are not boilerplate.
_BODY_WITH_SUBJECT, _BODY_WITH_OPENING, _SAME_OPENING = 0.34, 0.63, 0.45
_LEAST_TELLING = 5
"""Fewer bytes than this, of the body or the opening, are too few to go by."""

# numpy would convert plain numbers on every call.
_BODY_MASK, _SENDER_MASK = np.array(_BODY, "<u8"), np.array(_SENDER, "<u8")
_LEAST_BODY = np.array(_BODY_WITH_SUBJECT * _BODY.bit_count() + 1, np.uint8)


class Likeness:
    """A message beside an earlier one. In `equal` and `common`, bit `i` stands for byte `i` of the sketch."""

    __slots__ = ("_common", "_equal", "_sketch")

    def __init__(self, sketch: bytes, equal: int, common: int) -> None:
        self._sketch, self._equal, self._common = sketch, equal, common

    def is_copy(self) -> bool:
        """Shared text alone may be a disclaimer or a quotation, so the subject or the first words must agree too."""
        if not self._agrees(_VOICE):
            return False
        body, opening = self._share(_BODY), self._share(_OPENING)
        if body is None:  # there is next to nothing but boilerplate
            return self._agrees(_SUBJECT) and (self._shares_subject() or self._agrees(_BODY | _SENDER))
        if body >= _BODY_WITH_OPENING and (opening is None or opening >= _SAME_OPENING):
            return True
        return body >= _BODY_WITH_SUBJECT and self._shares_subject()

    def is_issue(self) -> bool:
        """Whether both are issues of one newsletter. Anyone can copy its From and List-Id, so they are not enough."""
        return parts.is_newsletter(self._sketch) and self._agrees(_SENDER | _LIST) and self.has_same_origin()

    def has_same_sender(self) -> bool:
        return self._agrees(_SENDER) and any(self._sketch[parts.SENDER])

    def has_same_relay(self) -> bool:
        """It is true as well if neither names one."""
        return self._agrees(_RELAY)

    def has_same_origin(self) -> bool:
        """Whether they came by one relay or, if that says nothing, link to one site."""
        return self._shares(parts.RELAY) or self._agrees(_RELAY | _LINKED_SITE)

    def is_imitation(self) -> bool:
        """Phishing copies a wanted message's text, but comes from elsewhere and links elsewhere."""
        is_elsewhere = not self._agrees(_RELAY) or (self._is_common(_RELAY) and not self._agrees(_SENDER))
        return is_elsewhere and not self._agrees(_LINKED_SITE)

    def is_stranger(self) -> bool:
        """With another source and another subject, what they share may be a banner, with its tag and its link."""
        return not (self._agrees(_SENDER | _RELAY) or (self._agrees(_SUBJECT) and self._shares_subject()))

    def _share(self, bits: int) -> float | None:
        telling = bits & ~self._common
        count = telling.bit_count()
        return (self._equal & telling).bit_count() / count if count >= _LEAST_TELLING else None

    def _shares_subject(self) -> bool:
        return self._shares(parts.SUBJECT_START) or self._shares(parts.SUBJECT_END)

    def _shares(self, digest: slice) -> bool:
        """Whether both have a thing, and the same, and it is not what much other mail has."""
        bits = _bits(digest)
        return self._agrees(bits) and any(self._sketch[digest]) and not self._is_common(bits)

    def _agrees(self, bits: int) -> bool:
        return self._equal & bits == bits

    def _is_common(self, bits: int) -> bool:
        return self._common & bits == bits


def alike(sketch: bytes, sketches: Sketches, boilerplate: Boilerplate | None) -> Iterator[tuple[int, Likeness]]:
    """The rows that have this sketch's sender or some of its text, last first."""
    # One flat comparison is several times faster than broadcasting over short rows.
    same = sketches.ravel() == np.frombuffer(sketch * len(sketches), np.uint8)
    equal = np.packbits(same, bitorder="little").view("<u8")
    likely = (np.bitwise_count(equal & _BODY_MASK) >= _LEAST_BODY) | (equal & _SENDER_MASK == _SENDER_MASK)
    if rows := likely.nonzero()[0].tolist():
        common = boilerplate.bits(sketch) if boilerplate else 0
        for row in reversed(rows):
            yield row, Likeness(sketch, equal.item(row), common)


def near_copies(sketch: bytes, sketches: Sketches, boilerplate: Boilerplate | None = None) -> NDArray[np.bool_]:
    """Which of the sketches are of much the same text as this one."""
    found = np.zeros(len(sketches), np.bool_)
    for row, likeness in alike(sketch, sketches, boilerplate):
        found[row] = likeness.is_copy()
    return found
