"""The style that is declared for each element of a page, from all sources in their order of strength."""

from functools import cached_property, lru_cache

import turbohtml
from turbohtml import Doctype, Document, Element

from bayesd.mail.html.css import BLOCKS, Block
from bayesd.mail.html.defaults import HINTED, LINK, QUIRKY_TABLE, hints, irrelevant_to, page_rules
from bayesd.mail.html.sheet import SHEETS, Rule, TooCostlyError, is_for_window
from bayesd.mail.html.style import Style, style_of
from bayesd.mail.html.values import BLACK, Color

_ALLOWANCE = 30_000_000
"""For matching a page's selectors, in visits to an element."""
_RULE_COST = 30
_MAX_DEPTH = 512  # the parser nests no deeper
_USUAL_DEPTH, _USUAL_SIBLINGS = 64, 100
_LARGE, _MAX_LARGE_DEPTH = 128 * 1024, 128
_LITTLE_CSS = 20_000


class Cascade:
    def __init__(self, document: Document, size: int, tags: int, most_pieces: int) -> None:
        """`size` and `tags` are those of the source. Any method may raise TooCostlyError."""
        if size > _LARGE and _is_deeper(document, _MAX_LARGE_DEPTH):  # each level may read all the text within it
            raise TooCostlyError
        self._has_quirks = _has_quirks(document)
        self._document, self._blocks = document, BLOCKS[self._has_quirks]
        sheets = [style.text for style in document.select("style") if _is_in_force(style)]
        css = "\0".join([page_rules(document), *sheets])
        inline = {element: element.attr("style") or "" for element in document.select("[style]")}
        self.pieces = _pieces_in("".join({css, *inline.values()})) + len(inline) // 2
        """How much there is to read: rules, selectors, declarations and styled elements."""
        if self.pieces > most_pieces:
            raise TooCostlyError
        self._sheet = SHEETS[self._has_quirks][css]
        self._hints = {element: hints(element) for element in document.select(HINTED)}
        self._styles: dict[Element, Style] = {}
        self._candidates: dict[tuple[str, str | None, str | None], tuple[list[Rule], int]] = {}
        self._inline = {element: self._blocks[text] for element, text in inline.items()}
        self._tags, self._allowance = tags, _ALLOWANCE
        self._depth, self._siblings = min(tags, _MAX_DEPTH), tags
        if tags * self._cost(self._sheet.suspect_rules) > _ALLOWANCE // 4:  # worth a closer estimate
            if not _is_deeper(document, _USUAL_DEPTH):
                self._depth = _USUAL_DEPTH
            if not document.select_one(f":nth-child({_USUAL_SIBLINGS})"):
                self._siblings = _USUAL_SIBLINGS

    def suspects(self) -> dict[Element, int]:
        """Each element that a declaration gives concerns, with those. A stronger one may yet override it."""
        found = {element: block.concerns for element, block in self._inline.items() if block.concerns}
        for element, block in self._hints.items():
            if block.concerns:
                found[element] = found.get(element, 0) | block.concerns
        if rules := self._sheet.suspect_rules:
            self._spend(self._tags * self._cost(rules))
            for element in self._document.select(self._sheet.suspect_selector):
                for block in self._matching(element, element.tag):
                    found[element] = found.get(element, 0) | block.concerns
        return {
            element: left for element, concerns in found.items() if (left := concerns & ~irrelevant_to(element.tag))
        }

    @cached_property
    def text_colors(self) -> set[Color]:
        """Every colour that anything on the page may give to text."""
        blocks = {LINK, *self._inline.values(), *self._hints.values(), *self._sheet.blocks}
        colors = {values.get("color") for block in blocks for values in (block.normal, block.important)}
        return {BLACK, *[color for color in colors if isinstance(color, tuple)]}

    def style(self, element: Element) -> Style:
        style = self._styles.get(element)
        if style is None:
            tag, usual = element.tag, None
            if tag == "table" and self._has_quirks:
                usual = QUIRKY_TABLE
            elif tag == "a" and "href" in element.attrs:
                usual = LINK
            rules = self._matching(element, tag) if self._sheet.rules else ()
            style = style_of(tag, usual, self._hints.get(element), *rules, self._inline.get(element))
            self._styles[element] = style
        return style

    def _matching(self, element: Element, tag: str) -> list[Block]:
        names = tag, element.attr("class"), element.attr("id")
        if names not in self._candidates:
            rules = self._sheet.candidates(*names)
            self._candidates[names] = rules, self._cost(rules) + _RULE_COST * len(rules) if rules else 0
        rules, cost = self._candidates[names]
        if not rules:
            return []
        self._spend(cost)
        return [rule.block for rule in rules if rule.selector.is_key or element.matches(rule.selector.text)]

    def _cost(self, rules: list[Rule]) -> int:
        """The most that it may take to try them on one element."""
        cost = len(rules)
        for rule in rules:
            if not (selector := rule.selector).is_key:
                cost += (
                    selector.climbs * self._depth + self._siblings**selector.searches
                ) * self._tags**selector.descents
        return cost

    def _spend(self, cost: int) -> None:
        self._allowance -= cost
        if self._allowance < 0:
            raise TooCostlyError


def _is_deeper(document: Document, depth: int) -> bool:
    return document.select_one(":root" + ">*" * depth) is not None


def _pieces_in(css: str) -> int:
    """By the marks that end them. Most pages have too few to be worth counting."""
    return sum(map(css.count, ";,{}")) if len(css) > _LITTLE_CSS else 0


def _is_in_force(style: Element) -> bool:
    is_css = (style.attr("type") or "text/css").lower() == "text/css"
    return is_css and is_for_window(style.attr("media") or "") and not style.closest("template")


def _has_quirks(document: Document) -> bool:
    for node in document.children:
        if isinstance(node, Doctype):
            ids = "".join([f' "{each[:100]}"' for each in (node.public_id, node.system_id) if each is not None])
            return _is_old(f"<!doctype {(node.name or '')[:10]}{ids and ' public'}{ids}>")
    return True


@lru_cache(maxsize=64)
def _is_old(doctype: str) -> bool:
    """The parser knows the standard's list of old doctypes: after those, a table does not end a paragraph."""
    return turbohtml.parse(f"{doctype}<p><table>").select_one("p table") is not None
