"""How an element looks: its computed style, worked out a property at a time and only when asked for.

Nothing is laid out. Text is hidden if it is too small, too faint against what lies behind it, inside a box that clips
it to nothing, or moved far off the page. In doubt, as on a background image, it is seen.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from turbohtml import Element

from bayesd.mail.html.cascade import Cascade, Style
from bayesd.mail.html.css import UNKNOWN
from bayesd.mail.html.legibility import FAR, LEGIBLE_CONTRAST, LEGIBLE_SIZE, SMALL_MOVE
from bayesd.mail.html.values import BLACK, MEDIUM, WHITE, Color, over

_SMALLEST_RELATIVE_SIZE = 6  # browsers show no smaller text unless its size is given in absolute units
_BEYOND_PAGE = 5000
_OUT_OF_FLOW = ("absolute", "fixed")
_NO_BOX = ("inline", "contents")

# How a box is clipped to nothing. A positioned box is not clipped by an ancestor that it is not placed within.
_NOT_CLIPPED, _CLIPPED_UNLESS_ABSOLUTE, _CLIPPED_UNLESS_FIXED, _CLIPPED = range(4)

_Value = TypeVar("_Value")


class Box(NamedTuple):
    """What an element and its ancestors together do to all that is inside it."""

    scale: float = 1
    opacity: float = 1
    clip: int = _NOT_CLIPPED
    left: float = 0
    top: float = 0

    @property
    def is_on_page(self) -> bool:
        return not self.clip and -FAR < self.left < _BEYOND_PAGE and self.top > -FAR


class Looks:
    """The looks of one page's elements."""

    def __init__(self, cascade: Cascade) -> None:
        self._style = cascade.style
        self._known: dict[tuple[object, Element], Any] = {}

    def display(self, element: Element) -> str:
        style = self._style(element)
        display: str = style.get("display", "inline")
        if display == "inherit":
            display = self._inherited(element, "display", "block", passing="inherit")
        if display.startswith(("inline", "cell")) and (style.get("float") or style.get("position") in _OUT_OF_FLOW):
            return "block"
        return display

    def is_visible(self, element: Element) -> bool:
        return bool(self._inherited(element, "visibility", "visible") == "visible")

    def font_size(self, element: Element) -> float:
        size, is_relative = self._resolve(_font_size, element, (MEDIUM, True), _sets_size)
        return max(size, _SMALLEST_RELATIVE_SIZE) if is_relative and size else size

    def contrast(self, element: Element, *, may_be_filled: bool = False) -> float:
        """Between its text and what lies behind that, out of 255, in the colour channel that differs most."""
        color: Any = (
            self._inherited(element, "-webkit-text-fill-color", "currentcolor") if may_be_filled else "currentcolor"
        )
        if color == "currentcolor":
            color = self._color(element)
        if color == UNKNOWN:
            return 255
        behind = self._backdrop(element)
        contrast = contrast_of(color, behind)
        return 255 if contrast < LEGIBLE_CONTRAST and self._is_outlined(element) else contrast

    def box(self, element: Element) -> Box:
        return self._resolve(self._box, element, Box())

    def own_box(self, element: Element) -> Box:
        """As if its ancestors did nothing."""
        return self._box(element, self._style(element), Box())

    def indent(self, element: Element) -> float:
        return float(self._inherited(element, "text-indent", 0))

    def is_right_to_left(self, element: Element) -> bool:
        return bool(self._inherited(element, "direction", "ltr") == "rtl")

    def _resolve(
        self,
        step: Callable[[Element, Style, _Value], _Value],
        element: Element,
        initial: _Value,
        needs_no_parent: Callable[[Style], bool] = lambda _: False,
    ) -> _Value:
        """A value that follows from an element's style and its parent's value. Each is worked out once."""
        line, value = [], initial
        node: object = element
        while isinstance(node, Element):
            if (step, node) in self._known:
                value = self._known[step, node]
                break
            line.append(node)
            if needs_no_parent(self._style(node)):
                break
            node = node.parent
        for node in reversed(line):
            value = self._known[step, node] = step(node, self._style(node), value)
        return value

    def _inherited(self, element: Element, name: str, initial: object, passing: object = None) -> Any:
        """The value at the nearest of the element and its ancestors that has one."""
        line, value = [], None
        node: object = element
        while value in (None, passing) and isinstance(node, Element):
            value = self._known[name, node] if (name, node) in self._known else self._style(node).get(name)
            line.append(node)
            node = node.parent
        value = initial if value in (None, passing) else value
        for node in line[1:]:
            self._known[name, node] = value
        return value

    def _color(self, element: Element) -> Any:
        color = self._inherited(element, "color", BLACK, passing="currentcolor")
        if color == "body":
            body = element.closest("body")
            return self._inherited(body, "color", BLACK, passing="currentcolor") if body else BLACK
        return color

    def _is_outlined(self, element: Element) -> bool:
        return any(self._inherited(element, name, False) for name in ("text-shadow", "background-clip"))

    def _backdrop(self, element: Element) -> Color | None:
        """None if it may be anything."""
        page: tuple[Color | None, Color | None] = WHITE, WHITE
        return self._resolve(self._backdrops, element, page, covers)[0]

    def _backdrops(
        self, element: Element, style: Style, behind: tuple[Color | None, Color | None]
    ) -> tuple[Color | None, Color | None]:
        """What lies behind the element's text, and behind a block within it: an inline background does not."""
        display = self.display(element)
        is_box = display not in _NO_BOX
        color = None if style.get("position") in _OUT_OF_FLOW else behind[is_box]
        own = style.get("background-color")
        if style.get("background-image"):
            color = None
        elif (
            own
            and style.get("visibility", "visible") == "visible"
            and not (display == "block" and _has_no_height(style))
        ):
            own = self._color(element) if own == "currentcolor" else own
            color = None if own == UNKNOWN else own if own[3] == 1 else color and over(own, color)
        return color, color if is_box else behind[1]

    def _box(self, element: Element, style: Style, parent: Box) -> Box:
        display, position = self.display(element), style.get("position", "static")
        scale, left, top = style.get("zoom", 1), 0, 0
        if display not in _NO_BOX:
            factor, left, top = style.get("transform", (1, 0, 0))
            scale *= factor * style.get("scale", 1)
            if display != "cell":
                left, top = left + style.get("margin-left", 0), top + style.get("margin-top", 0)
        if position not in ("static", "sticky"):
            left += style.get("left", -style.get("right", 0))
            top += style.get("top", -style.get("bottom", 0))
        if position == "fixed" and not style.keys().isdisjoint(("left", "right", "top", "bottom")):
            parent = parent._replace(left=0, top=0)
        return Box(
            parent.scale * scale,
            parent.opacity * style.get("opacity", 1) * style.get("filter", 1),
            _clip(parent.clip, style, display, position),
            parent.left + (left if abs(left) > SMALL_MOVE else 0),
            parent.top + (top if abs(top) > SMALL_MOVE else 0),
        )


def contrast_of(color: Color, ground: Color | None) -> float:
    red, green, blue, opacity = color
    return opacity * (max(abs(red - ground[0]), abs(green - ground[1]), abs(blue - ground[2])) if ground else 255)


def _sets_size(style: Style) -> bool:
    return bool(style.get("font-size", (1, "em"))[1] != "em")


def _font_size(_: Element, style: Style, parent: tuple[float, bool]) -> tuple[float, bool]:
    """In pixels, and whether it follows from the default size."""
    number, unit = style.get("font-size", (1, "em"))
    if unit == "em":
        return min(number * parent[0], 10_000), parent[1]
    return (number, False) if unit == "px" else (number * MEDIUM, True)


def covers(style: Style) -> bool:
    """Whether the element hides what is behind it from all that is within it."""
    color = style.get("background-color")
    is_painted = style.get("display", "inline") not in _NO_BOX and "visibility" not in style
    return isinstance(color, tuple) and color[3] == 1 and is_painted and not _has_no_height(style)


def _clip(clip: int, style: Style, display: str, position: str) -> int:
    if clip <= {"absolute": _CLIPPED_UNLESS_ABSOLUTE, "fixed": _CLIPPED_UNLESS_FIXED}.get(position, _NOT_CLIPPED):
        clip = _NOT_CLIPPED
    if style.get("clip-path") or (style.get("clip") and position in _OUT_OF_FLOW):
        return _CLIPPED
    if display in ("block", "flex", "inline-block", "cell"):
        if style.get("content-visibility") == "hidden":
            return _CLIPPED
        if style.get("overflow-x", "visible") != "visible" or style.get("overflow-y", "visible") != "visible":
            if display == "cell":  # a cell grows to fit its content, but not past its greatest width
                is_flat = _is_flat({"max-width": style.get("max-width", LEGIBLE_SIZE)}, "width", "padding-right")
            else:
                is_flat = _has_no_height(style) or _is_flat(style, "width", "padding-right")
            clip = max(clip, _CLIPPED_UNLESS_ABSOLUTE if is_flat else _NOT_CLIPPED)
    if clip and "transform" in style and display != "inline":
        return _CLIPPED
    return max(clip, _CLIPPED_UNLESS_FIXED) if clip and position != "static" else clip


def _has_no_height(style: Style) -> bool:
    return _is_flat(style, "height", "padding-bottom")


def _is_flat(style: Style, side: str, padding: str) -> bool:
    """Whether the box has no room in one direction. Content that overflows shows in the padding after it."""
    size = min(style.get(side, LEGIBLE_SIZE), style.get(f"max-{side}", LEGIBLE_SIZE))
    return bool(size < LEGIBLE_SIZE and max(size, style.get(f"min-{side}", 0)) + style.get(padding, 0) < LEGIBLE_SIZE)
