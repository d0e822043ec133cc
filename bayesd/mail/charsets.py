"""From bytes and a MIME charset label to text, as mail clients do it: by the WHATWG Encoding Standard."""

import codecs
from functools import lru_cache

import turbohtml
from turbohtml.detect import detect  # the module also registers the standard's decoders, as `whatwg-NAME`

# Browsers refuse these, but mail clients read them.
_MAIL_ONLY = {
    **dict.fromkeys(("utf-7", "unicode-1-1-utf-7"), "utf-7"),
    **dict.fromkeys(("iso-2022-kr", "csiso2022kr"), "iso2022_kr"),
    "hz-gb-2312": "hz",
    "utf-32": "utf-32",
}
_BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_NOT_ASCII_WHEN_SEVEN_BIT = ("whatwg-UTF-16LE", "whatwg-UTF-16BE", "whatwg-ISO-2022-JP", *_MAIL_ONLY.values())


def decode(data: bytes, label: bytes, *, is_html: bool = False) -> str:
    """A byte order mark outranks the label. Without a known label, the library looks at `<meta>` and at the bytes."""
    codec = _codec(label[:40])
    if data.isascii() and (codec not in _NOT_ASCII_WHEN_SEVEN_BIT if codec else b"\x1b$" not in data):
        return data.decode()
    if data.startswith(_BYTE_ORDER_MARKS) and codec != "utf-32":
        codec = detect(data[:3]).codec
    elif not codec:
        codec = f"whatwg-{turbohtml.parse(data, detect_encoding=True).encoding}" if is_html else detect(data).codec
    if codec == "whatwg-ISO-2022-JP":  # joined pieces have two escapes in a row, which the standard calls an error
        data = data.replace(b"\x1b(B\x1b", b"\x1b")
    return data.decode(codec or "utf-8", "replace").removeprefix("\ufeff")


@lru_cache(maxsize=256)
def _codec(label: bytes) -> str | None:
    name = label.decode("ascii", "ignore").strip("\\\"' \t").replace("\0", "").lower()
    if name in _MAIL_ONLY:
        return _MAIL_ONLY[name]
    try:
        encoding = turbohtml.parse(b"", encoding=name).encoding if name else None
    except LookupError:
        return None
    return None if encoding in (None, "replacement") else f"whatwg-{encoding}"
