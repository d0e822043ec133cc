"""From a MIME charset name to text."""

import encodings.aliases
from functools import lru_cache

# Mail clients read these labels as the superset that senders really use, as the WHATWG Encoding Standard does.
_SUPERSETS = {
    "ascii": "utf_8",
    "big5": "cp950",
    "euc_kr": "cp949",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "latin_1": "cp1252",
    "shift_jis": "cp932",
}
_OTHER_NAMES = {"windows_874": "cp874", "windows_31j": "cp932"}
# Python also has codecs that are no charsets (zlib, punycode, unicode_escape): a sender must not choose those.
_CODECS = {name for name in encodings.aliases.aliases.values() if not name.endswith("_codec")} | {"koi8_u", "cp874"}
_CODECS -= {"rot_13", "mbcs", "tactis"}


def to_utf8(data: bytes, charset: bytes) -> bytes:
    """Text in the named charset as valid UTF-8, which is also what a missing or unknown name means."""
    codec, extends_ascii = _codec(charset[:40])
    if extends_ascii and data.isascii():
        return data
    return data.decode(codec, "replace").encode(errors="replace")


@lru_cache(maxsize=256)
def _codec(charset: bytes) -> tuple[str, bool]:
    name = encodings.normalize_encoding(charset.lower().decode("ascii", "ignore"))
    name = name.removeprefix("x_").removesuffix("_i")  # RFC 1556: the suffix tells only the direction of writing
    name = _OTHER_NAMES.get(name) or encodings.aliases.aliases.get(name, name)
    codec = _SUPERSETS.get(name, name) if name in _CODECS else "utf_8"
    return codec, codec.startswith(("utf_8", "cp125", "iso8859"))
