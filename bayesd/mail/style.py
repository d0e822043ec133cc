"""Which classes and ids a style sheet hides from every reader. In doubt an element is seen, and its text is read."""

import re

_COMMENT = re.compile(rb"/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|<!--|-->")
_HIDES = re.compile(rb"display\s*+:\s*+none|visibility\s*+:\s*+hidden")
_SHOWS = re.compile(rb"display|visibility")
_PLAIN_SELECTOR = re.compile(rb"\s*+[a-z]*+[.#]([\w-]{1,60}+)\s*+")
_NAME = re.compile(rb"[.#]([\w-]{1,60})")


def hidden_names(sheet: bytes) -> set[bytes]:
    """The sheet is in lower case. A rule under @media, or for an element within another, holds only for some."""
    hidden, shown, depth = set[bytes](), set[bytes](), 0
    for rule in _COMMENT.sub(b"", sheet).split(b"}"):
        depth = max(depth + rule.count(b"{") - 1, 0)
        if not _SHOWS.search(rule):
            continue
        opening, _, declarations = rule.rpartition(b"{")
        selectors = opening.rpartition(b"{")[2].rpartition(b";")[2]
        if not _HIDES.search(declarations):
            shown.update(_NAME.findall(selectors))
        elif not depth:
            hidden.update(plain[1] for plain in map(_PLAIN_SELECTOR.fullmatch, selectors.split(b",")) if plain)
    return hidden - shown
