"""Changing a page's tree so that its text, taken without regard to style, is what a reader sees.

Nothing is laid out. Text is hidden if it is not rendered, too small, too faint against what lies behind it, inside a
box that clips it to nothing, or moved far off the page. In doubt, as on a background image, it is seen.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from turbohtml import Element, Node, Text

from bayesd.mail.html import legibility as concern
from bayesd.mail.html.cascade import Cascade
from bayesd.mail.html.defaults import APART_TAGS
from bayesd.mail.html.legibility import BEYOND_PAGE, FAR, LEGIBLE_CONTRAST, LEGIBLE_SIZE
from bayesd.mail.html.look import Looks, contrast_of
from bayesd.mail.html.style import Box, Style
from bayesd.mail.html.values import Color
from bayesd.mail.text import END_OVERRIDE, PARAGRAPH, RIGHT_TO_LEFT_OVERRIDE

_OF_LAYOUT = concern.REMOVED | concern.APART | concern.JOINED | concern.SPACED | concern.FLEX | concern.LIFTED
_PLAIN_BOX = Box()
_FILL = "-webkit-text-fill-color"
_MAX_COLOR_PAIRS = 10_000


class Screen:
    """Everything is decided before anything is changed, since selectors depend on an element's neighbours."""

    def __init__(self, cascade: Cascade) -> None:
        self._cascade, self._style, self._looks = cascade, cascade.style, Looks(cascade)
        self._checked: defaultdict[int, set[Node]] = defaultdict(set)
        """For each concern, so that no node is looked at twice."""
        self._matches_text: dict[Color, bool] = {}
        self._unseen: dict[Text, str] = {}
        """Each with what it leaves: a space if it still takes room."""
        self._apart: dict[Element, str] = {}
        """Each with the gap that it makes."""
        self._removed: list[Element] = []
        self._joined: list[Element] = []
        self._turned: list[Element] = []
        self._lifted: list[Element] = []
        for element, concerns in cascade.suspects().items():
            if concerns & _OF_LAYOUT and not self._lay_out(element, concerns):
                continue
            if concerns & ~_OF_LAYOUT and (element.tag not in APART_TAGS or _has_text(element)):
                self._check(element, concerns)

    def apply(self) -> int:
        """Returns how many characters were hidden."""
        hidden = 0
        for text, left in self._unseen.items():
            hidden += len(text.data.strip())
            text.data = left
        # An element that is out of the flow leaves no gap unless it shows something.
        self._removed += [each for each in self._lifted if not _has_text(each) and not each.select_one("img")]
        for element in reversed(self._removed):
            hidden += sum(map(len, element.stripped_strings))
            element.clear()
            element.extract()
        for element in self._turned:
            _enclose(element, RIGHT_TO_LEFT_OVERRIDE, END_OVERRIDE)
        for element, gap in self._apart.items():
            if element.parent:
                _enclose(element, gap, gap)
        for element in self._joined:
            if element.parent:
                element.unwrap()
        return hidden

    def _lay_out(self, element: Element, concerns: int) -> bool:
        """Notes whether it keeps the words around it apart. Returns whether it is rendered at all."""
        style = self._style(element)
        if style.display == "none":
            self._removed.append(element)
            return False
        if element.tag not in APART_TAGS:
            if style.is_spaced or not style.is_inline:
                self._apart[element] = " " if style.is_inline else PARAGRAPH
        elif concerns & concern.JOINED and style.is_inline and not style.is_spaced and "width" not in style.values:
            self._joined.append(element)
        if style.is_lifted:
            self._lifted.append(element)
        if style.display == "flex":
            self._apart |= {child: " " for child in element.children if isinstance(child, Element)}
        return True

    def _check(self, element: Element, concerns: int) -> None:
        looks = self._looks
        if concerns & concern.SMALL and looks.font_size(element) < LEGIBLE_SIZE:
            for holder, texts in self._within(element, concern.SMALL, _sets_legible_size):
                if holder == element or looks.font_size(holder) < LEGIBLE_SIZE:
                    self._hide(texts, "")
        if concerns & concern.INVISIBLE:
            for holder, texts in self._within(element, concern.INVISIBLE):
                if looks.inherited(holder, "visibility", "visible") != "visible":
                    self._hide(texts, " ")
        if concerns & concern.LIGHT_TEXT:
            self._check_contrast(self._within(element, concern.LIGHT_TEXT, _sets_color))
        if concerns & concern.DARK_GROUND and self._may_match_text(element):
            self._check_contrast(self._within(element, concern.DARK_GROUND, _covers))
        if concerns & concern.BOXED:
            self._check_box(element)
        if concerns & concern.INDENTED:
            self._check_lines(element)
        is_overriding = concerns & concern.TURNED and self._style(element).values.get("unicode-bidi")
        if is_overriding and looks.inherited(element, "direction", "ltr") == "rtl":
            self._turned.append(element)

    def _check_contrast(self, holders: list[tuple[Element, list[Text]]]) -> None:
        for holder, texts in holders:
            if self._looks.contrast(holder) < LEGIBLE_CONTRAST:
                self._hide(texts, " ")

    def _may_match_text(self, element: Element) -> bool:
        """Whether any text on the page could have the colour of the element's background."""
        ground = self._style(element).values.get("background-color")
        if not isinstance(ground, tuple) or ground[3] < 1:
            return True
        if ground not in self._matches_text:
            colors = self._cascade.text_colors
            if len(colors) * len(self._matches_text) > _MAX_COLOR_PAIRS:
                return True
            self._matches_text[ground] = any(contrast_of(color, ground) < LEGIBLE_CONTRAST for color in colors)
        return self._matches_text[ground]

    def _check_box(self, element: Element) -> None:
        looks, style = self._looks, self._style(element)
        if style.box(_PLAIN_BOX) == _PLAIN_BOX and _FILL not in style.values:
            return
        for holder, texts in self._within(element, concern.BOXED):
            box = looks.box(holder)
            is_on_page = not box.clip and -FAR < box.left < BEYOND_PAGE and box.top > -FAR
            if not is_on_page or looks.font_size(holder) * box.scale < LEGIBLE_SIZE:
                self._hide(texts, "")
            elif (
                looks.contrast(holder, looks.inherited(holder, _FILL, "currentcolor")) * box.opacity < LEGIBLE_CONTRAST
            ):
                self._hide(texts, " ")

    def _check_lines(self, element: Element) -> None:
        """An indent moves the first line of each block, and an inline element's margin the rest of its line."""
        style = self._style(element)
        if not style.has_box and style.values.get("margin-left", 0) <= -FAR:
            self._hide_line(self._onwards(element))
        for each, _ in self._within(element, concern.INDENTED, wants_all=True):
            if self._style(each).has_box and self._looks.inherited(each, "text-indent", 0) <= -FAR:
                self._hide_line(each.descendants)

    def _onwards(self, element: Element) -> Iterator[Node]:
        """The element's content, and what follows it in its block."""
        yield from element.descendants
        node: Node | None = element
        while isinstance(node, Element) and not self._style(node).has_box:
            for sibling in node.next_siblings:
                yield from chain([sibling], sibling.descendants)
            node = node.parent

    def _hide_line(self, nodes: Iterable[Node]) -> None:
        passed = self._checked[0]
        for node in nodes:
            if node in passed or (isinstance(node, Element) and _ends_line(self._style(node))):
                return
            passed.add(node)
            if isinstance(node, Text):
                self._hide([node], "")

    def _within(
        self, top: Element, kind: int, ends: Callable[[Style], bool] | None = None, *, wants_all: bool = False
    ) -> list[tuple[Element, list[Text]]]:
        """The element and its descendants that hold text, each with that text. A space counts only within a line.

        The search stops at an element whose own style `ends` the concern.
        """
        checked, waiting, found = self._checked[kind], [top], []
        for element in waiting:
            if element in checked:
                continue
            checked.add(element)
            texts = []
            for child in element.children:
                if type(child) is Text:
                    if not child.data.isspace() or element.tag not in APART_TAGS:
                        texts.append(child)
                elif type(child) is Element and _has_text(child) and not (ends and ends(self._style(child))):
                    waiting.append(child)
            if texts or wants_all:
                found.append((element, texts))
        return found

    def _hide(self, texts: list[Text], left: str) -> None:
        for text in texts:
            self._unseen[text] = left and self._unseen.get(text, left)


def _enclose(element: Element, before: str, after: str) -> None:
    element.insert(0, Text(before))
    element.append(Text(after))


def _has_text(element: Element) -> bool:
    return next(element.stripped_strings, None) is not None


def _ends_line(style: Style) -> bool:
    return not style.is_inline and style.display != "none"


def _sets_legible_size(style: Style) -> bool:
    number, unit = style.values.get("font-size", (1, "em"))
    return bool(unit == "medium" or (unit == "px" and number >= LEGIBLE_SIZE))


def _sets_color(style: Style) -> bool:
    return isinstance(style.values.get("color"), tuple)


def _covers(style: Style) -> bool:
    return style.covers
