"""The parts within a message (RFC 2046 section 5), found with bounded work."""

import re
from collections.abc import Iterator

from bayesd.mail.mime import MAX_HEADER_BYTES, MESSAGE_TYPES, Part, read_message, search
from bayesd.mail.raw import Raw

MAX_PARTS = 1000
MAX_DEPTH = 32
MAX_SCANNED_BYTES = 200 * 1024 * 1024
"""Each level of nesting searches its content for boundaries once; this bounds the sum."""
_NEAR = 16 * 1024  # by this far into a part, its own header has ended
_COMPILING_COST = 1000  # in bytes scanned, for each byte of a pattern
_MAX_DECODED = 2 * 1024 * 1024
_DELIMITER_END = re.compile(rb"(--)?[ \t]{0,1000}+\r?(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"(?i)\n--(\S[^\r\n]{0,200}+)\r?\ncontent-")


def leaves(message: Part, *, enter_messages: bool = False) -> list[Part]:
    """The parts that hold content, in order. A multipart that cannot be split is itself a leaf.

    So is an attached message, unless `enter_messages` is set.
    """
    return Walk(enter_messages).leaves(message)


class Walk:
    """One descent through a message, with what is left of its allowances."""

    def __init__(self, enter_messages: bool = False) -> None:
        self.enter_messages = enter_messages
        self.parts_left = MAX_PARTS
        self.bytes_left = MAX_SCANNED_BYTES
        self.header_bytes_left = 4 * MAX_HEADER_BYTES
        self.shortfall = ""
        """Why some parts were not told apart, if any were not."""

    def leaves(self, part: Part) -> list[Part]:
        branches = []
        if part.depth < MAX_DEPTH:
            for child in self._children(part):
                child.depth = part.depth + 1
                self.header_bytes_left -= len(child.headers)
                branches.append(self.leaves(child))
        if not branches:
            if part.content_type.startswith("multipart/") and not self.shortfall:
                self.shortfall = f"a multipart has no boundary lines, or lies over {MAX_DEPTH} levels deep"
            return [part]
        if part.content_type == "multipart/alternative":
            _mark_stand_ins(branches)
        return [leaf for branch in branches for leaf in branch]

    def _children(self, part: Part) -> Iterator[Part]:
        if part.content_type.startswith("multipart/"):
            yield from self._parts_of(part)
        elif self.enter_messages and _is_message(part):
            if not part.encoding:
                yield Part(part.raw, part.start, part.end)
            elif data := self._decoded(part):
                yield read_message(data)

    def _parts_of(self, multipart: Part) -> Iterator[Part]:
        """If the declared boundary never comes, the first line that looks like one serves."""
        raw, start, end = multipart.raw, max(multipart.start - 1, 0), multipart.end
        # RFC 2046 section 5.1.5
        default_type = "message/rfc822" if multipart.content_type == "multipart/digest" else "text/plain"
        if multipart.encoding == b"base64" and multipart.may_be(b"base64"):  # forbidden, but done
            raw = b"\n" + self._decoded(multipart)
            start, end = 0, len(raw)
        is_split = False
        for section in self._sections(raw, start, end, multipart.boundary):
            is_split = True
            yield Part(raw, *section, default_type)
        if not is_split and (line := _ANY_DELIMITER.search(raw, start, min(end, start + _NEAR))):
            for section in self._sections(raw, start, end, line[1]):
                yield Part(raw, *section, default_type)

    def _decoded(self, part: Part) -> bytes:
        """The start of a part that has parts of its own. Decoding is eight times as dear as searching."""
        if part.size > _MAX_DECODED:
            self.shortfall = "an encoded multipart is too large"
        return part.body(_MAX_DECODED) if self._afford(8 * min(part.size, _MAX_DECODED)) else b""

    def _sections(self, raw: Raw, position: int, end: int, boundary: bytes) -> Iterator[tuple[int, int]]:
        """Where each part of a multipart starts and ends (RFC 2046 section 5.1.1)."""
        boundary = boundary.rstrip()
        if not boundary or not self._afford(end - position):
            return
        start, is_closed = None, False
        for found, after, is_last in self._delimiters(raw, b"\n--" + boundary, position, end):
            if is_closed:
                self.shortfall = "a part uses the boundary of the multipart around it"
                return
            if self.parts_left <= 0 or self.header_bytes_left <= 0:
                self.shortfall = f"it has over {MAX_PARTS} parts, or their headers are too long"
                break
            if start is not None:
                yield start, max(start, found - (raw[found - 1] == 13))
            start, is_closed = after, is_last
            self.parts_left -= not is_last
        if start is not None and not is_closed:
            yield start, end

    def _delimiters(self, raw: Raw, delimiter: bytes, position: int, end: int) -> Iterator[tuple[int, int, bool]]:
        """Where each boundary line starts and ends, and whether it closes the multipart."""
        while (found := _find(raw, delimiter, position, end)) >= 0:
            rest = _DELIMITER_END.match(raw, found + len(delimiter), end)
            if not rest:
                # The line only starts as ours does. A pattern is slow to compile, but passes any number of such lines.
                if not self._afford(_COMPILING_COST * len(delimiter)):
                    return
                rest = search(re.compile(re.escape(delimiter) + _DELIMITER_END.pattern), raw, found, end)
                if not rest:
                    return
                found = rest.start()
            yield found, rest.end(), bool(rest[1])
            position = rest.end() - 1

    def _afford(self, size: int) -> bool:
        if size > self.bytes_left:
            self.shortfall = "its nested parts are too large"
            return False
        self.bytes_left -= size
        return True


def _is_message(part: Part) -> bool:
    kind = part.content_type
    return kind in MESSAGE_TYPES or (kind.startswith("application/") and part.filename.lower().endswith(".eml"))


def _mark_stand_ins(alternatives: list[list[Part]]) -> None:
    """Clients show the last alternative that has HTML. An invitation or a file in another is shown as well."""
    for shown in reversed(alternatives):
        if any(part.content_type == "text/html" and part.size and not part.is_attachment for part in shown):
            for part in (part for alternative in alternatives if alternative is not shown for part in alternative):
                is_text = part.content_type.startswith("text/") and part.content_type != "text/calendar"
                part.is_stand_in = is_text and not part.is_attachment
            return


def _find(raw: Raw, delimiter: bytes, start: int, end: int) -> int:
    """Base64 has no hyphen, and a search for one byte passes over an attachment twenty times as fast."""
    near = min(start + _NEAR, end)
    if (found := raw.find(delimiter, start, near)) >= 0 or near == end:
        return found
    hyphen = raw.find(b"-", max(start, near - len(delimiter)), end)
    return raw.find(delimiter, max(start, hyphen - 1), end) if hyphen >= 0 else -1
