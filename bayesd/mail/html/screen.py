"""Changing a page's tree so that its text, taken without regard to style, is what a reader sees."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from turbohtml import Element, Node, Text

from bayesd.mail.html import legibility as concern
from bayesd.mail.html.cascade import Cascade, Style
from bayesd.mail.html.defaults import APART_TAGS
from bayesd.mail.html.legibility import FAR, LEGIBLE_CONTRAST, LEGIBLE_SIZE
from bayesd.mail.html.look import Box, Looks, contrast_of, covers
from bayesd.mail.html.values import Color
from bayesd.mail.text import END_OVERRIDE, PARAGRAPH, RIGHT_TO_LEFT_OVERRIDE

_OF_LAYOUT = concern.REMOVED | concern.APART | concern.JOINED | concern.SPACED | concern.FLEX | concern.LIFTED
_SIDES = ("margin-left", "margin-right", "padding-left", "padding-right")
_UNCHANGED = Box()


class Screen:
    """Everything is decided before anything is changed, since selectors depend on an element's neighbours."""

    def __init__(self, cascade: Cascade) -> None:
        self._cascade, self._style, self._looks = cascade, cascade.style, Looks(cascade)
        self._checked: defaultdict[int, set[Node]] = defaultdict(set)
        self._drowning: dict[Color, bool] = {}
        self._removed: list[Element] = []
        self._unseen: dict[Text, str] = {}
        """Each with what it leaves: a space if it still takes room."""
        self._apart: dict[Element, str] = {}
        """Each with the gap to put around it."""
        self._joined: list[Element] = []
        self._turned: list[Element] = []
        self._lifted: list[Element] = []
        """Those out of the flow, which leave no gap unless they show something."""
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
        self._removed += [each for each in self._lifted if not _has_text(each) and not each.select_one("img")]
        for element in self._turned:
            element.insert(0, Text(RIGHT_TO_LEFT_OVERRIDE))
            element.append(Text(END_OVERRIDE))
        for element, gap in self._apart.items():
            element.insert(0, Text(gap))
            element.append(Text(gap))
        for element in self._joined:
            element.unwrap()
        for element in reversed(self._removed):
            hidden += sum(map(len, element.stripped_strings))
            element.clear()
            element.extract()
        return hidden

    def _lay_out(self, element: Element, concerns: int) -> bool:
        """Whether it is shown at all, and then whether it keeps the words around it apart."""
        display, style = self._looks.display(element), self._style(element)
        if display == "none":
            self._removed.append(element)
            return False
        is_inline = display.startswith(("inline", "contents"))
        is_spaced = is_inline and any(style.get(side, 0) >= LEGIBLE_SIZE for side in _SIDES)
        if element.tag in APART_TAGS:
            if is_inline and concerns & concern.JOINED and not is_spaced and "width" not in style:
                self._joined.append(element)
        elif is_spaced or not is_inline:
            self._apart[element] = " " if is_inline else PARAGRAPH
        if style.get("position") in ("absolute", "fixed"):
            self._lifted.append(element)
        if display == "flex":
            self._apart |= {child: " " for child in element.children if isinstance(child, Element)}
        return True

    def _check(self, element: Element, concerns: int) -> None:
        looks = self._looks
        if concerns & concern.SMALL and looks.font_size(element) < LEGIBLE_SIZE:
            for holder, texts in self._within(element, concern.SMALL, _sets_legible_size):
                if looks.font_size(holder) < LEGIBLE_SIZE:
                    self._hide(texts, "")
        if concerns & concern.INVISIBLE:
            for holder, texts in self._within(element, concern.INVISIBLE):
                if not looks.is_visible(holder):
                    self._hide(texts, " ")
        if concerns & concern.DARK_GROUND and not self._may_drown_text(element):
            concerns ^= concern.DARK_GROUND
        for kind, is_replaced in ((concern.LIGHT_TEXT, _sets_color), (concern.DARK_GROUND, covers)):
            if concerns & kind:
                for holder, texts in self._within(element, kind, is_replaced):
                    if looks.contrast(holder) < LEGIBLE_CONTRAST:
                        self._hide(texts, " ")
        if concerns & concern.BOXED:
            self._check_box(element)
        if concerns & concern.INDENTED:
            self._check_lines(element)
        if concerns & concern.TURNED and self._style(element).get("unicode-bidi") and looks.is_right_to_left(element):
            self._turned.append(element)

    def _may_drown_text(self, element: Element) -> bool:
        """Whether any text on the page could have the colour of the element's background."""
        ground = self._style(element).get("background-color")
        if not isinstance(ground, tuple) or ground[3] < 1:
            return True
        if ground not in self._drowning:
            colors = [color for color in self._cascade.text_colors if isinstance(color, tuple)]
            is_too_many = len(colors) * len(self._drowning) > 10_000
            self._drowning[ground] = is_too_many or any(contrast_of(each, ground) < LEGIBLE_CONTRAST for each in colors)
        return self._drowning[ground]

    def _check_box(self, element: Element) -> None:
        looks = self._looks
        if looks.own_box(element) != _UNCHANGED or "-webkit-text-fill-color" in self._style(element):
            for holder, texts in self._within(element, concern.BOXED):
                box = looks.box(holder)
                if not box.is_on_page or looks.font_size(holder) * box.scale < LEGIBLE_SIZE:
                    self._hide(texts, "")
                elif looks.contrast(holder, may_be_filled=True) * box.opacity < LEGIBLE_CONTRAST:
                    self._hide(texts, " ")

    def _check_lines(self, element: Element) -> None:
        """An indent moves the first line of each block, and an inline element's margin the rest of its line."""
        looks = self._looks
        if looks.display(element) == "inline" and self._style(element).get("margin-left", 0) <= -FAR:
            self._hide_line(self._from(element))
        for each in self._elements(element, concern.INDENTED):
            if looks.display(each) not in ("inline", "contents") and looks.indent(each) <= -FAR:
                self._hide_line(each.descendants)

    def _from(self, element: Element) -> Iterator[Node]:
        """The element's content, and what follows it in its block."""
        yield from element.descendants
        node: Node | None = element
        while isinstance(node, Element) and self._looks.display(node) == "inline":
            for sibling in node.next_siblings:
                yield from chain([sibling], sibling.descendants)
            node = node.parent

    def _hide_line(self, nodes: Iterable[Node]) -> None:
        checked = self._checked[0]
        for node in nodes:
            if node in checked:
                return
            checked.add(node)
            if isinstance(node, Text):
                self._hide([node], "")
            elif isinstance(node, Element) and self._ends_line(node):
                checked.remove(node)
                return

    def _ends_line(self, element: Element) -> bool:
        return element.tag == "br" or not self._looks.display(element).startswith(("inline", "contents", "none"))

    def _elements(self, top: Element, kind: int, ends: Callable[[Style], bool] | None = None) -> Iterator[Element]:
        """The element and those within it that have text, down to those whose own style `ends` the concern."""
        checked, waiting = self._checked[kind], [top]
        while waiting:
            element = waiting.pop()
            if element not in checked:
                checked.add(element)
                yield element
                for child in element.children:
                    if type(child) is Element and _has_text(child) and not (ends and ends(self._style(child))):
                        waiting.append(child)

    def _within(
        self, top: Element, kind: int, ends: Callable[[Style], bool] | None = None
    ) -> Iterator[tuple[Element, list[Text]]]:
        """Those of `_elements` that hold text themselves, with it. A space counts only within a line."""
        for element in self._elements(top, kind, ends):
            is_inline = element.tag not in APART_TAGS
            if texts := [node for node in element.children if type(node) is Text and (is_inline or node.data.strip())]:
                yield element, texts

    def _hide(self, texts: list[Text], left: str) -> None:
        for text in texts:
            self._unseen[text] = left and self._unseen.get(text, left)


def _has_text(element: Element) -> bool:
    return next(element.stripped_strings, None) is not None


def _sets_legible_size(style: Style) -> bool:
    number, unit = style.get("font-size", (1, "em"))
    return bool(unit == "medium" or (unit == "px" and number >= LEGIBLE_SIZE))


def _sets_color(style: Style) -> bool:
    return isinstance(style.get("color"), tuple)
