"""The declarations for one element, merged, and what follows from them alone."""

from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from bayesd.mail.html.css import UNKNOWN, Block
from bayesd.mail.html.defaults import DEFAULTS
from bayesd.mail.html.legibility import LEGIBLE_SIZE, SMALL_MOVE

_OUT_OF_FLOW = ("absolute", "fixed")
_ANIMATED = ("opacity", "visibility", "transform", "scale")
_SIDES = ("margin-left", "margin-right", "padding-left", "padding-right")

# How a box is clipped to nothing. A positioned box is not clipped by an ancestor that it is not placed within.
_NOT_CLIPPED, _CLIPPED_UNLESS_ABSOLUTE, _CLIPPED_UNLESS_FIXED, _CLIPPED = range(4)


class Box(NamedTuple):
    """What an element and its ancestors together do to all that is inside it."""

    scale: float = 1
    opacity: float = 1
    clip: int = _NOT_CLIPPED
    left: float = 0
    top: float = 0


class Style(msgspec.Struct, gc=False):
    values: dict[str, Any]
    """Of each property that is set. `ground` is set if the element has a say in what lies behind its text."""
    display: str
    is_inline: bool
    """Whether it lies within a line."""
    has_box: bool
    """Whether it can be sized, clipped and transformed."""
    is_lifted: bool
    """Whether it is out of the flow."""
    is_spaced: bool
    """Whether it has room at its sides."""
    covers: bool
    """Whether it hides what is behind it from all that is within it."""

    def box(self, parent: Box) -> Box:
        values = self.values
        position, scale, left, top = values.get("position", "static"), values.get("zoom", 1), 0, 0
        if self.has_box:
            factor, left, top = values.get("transform", (1, 0, 0))
            scale *= factor * values.get("scale", 1)
            if self.display != "cell":
                left, top = left + values.get("margin-left", 0), top + values.get("margin-top", 0)
        if position not in ("static", "sticky"):
            left += values.get("left", -values.get("right", 0))
            top += values.get("top", -values.get("bottom", 0))
        if position == "fixed" and not values.keys().isdisjoint(("left", "right", "top", "bottom")):
            parent = parent._replace(left=0, top=0)
        return Box(
            parent.scale * scale,
            parent.opacity * values.get("opacity", 1) * values.get("filter", 1),
            self._clip(parent.clip, position),
            parent.left + (left if abs(left) > SMALL_MOVE else 0),
            parent.top + (top if abs(top) > SMALL_MOVE else 0),
        )

    def _clip(self, clip: int, position: str) -> int:
        values = self.values
        if clip <= {"absolute": _CLIPPED_UNLESS_ABSOLUTE, "fixed": _CLIPPED_UNLESS_FIXED}.get(position, _NOT_CLIPPED):
            clip = _NOT_CLIPPED
        if values.get("clip-path") or (values.get("clip") and self.is_lifted):
            return _CLIPPED
        if self.has_box and self.display != "table":
            if values.get("content-visibility") == "hidden":
                return _CLIPPED
            if values.get("overflow-x", "visible") != "visible" or values.get("overflow-y", "visible") != "visible":
                clip = max(clip, _CLIPPED_UNLESS_ABSOLUTE if self._has_no_room() else _NOT_CLIPPED)
        if clip and "transform" in values and self.has_box:
            return _CLIPPED
        return max(clip, _CLIPPED_UNLESS_FIXED) if clip and position != "static" else clip

    def _has_no_room(self) -> bool:
        if self.display == "cell":  # a cell grows to fit its content, but not past its greatest width
            return bool(self.values.get("max-width", LEGIBLE_SIZE) < LEGIBLE_SIZE)
        return _is_flat(self.values, "height", "padding-bottom") or _is_flat(self.values, "width", "padding-right")


@lru_cache(maxsize=4096)
def style_of(tag: str, *blocks: Block | None) -> Style:
    """The blocks come weakest first."""
    layers = list(filter(None, (DEFAULTS.get(tag), *blocks)))
    values: dict[str, Any] = {}
    for layer in layers:
        values |= layer.normal
    for layer in layers:
        values |= layer.important
    if None in values.values():
        values = {name: value for name, value in values.items() if value is not None}
    if values.get("animation"):  # it may fade or slide in
        values = {name: value for name, value in values.items() if name not in _ANIMATED}
    if values.get("color-scheme"):  # a dark page, in the browser's own colours
        values = {"color": UNKNOWN, "background-color": UNKNOWN} | values
    if values.get("color") == "currentcolor":
        del values["color"]

    display, is_lifted = values.get("display", "inline"), values.get("position") in _OUT_OF_FLOW
    if (is_lifted or values.get("float")) and display in ("inline", "inline-block", "cell"):
        display = "block"
    has_box, is_inline = display not in ("inline", "contents"), display in ("inline", "contents", "inline-block")
    ground = values.get("background-color")
    is_flat = display == "block" and ground and _is_flat(values, "height", "padding-bottom")
    if ground and (is_flat or values.get("visibility", "visible") != "visible"):
        ground = values["background-color"] = None
    if ground or is_lifted or values.get("background-image"):
        values["ground"] = True
    is_spaced = is_inline and any(values.get(side, 0) >= LEGIBLE_SIZE for side in _SIDES)
    covers = has_box and isinstance(ground, tuple) and ground[3] == 1
    return Style(values, display, is_inline, has_box, is_lifted, is_spaced, covers)


def _is_flat(values: dict[str, Any], side: str, padding: str) -> bool:
    """Whether the box has no room in one direction. Content that overflows shows in the padding after it."""
    size = min(values.get(side, LEGIBLE_SIZE), values.get(f"max-{side}", LEGIBLE_SIZE))
    return bool(size < LEGIBLE_SIZE and max(size, values.get(f"min-{side}", 0)) + values.get(padding, 0) < LEGIBLE_SIZE)
