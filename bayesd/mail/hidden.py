"""Cutting out the HTML elements that a reader cannot see, where spam keeps the innocent text meant for filters."""

import re
from collections.abc import Iterator
from itertools import islice

MAX_MARKS = 5000
_MAX_TAG = 2000
_MAX_SELECTORS = 50

_ZERO = rb"0*\.?0(?:[a-z%]{0,3})(?![\w.])"
_WHITE = rb"""["']?(?:#?f{3}\b|#?(?:f[a-f]){3}|white\b|transparent|rgb\(255, ?255, ?255)"""
_GONE = (
    rb"(?<=display:) *none|(?<=display :) *none|(?<=visibility:) *hidden|(?<=opacity:) *%b|(?<=max-height:) *%b"
    % (
        _ZERO,
        _ZERO,
    )
    + rb"|(?:(?<=left:)|(?<=top:)|(?<=indent:)) *-\d{4}"
)
# Each pattern opens with a literal, which the regex engine finds many times faster than a set of alternatives.
_STYLE_MARK = re.compile(
    rb":(?= *[-#0-2fhnrtw.])(?:%b|(?P<size>(?<=font-size:) *(?:%b|[12]p[xt]|0?\.[01]\d?(?:r?em|p[xt])))|(?P<color>(?<=[^-]color:) *%b))"
    % (_GONE, _ZERO, _WHITE)
)
_MARKS = (
    _STYLE_MARK,
    re.compile(rb"color=(?<=\scolor=)(?P<color>%b)" % _WHITE),
    re.compile(rb"hidden(?<=\shidden)[ =>]"),
)
_HIDING_RULE = re.compile(rb"[.#]([\w-]{1,60}+) *\{[^{}]{0,300}?(?:display *: *none|visibility *: *hidden)")
_CLASS_OR_ID = re.compile(rb"""=(?:(?<=class=)|(?<=\sid=))(?:["']([^"'<>]{1,200})|([\w-]{1,60}))""")
_BACKGROUND = re.compile(rb"b(?:gcolor|ackground(?:-color|-image)?) *[=:] *+(?!%b)" % _WHITE)
_OPENING_TAG = re.compile(rb"<([a-z][a-z0-9]{0,15})[^>]{0,%d}+>" % _MAX_TAG)
_EMPTY_ELEMENTS = {b"img", b"br", b"hr", b"input", b"meta", b"link", b"area", b"body", b"html"}


def without_hidden(source: bytes, style_sheet: bytes) -> bytes:
    lower = source.lower()
    marks = [
        (mark.start(), mark.lastgroup) for pattern in _MARKS for mark in islice(pattern.finditer(lower), MAX_MARKS)
    ]
    if style_sheet:
        marks += islice(_marked_by_rules(lower, style_sheet.lower()), MAX_MARKS)
    if not marks:
        return source
    background = _BACKGROUND.search(lower)
    white_until = background.start() if background else len(lower)
    kept, position = [], 0
    for at, inherited in sorted(marks, key=lambda mark: mark[0]):
        start = lower.rfind(b"<", max(position, at - _MAX_TAG), at)
        tag = _OPENING_TAG.match(lower, start) if start >= 0 else None
        if (
            not tag
            or tag.end() <= at
            or tag[1] in _EMPTY_ELEMENTS
            or (inherited == "color" and tag.end() > white_until)
        ):
            continue
        end = _element_end(lower, tag[1], tag.end(), inherited)
        kept.append(source[position:start])
        position = end
    return b"".join([*kept, source[position:]])


def _marked_by_rules(lower: bytes, style_sheet: bytes) -> Iterator[tuple[int, None]]:
    """Where a class or id is used that the sheet hides. Rules under @media hide it on some screens only."""
    names = set(_HIDING_RULE.findall(style_sheet.partition(b"@media")[0][-16384:]))
    if names:
        for use in _CLASS_OR_ID.finditer(lower):
            if not names.isdisjoint((use[1] or use[2]).split()):
                yield use.start(), None


def _element_end(lower: bytes, name: bytes, start: int, inherited: str | None) -> int:
    """Where hiding ends: at the element's closing tag, or at a descendant that sets an inherited property anew."""
    if inherited:
        again = lower.find(inherited.encode(), start)
        stop = max(start, lower.rfind(b"<", start, again)) if again >= 0 else len(lower)
    else:
        stop = len(lower)
    depth, position = 1, start
    while depth:
        closing = lower.find(b"</" + name, position, stop)
        if closing < 0:
            return stop
        depth += lower.count(b"<" + name, position, closing) - 1
        position = closing + 2
    return position - 2
