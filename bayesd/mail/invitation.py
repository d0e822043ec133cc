"""What a mail client shows of an invitation (RFC 5545). The rest is the same in every invitation, wanted or not."""

import re

from bayesd.mail.content import Content, read_plain
from bayesd.mail.html.page import read_page

_MOST_TEXTS = 100
_FOLD = re.compile(r"\r?\n[ \t]")
_SHOWN = re.compile(r'(?i)\n(?:summary|description|location|comment|(x-alt-desc))(?:;(?:[^":\n]|"[^"\n]*+")*+)?:(.*)')
_ESCAPE = re.compile(r"\\(.)")


def read_invitation(source: str) -> Content:
    """Links count wherever they stand. A part that only claims to be a calendar is all text."""
    calendar = _FOLD.sub("", source)
    shown = _SHOWN.findall(calendar)[:_MOST_TEXTS]
    if not shown:
        return read_plain(source)
    content = Content()
    texts = [read_page(_unescaped(value)).text.decode() if is_html else _unescaped(value) for is_html, value in shown]
    content.set_text("\n".join(texts), keeps_lines=True)
    content.add_links_in(_unescaped(calendar))
    return content


def _unescaped(value: str) -> str:
    """Section 3.3.11."""
    return _ESCAPE.sub(lambda escape: "\n" if escape[1] in "nN" else escape[1], value)
