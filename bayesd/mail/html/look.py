"""From what is declared for an element, and its parent's look, to whether a reader sees its text.

Nothing is laid out. Text is hidden if it is not rendered, too small, too faint against what lies behind it, inside a
box that clips it to nothing, or moved far off the page. In doubt, as on a background image, it is seen.
"""

from functools import lru_cache
from typing import Any

import msgspec

from bayesd.mail.html.css import UNKNOWN, Declarations
from bayesd.mail.html.defaults import DEFAULTS
from bayesd.mail.html.values import BLACK, MEDIUM, WHITE, Color, over

LEGIBLE_SIZE = 3
"""Pixels, of a font or of a box that clips."""
LEGIBLE_CONTRAST = 14
"""Out of 255, in the colour channel that differs most."""
_SMALLEST_RELATIVE_SIZE = 6  # browsers show no smaller text unless its size is given in absolute units
_BEFORE_PAGE, _BEYOND_PAGE = -900, 5000

# How a box is clipped to nothing. A positioned box is not clipped by an ancestor that it is not placed within.
_NOT_CLIPPED, _CLIPPED_UNLESS_ABSOLUTE, _CLIPPED_UNLESS_FIXED, _CLIPPED = range(4)


class Look(msgspec.Struct, frozen=True, cache_hash=True):
    """An element's computed style, as far as it matters here. The defaults are those of the page itself."""

    has_quirks: bool
    is_seen: bool = True
    """Whether the text directly in the element is."""
    takes_room: bool = True
    """Whether that text, seen or not, keeps the words around it apart."""
    is_apart: bool = False
    """Whether the element itself does."""
    display: str = "block"
    is_visible: bool = True
    font_size: float = MEDIUM
    is_size_relative: bool = True
    scale: float = 1
    opacity: float = 1
    color: Color | None = BLACK
    """None for any colour that is not known."""
    fill: Color | str = "currentcolor"
    body_color: Color | None = BLACK
    backdrop: Color | None = WHITE
    block_backdrop: Color | None = WHITE
    """What lies behind a block within the element. The background of an inline element does not."""
    has_outline: bool = False
    clip: int = _NOT_CLIPPED
    left: float = 0
    top: float = 0
    indent: float = 0
    line_indent: float = 0
    """The indent of the block whose lines the text is in."""
    is_right_to_left: bool = False
    is_reversed: bool = False


@lru_cache(maxsize=4096)
def look_of(parent: Look, tag: str, *layers: Declarations) -> Look:
    """`layers` are the declarations for the element, the weakest first."""
    style = dict(DEFAULTS.get(tag, ()))
    if tag == "table" and parent.has_quirks:
        style |= {"font-size": (1, "medium"), "color": parent.body_color or UNKNOWN, "text-indent": 0}
    for layer in layers:
        style.update(layer)
    for name in [name for name in style if name[-1] == "!"]:
        style[name[:-1]] = style[name]
    style = {name: value for name, value in style.items() if value is not None}

    is_out_of_flow = style.get("position") in ("absolute", "fixed")
    display = _display(parent, style, is_out_of_flow)
    is_box = display not in ("inline", "contents")
    is_visible = style["visibility"] == "visible" if "visibility" in style else parent.is_visible
    font_size, is_size_relative = _font_size(parent, style)
    scale, left, top = _placement(parent, style, is_box)
    opacity = parent.opacity * style.get("opacity", 1) * style.get("filter", 1)
    color = _color(style.get("color", "currentcolor"), parent.color)
    fill = style.get("-webkit-text-fill-color", parent.fill)
    backdrop = None if is_out_of_flow else parent.block_backdrop if is_box else parent.backdrop
    if is_visible:
        backdrop = _backdrop(style, color, backdrop)
    has_outline = style.get("background-clip") or style.get("text-shadow", parent.has_outline)
    clip = _clip(parent.clip, style, display)
    indent = style.get("text-indent", parent.indent)
    line_indent = indent if is_box else parent.line_indent
    is_right_to_left = style["direction"] == "rtl" if "direction" in style else parent.is_right_to_left

    shown_size = max(font_size, _SMALLEST_RELATIVE_SIZE) if is_size_relative and font_size else font_size
    takes_room = shown_size * scale >= LEGIBLE_SIZE and not clip and _is_on_page(left + line_indent, top)
    contrast = 255 if has_outline else _contrast(_color(fill, color), backdrop)
    return Look(
        parent.has_quirks,
        is_seen=takes_room and is_visible and contrast * opacity >= LEGIBLE_CONTRAST,
        takes_room=takes_room,
        is_apart=not (parent.clip or (is_out_of_flow and not takes_room)) and _is_apart(style, display),
        display=display,
        is_visible=is_visible,
        font_size=font_size,
        is_size_relative=is_size_relative,
        scale=scale,
        opacity=opacity,
        color=color,
        fill=fill,
        body_color=color if tag == "body" else parent.body_color,
        backdrop=backdrop,
        block_backdrop=backdrop if is_box else parent.block_backdrop,
        has_outline=has_outline,
        clip=clip,
        left=left,
        top=top,
        indent=indent,
        line_indent=line_indent,
        is_right_to_left=is_right_to_left,
        is_reversed=is_right_to_left if style.get("unicode-bidi") else parent.is_reversed and not is_box,
    )


def _display(parent: Look, style: dict[str, Any], is_out_of_flow: bool) -> str:
    display: str = style.get("display", "inline")
    display = parent.display if display == "inherit" else display
    if display.startswith("inline") and (is_out_of_flow or style.get("float") or parent.display == "flex"):
        return "block"
    return display


def _is_apart(style: dict[str, Any], display: str) -> bool:
    if display in ("block", "flex", "table"):
        return True
    edges = ("margin-left", "margin-right", "padding-left", "padding-right", *(["width"] * (display != "inline")))
    return display != "contents" and any(style.get(edge, 0) >= LEGIBLE_SIZE for edge in edges)


def _font_size(parent: Look, style: dict[str, Any]) -> tuple[float, bool]:
    number, unit = style.get("font-size", (1, "em"))
    if unit == "em":
        return min(number * parent.font_size, 10_000), parent.is_size_relative
    return (number, False) if unit == "px" else (number * MEDIUM, True)


def _placement(parent: Look, style: dict[str, Any], is_box: bool) -> tuple[float, float, float]:
    """The scale, and how far the element has been moved right and down. Small moves are not counted."""
    scale, left, top = style.get("zoom", 1), style.get("margin-left", 0), style.get("margin-top", 0) * is_box
    position = style.get("position", "static")
    if position not in ("static", "sticky"):
        left += style.get("left", -style.get("right", 0))
        top += style.get("top", -style.get("bottom", 0))
    if is_box:
        factor, across, down = style.get("transform", (1, 0, 0))
        scale, left, top = scale * factor * style.get("scale", 1), left + across, top + down
    left, top = (move if abs(move) > 200 else 0 for move in (left, top))
    is_fixed = position == "fixed"
    return (
        parent.scale * scale,
        left + (0 if is_fixed and ("left" in style or "right" in style) else parent.left),
        top + (0 if is_fixed and ("top" in style or "bottom" in style) else parent.top),
    )


def _is_on_page(left: float, top: float) -> bool:
    return _BEFORE_PAGE < left < _BEYOND_PAGE and top > _BEFORE_PAGE


def _clip(clip: int, style: dict[str, Any], display: str) -> int:
    position = style.get("position", "static")
    if clip <= {"absolute": _CLIPPED_UNLESS_ABSOLUTE, "fixed": _CLIPPED_UNLESS_FIXED}.get(position, _NOT_CLIPPED):
        clip = _NOT_CLIPPED
    if style.get("clip-path") or (style.get("clip") and position in ("absolute", "fixed")):
        return _CLIPPED
    if display in ("block", "flex", "inline-block"):
        if style.get("content-visibility") == "hidden":
            return _CLIPPED
        clips = style.get("overflow-x", "visible") != "visible" or style.get("overflow-y", "visible") != "visible"
        if clips and (_is_flat(style, "height", "padding-bottom") or _is_flat(style, "width", "padding-right")):
            clip = max(clip, _CLIPPED_UNLESS_ABSOLUTE)
    if clip and "transform" in style and display != "inline":
        return _CLIPPED
    return max(clip, _CLIPPED_UNLESS_FIXED) if clip and position != "static" else clip


def _is_flat(style: dict[str, Any], side: str, padding: str) -> bool:
    """Whether the box has no room in one direction. Content that overflows shows in the padding after it."""
    size = min(style.get(side, LEGIBLE_SIZE), style.get(f"max-{side}", LEGIBLE_SIZE))
    return bool(max(size, style.get(f"min-{side}", 0)) + style.get(padding, 0) < LEGIBLE_SIZE)


def _color(value: Any, current: Color | None) -> Color | None:
    return current if value == "currentcolor" else None if value == UNKNOWN else value


def _backdrop(style: dict[str, Any], color: Color | None, behind: Color | None) -> Color | None:
    if style.get("background-image"):
        return None
    if "background-color" not in style or (
        _is_flat(style, "height", "padding-bottom") and style.get("display") == "block"
    ):
        return behind
    own = _color(style["background-color"], color)
    if own is None or own[3] == 1:
        return own
    return behind and over(own, behind)


def _contrast(color: Color | None, backdrop: Color | None) -> float:
    if color is None:
        return 255
    if backdrop is None:
        return 255 * color[3]
    return color[3] * max(abs(color[0] - backdrop[0]), abs(color[1] - backdrop[1]), abs(color[2] - backdrop[2]))
