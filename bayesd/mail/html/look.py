"""How an element looks: what follows from its style and its ancestors', worked out only when it is asked for."""

from collections import defaultdict
from typing import Any

from turbohtml import Element

from bayesd.mail.html.cascade import Cascade
from bayesd.mail.html.css import UNKNOWN
from bayesd.mail.html.legibility import LEGIBLE_CONTRAST
from bayesd.mail.html.style import Box
from bayesd.mail.html.values import BLACK, MEDIUM, WHITE, Color, over

_SMALLEST_RELATIVE_SIZE = 6  # browsers show no smaller text unless its size is given in absolute units
_LARGEST_SIZE = 10_000
_MAX_LAYERS = 20
"""Of relative font sizes, or of backgrounds that can be seen through. What lies beyond counts as the page's own."""


class Looks:
    """The looks of one page's elements."""

    def __init__(self, cascade: Cascade) -> None:
        self._style = cascade.style
        self._setters: defaultdict[str, dict[Element, Element | None]] = defaultdict(dict)
        self._boxes: dict[Element, Box] = {}

    def inherited(self, element: Element, name: str, initial: object) -> Any:
        setter = self._setter(element, name)
        return self._style(setter).values[name] if setter else initial

    def font_size(self, element: Element) -> float:
        factor, setter = 1.0, self._setter(element, "font-size")
        for _ in range(_MAX_LAYERS):
            if not setter:
                break
            number, unit = self._style(setter).values["font-size"]
            factor = min(factor * number, _LARGEST_SIZE)
            if unit == "px":
                return factor
            setter = self._setter(setter.parent, "font-size") if unit == "em" else None
        return factor and max(factor * MEDIUM, _SMALLEST_RELATIVE_SIZE)

    def contrast(self, element: Element, fill: Any = "currentcolor") -> float:
        """Between its text and what lies behind that, out of 255, in the colour channel that differs most."""
        color = self._color(element) if fill == "currentcolor" else fill
        if color == UNKNOWN:
            return 255
        contrast = contrast_of(color, self._ground(element))
        return 255 if contrast < LEGIBLE_CONTRAST and self._is_outlined(element) else contrast

    def box(self, element: Element) -> Box:
        line = []
        node: object = element
        while isinstance(node, Element) and node not in self._boxes:
            line.append(node)
            node = node.parent
        box = self._boxes[node] if isinstance(node, Element) else Box()
        for node in reversed(line):
            box = self._boxes[node] = self._style(node).box(box)
        return box

    def _setter(self, node: object, name: str) -> Element | None:
        """The nearest of an element and its ancestors that sets the property."""
        known, passed, setter = self._setters[name], [], None
        while isinstance(node, Element):
            if node in known:
                setter = known[node]
                break
            if name in self._style(node).values:
                setter = node
                break
            passed.append(node)
            node = node.parent
        for node in passed:
            known[node] = setter
        return setter

    def _color(self, element: Element) -> Any:
        color = self.inherited(element, "color", BLACK)
        if color == "body":
            body = element.closest("body")
            return self.inherited(body, "color", BLACK) if body else BLACK
        return color

    def _is_outlined(self, element: Element) -> bool:
        return bool(self.inherited(element, "text-shadow", False) or self.inherited(element, "background-clip", False))

    def _ground(self, element: Element) -> Color | None:
        """What lies behind the element's text, or None if that may be anything."""
        ground, tints, setter = WHITE, list[Color](), self._setter(element, "ground")
        for _ in range(_MAX_LAYERS):
            if not setter:
                break
            style = self._style(setter)
            if style.has_box or not self._has_block_between(element, setter):
                color: Any = style.values.get("background-color")
                color = self._color(setter) if color == "currentcolor" else color
                if color == UNKNOWN or style.values.get("background-image"):
                    return None
                if color and color[3] == 1:
                    ground = color
                    break
                if style.is_lifted:
                    return None
                tints.append(color)
            setter = self._setter(setter.parent, "ground")
        for tint in reversed(tints):
            ground = over(tint, ground)
        return ground

    def _has_block_between(self, element: Element, ancestor: Element) -> bool:
        """An inline element's background does not lie behind a block within it."""
        node: object = element
        for _ in range(_MAX_LAYERS):
            if node == ancestor or not isinstance(node, Element):
                break
            if not self._style(node).is_inline:
                return True
            node = node.parent
        return False


def contrast_of(color: Color, ground: Color | None) -> float:
    red, green, blue, opacity = color
    return opacity * (max(abs(red - ground[0]), abs(green - ground[1]), abs(blue - ground[2])) if ground else 255)
