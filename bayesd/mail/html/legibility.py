"""What counts as legible, and which declarations could make text otherwise than it seems.

Most elements have no such declaration, and neither has any ancestor that they inherit from. Their text is seen, and
their style need not be worked out. A *concern* names what has to be checked at an element that has one.
"""

from collections.abc import Callable
from typing import Any

LEGIBLE_SIZE = 3
"""Pixels, of a font or of a box that clips."""
LEGIBLE_CONTRAST = 14
"""Out of 255, in the colour channel that differs most."""
FAR = 900
"""Pixels. Text that is moved this far left or up is off the page."""
BEYOND_PAGE = 5000
"""And this far right."""
SMALL_MOVE = 200
"""Pixels. Moves of no more than this are layout, and are not added up."""
_LIGHT = 200

# The concerns are bits. The element may be:
REMOVED = 1 << 0  # not rendered
APART = 1 << 1  # a block
JOINED = 1 << 2  # inline
SPACED = 1 << 3  # padded at its sides
FLEX = 1 << 4  # a container that makes its children blocks
LIFTED = 1 << 5  # out of the flow
INVISIBLE = 1 << 6
SMALL = 1 << 7
LIGHT_TEXT = 1 << 8
DARK_GROUND = 1 << 9
BOXED = 1 << 10  # clipped, faded, shrunk or moved
INDENTED = 1 << 11  # on a line that is moved off the page
TURNED = 1 << 12  # written from right to left by force
HIDING = REMOVED | INVISIBLE | SMALL | LIGHT_TEXT | DARK_GROUND | BOXED | INDENTED

_DISPLAYS = {"none": REMOVED, "flex": APART | FLEX}


def _text_color(color: Any) -> int:
    """Text that is not light can be read on any ground that is not dark."""
    is_safe = isinstance(color, str) or color[3] * (_LIGHT - min(color[:3])) >= LEGIBLE_CONTRAST
    return 0 if is_safe else LIGHT_TEXT


def _ground(color: Any) -> int:
    is_dark = color == "currentcolor" or (
        isinstance(color, tuple) and color[3] and (color[3] < 1 or min(color[:3]) < _LIGHT)
    )
    return DARK_GROUND if is_dark else 0


def _when(test: Callable[[Any], object], concern: int) -> Callable[[Any], int]:
    return lambda value: concern if test(value) else 0


_is_spaced = _when(lambda pixels: pixels >= LEGIBLE_SIZE, SPACED)
_is_moved = _when(lambda pixels: abs(pixels) > SMALL_MOVE, BOXED)
_CONCERNS: dict[str, Callable[[Any], int]] = {
    "display": lambda display: _DISPLAYS.get(display, JOINED if display.startswith(("inline", "contents")) else APART),
    "float": _when(bool, APART),
    "position": _when(lambda position: position in ("absolute", "fixed"), APART | LIFTED),
    "visibility": _when(lambda visibility: visibility != "visible", INVISIBLE),
    "font-size": _when(lambda size: size[0] < {"px": LEGIBLE_SIZE, "em": 1, "medium": 0}[size[1]], SMALL),
    "color": _text_color,
    "background-color": _ground,
    "-webkit-text-fill-color": _when(lambda color: color != "currentcolor", BOXED),
    **dict.fromkeys(("opacity", "filter", "scale", "zoom"), _when(lambda factor: factor < 1, BOXED)),
    **dict.fromkeys(("clip", "clip-path", "transform"), _when(bool, BOXED)),
    "content-visibility": _when(lambda visibility: visibility == "hidden", BOXED),
    **dict.fromkeys(("width", "max-width", "height", "max-height"), _when(lambda size: size < LEGIBLE_SIZE, BOXED)),
    **dict.fromkeys(("left", "right", "top", "bottom", "margin-top"), _is_moved),
    "margin-left": lambda pixels: _is_moved(pixels) | _is_spaced(pixels) | (INDENTED if pixels <= -FAR else 0),
    **dict.fromkeys(("margin-right", "padding-left", "padding-right"), _is_spaced),
    "text-indent": _when(lambda pixels: pixels <= -FAR, INDENTED),
    "unicode-bidi": _when(bool, TURNED),
}


def concerns_of(name: str, value: object) -> int:
    return _CONCERNS[name](value) if value is not None and name in _CONCERNS else 0
