"""The style that an element has before any sheet: a browser's own, and what old attributes such as `bgcolor` say.

The source is the Rendering chapter of the HTML standard.
"""

from contextlib import suppress
from functools import lru_cache

from turbohtml import Element

from bayesd.mail.html.css import BLOCKS, Declarations
from bayesd.mail.html.values import attribute_color

NEVER_SHOWN = {
    *("head", "title", "style", "script", "meta", "link", "base", "template", "noembed", "noframes", "datalist"),
    *("param", "rp", "desc", "metadata", "defs"),
}
"""Elements that hold no prose. Their text does not count as hidden."""
REPLACED = {"img", "br", "hr", "input", "select", "iframe", "video", "audio", "embed", "meter", "progress"}
"""Elements that take room, and show none of their children."""

_STYLES = {
    "html body div p center blockquote address article aside details dialog dir dl dd dt fieldset figcaption figure "
    "footer form header hgroup hr legend li listing main menu nav ol plaintext pre search section summary ul xmp "
    "caption br rt h1 h2 h3 h4 h5 h6 text foreignObject": "display: block;",
    "table thead tbody tfoot tr td th": "display: table;",
    "button textarea": "display: inline-block; font-size: small; color: black; background: #efefef; padding: 0 6px;",
    "marquee svg": "display: inline-block;",
    "svg": "background-image: url(drawing);",
    "mark": "color: black; background: yellow;",
    "small sub sup": "font-size: smaller;",
    "big": "font-size: larger;",
    "h1": "font-size: 2em;",
    "h2": "font-size: 1.5em;",
    "h3": "font-size: 1.17em;",
    "h5": "font-size: .83em;",
    "h6": "font-size: .67em;",
    "bdo": "unicode-bidi: isolate-override;",
    "dialog symbol": "display: none;",
}
_CSS = {tag: "".join(css for tags, css in _STYLES.items() if tag in tags.split()) for tag in " ".join(_STYLES).split()}
DEFAULTS = {tag: BLOCKS[False][css] for tag, css in _CSS.items()}

HINTED = "[hidden],[popover],[dir],[bgcolor],[background],font,body,dialog,svg *"
"""A selector for the elements that `hints` may have something to say about."""
_HAS_BACKGROUND = frozenset(["body", "table", "thead", "tbody", "tfoot", "tr", "td", "th", "marquee"])
_SVG_ATTRIBUTES = ("display", "visibility", "opacity", "font-size")
_MAX_COLOR = 128


def hints(element: Element, tag: str) -> Declarations:
    attr = element.attr
    css = "display:block;" if tag == "dialog" and attr("open") is not None else ""
    if tag in _HAS_BACKGROUND:
        css += _color("background-color", (attr("bgcolor") or "")[:_MAX_COLOR])
        css += "background-image:url(x);" if attr("background") else ""
    if tag in ("font", "body"):
        css += _color("color", (attr("color" if tag == "font" else "text") or "")[:_MAX_COLOR])
        css += "font-size:medium;" if tag == "font" and attr("size") else ""  # the smallest is still legible
    if direction := attr("dir"):
        css += "direction:rtl;" if direction.lower() == "rtl" else "direction:ltr;"
    if element.namespace.name == "SVG":
        return BLOCKS[True]["".join(f"{name}:{attr(name, '')};" for name in _SVG_ATTRIBUTES)]
    if attr("hidden") is not None or attr("popover") is not None:
        css += "display:none;"
    return BLOCKS[False][css]


def link_style(body: Element) -> Declarations:
    return BLOCKS[False][_color("color", (body.attr("link") or "")[:_MAX_COLOR]) or "color:#00e"]


@lru_cache(maxsize=1024)
def _color(name: str, text: str) -> str:
    with suppress(ValueError):
        return f"{name}:{attribute_color(text)};"
    return ""
