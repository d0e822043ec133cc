"""What a mail client shows of an invitation (RFC 5545). The rest is the same in every invitation, wanted or not."""

import re

from bayesd.mail.html import resolve_references, shown_source, without_tags

_MOST_TEXTS = 100
_FOLD = re.compile(rb"\r?\n[ \t]")
_SHOWN = re.compile(rb'(?i)\n(?:summary|description|location|comment|(x-alt-desc))(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)')


def read_invitation(source: bytes) -> tuple[bytes, bytes]:
    """All of it, to look for links in, and its text. A part that only claims to be a calendar is all text."""
    calendar = _FOLD.sub(b"", source)
    texts = [
        resolve_references(without_tags(shown_source(_unescaped(value)))) if is_html else _unescaped(value)
        for is_html, value in _SHOWN.findall(calendar)[:_MOST_TEXTS]
    ]
    return _unescaped(calendar), b"\n".join(texts) if texts else source


def _unescaped(value: bytes) -> bytes:
    """Section 3.3.11."""
    return value.replace(b"\\n", b"\n").replace(b"\\N", b"\n").replace(b"\\", b"")
