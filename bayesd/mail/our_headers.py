"""Our headers: what they say, where they go, and the removal of incoming copies, which a sender could forge."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from bayesd.config import Headers
from bayesd.mail.raw import BLOCK, Raw, blocks
from bayesd.verdict import Score

# A byte order mark and an mbox `From ` line only count at the very start. `From :` is a header (RFC 5322, 4.5.2).
_LEAD = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:)[^\n]*\n)?")
_BLANK_LINE = re.compile(rb"\n\r?\n")
_LONGEST_GAP = 998  # of blanks between a name and its colon; a name that has more after it is taken for a field too
_ID = re.compile(rb"\bid=([0-9a-z]+)", re.IGNORECASE)
_BOGOSITY = {"spam": "Spam", "ham": "Ham", "unsure": "Unsure", "unscored": "Unsure"}
_MOST_STARS = 50


def header_fields(score: Score, receipt_id: str, settings: Headers) -> list[tuple[str, str]]:
    by = f'; by="{score.by.encode("ascii", "backslashreplace").decode()}"' if score.by else ""
    fields = [("X-Bayesd", f"{score.verdict}; probability={score.probability:.4f}; id={receipt_id}{by}")]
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
    names = frozenset(name.lower() for name, _ in header_fields(Score("spam", 0.0, 0.0), "", settings))
    return names - {"x-spam-flag"} if settings.keep_spam_flag else names


def with_verdict(message: bytes, score: Score, receipt_id: str, settings: Headers) -> bytes:
    return b"".join(blocks_with_fields(message, header_fields(score, receipt_id, settings), settings))


def blocks_with_fields(
    message: Raw, fields: Sequence[tuple[str, str]], settings: Headers, *, with_body: bool = True
) -> Iterator[bytes]:
    """The message with these fields on top and without forged ones. Each block takes little time and memory."""
    start = _header_start(message)
    if fields and message.startswith((b" ", b"\t"), start):  # it would continue our last header (RFC 5322, 2.2.3)
        fields = [*fields, ("X-Bayesd-Stray", "")]
    first_end = message.find(b"\n", start)
    line_end = "\r\n" if first_end < 0 or message.endswith(b"\r", start, first_end) else "\n"
    ours = "".join([f"{name}: {value}{line_end}" for name, value in fields]).encode(errors="surrogateescape")
    rest = _without_fields(message, start, own_names(settings), with_body)
    yield b"".join([message[:start], ours, next(rest, b"")])
    yield from rest


def find_id(message: Raw) -> str | None:
    """The id in the message's first X-Bayesd header."""
    start = _header_start(message)
    header = _BLANK_LINE.split(b"\n" + message[start : start + BLOCK], maxsplit=1)[0]
    field = re.search(rb"\n" + _field(b"x-bayesd"), header)
    found = field and _ID.search(field[0])
    return found[1].decode().lower() if found else None


def _header_start(message: Raw) -> int:
    lead = _LEAD.match(message, 0, BLOCK)
    return lead.end() if lead else 0


def _without_fields(message: Raw, start: int, names: frozenset[str], with_body: bool) -> Iterator[bytes]:
    """Each block of the header is searched behind a few bytes that stand for how the block before it ended."""
    forged, before = _fields_in_a_row(names), b"\n"
    while block := message[start : start + BLOCK]:
        if start + BLOCK < len(message):  # a field's name and colon must not be cut apart
            block = block[: block.rfind(b"\n", -2 * _LONGEST_GAP) + 1] or block
        start += len(block)
        text = before + block
        blank = _BLANK_LINE.search(text)
        end = blank.end() if blank else len(text)
        kept = forged.split(text[:end])
        yield b"\n".join(kept)[1:] + (text[end:] if with_body else b"")
        if blank:
            break
        before = (b"" if kept[-1] else b"\nX-Bayesd:") + block[-1:]
    if with_body:
        yield from blocks(message, start)


@cache
def _fields_in_a_row(names: frozenset[str]) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?=[xX])(?:%b)++" % _field("|".join(sorted(names)).encode()))


def _field(name: bytes) -> bytes:
    """A pattern for a field, with its folded lines and its line end."""
    return rb"(?i:%b)(?:[ \t]*+:|[ \t]{%d})[^\n]*+(?:\n[ \t][^\n]*+)*+\n?" % (name, _LONGEST_GAP)
