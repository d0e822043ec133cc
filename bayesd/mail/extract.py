"""The extract: a bounded, faithful reading of a message, and all of it that the ledger keeps."""

import re

import msgspec

from bayesd.mail.charsets import decode_text
from bayesd.mail.html import read_html
from bayesd.mail.mime import decode_words, read_message

MAX_TEXT = 3000
MAX_READ = 256 * 1024

_IGNORED = re.compile(
    rb"x-(?:bayesd|spam|bogosity|rspamd|uid|keywords|status|imap|original-to|mozilla)"
    rb"|(?:status|date|subject|return-path|delivered-to|content-length|lines)$"
)
_LINK = re.compile(r"""https?://[^\s"'<>]{1,100}""")


class Extract(msgspec.Struct, array_like=True):
    """A stored format: fields may be added at the end, with defaults. The bytes are UTF-8, in their own case."""

    subject: bytes = b""
    sender: bytes = b""
    """The decoded From field."""
    text: bytes = b""
    """What a reader sees, with white space collapsed."""
    headers: bytes = b""
    """The chosen header fields, one `name: value` a line."""
    links: bytes = b""
    """One link a line."""
    markup: bytes = b""
    """The shape of the body: its parts' types, names and opening tags."""
    size: int = 0
    """How many bytes of text and HTML were read."""
    link_count: int = 0
    recipient_count: int = 0


def extract(raw: bytes) -> Extract:
    """Read any bytes as a message."""
    message = read_message(raw)
    headers = b"\n".join([name + b":" + value[:300] for name, value in message.fields if not _IGNORED.match(name)])
    plain, rich, markup, links, size = [], [], [], [], 0
    for part in message.leaves(enter_messages=True):
        markup.append(part.content_type + "\n")
        if size >= MAX_READ or not part.content_type.startswith(("text/", "multipart/")):
            continue
        body = part.body(MAX_READ - size)
        size += len(body)
        source = decode_text(body, part.charset)
        links += _LINK.findall(source)
        if part.content_type == "text/html":
            text, tags = read_html(source, MAX_TEXT)
            rich.append(text)
            markup.append(tags)
        else:
            plain.append(source[: 4 * MAX_TEXT])
    return Extract(
        subject=_utf8(decode_words(message.field(b"subject")), 300),
        sender=_utf8(decode_words(message.field(b"from")), 300),
        text=_utf8(" ".join(" ".join(rich + plain).split()), MAX_TEXT),
        headers=_utf8(headers[-3000:].decode(errors="replace"), 3000),
        links=_utf8("\n".join(dict.fromkeys(links)), 1000),
        markup=_utf8("".join(markup), 1500),
        size=size,
        link_count=len(links),
        recipient_count=message.field(b"to").count(b"@") + message.field(b"cc").count(b"@"),
    )


def _utf8(text: str, limit: int) -> bytes:
    return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore").encode()
