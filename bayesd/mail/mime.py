"""A small MIME reader (RFC 2045-2047, 2231) that never raises and does bounded work on any bytes.

It reads as mail clients do, not as the grammar demands: broken base64, a boundary that never comes and raw 8-bit
bytes all still yield their text. Parts are offsets into the message, so an attachment is neither copied nor decoded
until its body is asked for.
"""

import binascii
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat
from urllib.parse import unquote_to_bytes

from bayesd.mail.charsets import to_utf8
from bayesd.mail.raw import Raw
from bayesd.mail.strings import contains

MAX_HEADER_BYTES = 256 * 1024
MAX_FIELD_BYTES = 4096
"""Parameters and encoded words are looked for this far into a field."""
MAX_PARTS = 1000
MAX_DEPTH = 32
MAX_SCANNED_BYTES = 200 * 1024 * 1024
"""Each level of nesting searches its content for boundaries once; this bounds the sum."""
_NEAR = 16 * 1024  # by this far into a part, its own header has ended
_COMPILING_COST = 1000  # in bytes scanned, for each byte of a pattern
_MAX_HEADER_SEARCH = 16 * 1024 * 1024

MESSAGE_TYPES = ("message/rfc822", "message/global")
BLANK_LINE = re.compile(rb"\n\r?\n")
"""What ends a header block."""
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,64}(?:>?From (?! *:)[^\n]{0,1000}\n)?")
_FIELD_START = re.compile(rb"[!-9;-~]{1,200}[ \t]{0,8}:")
_FOLD = re.compile(rb"\n[ \t]")
_MEDIA_TYPE = re.compile(rb"\s*([\w.+-]{1,80}/[\w.+-]{1,120})")
_ENCODING = re.compile(rb"(?i)\s*(?:(base64)|quoted-printable)")
_PARAMETER = re.compile(rb"""[;\s]([\w-]+)(\*\d*\*?)? *= *(?:"((?:[^"\\]|\\.)*+)"?|([^;\s]*))""")
_QUOTED_PAIR = re.compile(rb"\\(.)")
_DELIMITER_END = re.compile(rb"(--)?[ \t]*+\r?(?:\n|\Z)")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?[^?\s]+\?[bBqQ]\?))?")
_NOT_BASE64 = bytes(byte for byte in range(256) if not (bytes([byte]).isalnum() or byte in b"+/"))


class Part:
    """A message or one of its parts: `headers` is the raw header block with LF line ends."""

    __slots__ = ("_end", "_raw", "_start", "_values", "content_type", "fields", "headers", "is_alternative")

    def __init__(self, raw: Raw, start: int, end: int, default_type: str = "text/plain") -> None:
        self.headers, self._start = _split_headers(raw, start, end)
        self._raw, self._end = raw, end
        self.fields = header_fields(self.headers)
        self._values = dict(reversed(self.fields))
        media_type = _MEDIA_TYPE.match(self._values.get(b"content-type", b""))
        self.content_type = media_type[1].lower().decode() if media_type else default_type
        self.is_alternative = False
        """Whether it lies within a multipart/alternative."""

    def field(self, name: bytes) -> bytes:
        """The unfolded value of the first field with this lower-case name, or nothing."""
        return self._values.get(name, b"").strip()

    @property
    def size(self) -> int:
        """The length of the body as it was sent."""
        return self._end - self._start

    @property
    def charset(self) -> bytes:
        return _charset(self._values.get(b"content-type", b"")[:MAX_FIELD_BYTES])

    @property
    def filename(self) -> str:
        name = _parameter(self.field(b"content-disposition"), b"filename")
        return decode_words(name or _parameter(self.field(b"content-type"), b"name"))

    def edges(self, size: int) -> bytes:
        """The body as it was sent, or so much of each of its ends."""
        if self.size <= 2 * size:
            return self._raw[self._start : self._end]
        return self._raw[self._start : self._start + size] + self._raw[self._end - size : self._end]

    def body(self, limit: int | None = None) -> bytes:
        """The body without its transfer encoding.

        With a limit, only that many encoded bytes are read, and a line end counts and reads as one LF.
        """
        if limit is None:
            data = self._raw[self._start : self._end]
        else:
            data = _with_lf(self._raw[self._start : min(self._end, self._start + 2 * limit)])[:limit]
        encoding = _ENCODING.match(self._values.get(b"content-transfer-encoding", b""))
        if not encoding:
            return data
        return _decode_base64(data) if encoding[1] else binascii.a2b_qp(data)

    def leaves(self, *, enter_messages: bool = False) -> list["Part"]:
        """The parts that hold content, in order. A multipart that cannot be split is itself a leaf.

        So is an attached message/rfc822, unless `enter_messages` is set.
        """
        return Walk(enter_messages).leaves(self)


def read_message(raw: Raw) -> Part:
    """The whole message as a part, without the BOM, blank lines or mbox `From ` line that a file may open with."""
    prefix = _PREFIX.match(raw)
    return Part(raw, prefix.end() if prefix else 0, len(raw))


def header_fields(headers: bytes) -> list[tuple[bytes, bytes]]:
    """Each field's lower-case name and unfolded value (RFC 5322 section 2.2.3), in order. Lines end in LF."""
    lines = map(bytes.partition, _FOLD.sub(b" ", headers).split(b"\n"), repeat(b":"))
    return [(name.rstrip().lower(), value) for name, colon, value in lines if colon]


def header_field(headers: bytes, name: str) -> bytes | None:
    """The unfolded value of the first field of this name, in any letter case, in a header block."""
    wanted = name.lower().encode()
    return next((value.strip() for found, value in header_fields(_with_lf(headers)) if found == wanted), None)


def decode_words(value: bytes) -> str:
    """A field's value as text, with its RFC 2047 encoded words decoded."""
    value = value[:MAX_FIELD_BYTES]
    if not contains(value, b"=?"):
        return value.decode(errors="replace")
    # Senders split one character over two words, so neighbours in one charset are decoded together.
    runs: list[tuple[bytes, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        charset, encoding, payload = word.groups()
        data = _decode_base64(payload) if encoding in b"bB" else binascii.a2b_qp(payload, header=True)
        if word.start() > position:
            runs.append((value[position : word.start()], b""))
        elif runs and runs[-1][1] == charset:
            data = runs.pop()[0] + data
        runs.append((data, charset))
        position = word.end()
    runs.append((value[position:], b""))
    return b"".join([to_utf8(data, charset) for data, charset in runs]).decode()


class Walk:
    """One descent through a message, with what is left of its allowances."""

    def __init__(self, enter_messages: bool = False) -> None:
        self.enter_messages = enter_messages
        self.parts_left = MAX_PARTS
        self.bytes_left = MAX_SCANNED_BYTES
        self.header_bytes_left = 4 * MAX_HEADER_BYTES
        self.shortfall = ""
        """Why some parts were not told apart, if any were not."""

    def leaves(self, part: Part, depth: int = 0) -> list[Part]:
        found = []
        if depth < MAX_DEPTH and part.content_type.startswith(("multipart/", "message/")):
            is_alternative = part.is_alternative or part.content_type == "multipart/alternative"
            for child in self._children(part):
                child.is_alternative = is_alternative
                self.header_bytes_left -= len(child.headers)
                found += self.leaves(child, depth + 1)
        if not found and part.content_type.startswith("multipart/"):
            self.shortfall = (
                self.shortfall or f"a multipart has no boundary lines, or lies over {MAX_DEPTH} levels deep"
            )
        return found or [part]

    def _children(self, part: Part) -> Iterator[Part]:
        if part.content_type.startswith("multipart/"):
            # RFC 2046 section 5.1.5
            default_type = "message/rfc822" if part.content_type == "multipart/digest" else "text/plain"
            for start, end in self._sections(part):
                yield Part(part._raw, start, end, default_type)
        elif self.enter_messages and part.content_type in MESSAGE_TYPES:
            if not _ENCODING.match(part.field(b"content-transfer-encoding")):
                yield Part(part._raw, part._start, part._end)
            elif self._afford(8 * (part._end - part._start)):  # decoding is that much dearer than searching
                yield read_message(part.body())

    def _sections(self, part: Part) -> Iterator[tuple[int, int]]:
        """Where each part of a multipart starts and ends (RFC 2046 section 5.1.1)."""
        raw, position, end = part._raw, max(part._start - 1, 0), part._end
        boundary = _parameter(part.field(b"content-type"), b"boundary").rstrip()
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
                rest = re.compile(re.escape(delimiter) + _DELIMITER_END.pattern).search(raw, found, end)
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


def _find(raw: Raw, delimiter: bytes, start: int, end: int) -> int:
    """Base64 has no hyphen, and a search for one byte passes over an attachment twenty times as fast."""
    near = min(start + _NEAR, end)
    if (found := raw.find(delimiter, start, near)) >= 0 or near == end:
        return found
    hyphen = raw.find(b"-", max(start, near - len(delimiter)), end)
    return raw.find(delimiter, max(start, hyphen - 1), end) if hyphen >= 0 else -1


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r", b"")


def _split_headers(raw: Raw, start: int, end: int) -> tuple[bytes, int]:
    """The header block at `start`, and where the body begins."""
    if not _FIELD_START.match(raw, start, end):
        line_end = 2 if raw.startswith(b"\r\n", start, end) else int(raw.startswith(b"\n", start, end))
        return b"", start + line_end
    end = min(end, start + _MAX_HEADER_SEARCH)
    blank = BLANK_LINE.search(raw, start, end)
    headers_end, body_start = blank.span() if blank else (end, end)
    return _with_lf(raw[start : min(headers_end, start + 2 * MAX_HEADER_BYTES)])[:MAX_HEADER_BYTES], body_start


@lru_cache(maxsize=256)
def _charset(content_type: bytes) -> bytes:
    return _parameter(content_type.strip(), b"charset")


def _parameter(value: bytes, name: bytes) -> bytes:
    """A parameter of a Content- field. RFC 2231's sections are joined, and its charset is turned into UTF-8."""
    sections: list[bytes] = []
    charset = b""
    for found, section, quoted, bare in _PARAMETER.findall(value, 0, MAX_FIELD_BYTES):
        if found.lower() != name:
            continue
        text: bytes = _QUOTED_PAIR.sub(rb"\1", quoted) if contains(quoted, b"\\") else quoted or bare
        if not section:
            return text
        if section.endswith(b"*"):
            if not sections and text.count(b"'") >= 2:
                charset, _language, text = text.split(b"'", 2)
            text = unquote_to_bytes(text)
        sections.append(text)
    joined = b"".join(sections)
    return to_utf8(joined, charset) if charset else joined


def _decode_base64(data: bytes) -> bytes:
    try:
        return binascii.a2b_base64(data)
    except binascii.Error:  # cut short, or padded wrongly
        letters = data.translate(None, _NOT_BASE64)
        return binascii.a2b_base64(letters[: len(letters) - (len(letters) % 4 == 1)] + b"==")
