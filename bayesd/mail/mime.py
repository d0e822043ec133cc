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
MAX_PARTS = 1000
MAX_DEPTH = 32
MAX_SCANNED_BYTES = 200 * 1024 * 1024
"""Each level of nesting searches its content for boundaries once; this bounds the sum."""
_NEAR = 16 * 1024  # by this far into a part, its own header has ended
_COMPILING_COST = 1000  # in bytes scanned, for each byte of a pattern
_MAX_DECODED = 2 * 1024 * 1024
_MAX_HEADER_SEARCH = 16 * 1024 * 1024

MESSAGE_TYPES = ("message/rfc822", "message/global")
BLANK_LINE = re.compile(rb"\n\r?\n")
"""What ends a header block."""
_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?[\r\n]{0,64}(?:>?From (?! *:)[^\n]{0,1000}\n)?")
_FIELD_START = re.compile(rb"[!-9;-~]{1,200}[ \t]{0,8}:")
_FOLD = re.compile(rb"\n[ \t]")
_STRAY_LINE = re.compile(rb"\n(?![ \t]++[^\s<]|[\w-]{1,200}:(?!//))")
_MEDIA_TYPE = re.compile(rb"""(?:[\s"']|\([^)]*+\))*+([\w.+-]{1,80}) ?/ ?([\w.+-]{1,120})""")
_DELIMITER_END = re.compile(rb"(--)?[ \t]{0,1000}+\r?(?:\n|\Z)")
_ANY_DELIMITER = re.compile(rb"(?i)\n--(\S[^\r\n]{0,200}+)\r?\ncontent-")
_ENCODED_LINE = re.compile(rb"\s*+[A-Za-z0-9+/=]{4,}+\r?(?:\n|\Z)")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})[^?\s]{0,20}\?([bBqQ])\?([^?]*)\?=(?:\s+(?==\?[^?\s]+\?[bBqQ]\?))?")


class Part:
    """A message or one of its parts: `headers` is the raw header block with LF line ends."""

    __slots__ = (
        *("_after_blank_line", "_end", "_raw", "_start", "_type_field", "_values"),
        *("content_type", "depth", "fields", "headers", "is_stand_in"),
    )

    def __init__(self, raw: Raw, start: int, end: int, default_type: str = "text/plain") -> None:
        self.headers, self._after_blank_line = _split_headers(raw, start, end)
        self._raw, self._start, self._end = raw, self._after_blank_line, end
        if self._start == end or b"\n--" in self.headers:  # the blank line after the header may be missing
            stray = _STRAY_LINE.search(raw, start, min(self._start, start + MAX_HEADER_BYTES))
            self._start = stray.end() if stray else self._start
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
            elif name == b"content-transfer-encoding" and not self._encoding and self._may_be(encoding_in(value)):
                self._values[name] = value

    def _may_be(self, encoding: bytes) -> bool:
        return encoding != b"base64" or bool(
            _ENCODED_LINE.match(self._raw, self._start, min(self._end, self._start + 1000))
        )

    def field(self, name: bytes) -> bytes:
        """The unfolded value of the first field with this lower-case name, or nothing."""
        return self._values.get(name, b"").strip()

    @property
    def size(self) -> int:
        """The length of the body as it was sent."""
        return self._end - self._start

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
    def _encoding(self) -> bytes:
        return encoding_in(self._values.get(b"content-transfer-encoding", b""))

    def edges(self, size: int) -> bytes:
        """All that follows the first blank line, as it was sent, or so much of each of its ends."""
        start, end = self._after_blank_line, self._end
        if end - start <= 2 * size:
            return self._raw[start:end]
        return self._raw[start : start + size] + self._raw[end - size : end]

    def body(self, limit: int | None = None) -> bytes:
        """The body without its transfer encoding.

        With a limit, only that many encoded bytes are read, and a line end counts and reads as one LF.
        """
        if limit is None:
            data = self._raw[self._start : self._end]
        else:
            data = _with_lf(self._raw[self._start : min(self._end, self._start + 2 * limit)])[:limit]
        return b"".join(decoded(blocks(data), self._encoding))

    def blocks(self) -> Iterator[bytes]:
        """The decoded body a block at a time, with LF line ends."""
        return decoded(map(_with_lf, blocks(self._raw, self._start, self._end)), self._encoding)

    def enclosed_message(self) -> Raw:
        """The decoded body, in a file if it is large."""
        return joined(decoded(blocks(self._raw, self._start, self._end), self._encoding))

    def decoded_ends(self, size: int) -> bytes:
        """About so much of each end of a body that is over twice as long."""
        last_lines = self._raw[self._end - size : self._end].partition(b"\n")[2]
        return self.body(size) + b"".join(decoded([last_lines], self._encoding))

    def leaves(self, *, enter_messages: bool = False) -> list["Part"]:
        """The parts that hold content, in order. A multipart that cannot be split is itself a leaf.

        So is an attached message, unless `enter_messages` is set.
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
            if not part._encoding:
                yield Part(part._raw, part._start, part._end)
            elif data := self._decoded(part):
                yield read_message(data)

    def _parts_of(self, multipart: Part) -> Iterator[Part]:
        """If the declared boundary never comes, the first line that looks like one serves."""
        raw, start, end = multipart._raw, max(multipart._start - 1, 0), multipart._end
        # RFC 2046 section 5.1.5
        default_type = "message/rfc822" if multipart.content_type == "multipart/digest" else "text/plain"
        if multipart._encoding == b"base64" and multipart._may_be(b"base64"):  # forbidden, but done
            raw = b"\n" + self._decoded(multipart)
            start, end = 0, len(raw)
        is_split = False
        for section in self._sections(raw, start, end, _parameters(multipart._type_field).get(b"boundary", b"")):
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
                rest = _search(re.compile(re.escape(delimiter) + _DELIMITER_END.pattern), raw, found, end)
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


def _search(pattern: re.Pattern[bytes], raw: Raw, start: int, end: int) -> re.Match[bytes] | None:
    """For a pattern whose matches are short. A message in a file is not brought into memory as a whole."""
    for place in range(start, end, BLOCK):
        found = pattern.search(raw, place, min(place + BLOCK + _NEAR, end))
        if found and found.start() < place + BLOCK:
            return found
        if isinstance(raw, MessageFile):
            raw.release_pages()
    return None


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
    blank = _search(BLANK_LINE, raw, start, end)
    headers_end, body_start = blank.span() if blank else (end, end)
    return _with_lf(raw[start : min(headers_end, start + 2 * MAX_HEADER_BYTES)])[:MAX_HEADER_BYTES], body_start


@lru_cache(maxsize=256)
def _media_type(field: bytes) -> str:
    found = _MEDIA_TYPE.match(field)
    return b"/".join(found.groups()).lower().decode() if found else ""


_parameters = lru_cache(maxsize=256)(parameters)
