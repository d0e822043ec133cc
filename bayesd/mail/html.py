"""What a reader sees of an HTML part, found in linear time."""

import html
import re

_UNSEEN = re.compile(r"<(?:!--.*?(?:-->|\Z)|(style|script|title)\b.*?(?:</\1[^>]*>?|\Z))", re.I | re.S)
_BREAK = re.compile(r"</?(?:br|p|div|t[dhr]|table|li|h[1-6r]|img|center|blockquote|option)\b[^>]*>?", re.I)
_TAG = re.compile(r"<[a-zA-Z/!?][^>]*>?")
_LONG_NUMBER = re.compile(r"&#\d{20,}")


def read_html(source: str, limit: int) -> tuple[str, str]:
    """About `limit` characters of visible text, and the opening tags."""
    source = _UNSEEN.sub("", source)
    text = " ".join(_TAG.sub("", _BREAK.sub(" ", source)).split())
    return html.unescape(_LONG_NUMBER.sub("", text[: 2 * limit])), "".join(_TAG.findall(source, 0, 4096))
