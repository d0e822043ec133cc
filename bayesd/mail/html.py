"""What a reader sees of an HTML part, whose source is UTF-8.

No tree is built, because tree builders take quadratic time or memory on unclosed tags. Each pattern here consumes what
it scans, or fails within a fixed distance, so the time is linear in the source.
"""

import html
import re
from functools import lru_cache

from bayesd.mail.hidden import without_hidden
from bayesd.mail.strings import contains, translate

_UNSEEN = re.compile(
    rb"<(?=[!sStT][-tTcCiI])(?:!--(?:-?>|(?:[^-]++|-(?!-!?>))*+(?:--!?>)?)"
    rb"|(?i:(style|script|title)(?=[\s>])((?:[^<]++|<(?!/\1))*+)[^>]*+>?))"
)
# Any other tag is inline, and must not split a word: V<b>ia</b>gra. Here and in _TAGS, one match takes the tags that
# follow as well, which is cheaper than a match for each.
_BREAK = re.compile(
    rb"</?+(?=[bcdhiloptBCDHILOPT]|se|foo|ar)"
    rb"(?i:t[dhr]|br|p|div|table|li|h[1-6r]|img|center|blockquote|option|d[dt]|pre|section|header|footer|article)"
    rb"(?=[\s/>])[^>]*+(?:>\s*+<[a-zA-Z/][^>]*+)*+>?"
)
_TAGS = re.compile(rb"<[a-zA-Z/!?][^>]*+(?:><[a-zA-Z/!?][^>]*+)*+>?")
_SOME_MEDIA = re.compile(rb"""(?i)media=(?!["']?(?:all|screen)["']?(?:\s+[\w-]+=|\s*$))""")
_WHITE_TO_SPACE = bytes.maketrans(b"\t\n\v\f\r", b"     ")
_SPACES = re.compile(rb"   *")  # two or more, spelled so that the search is for a literal
_REFERENCE = re.compile(rb"&#?\w{1,32};?")


def shown_source(source: bytes) -> bytes:
    """The source without comments, scripts, style sheets and the elements that styles hide."""
    pieces = _UNSEEN.split(source)
    sheets = [
        _rules_of(rest)
        for name, rest in zip(pieces[1::3], pieces[2::3], strict=True)
        if name and name.lower() == b"style"
    ]
    return without_hidden(b"".join(pieces[::3]), style_sheet=b"".join(sheets))


def without_tags(source: bytes) -> bytes:
    """The text between the tags, with white space collapsed and its character references still in it."""
    return single_spaced(_TAGS.sub(b"", _BREAK.sub(b" ", source)).replace(b"&nbsp;", b" "))


def single_spaced(text: bytes) -> bytes:
    text = translate(text, _WHITE_TO_SPACE).strip()
    return _SPACES.sub(b" ", text) if contains(text, b"  ") else text


def resolve_references(text: bytes) -> bytes:
    return _REFERENCE.sub(lambda reference: _character(reference[0]), text) if contains(text, b"&") else text


def opening_tags(source: bytes, window: int) -> bytes:
    return b"".join(_TAGS.findall(source, 0, window))


def _rules_of(style: bytes) -> bytes:
    """From what follows `<style`. A sheet for print, or for some screens only, has none that count."""
    attributes, _, rules = style.partition(b">")
    return b"" if _SOME_MEDIA.search(attributes) else rules


@lru_cache(maxsize=4096)
def _character(reference: bytes) -> bytes:
    return html.unescape(reference.decode()).encode()
