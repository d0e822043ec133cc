"""The parameters of Content-Type and Content-Disposition (RFC 2045 section 5.1, and RFC 2231)."""

import re
from urllib.parse import unquote_to_bytes

from bayesd.mail.charsets import decode

_PARAMETER = re.compile(rb"""[;\s]([\w-]+)(\*\d*\*?)? *= *(?:"((?:[^"\\]++|\\.)*+)"?|([^;\s]*))""")
_QUOTED_PAIR = re.compile(rb"\\(.)")


def parameters(value: bytes) -> dict[bytes, bytes]:
    """By lower-case name. One that comes in sections is joined, and its charset is turned into UTF-8."""
    plain: dict[bytes, bytes] = {}
    sectioned: dict[bytes, list[tuple[bytes, bytes]]] = {}
    for name, section, quoted, bare in _PARAMETER.findall(value):
        text = _QUOTED_PAIR.sub(rb"\1", quoted) if b"\\" in quoted else quoted or bare
        if section:
            sectioned.setdefault(name.lower(), []).append((section, text))
        else:
            plain.setdefault(name.lower(), text)
    for name, sections in sectioned.items():
        plain[name] = _joined(sections)
    return plain


def _joined(sections: list[tuple[bytes, bytes]]) -> bytes:
    charset, joined = b"", b""
    for section, text in sorted(sections, key=lambda each: each[0].strip(b"*").zfill(4)):
        if section.endswith(b"*"):
            if not joined and text.count(b"'") >= 2:
                charset, _language, text = text.split(b"'", 2)
            text = unquote_to_bytes(text)
        joined += text
    return decode(joined, charset).encode(errors="replace") if charset else joined
