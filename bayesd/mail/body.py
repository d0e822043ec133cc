"""Which parts of a message a mail client shows or offers to open, and what they say together."""

import re
from typing import NamedTuple

from bayesd.mail.charsets import decode
from bayesd.mail.content import MAX_TEXT, Content, read_plain
from bayesd.mail.html.page import MAX_STYLE_PIECES, read_page
from bayesd.mail.invitation import read_invitation
from bayesd.mail.mime import MESSAGE_TYPES, Part
from bayesd.mail.multipart import leaves
from bayesd.mail.pdf import read_pdf
from bayesd.mail.strings import contains
from bayesd.mail.text import cut

MAX_PARTS_READ = 4
MAX_SOURCE = 1024 * 1024
"""Bytes that are read in search of text, not counting the images within HTML. The start of a part is read anyway."""
MAX_TAGS = 20_000
MAX_WHOLE_PDF = 1024 * 1024
_MAX_DESCRIPTION = 1000
_PDF_ENDS = 64 * 1024
_MAX_SNIFFED = 50
_FIRST_READ = 256 * 1024

DELIVERY_STATUS_TYPES = ("message/delivery-status", "message/global-delivery-status")  # RFC 3464 and 6533
_STATUS_FIELD = re.compile(rb"(?im)^(?:reporting-mta|final-recipient)[ \t]*:")
_FORMATS = {
    **dict.fromkeys(("text/html", "application/xhtml+xml", "image/svg+xml"), "html"),
    **dict.fromkeys((".html", ".htm", ".shtml", ".shtm", ".xhtml", ".xht", ".hta", ".svg"), "html"),
    **dict.fromkeys(("text/calendar", "text/x-vcalendar", "application/ics", ".ics", ".ical", ".vcs"), "calendar"),
    ".txt": "plain",
}
_SIGNATURE = re.compile(
    rb"(?is)(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?(?:\s|<\?xml[^>]*+>|<!--.*?-->)*+"
    rb"(?:(?P<html><(?:!doctype (?:html|svg)|html|head|body|svg|script|meta|style|div|table|form|iframe|h1|[pa])[\s>])"
    rb"|(?P<calendar>begin:vcalendar))"
)
_INLINE_DATA = re.compile(rb";base64,[A-Za-z0-9+/]{0,39}(?:\s{0,20}+[A-Za-z0-9+/=]{40,}+)++")
_FLOWED_BREAK = re.compile(r"(?<!^--) \n>*+ ?", re.MULTILINE)


class Body(NamedTuple):
    """All the parts' `Content` together."""

    text: bytes
    targets: list[bytes]
    link_count: int
    images: list[bytes]
    hidden: int
    disguises: set[str]
    parts: bytes
    """The type and file name of the first parts, one a line."""
    size: int
    """How many characters of text and HTML were read."""
    is_bounce: bool
    charset: bytes
    """The first that a part declares. Mail clients read 8-bit bytes in the header by it."""


def read_body(message: Part) -> Body:
    parts = leaves(message, enter_messages=True)
    status = _delivery_status(message, parts)
    size, pieces_left, contents = 0, MAX_STYLE_PIECES, []
    for part, form, is_attached in _shown(parts, status):
        read, content = _read(part, form, is_attached, max(MAX_SOURCE - size, _FIRST_READ), pieces_left)
        size += read
        pieces_left -= content.style_pieces
        contents.append(content)
    return Body(
        _shared([content.text for content in contents if content.text]),
        [target for content in contents for target in content.targets],
        sum(content.link_count for content in contents),
        [image for content in contents for image in content.images],
        sum(content.hidden for content in contents),
        {name for content in contents for name in content.disguises},
        cut("\n".join(map(_describe, parts[:8])).encode(errors="replace"), _MAX_DESCRIPTION),
        size,
        status is not None,
        next(filter(None, (part.charset for part in parts[:8])), b""),
    )


def _describe(part: Part) -> str:
    kind = part.content_type
    return kind if kind.startswith("text/") else f"{kind} {' '.join(part.filename[-60:].split())}"


def _delivery_status(message: Part, parts: list[Part]) -> int | None:
    """Which of the parts makes the message a bounce: a report on delivery, after a notice, at the top level."""
    for index, part in enumerate(parts[1:4], 1):
        if part.content_type in DELIVERY_STATUS_TYPES and part.depth == 1:
            is_report = message.content_type == "multipart/report"
            returns_message = any(each.depth > 1 or "headers" in each.content_type for each in parts[index + 1 :])
            if (is_report or returns_message) and _STATUS_FIELD.search(part.body(4096)):
                return index
    return None


def _shown(parts: list[Part], status: int | None) -> list[tuple[Part, str, bool]]:
    """The parts to read, each with its format and whether it has to be opened: HTML, then plain text, then those.

    A bounce's plain notice, which backscatter shares, goes after the returned message. One in HTML stays first, or any
    spam could hide behind an innocent message that it claims to return.
    """
    ranked = []
    for index, part in enumerate(parts):
        if part.size and not part.is_stand_in and (form := _format(part, index)):
            is_attached = part.is_attachment or not part.content_type.startswith(("text/", "multipart/"))
            is_notice = status is not None and index < status
            ranked.append((3 if is_attached else 0 if form == "html" else 2 if is_notice else 1, index, form))
    ranked.sort()
    if len(ranked) > MAX_PARTS_READ:  # a run of tiny parts must not hide the real one
        ranked[1:] = sorted(ranked[1:], key=lambda each: -len(parts[each[1]].body(300)))
    return [(parts[index], form, rank == 3) for rank, index, form in ranked[:MAX_PARTS_READ]]


def _format(part: Part, index: int) -> str | None:
    """By its type if the client shows it. A file that is opened goes by its name, or else by how it begins."""
    kind = part.content_type
    if kind in _FORMATS:
        return _FORMATS[kind]
    if kind == "text/plain" and not part.is_attachment and (index == 0 or not part.filename):
        return "plain"
    if kind.startswith("message/") and kind not in MESSAGE_TYPES:
        return None
    name = part.filename.lower().rstrip(". ")
    if form := _FORMATS.get(name[name.rfind(".") :]):
        return form
    start = part.body(1024) if index < _MAX_SNIFFED else b""
    if signature := _SIGNATURE.match(start.replace(b"\0", b"")):
        return signature.lastgroup
    if kind.startswith(("text/", "multipart/", "message/")):
        return "plain"
    return "pdf" if b"%PDF-" in start else None


def _read(part: Part, form: str, is_attached: bool, room: int, pieces_left: int) -> tuple[int, Content]:
    """How many characters were read, and what they show. A long part is read on only if its start shows too little."""
    if form == "pdf":
        return 0, read_pdf(part.body() if part.size <= MAX_WHOLE_PDF else part.decoded_ends(_PDF_ENDS))
    for limit in sorted({_FIRST_READ, room}):
        if form == "html":
            data, is_cut = _html_source(part, limit)
            source = decode(data, part.charset, is_html=True)
            content = read_page(source, runs_scripts=is_attached, most_pieces=pieces_left)
        else:
            source, is_cut = decode(part.body(limit), part.charset).replace("\r", ""), part.size > limit
            if form == "calendar":
                content = read_invitation(source)
            else:
                content = read_plain(_FLOWED_BREAK.sub("", source) if part.joins_lines else source)
        if not is_cut or (content.is_full and not (form == "html" and _ends_in_style(source))):
            break
    return len(source), content


def _html_source(part: Part, limit: int) -> tuple[bytes, bool]:
    """Without the data of its inline images, which would otherwise use up the limit; and whether that was reached."""
    source = b""
    for block in part.blocks():
        if source or contains(block, b";base64,"):
            source = source[:-64] + _INLINE_DATA.sub(b";base64,", source[-64:] + block)
        else:
            source = block
        if len(source) >= limit:
            break
    source, is_cut = source[:limit], len(source) >= limit
    if len(source) > 3 * MAX_TAGS and source.count(b"<") > MAX_TAGS:
        return source[: len(source) - len(source.split(b"<", MAX_TAGS)[-1]) - 1], False
    return source, is_cut


def _ends_in_style(source: str) -> bool:
    """Then what was cut off may hide the text before it."""
    lower = source.lower()
    return lower.rfind("<style") > lower.rfind("</style")


def _shared(texts: list[bytes]) -> bytes:
    """The texts joined, each leaving the later ones their share, so that a long harmless part hides no other."""
    if len(texts) == 1:
        return texts[0]
    room, kept = MAX_TEXT - len(texts), []
    for index, text in enumerate(texts):
        reserved = sum(min(len(later), MAX_TEXT // len(texts)) for later in texts[index + 1 :])
        kept.append(cut(text, room - reserved))
        room -= len(kept[-1])
    return b" ".join(kept)
