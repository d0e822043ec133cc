"""CSS lengths and colours, in lower case. Each function raises ValueError for what a browser would ignore."""

import colorsys
import re
from functools import lru_cache

import webcolors

Color = tuple[float, float, float, float]
"""Red, green and blue to 255, and opacity to 1."""
BLACK: Color = (0, 0, 0, 1)
WHITE: Color = (255, 255, 255, 1)
TRANSPARENT: Color = (0, 0, 0, 0)

WINDOW_WIDTH, WINDOW_HEIGHT = 1280, 720
"""The window that the reader is taken to have, in pixels."""
MEDIUM = 16.0
"""The default size of text, in pixels."""

NUMBER = r"[-+]?(?:\d++(?:\.\d++)?|\.\d++)(?:e[-+]?\d++)?"
_QUANTITY = re.compile(rf"({NUMBER})([a-z]*+|%)")
_PIXELS = {
    "px": 1,
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 37.8,
    "mm": 3.78,
    "q": 0.945,
    "em": MEDIUM,
    "rem": MEDIUM,
    "ex": MEDIUM / 2,
    "ch": MEDIUM / 2,
    **dict.fromkeys(("%", "vw", "vmax"), WINDOW_WIDTH / 100),
    **dict.fromkeys(("vh", "vmin"), WINDOW_HEIGHT / 100),
}
_HEX = re.compile(r"#([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_COLOR_FUNCTION = re.compile(r"(rgb|hsl)a?\(([^()]*+)\)")
_ARGUMENT = re.compile(r"[^\s,/]+")


def quantity(text: str) -> tuple[float, str]:
    """The number and its unit."""
    if not (found := _QUANTITY.fullmatch(text)):
        raise ValueError(text)
    return max(-1e9, min(float(found[1]), 1e9)), found[2]


def fraction(text: str) -> float:
    """A number or a percentage."""
    number, unit = quantity(text)
    if unit not in ("", "%"):
        raise ValueError(text)
    return number / 100 if unit else number


@lru_cache(maxsize=1024)
def length(text: str) -> float:
    """In pixels. Relative units are taken as relative to the window and to text of the default size."""
    number, unit = quantity(text)
    if unit not in _PIXELS and (unit or number):
        raise ValueError(text)
    return number * _PIXELS.get(unit, 0)


def arguments(text: str) -> list[str]:
    return _ARGUMENT.findall(text)


@lru_cache(maxsize=1024)
def color(text: str) -> Color:
    if found := _HEX.fullmatch(text):
        digits = found[1] if len(found[1]) > 4 else "".join(digit * 2 for digit in found[1])
        red, green, blue, opacity = bytes.fromhex(digits.ljust(8, "f"))
        return red, green, blue, opacity / 255
    if found := _COLOR_FUNCTION.fullmatch(text):
        return _mixed(found[1], arguments(found[2]))
    if text == "transparent":
        return TRANSPARENT
    red, green, blue = webcolors.name_to_rgb(text)
    return red, green, blue, 1


def attribute_color(text: str) -> str:
    """An HTML attribute's colour as CSS writes it. Nearly any text names some colour there."""
    return str(webcolors.rgb_to_hex(webcolors.html5_parse_legacy_color(text)))


def over(top: Color, bottom: Color) -> Color:
    """What shows when one colour is painted on an opaque one."""
    red, green, blue, share = top
    rest = 1 - share
    return red * share + bottom[0] * rest, green * share + bottom[1] * rest, blue * share + bottom[2] * rest, 1


def _mixed(model: str, parts: list[str]) -> Color:
    first, second, third, opacity = parts if len(parts) == 4 else [*parts, "1"]
    if model == "rgb":
        shares = [fraction(part) / (1 if part.endswith("%") else 255) for part in (first, second, third)]
    else:
        saturation, lightness = (within_one(quantity(part)[0] / 100) for part in (second, third))
        shares = list(colorsys.hls_to_rgb(quantity(first)[0] / 360 % 1, lightness, saturation))
    red, green, blue = (255 * within_one(share) for share in shares)
    return red, green, blue, within_one(fraction(opacity))


def within_one(number: float) -> float:
    return max(0.0, min(number, 1.0))
