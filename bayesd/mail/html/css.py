"""Reading a block of CSS declarations, for the properties that decide whether text is seen.

A declaration that a browser would ignore is left out, so that an earlier one holds. One whose value is not worked out
here, such as `calc()` or `var()`, counts as leaving the text in sight.
"""

import re
from collections.abc import Callable
from functools import partial, reduce
from operator import or_
from typing import Any

import msgspec

from bayesd.mail.html import values
from bayesd.mail.html.legibility import concerns_of
from bayesd.mail.html.memo import Memo
from bayesd.mail.html.values import BLACK, MEDIUM, TRANSPARENT, arguments, fraction, length, quantity

UNKNOWN = "unknown"
"""The value of a colour or image that may be anything."""


class Block(msgspec.Struct, eq=False, gc=False):
    """The value of each property. None undoes an earlier value."""

    normal: dict[str, Any]
    important: dict[str, Any]
    concerns: int


STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
URL = r"""url\((?!\s*+["'])[^)]*+\)?"""
_COMMENT = re.compile(rf"(?s)({STRING}|(?i:{URL}))|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?")
_DECLARATION = re.compile(rf"""(?s)(?:[^;"'(\\]++|\\.?|{STRING}|\((?:[^()]++|\([^()]*+\))*+\)?)++""")
_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})\s?|(.))")
_IMPORTANT = re.compile(r"!\s*+important\s*+$")
_WORD = re.compile(r"(?:[^\s(,]++|\((?:[^()]++|\([^()]*+\))*+\)?)++")
_COMPUTED = re.compile(r"(?:var|calc|min|max|clamp|env|attr|color|-mix|lab|lch|hwb|light-dark)\(")
_IMAGE = re.compile(r"""url\((?!\s*+["']*+\s*+\))|gradient\(|image-set\(""")
_FUNCTION = re.compile(r"\b([a-z3]++)\(([^()]*+)\)")
_QUIRKY_NUMBER = re.compile(rf"(?<![^\s(,]){values.NUMBER}(?![^\s),])")
_QUIRKY_COLOR = re.compile(r"[0-9a-f]{3}|[0-9a-f]{6}")
_MAX_VALUE = 300

_SIDES = ("top", "right", "bottom", "left")
_DISPLAYS = {
    **dict.fromkeys(("block", "list-item", "flow-root", "table-caption", "-webkit-box"), "block"),
    **dict.fromkeys(("flex", "grid", "-webkit-flex"), "flex"),
    **dict.fromkeys(("inline-block", "inline-flex", "inline-grid", "-webkit-inline-box"), "inline-block"),
    **dict.fromkeys(("table", "inline-table"), "table"),
    **dict.fromkeys(("table-row", "table-cell", "table-row-group", "table-header-group", "table-footer-group"), "cell"),
    **dict.fromkeys(("none", "table-column", "table-column-group"), "none"),
    "inline": "inline",
    "ruby": "inline",
    "contents": "contents",
}
_FONT_SIZES = {
    "xx-small": 9,
    "x-small": 10,
    "small": 13,
    "medium": 16,
    "large": 18,
    "x-large": 24,
    "xx-large": 32,
    "xxx-large": 48,
}
_FONT_SCALES = {"em": 1, "%": 0.01, "ex": 0.5, "ch": 0.5}
_FONT = re.compile(
    r"(?:(?:normal|italic|oblique|small-caps|bold|bolder|lighter|[1-9]00|[a-z-]*(?:condensed|expanded))\s++)*+"
    r"([^\s/]++)(?:\s*+/\s*+\S++)?+\s++\S"
)
_SYSTEM_FONTS = ("caption", "icon", "menu", "message-box", "small-caption", "status-bar")
_BACKGROUND_WORD = re.compile(
    r"none|(?:no-)?repeat(?:-[xy])?|scroll|fixed|left|right|top|bottom|center|cover|contain|auto|\w+-box|[-\d./].*"
)


def without_comments(css: str) -> str:
    return _COMMENT.sub(lambda found: found[1] or " ", css) if "/*" in css else css


def _one_of(*keywords: str) -> Callable[[str], str]:
    return dict(zip(keywords, keywords, strict=True)).__getitem__


def _display(text: str) -> str:
    outer, _, inner = text.partition(" ")
    if inner in ("flow", "flow-root", "flex", "grid", "table") and outer in ("block", "inline"):
        return "inline-block" if outer == "inline" and inner != "flow" else outer
    return _DISPLAYS[text]


def _font_size(text: str) -> tuple[float, str]:
    """A number of pixels, of times the parent's size (`em`), or of times the default size (`medium`)."""
    if text in _FONT_SIZES:
        return _FONT_SIZES[text] / MEDIUM, "medium"
    if text in ("smaller", "larger"):
        return 1.2 if text == "larger" else 1 / 1.2, "em"
    number, unit = quantity(text)
    if number < 0:
        raise ValueError(text)
    return (number * _FONT_SCALES[unit], "em") if unit in _FONT_SCALES else (length(text), "px")


def _offset(text: str) -> float | None:
    return None if text == "auto" else length(text)


def _width(text: str) -> float | None:
    if text in ("auto", "none", "min-content", "max-content", "fit-content"):
        return None
    if (pixels := length(text)) < 0:
        raise ValueError(text)
    return pixels


def _height(text: str) -> float | None:
    return None if text.endswith("%") else _width(text)  # a share of a height that is not set has no effect


def _color(text: str) -> object:
    return text if text == "currentcolor" else values.color(text)


def _clips_all(text: str) -> bool:
    """For `clip`."""
    if text == "auto":
        return False
    if not text.startswith("rect("):
        raise ValueError(text)
    top, right, bottom, left = map(_offset, arguments(text[5:].removesuffix(")")))
    return any(end is not None and end - (start or 0) <= 1 for start, end in ((top, bottom), (left, right)))


def _path_clips_all(text: str) -> bool:
    """For `clip-path`."""
    shape, _, rest = text.partition("(")
    sizes = arguments(rest.partition(")")[0].partition("round")[0])
    if shape == "inset":
        top, right, bottom, left = (fraction(size) if size.endswith("%") else 0 for size in _four(sizes))
        return top + bottom >= 1 or left + right >= 1
    if shape == "polygon":
        return len(set(zip(sizes[::2], sizes[1::2], strict=True))) < 3
    return shape in ("circle", "ellipse") and bool(sizes) and sizes[0] != "at" and not length(sizes[0])


def _transform(text: str) -> tuple[float, float, float] | None:
    """By how much it scales in the direction that shrinks most, and how far it moves in each."""
    scale, across, down = 1.0, 0.0, 0.0
    for name, inside in _FUNCTION.findall(text):
        numbers = arguments(inside)
        if name.startswith("scale") and name != "scalez":
            scale *= _scale(" ".join(numbers))
        elif name.startswith("translate") and name != "translatez":
            right, lower, *_ = [0.0] * (name == "translatey") + [*map(_shift, numbers), 0.0]
            across, down = across + right, down + lower
        elif name == "matrix":
            a, b, c, d, *_ = map(fraction, numbers)
            scale *= abs(a * d - b * c) ** 0.5
    return None if text == "none" else (scale, across, down)


def _shift(text: str) -> float:
    return 0 if text.endswith("%") else length(text)  # a share of the element's own size


def _scale(text: str) -> float:
    return 1 if text == "none" else min(abs(fraction(number)) for number in text.split()[:2])


def _opacity(text: str) -> float:
    return values.within_one(fraction(text))


def _filter_opacity(text: str) -> float:
    return min((_opacity(inside) for name, inside in _FUNCTION.findall(text) if name == "opacity"), default=1)


def _is_set(text: str) -> bool:
    return text != "none"


_READERS: dict[str, Callable[[str], Any]] = {
    "display": _display,
    "visibility": _one_of("visible", "hidden", "collapse"),
    "content-visibility": _one_of("visible", "hidden", "auto"),
    "opacity": _opacity,
    "filter": _filter_opacity,
    "font-size": _font_size,
    **dict.fromkeys(("color", "-webkit-text-fill-color", "background-color"), _color),
    "background-image": lambda text: bool(_IMAGE.search(text)),
    "background-clip": lambda text: text == "text",
    "text-shadow": _is_set,
    "animation": _is_set,
    "color-scheme": lambda text: "dark" in text and "light" not in text,
    "position": _one_of("static", "relative", "absolute", "fixed", "sticky"),
    "float": {"none": False, "left": True, "right": True}.__getitem__,
    **dict.fromkeys(("overflow-x", "overflow-y"), _one_of("visible", "hidden", "clip", "scroll", "auto")),
    **dict.fromkeys(("width", "min-width", "max-width", *(f"padding-{side}" for side in _SIDES)), _width),
    **dict.fromkeys(("height", "min-height", "max-height"), _height),
    **dict.fromkeys((*_SIDES, *(f"margin-{side}" for side in _SIDES)), _offset),
    "text-indent": length,
    "clip": _clips_all,
    "clip-path": _path_clips_all,
    "transform": _transform,
    "scale": _scale,
    "zoom": lambda text: fraction(text) or 1,
    "direction": _one_of("ltr", "rtl"),
    "unicode-bidi": lambda text: text.endswith("override"),
}
_ALIASES = {f"-webkit-{name}": name for name in ("transform", "clip-path", "background-clip", "opacity", "filter")}
_ALIASES |= dict.fromkeys(("animation-name", "-webkit-animation", "-webkit-animation-name"), "animation")
_LONGHANDS = {
    **{name: (name,) for name in _READERS},
    **{name: tuple(f"{name}-{side}" for side in _SIDES) for name in ("margin", "padding")},
    "overflow": ("overflow-x", "overflow-y"),
    "font": ("font-size",),
    "background": ("background-color", "background-image", "background-clip"),
    "all": tuple(_READERS),
}
_INITIAL = {  # of the properties that are inherited; the others start as not set
    "visibility": "visible",
    "font-size": (1, "medium"),
    "color": BLACK,
    "-webkit-text-fill-color": "currentcolor",
    "text-shadow": False,
    "text-indent": 0,
    "direction": "ltr",
}
_IN_SIGHT = _INITIAL | dict.fromkeys(("color", "-webkit-text-fill-color", "background-color"), UNKNOWN)
_QUIRKY_LENGTHS = {
    *(name for name, reader in _READERS.items() if reader in (_width, _height, _offset)),
    *("margin", "padding", "font-size", "text-indent", "clip"),
}


def _four(sizes: list[str]) -> list[str]:
    """Top, right, bottom and left, from the one to four values of a shorthand."""
    top, right, bottom, left = sizes + {1: sizes * 3, 2: sizes, 3: sizes[1:2]}.get(len(sizes), [])
    return [top, right, bottom, left]


def _background(text: str) -> list[object]:
    has_image, color = bool(_IMAGE.search(text)), TRANSPARENT
    words = _WORD.findall(text)
    for word in words:
        if not has_image and word != "text" and not word.startswith("url(") and not _BACKGROUND_WORD.fullmatch(word):
            color = _color(word)  # type: ignore[assignment]
    return [color, has_image, "text" in words]


def _values(name: str, text: str) -> list[Any]:
    """The value of each property that this one stands for."""
    longhands = _LONGHANDS[name]
    if text in ("inherit", "unset", "revert"):
        return ["block" if (name, text) == ("display", "inherit") else None] * len(longhands)
    if text == "initial":
        return list(map(_INITIAL.get, longhands))
    if "(" in text and _COMPUTED.search(text):
        return list(map(_IN_SIGHT.get, longhands))
    if name in _READERS:
        return [_READERS[name](text)]
    if name == "background":
        return _background(text)
    if name == "font":
        font = _FONT.match(text)
        return [_font_size(font[1] if font else "small" if text in _SYSTEM_FONTS else "")]
    words = text.split()
    words = words * (2 // len(words)) if name == "overflow" else _four(words)
    return [_READERS[longhand](word) for longhand, word in zip(longhands, words, strict=True)]


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(min(int(escape[1], 16), 0xD7FF))


def _with_quirks(name: str, text: str) -> str:
    """A page without a modern doctype may leave out `px` and `#`."""
    if name in _QUIRKY_LENGTHS:
        return _QUIRKY_NUMBER.sub(r"\g<0>px", text)
    return f"#{text}" if name in ("color", "background-color") and _QUIRKY_COLOR.fullmatch(text) else text


def _read_declaration(declaration: str, has_quirks: bool) -> Block | None:
    if "\\" in declaration:
        declaration = _ESCAPE.sub(_unescaped, declaration)
    name, _, text = declaration.lower().partition(":")
    name = name.strip()
    name = _ALIASES.get(name, name)
    if name not in _LONGHANDS:
        return None
    text, is_important = _IMPORTANT.subn("", text) if "!" in text else (text, 0)
    text = text.strip()[:_MAX_VALUE]
    if not text:
        return None
    try:
        found = _values(name, _with_quirks(name, text) if has_quirks else text)
    except (ValueError, KeyError):
        return None
    style = dict(zip(_LONGHANDS[name], found, strict=True))
    concerns = reduce(or_, map(concerns_of, style, found))
    return Block({}, style, concerns) if is_important else Block(style, {}, concerns)


def _read_block(text: str, declarations: Memo[Block | None]) -> Block:
    normal: dict[str, Any] = {}
    important: dict[str, Any] = {}
    concerns = 0
    for declaration in filter(None, map(declarations.__getitem__, _DECLARATION.findall(without_comments(text)))):
        normal |= declaration.normal
        important |= declaration.important
        concerns |= declaration.concerns
    return Block(normal, important, concerns)


def _blocks(has_quirks: bool) -> Memo[Block]:
    declarations = Memo(partial(_read_declaration, has_quirks=has_quirks), 2_000_000)
    return Memo(partial(_read_block, declarations=declarations), 2_000_000)


BLOCKS = {has_quirks: _blocks(has_quirks) for has_quirks in (False, True)}
"""`BLOCKS[has_quirks][text]` reads a style attribute or the body of a rule."""
