"""Cutting out the HTML elements that a reader cannot see, where spam keeps the innocent text meant for filters.

A mark is a place in a tag that hides the element. Its kind names the inherited property that does it, if one does,
since a descendant that sets the property anew is seen again: newsletters put their text inside `font-size:0` cells.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from bayesd.mail.strings import LOWER_CASE, contains, translate
from bayesd.mail.style import hidden_names

MAX_MARKS = 5000
_MAX_TAG = 2000
_MAX_RULES_BYTES = 32 * 1024

_ZERO = rb"0?\.?0{1,3}[a-z%]{0,3}(?![\w.])"
_TINY = rb"(?:%b|[12]p[xt]|0?\.[01]\d?(?:r?em|p[xt]))" % _ZERO
_WHITE = rb"""["']?(?:#?f{3}\b|#?(?:f[a-f]){3}|white\b|transparent|rgb\(255, ?255, ?255)"""
_HIDING_STYLES = (
    rb"(?:(?<=display:)|(?<=display :)) *none",
    rb"(?<=[^-]visibility:) *hidden",
    rb"(?:(?<=opacity:)|(?<=max-height:)) *" + _ZERO,
    rb"(?:(?<=[^-]left:)|(?<=[^-]top:)|(?<=indent:)) *-\d{4}",
    rb"(?P<size>(?<=[^-]font-size:) *%b)" % _TINY,
    rb"(?P<color>(?<=[^-]color:) *%b)" % _WHITE,
)
# Each pattern opens with a literal, which the regex engine finds many times faster than a set of alternatives.
# Its key is a text that every match needs, which is faster still to rule out.
_MARKS = {
    b":": re.compile(rb":(?= *+(?:[-.0fhntw]|[12]p|#f|rgb))(?:%b)" % b"|".join(_HIDING_STYLES)),
    b"color=": re.compile(rb"=(?<=\scolor=)(?P<color>%b)" % _WHITE),
    b"hidden": re.compile(rb"hidden(?<=\shidden)(?P<attribute>)[ =>]"),
}
_CLASS_OR_ID = re.compile(rb"""=(?:(?<=class=)|(?<=\sid=))(?:["']([^"'<>]{1,200})|([\w-]{1,60}))""")
_BACKGROUND = re.compile(rb"b(?:gcolor|ackground(?:-color|-image)?) ?[=:] *+(?!%b(?! url))" % _WHITE)
_TAG = re.compile(rb"<(/?)([a-z][a-z0-9]*+)[^>]*+>?")
_NEVER_CUT = {b"img", b"br", b"hr", b"input", b"meta", b"link", b"area", b"col", b"wbr", b"body", b"html"}
_CLOSED_BY = {name: {name} for name in (b"li", b"td", b"th", b"tr", b"a")} | {b"p": {b"p", b"div", b"table"}}
# For each inherited property, what in a descendant's tag may set it anew
_RESETS: dict[str | None, re.Pattern[bytes]] = {
    "size": re.compile(rb"size|font:|class="),
    "color": re.compile(rb"color|class="),
}

_Mark = tuple[int, str | None]


def without_hidden(source: bytes, style_sheet: bytes) -> bytes:
    lower, style_sheet = translate(source, LOWER_CASE), style_sheet[-_MAX_RULES_BYTES:].lower()
    marks: list[_Mark] = [
        (mark.start(), mark.lastgroup)
        for needed, pattern in _MARKS.items()
        if contains(lower, needed)
        for mark in islice(pattern.finditer(lower), MAX_MARKS)
    ]
    if contains(style_sheet, b"none") or contains(style_sheet, b"hidden"):
        marks += islice(_marked_by_rules(lower, style_sheet), MAX_MARKS)
    if not marks:
        return source
    white_until = _first_background(lower, style_sheet)
    kept, position = [], 0
    for at, kind in sorted(marks, key=lambda mark: mark[0]):
        start = lower.rfind(b"<", max(position, at - _MAX_TAG), at)
        tag = _TAG.match(lower, start, start + _MAX_TAG) if start >= 0 else None
        if not tag or tag[1] or tag[2] in _NEVER_CUT or tag.end() <= at:
            continue
        if kind == "attribute" and lower.count(b'"', start, at) % 2:  # a word of a title
            continue
        if kind == "size" and lower.find(b"font-size", at, tag.end()) >= 0:  # the last one counts
            continue
        if kind != "color" or tag.end() <= white_until:
            kept.append(source[position:start])
            position = _hidden_until(lower, tag[2], tag.end(), kind)
    return b"".join([*kept, source[position:]])


def _marked_by_rules(lower: bytes, style_sheet: bytes) -> Iterator[_Mark]:
    """Where a class or id is used that the sheet hides."""
    if names := hidden_names(style_sheet):
        for use in _CLASS_OR_ID.finditer(lower):
            if not names.isdisjoint((use[1] or use[2]).split()):
                yield use.start(), None


def _first_background(lower: bytes, style_sheet: bytes) -> int:
    """From where on white text may stand on a colour."""
    if _BACKGROUND.search(style_sheet):
        return 0
    background = _BACKGROUND.search(lower)
    return background.start() if background else len(lower)


def _hidden_until(lower: bytes, name: bytes, start: int, kind: str | None) -> int:
    """Where the element ends, by its own closing tag or an ancestor's, or where a descendant is seen again."""
    unclosed, reset = Counter[bytes](), _RESETS.get(kind)
    for tag in _TAG.finditer(lower, start):
        is_closing, found = tag.groups()
        if is_closing:
            if not unclosed[found]:
                return tag.start()
            unclosed[found] -= 1
        elif (reset and reset.search(tag[0])) or found in _CLOSED_BY.get(name, ()):
            return tag.start()
        else:
            unclosed[found] += 1
    return len(lower)
