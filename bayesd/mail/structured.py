"""Comments and quoted strings in header fields (RFC 5322, section 3.2), whose content must never be read as syntax."""

import re
from functools import reduce

QUOTED = rb'"(?:[^"\\]++|\\.)*+"'
_MAX_NESTING = 8
_COMMENT = reduce(lambda inner, _: rb"\((?:[^()\\]++|\\.|%b)*+\)" % inner, range(_MAX_NESTING), b"(?!)")
_PLAIN = rb'(?:[^"()]++|%b)++' % QUOTED
_WELL_FORMED = re.compile(rb"(?:%b|%b)*+" % (_PLAIN, _COMMENT))
_BETWEEN_COMMENTS = re.compile(rb"(%b)|%b" % (_PLAIN, _COMMENT))


def without_comments(value: bytes) -> bytes | None:
    """Spaces take each comment's place. None if a comment or a quoted string is not closed, or was never opened."""
    return b" ".join(_BETWEEN_COMMENTS.findall(value)) if _WELL_FORMED.fullmatch(value) else None
