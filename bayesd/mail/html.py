"""What a reader sees of an HTML part, whose source is UTF-8.

No tree is built, because tree builders take quadratic time or memory on unclosed tags. Each pattern here consumes what
it scans, or fails within a fixed distance, so the time is linear in the source.
"""

import html
import re
from functools import lru_cache

from bayesd.mail.hidden import without_hidden

_UNSEEN = re.compile(
    rb"<(?=[!sStT])(?:!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)"
    rb"|(?i:(style|script|title)(?=[\s>])((?:[^<]++|<(?!/\1))*+)[^>]*+>?))"
)
# Any other tag is inline, and must not split a word: V<b>ia</b>gra. One match takes the tags that follow as well, which
# is cheaper than a match for each.
_BREAK = re.compile(
    rb"</?+(?i:br|p|div|t[dhr]|table|li|h[1-6r]|img|center|blockquote|option|d[dt]|pre)(?=[\s/>])[^>]*+>?"
    rb"(?:\s*+<[a-zA-Z/][^>]*+>?)*+"
)
_TAG = re.compile(rb"<[a-zA-Z/!?][^>]*+>?")
_REFERENCE = re.compile(rb"&#?\w{1,32};?")


def shown_source(source: bytes) -> bytes:
    """The source without comments, scripts, style sheets and the elements that styles hide."""
    pieces = _UNSEEN.split(source)
    return without_hidden(b"".join(pieces[::3]), style_sheet=b"".join(filter(None, pieces[2::3])))


def without_tags(source: bytes) -> bytes:
    """The text between the tags, with white space collapsed and its character references still in it."""
    return b" ".join(_TAG.sub(b"", _BREAK.sub(b" ", source)).replace(b"&nbsp;", b" ").split())


def resolve_references(text: bytes) -> bytes:
    return _REFERENCE.sub(lambda reference: _character(reference[0]), text)


def opening_tags(source: bytes, window: int) -> bytes:
    return b"".join(_TAG.findall(source, 0, window))


@lru_cache(maxsize=4096)
def _character(reference: bytes) -> bytes:
    return html.unescape(reference.decode()).encode()
