"""What a reader sees of an HTML document: its text, links and images.

turbohtml builds the tree as the HTML standard says, in linear time even for unclosed or deeply nested tags. The tree is
then walked only until there is enough text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

import turbohtml
from turbohtml import Doctype, Document, Element, Node, Text

from bayesd.mail.content import MAX_ANCHOR_TEXT, Content
from bayesd.mail.html.css import BLOCKS, NOTHING
from bayesd.mail.html.defaults import HINTED, NEVER_SHOWN, REPLACED, hints, link_style
from bayesd.mail.html.look import Look, look_of
from bayesd.mail.html.sheet import Cascade, TooCostlyError, is_for_window
from bayesd.mail.text import END_OVERRIDE, PARAGRAPH, RIGHT_TO_LEFT_OVERRIDE

_MATCHING_ALLOWANCE = 20_000_000
_LINK_ATTRIBUTES = {"a": "href", "area": "href", "form": "action"}
_SPECIAL = {*NEVER_SHOWN, *REPLACED, *_LINK_ATTRIBUTES, "details"}
_BODY = re.compile(r"(?i)<body|</head>")
_TAG = re.compile(r"<[a-zA-Z/][^<>]*+>?")


def read_page(source: str, *, runs_scripts: bool = False) -> Content:
    """Scripts run in an attachment, which is opened in a browser. Then the addresses in them count as links."""
    document = turbohtml.parse(source, positions=False)
    try:
        content = _Reader(document, source.count("<")).read()
    except TooCostlyError:  # rather than apply only some styles, and so perhaps miss the one that shows the text
        for element in document.select("[style],[hidden]"):
            element.attrs.pop("style", None)
            element.attrs.pop("hidden", None)
        content = _Reader(document.remove("style"), 0).read()
    if runs_scripts:
        for element in document.select("script,meta[http-equiv],[onload]"):
            content.add_links_in(f"{element.attr('content')} {element.attr('onload')} {element.text}")
    return content


def opening_tags(source: str, window: int) -> str:
    """The first tags of the body."""
    start = body.start() if (body := _BODY.search(source)) else 0
    return " ".join("".join(_TAG.findall(source, start, start + window)).split())


class _Reader:
    def __init__(self, document: Document, elements: int) -> None:
        self.document, self.content = document, Content(keeps_lines=False)
        doctype = next((node for node in document.children if isinstance(node, Doctype)), None)
        self.has_quirks = _has_quirks(doctype.html[:300] if doctype else "")
        sheets = [style.text for style in document.select("style") if _is_in_force(style)]
        self.cascade = Cascade("\0".join(sheets), self.has_quirks, elements, _MATCHING_ALLOWANCE)

    def read(self) -> Content:
        content, cascade, styles = self.content, self.cascade, BLOCKS[self.has_quirks]
        pieces, hinted = content.pieces, set(self.document.select(HINTED))
        body = self.document.select_one("body")
        link = link_style(body) if body else NOTHING
        look, room = Look(self.has_quirks), content.room()
        siblings: Iterator[Node] = iter(self.document.children)
        ancestors: list[tuple[Iterator[Node], Look, str | None, int]] = []
        while True:
            for node in siblings:
                if type(node) is Text:
                    text = node.data
                    if text.isspace():
                        if look.takes_room:
                            pieces.append(" ")
                    elif look.is_seen:
                        pieces.append(text)
                        room -= len(text)
                    else:
                        content.hidden += len(text.strip())
                        if look.takes_room:
                            pieces.append(" ")
                    if room <= 0 and (room := content.room()) <= 0:
                        return content.finished()
                elif type(node) is Element and (tag := node.tag) not in NEVER_SHOWN:
                    target = (
                        node.attr(_LINK_ATTRIBUTES[tag]) or node.attr("xlink:href") if tag in _LINK_ATTRIBUTES else None
                    )
                    style = node.attr("style")
                    own = look_of(
                        look,
                        tag,
                        link if tag == "a" and node.attr("href") is not None else NOTHING,
                        hints(node, tag) if node in hinted else NOTHING,
                        *(cascade.matching(node, tag) if cascade.rules else ()),
                        styles[style] if style else NOTHING,
                    )
                    if own.display == "none":
                        content.hidden += len(" ".join(node.text.split()))
                        continue
                    _separate(pieces, look, own, own)
                    if tag in REPLACED:
                        self._replaced(node, tag, own)
                        continue
                    ancestors.append((siblings, look, target, len(pieces)))
                    siblings, look = iter(_shown_children(node, tag)), own
                    break
            else:
                if not ancestors:
                    return content.finished()
                own = look
                siblings, look, target, start = ancestors.pop()
                if target:
                    self._link(target, own, start)
                _separate(pieces, own, look, own)

    def _replaced(self, element: Element, tag: str, look: Look) -> None:
        is_shown = look.is_visible and not look.clip
        if tag == "img" and is_shown and (source := element.attr("src")):
            self.content.add_image(source)
        if tag == "input" and (element.attr("type") or "").lower() == "hidden":
            return
        if not look.clip and element.attr("width") not in ("0", "1"):
            self.content.pieces.append(" ")

    def _link(self, target: str, look: Look, start: int) -> None:
        text = "".join(self.content.pieces[start : start + MAX_ANCHOR_TEXT])
        if (look.is_visible and not look.clip) or text.strip():
            self.content.add_link(target, text)


def _separate(pieces: list[str], before: Look, after: Look, element: Look) -> None:
    """At the start or the end of an element."""
    if before.is_reversed and (element.is_apart or not after.is_reversed):
        pieces.append(END_OVERRIDE)
    if element.is_apart:
        pieces.append(" " if element.display.startswith("inline") else PARAGRAPH)
    if after.is_reversed and (element.is_apart or not before.is_reversed):
        pieces.append(RIGHT_TO_LEFT_OVERRIDE)


def _shown_children(element: Element, tag: str) -> Sequence[Node]:
    if tag == "details" and element.attr("open") is None:
        return [child for child in element.children if isinstance(child, Element) and child.tag == "summary"][:1]
    return element.children


def _is_in_force(style: Element) -> bool:
    is_css = (style.attr("type") or "text/css").lower() == "text/css"
    return is_css and is_for_window(style.attr("media") or "") and not style.closest("template")


@lru_cache(maxsize=64)
def _has_quirks(doctype: str) -> bool:
    """The parser knows the standard's list of old doctypes: after those, a table does not end a paragraph."""
    return turbohtml.parse(f"{doctype}<p><table>").select_one("p table") is not None
