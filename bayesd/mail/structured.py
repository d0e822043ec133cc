"""Comments and quoted strings in header fields (RFC 5322, section 3.2), whose content must never be read as syntax."""

import re

from bayesd.mail.strings import find_any

QUOTED = rb'"(?:[^"\\]|\\.)*+"'
_PIECE = re.compile(rb'[^"()\\]++|\\.?|.', re.DOTALL)


def without_comments(value: bytes) -> bytes | None:
    """A space takes each comment's place. None if a comment or a quoted string is not closed, or was never opened."""
    if find_any(value, b'"()') < 0:
        return value
    kept, depth, is_quoted = [], 0, False
    for piece in _PIECE.findall(value):
        if is_quoted or (piece == b'"' and not depth):
            is_quoted ^= piece == b'"'
            kept.append(piece)
        elif piece == b"(":
            depth += 1
        elif piece == b")":
            if not depth:
                return None
            depth -= 1
            kept.append(b" ")
        elif not depth:
            kept.append(piece)
    return None if depth or is_quoted else b"".join(kept)
