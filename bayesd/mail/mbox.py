"""The mbox format (RFC 4155), read as a stream.

Not every writer quotes the body lines that start with "From ", so such a line separates two messages only if it
looks like a separator: it holds a full ctime date, or it holds little else and a header field follows it.
"""

import re
from collections.abc import Callable, Iterator

from bayesd.mail.raw import Raw

CHUNK_SIZE = 1024 * 1024
_LOOKAHEAD = 1024  # more than _SEPARATOR can match

_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=From (?! *:)[^\n]*\n)")
_SEPARATOR = re.compile(
    rb"\n(?:\xef\xbb\xbf)?From (?:"
    rb"[^\n]{0,400}(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) [A-Z][a-z]{2} [ \d]?\d [ \d]?\d:\d\d[^\n]{1,12}\d{4}[^\n]{0,60}\n"
    rb"|[^\s:]{0,300}(?: [ \w,/-]{0,20}\d[ T]\d\d:\d\d:\d\d[^\n]{0,40})?\r?\n[A-Za-z][\w-]{0,100}:)"
)
_QUOTED_FROM = re.compile(rb"\n>(?=>*From )")


def opening(head: bytes) -> int | None:
    """Where the first separator line starts, if these are the first bytes of an mbox."""
    found = _OPENING.match(head)
    return found.end() if found else None


def holds_several(data: Raw) -> bool:
    start = opening(data[:CHUNK_SIZE])
    places = range(start, len(data), CHUNK_SIZE) if start is not None else ()
    return any(_SEPARATOR.search(data[place : place + CHUNK_SIZE + _LOOKAHEAD]) for place in places)


def split(head: bytes, read: Callable[[int], bytes], max_size: int) -> Iterator[tuple[int, int, bytes]]:
    """Each entry's offset, length and bytes. `head` starts at the first separator, and `read` gives what follows.

    The bytes of an entry over `max_size` are not kept.
    """
    buffer = bytearray(head)
    base = start = searched = 0  # offsets in the stream: of the buffer, of the entry, and of what is still to search
    at_end = False
    while not at_end:
        chunk = read(CHUNK_SIZE)
        buffer += chunk
        at_end = not chunk
        ends = []
        for found in _SEPARATOR.finditer(buffer, searched - base):
            ends.append(base + found.start() + 1)
            searched = base + found.end()  # where this search goes on, so that chunks make no difference
        if at_end:
            ends.append(base + len(buffer))
        for end in ends:
            yield start, end - start, bytes(buffer[start - base : end - base]) if end - start <= max_size else b""
            start = end
        searched = max(searched, base + len(buffer) - _LOOKAHEAD)
        keep_from = start if searched - start <= max_size else searched
        del buffer[: keep_from - base]
        base = keep_from


def unpack(entry: bytes) -> bytes:
    """The message in an entry: without the separator line, the closing blank line, and one level of ">From "."""
    blank_line = 2 if entry.endswith(b"\n\r\n") else 1 if entry.endswith(b"\n\n") else 0
    message = entry[entry.find(b"\n") + 1 or len(entry) : len(entry) - blank_line]
    return _QUOTED_FROM.sub(b"\n", message) if b">From " in message else message
