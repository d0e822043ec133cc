"""What a reader sees of an HTML part.

No tree is built, because tree builders take quadratic time or memory on unclosed tags. Every pattern here either
matches or fails within a fixed distance, so the time is linear in the source, which is UTF-8.
"""

import re

from bayesd.mail.hidden import without_hidden

_UNSEEN = re.compile(
    rb"<(?:!--(?:[^-]++|-(?!-!?>))*+(?:--!?>)?|(?i:(style|script|title)\b(?:[^<]++|<(?!/\1))*+[^>]*+>?))"
)
_STYLE_SHEET = re.compile(rb"<(?i:style\b((?:[^<]++|<(?!/style))*+))")
# Any other tag is inline, and must not split a word: V<b>ia</b>gra.
_BREAK = re.compile(rb"</?(?i:br|p|div|t[dhr]|table|li|h[1-6r]|img|center|blockquote|option|d[dt]|pre)\b[^>]*+>?")
_TAG = re.compile(rb"<[a-zA-Z/!?][^>]*+>?")


def shown_source(source: bytes) -> bytes:
    """The source without comments, scripts, style sheets and the elements that styles hide."""
    return without_hidden(_UNSEEN.sub(b"", source), b"".join(_STYLE_SHEET.findall(source)))


def without_tags(source: bytes) -> bytes:
    """The text between the tags, with its character references still in it."""
    return _TAG.sub(b"", _BREAK.sub(b" ", source)).replace(b"&nbsp;", b" ")


def opening_tags(source: bytes, limit: int) -> bytes:
    return b"".join(_TAG.findall(source, 0, 2 * limit))[:limit]
