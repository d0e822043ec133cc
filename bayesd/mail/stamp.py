"""Our headers: what they say, where they go, and the removal of incoming copies, which a sender could forge."""

import re
from collections.abc import Iterable
from functools import cache

from bayesd.config import Headers
from bayesd.verdict import Score

Piece = bytes | memoryview

# A byte order mark and an mbox `From ` line only count at the very start. `From :` is a header (RFC 5322, 4.5.2).
_LEAD = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:)[^\n]*\n)?")
_ID = re.compile(rb"\bid=([0-9a-z]+)", re.IGNORECASE)
_BOGOSITY = {"spam": "Spam", "ham": "Ham", "unsure": "Unsure", "unscored": "Unsure"}
_MOST_STARS = 50


def header_fields(score: Score, receipt_id: str, settings: Headers) -> list[tuple[str, str]]:
    fields = [("X-Bayesd", f"{score.verdict}; probability={score.probability:.4f}; id={receipt_id}")]
    if settings.shadow:
        return fields
    is_spam, points = score.verdict == "spam", score.points
    if is_spam:
        fields.append(("X-Spam-Flag", "YES"))
    # Our name must stay out of this one: Sieve's :contains "yes" matches "bayesd".
    fields.append(("X-Spam-Status", f"{'Yes' if is_spam else 'No'}, score={points:.1f} required=5.0"))
    if settings.spam_level:
        fields.append(("X-Spam-Level", "*" * min(int(points), _MOST_STARS)))
    if settings.bogosity:
        fields.append(
            ("X-Bogosity", f"{_BOGOSITY[score.verdict]}, tests=bogofilter, spamicity={score.probability:.6f}")
        )
    return fields


@cache
def own_names(settings: Headers) -> frozenset[str]:
    """The headers whose incoming copies are removed, in lower case. In shadow mode another filter's are left alone."""
    return frozenset(name.lower() for name, _ in header_fields(Score("spam", 0.0, 0.0), "", settings))


def stamp(message: bytes, score: Score, receipt_id: str, settings: Headers) -> bytes:
    return b"".join(stamped_pieces(message, header_fields(score, receipt_id, settings), settings))


def stamped_pieces(message: bytes, fields: Iterable[tuple[str, str]], settings: Headers) -> list[Piece]:
    """The stamped message as pieces to be written in turn, without a copy of its body. Each begins a line."""
    start = _header_start(message)
    if message.startswith((b" ", b"\t"), start):  # it would continue our last header (RFC 5322, 2.2.3)
        fields = [*fields, ("X-Bayesd-Stray", "")]
    first_end = message.find(b"\n", start)
    line_end = "\r\n" if first_end < 0 or message.endswith(b"\r", start, first_end) else "\n"
    pieces: list[Piece] = [message[:start] + "".join([f"{name}: {value}{line_end}" for name, value in fields]).encode()]
    view, forged = memoryview(message), _find_fields(message, start, own_names(settings))
    if forged:
        kept = bytearray()
        for begin, end in forged:
            kept += view[start:begin]
            start = end
        pieces.append(bytes(kept))
    pieces.append(view[start:])
    return pieces


def find_id(message: bytes) -> str | None:
    """The id in the message's first X-Bayesd header."""
    fields = _find_fields(message, _header_start(message), frozenset({"x-bayesd"}))
    found = _ID.search(message, *fields[0]) if fields else None
    return found[1].decode().lower() if found else None


def _header_start(message: bytes) -> int:
    lead = _LEAD.match(message)
    return lead.end() if lead else 0


def _find_fields(message: bytes, start: int, names: frozenset[str]) -> list[tuple[int, int]]:
    """Where the fields with these names lie, each with its folded lines and its line end."""
    here, further = _field_patterns(names)
    spans = []
    while (found := here.match(message, start) or further.search(message, start)) and found.lastindex:
        spans.append(found.span(1))
        start = found.end()
    return spans


@cache
def _field_patterns(names: frozenset[str]) -> tuple[re.Pattern[bytes], re.Pattern[bytes]]:
    """Both find a named field, as group 1, or the empty line after the header: here, and on a later line."""
    name = "|".join(sorted(names)).encode()
    line = rb"(?:\n|\r\n|((?i:%b)[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+\n?))" % name
    return re.compile(line), re.compile(rb"\n(?=[\r\nxX])" + line)
