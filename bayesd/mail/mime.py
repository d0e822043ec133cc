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

from bayesd.mail.charsets import decode
from bayesd.mail.parameters import parameters
from bayesd.mail.raw import BLOCK, MessageFile, Raw, blocks, joined
from bayesd.mail.transfer import decode_base64, decoded, encoding_in

MAX_HEADER_BYTES = 256 * 1024
MAX_FIELD_BYTES = 4096
"""Parameters and encoded words are looked for this far into a field."""
_LONGEST_MATCH = 16 * 1024
_MAX_HEADER_SEARCH = 16 * 1024 * 1024

MESSAGE_TYPES = ("message/rfc822", "message/global")
BLANK_LINE = re.compile(rb"\n\r?\n")
"""What ends a header block."""
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,64}(?:>?From (?! *:)[^\n]{0,1000}\n)?")
_FIELD_START = re.compile(rb"[!-9;-~]{1,200}[ \t]{0,8}:")
_FOLD = re.compile(rb"\n[ \t]")
_STRAY_LINE = re.compile(rb"\n(?![ \t]++[^\s<]|[\w-]{1,200}:(?!//))")
_MEDIA_TYPE = re.compile(rb"""(?:[\s"']|\([^)]*+\))*+([\w.+-]{1,80}) ?/ ?([\w.+-]{1,120})""")
_ENCODED_LINE = re.compile(rb"\s*+[A-Za-z0-9+/=]{4,}+\r?(?:\n|\Z)")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?[^?\s]+\?[bBqQ]\?))?")


class Part:
    """A message or one of its parts: `headers` is its header block with LF line ends, and `raw[start:end]` its body."""

    __slots__ = (
        *("_after_blank_line", "end", "raw", "start", "_type_field", "_values"),
        *("content_type", "depth", "fields", "headers", "is_stand_in"),
    )

    def __init__(self, raw: Raw, start: int, end: int, default_type: str = "text/plain") -> None:
        self.headers, self._after_blank_line = _split_headers(raw, start, end)
        self.raw, self.start, self.end = raw, self._after_blank_line, end
        if self.start == end or b"\n--" in self.headers:  # the blank line after the header may be missing
            stray = _STRAY_LINE.search(raw, start, min(self.start, start + MAX_HEADER_BYTES))
            self.start = stray.end() if stray else self.start
        self.fields = header_fields(self.headers)
        self._values = dict(reversed(self.fields))
        self._type_field = self._values.get(b"content-type", b"")[:MAX_FIELD_BYTES]
        self.content_type = _media_type(self._type_field) or default_type
        if len(self._values) < len(self.fields) and not self.content_type.startswith("multipart/"):
            self._choose_among_repeats()
        self.depth = 0
        """How many multiparts and messages it lies within."""
        self.is_stand_in = False
        """Whether it is an alternative that clients pass over for a richer one (RFC 2046 section 5.1.4)."""

    def _choose_among_repeats(self) -> None:
        """Some clients go by the first copy of a field and some by the last, so take the one that shows more."""
        for name, value in self.fields:
            if name == b"content-type":
                kind = _media_type(value[:MAX_FIELD_BYTES])
                if kind.startswith(("multipart/", "text/html")) and not self.content_type.startswith("multipart/"):
                    self.content_type, self._type_field = kind, value[:MAX_FIELD_BYTES]
            elif name == b"content-transfer-encoding" and not self.encoding and self.may_be(encoding_in(value)):
                self._values[name] = value

    def may_be(self, encoding: bytes) -> bool:
        """Whether the body begins as one in this transfer encoding would."""
        return encoding != b"base64" or bool(
            _ENCODED_LINE.match(self.raw, self.start, min(self.end, self.start + 1000))
        )

    def field(self, name: bytes) -> bytes:
        """The unfolded value of the first field with this lower-case name, or nothing."""
        return self._values.get(name, b"").strip()

    @property
    def size(self) -> int:
        """The length of the body as it was sent."""
        return self.end - self.start

    @property
    def boundary(self) -> bytes:
        return _parameters(self._type_field).get(b"boundary", b"")

    @property
    def charset(self) -> bytes:
        return _parameters(self._type_field).get(b"charset", b"")

    @property
    def joins_lines(self) -> bool:
        """Whether a space at the end of a line only marks that the line goes on (RFC 3676 section 4.2)."""
        found = _parameters(self._type_field)
        return found.get(b"delsp", b"").lower() == b"yes" and found.get(b"format", b"").lower() == b"flowed"

    @property
    def filename(self) -> str:
        name = _parameters(self.field(b"content-disposition")[:MAX_FIELD_BYTES]).get(b"filename")
        return decode_words(name or _parameters(self._type_field).get(b"name", b""))

    @property
    def is_attachment(self) -> bool:
        return self.field(b"content-disposition")[:10].lower() == b"attachment"

    @property
    def encoding(self) -> bytes:
        return encoding_in(self._values.get(b"content-transfer-encoding", b""))

    def edges(self, size: int) -> bytes:
        """All that follows the first blank line, as it was sent, or so much of each of its ends."""
        start, end = self._after_blank_line, self.end
        if end - start <= 2 * size:
            return self.raw[start:end]
        return self.raw[start : start + size] + self.raw[end - size : end]

    def body(self, limit: int | None = None) -> bytes:
        """The body without its transfer encoding.

        With a limit, only that many encoded bytes are read, and a line end counts and reads as one LF.
        """
        if limit is None:
            data = self.raw[self.start : self.end]
        else:
            data = _with_lf(self.raw[self.start : min(self.end, self.start + 2 * limit)])[:limit]
        return b"".join(decoded(blocks(data), self.encoding))

    def blocks(self) -> Iterator[bytes]:
        """The decoded body a block at a time, with LF line ends."""
        return decoded(map(_with_lf, blocks(self.raw, self.start, self.end)), self.encoding)

    def enclosed_message(self) -> Raw:
        """The decoded body, in a file if it is large."""
        return joined(decoded(blocks(self.raw, self.start, self.end), self.encoding))

    def decoded_ends(self, size: int) -> bytes:
        """About so much of each end of a body that is over twice as long."""
        last_lines = self.raw[self.end - size : self.end].partition(b"\n")[2]
        return self.body(size) + b"".join(decoded([last_lines], self.encoding))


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


def decode_words(value: bytes, body_charset: bytes = b"") -> str:
    """A field's value as text, with its RFC 2047 encoded words decoded.

    Raw 8-bit bytes are UTF-8 (RFC 6532). If they are not, clients take them to be in the charset of the body.
    """
    value, own = value[:MAX_FIELD_BYTES], b""
    if not value.isascii():
        own = body_charset if _NOT_UTF8.search(value.decode(errors="surrogateescape")) else b"utf-8"
    if b"=?" not in value:
        return decode(value, own)
    # Senders split one character over two words, so neighbours in one charset are decoded together.
    runs: list[tuple[bytes, bytes]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        charset, encoding, payload = word.groups()
        data = decode_base64(payload) if encoding in b"bB" else binascii.a2b_qp(payload, header=True)
        if word.start() > position:
            runs.append((value[position : word.start()], own))
        elif runs and runs[-1][1] == charset:
            data = runs.pop()[0] + data
        runs.append((data, charset))
        position = word.end()
    runs.append((value[position:], own))
    return "".join([decode(data, charset) for data, charset in runs])


def search(pattern: re.Pattern[bytes], raw: Raw, start: int, end: int) -> re.Match[bytes] | None:
    """For a pattern whose matches are short. A message in a file is not brought into memory as a whole."""
    for place in range(start, end, BLOCK):
        found = pattern.search(raw, place, min(place + BLOCK + _LONGEST_MATCH, end))
        if found and found.start() < place + BLOCK:
            return found
        if isinstance(raw, MessageFile):
            raw.release_pages()
    return None


def _with_lf(data: bytes) -> bytes:
    return data.replace(b"\r", b"")


def _split_headers(raw: Raw, start: int, end: int) -> tuple[bytes, int]:
    """The header block at `start`, and where the body begins."""
    if not _FIELD_START.match(raw, start, end):
        line_end = 2 if raw.startswith(b"\r\n", start, end) else int(raw.startswith(b"\n", start, end))
        return b"", start + line_end
    end = min(end, start + _MAX_HEADER_SEARCH)
    blank = search(BLANK_LINE, raw, start, end)
    headers_end, body_start = blank.span() if blank else (end, end)
    return _with_lf(raw[start : min(headers_end, start + 2 * MAX_HEADER_BYTES)])[:MAX_HEADER_BYTES], body_start


@lru_cache(maxsize=256)
def _media_type(field: bytes) -> str:
    found = _MEDIA_TYPE.match(field)
    return b"/".join(found.groups()).lower().decode() if found else ""


_parameters = lru_cache(maxsize=256)(parameters)
