"""What a mail client shows of an invitation (RFC 5545). The rest is the same in every invitation, wanted or not."""

import re

_FOLD = re.compile(rb"\r?\n[ \t]")
_SHOWN = re.compile(rb'(?i)\n(?:summary|description|location)(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)')
_ESCAPED = re.compile(rb"\\([nN]|[\\;,])")


def event_text(source: bytes) -> bytes:
    """A part that only claims to be a calendar is read whole."""
    if not source.lstrip().upper().startswith(b"BEGIN:VCALENDAR"):
        return source
    text = b"\n".join(_SHOWN.findall(_FOLD.sub(b"", source)))
    return _ESCAPED.sub(lambda escape: b"\n" if escape[1] in b"nN" else escape[1], text)
