"""Text that somebody pasted, as the message that it stands for."""

import codecs
import re

_USUAL_FIELD = re.compile(
    rb"^(?:from|to|cc|subject|date|received|return-path|delivered-to|message-id|mime-version|content-type):",
    re.IGNORECASE | re.MULTILINE,
)
_TEXT_TYPE = re.compile(rb"^content-type:\s*+text/", re.IGNORECASE | re.MULTILINE)
_BLANK_LINE = re.compile(rb"\n\r?\n")
_NEXT_PART = re.compile(rb"\n--[^\n]{1,200}+\n[\w-]{1,80}+:|\Z")


def from_pasted(text: bytes) -> bytes:
    """`text` is UTF-8, whatever charsets the message in it names. Without a header, all of it is the body."""
    text = text.removeprefix(codecs.BOM_UTF8).lstrip()
    if not _USUAL_FIELD.search(_BLANK_LINE.split(text, 1)[0]):  # "URGENT: …" only looks like a field
        return b"Content-Type: text/plain; charset=utf-8\n\n" + text
    pieces, done, end = [], 0, 0
    while (field := _TEXT_TYPE.search(text, end)) and (blank := _BLANK_LINE.search(text, field.end())):
        start, end = blank.end(), next(_NEXT_PART.finditer(text, blank.end())).start()
        if not text[start:end].isascii():  # a byte order mark outranks the charset, which is itself evidence
            pieces += [text[done:start], codecs.BOM_UTF8]
            done = start
    return b"".join([*pieces, text[done:]])
