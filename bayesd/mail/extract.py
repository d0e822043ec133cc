"""The extract: a bounded, faithful reading of a message, and all of it that the ledger keeps."""

import re
from collections.abc import Collection

import msgspec

from bayesd.mail.authentication import describe
from bayesd.mail.charsets import to_utf8
from bayesd.mail.fields import chosen_fields
from bayesd.mail.html import opening_tags, resolve_references, shown_source, single_spaced, without_tags
from bayesd.mail.invitation import read_invitation
from bayesd.mail.mime import Part, decode_words, read_message
from bayesd.mail.origin import NO_ENVELOPE, Envelope, envelope_sender, outside_hops
from bayesd.mail.raw import Raw
from bayesd.mail.sender import read_sender
from bayesd.mail.strings import contains, find_any
from bayesd.mail.subject_tags import untagged

MAX_TEXT = 3000
MAX_LINE = 300
MAX_LINKS = 600
MAX_MARKUP = 1000
MAX_READ = 256 * 1024
"""How much of one text part is read."""
MAX_TEXT_PARTS = 4

_LINK_WINDOW = 16 * 1024
_LINK = re.compile(rb"""://([^\s"'<>]{1,80})""")
# Controls, soft hyphens, zero-width and direction marks, variation selectors, fillers and tag characters
_INVISIBLE = re.compile(
    "[\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff"
    "\U000e0000-\U000e01ef]"
)
_CONTROLS = bytes([*range(9), *range(11, 32), 127])
_ASCII = bytes(range(128))
_NO_BREAK_SPACE = "\xa0".encode()
_OTHER_SPACES = re.compile(rb"\xe2(?:\x80[\x80-\x8a\xaf]|\x81\x9f|\xa0\x80)")  # U+2000-200A, 202F, 205F and 2800
_BLANKS = b" \t\n"
_DELIVERY_STATUS = re.compile(rb"message/(?:global-)?delivery-status")  # RFC 3464 and 6533


class Extract(msgspec.Struct, array_like=True):
    """A stored format: fields may be added at the end, with defaults. The bytes are UTF-8, in their own case."""

    subject: bytes = b""
    sender: bytes = b""
    """The decoded From field."""
    text: bytes = b""
    """What a reader sees. Plain text keeps its line breaks."""
    headers: bytes = b""
    """The chosen header fields, one `name: value` a line."""
    links: bytes = b""
    """One link a line, without its scheme."""
    markup: bytes = b""
    """The shape of the body: its parts' types and file names, and the first HTML tags."""
    size: int = 0
    """How many bytes of text and HTML were read."""
    link_count: int = 0
    """In the first 16 KB of each part that is shown."""
    recipient_count: int = 0
    authors: bytes = b""
    """Every address in every From field, in lower case, one a line. An empty line stands for a malformed one."""
    authenticated: int = 0
    """1 if a trusted server found that `address` is not forged."""
    envelope_sender: bytes = b""
    """In lower case; `<>` for the null sender; empty if it is not known."""

    @property
    def address(self) -> str:
        """The From address, in lower case. It is empty unless the message has exactly one."""
        return "" if b"\n" in self.authors else self.authors.decode()

    @property
    def is_bounce(self) -> bool:
        return contains(self.markup, b"delivery-status") and bool(_DELIVERY_STATUS.search(self.markup))


def extract(raw: Raw, authserv_ids: Collection[str] = ()) -> Extract:
    """Read any bytes as a message. `authserv_ids` is the setting of that name."""
    return extract_from(read_message(raw), authserv_ids)


def extract_from(message: Part, authserv_ids: Collection[str] = (), envelope: Envelope = NO_ENVELOPE) -> Extract:
    sender = read_sender(message, authserv_ids)
    parts = message.leaves(enter_messages=True)
    markup = list(map(_describe, parts[:8]))
    shown = _shown_parts(parts)
    texts, links, size = [], [], 0
    for part in shown:
        source = text = to_utf8(part.body(MAX_READ), part.charset)
        size += len(source)
        is_html = part.content_type == "text/html"
        if is_html:
            source = shown_source(source)
            text = without_tags(source)
            markup.append(opening_tags(source, MAX_MARKUP))
        elif part.content_type == "text/calendar":
            source, text = read_invitation(source)
        links += _LINK.findall(source, 0, _LINK_WINDOW)
        texts.append(_visible(text, is_html))
    return Extract(
        subject=untagged(_line(message.field(b"subject"))),
        sender=_line(message.field(b"from")),
        text=_share(texts),
        headers=_valid(chosen_fields(message.fields, outside_hops(message, envelope), describe(sender.results))),
        links=_valid(b"\n".join(dict.fromkeys(links))[:MAX_LINKS]),
        markup=_valid(b"\n".join(markup)[:MAX_MARKUP]),
        size=size,
        link_count=len(links),
        recipient_count=message.field(b"to").count(b"@") + message.field(b"cc").count(b"@"),
        authors=b"\n".join(sender.authors),
        authenticated=int(sender.is_authenticated),
        envelope_sender=_valid(envelope_sender(message, envelope)),
    )


def _describe(part: Part) -> bytes:
    kind = part.content_type
    return (kind if kind.startswith("text/") else f"{kind} {part.filename[-60:]}").encode(errors="replace")


def _shown_parts(parts: list[Part]) -> list[Part]:
    """What a mail client shows: HTML, and plain text unless it stands in for HTML (RFC 2046 section 5.1.4).

    A bounce's plain notice, which backscatter shares, goes after the returned message. One in HTML stays first, or any
    spam could hide behind an innocent message that it claims to return.
    """
    rich, plain = [], []
    notices = 0
    for part in parts:
        if part.content_type != "text/html":
            if part.content_type.startswith(("text/", "multipart/")):
                plain.append(part)
            elif _DELIVERY_STATUS.fullmatch(part.content_type.encode()):
                notices = len(plain)
        elif part.size:
            rich.append(part)
    if notices:
        plain = plain[notices:] + plain[:notices]
    shown = rich + [part for part in plain if not part.is_alternative] if rich else plain
    if len(shown) > MAX_TEXT_PARTS:  # a run of tiny parts must not hide the real one
        shown[1:] = sorted(shown[1:], key=lambda part: -len(part.body(MAX_LINE)))
    return shown[:MAX_TEXT_PARTS]


def _visible(source: bytes, has_references: bool) -> bytes:
    """The start of a text as it is seen. The rest is looked at only if the start is mostly blank or invisible."""
    for window in (MAX_TEXT * 4 // 3, MAX_TEXT * 4, len(source)):
        text = _cut(source, window)
        text = _printable(resolve_references(text) if has_references else text).strip()
        if len(text) > MAX_TEXT // 2 and len(text[:MAX_TEXT].translate(None, _BLANKS)) < MAX_TEXT // 4:
            text = single_spaced(text)
        if len(text) >= MAX_TEXT or window >= len(source):
            break
    return text


def _printable(text: bytes) -> bytes:
    if not text.isascii():
        if _INVISIBLE.search(text.translate(None, _ASCII).decode(errors="ignore")):  # seldom, and cheap to rule out
            text = _INVISIBLE.sub("", text.decode(errors="ignore")).encode()
        if contains(text, _NO_BREAK_SPACE):
            text = text.replace(_NO_BREAK_SPACE, b" ")
        if contains(text, b"\xe2"):
            text = _OTHER_SPACES.sub(b" ", text)
    return text if find_any(text, _CONTROLS) < 0 else text.translate(None, _CONTROLS)


def _share(texts: list[bytes]) -> bytes:
    """The texts joined, each leaving the later ones their share, so that a long harmless part hides no other."""
    if len(texts) == 1:
        return _cut(texts[0], MAX_TEXT)
    room, kept = MAX_TEXT - len(texts), []
    for index, text in enumerate(texts):
        reserved = sum(min(len(later), MAX_TEXT // len(texts)) for later in texts[index + 1 :])
        kept.append(text[: room - reserved])
        room -= len(kept[-1])
    return _valid(b" ".join(filter(None, kept)))


def _line(value: bytes) -> bytes:
    return _cut(single_spaced(_printable(decode_words(value).encode())), MAX_LINE)


def _cut(text: bytes, limit: int) -> bytes:
    """The whole characters of valid UTF-8 that fit."""
    while limit < len(text) and text[limit] & 0xC0 == 0x80:
        limit -= 1
    return text[:limit]


def _valid(text: bytes) -> bytes:
    return text if text.isascii() else text.decode(errors="ignore").encode()
