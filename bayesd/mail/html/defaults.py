"""The style that an element has before any sheet: a browser's own, and what old attributes such as `bgcolor` say.

The source is the Rendering chapter of the HTML standard.
"""

from functools import lru_cache

from turbohtml import Document, Element, Namespace

from bayesd.mail.html import legibility as concern
from bayesd.mail.html.css import BLOCKS, Block
from bayesd.mail.html.values import attribute_color

NEVER_SHOWN = (
    *("title", "style", "script", "template", "noembed", "noframes", "datalist", "rp", "desc", "metadata", "defs"),
    *("symbol", "select", "iframe", "video", "audio", "meter", "progress"),
)
"""Elements whose content is no part of the text. It does not count as hidden either."""

_BLOCKS = (
    *("div", "p", "br", "li", "center", "h1", "h2", "h3", "h4", "h5", "h6", "ul", "ol", "hr", "body", "html"),
    *("blockquote", "address", "article", "aside", "caption", "dd", "details", "dialog", "dir", "dl", "dt", "fieldset"),
    *("figcaption", "figure", "footer", "form", "header", "hgroup", "legend", "listing", "main", "menu", "nav"),
    *("plaintext", "pre", "rt", "search", "section", "summary", "xmp", "text", "foreignObject"),
)
_CELLS = ("td", "tr", "tbody", "th", "thead", "tfoot")
_CONTROLS = ("button", "textarea", "select", "iframe", "video", "marquee", "svg")
APART_TAGS = dict.fromkeys((*_CELLS, "table", "img", *_BLOCKS, *_CONTROLS))
"""Elements that keep the words before and after them apart, the commonest first. Others do not: V<b>ia</b>gra."""

_STYLES = {
    _BLOCKS: "display: block;",
    _CELLS: "display: table-cell;",
    _CONTROLS: "display: inline-block;",
    ("table",): "display: table;",
    ("button", "textarea"): "font-size: small; color: black; background: #efefef; padding: 0 6px;",
    ("svg",): "background-image: url(drawing);",
    ("mark",): "color: black; background: yellow;",
    ("small", "sub", "sup", "h5", "h6"): "font-size: smaller;",
    ("big", "h3"): "font-size: larger;",
    ("h1",): "font-size: 2em;",
    ("h2",): "font-size: 1.5em;",
}
DEFAULTS = {
    tag: BLOCKS[False]["".join(css for tags, css in _STYLES.items() if tag in tags)] for tags in _STYLES for tag in tags
}
LINK = BLOCKS[False]["color: #00e"]
QUIRKY_TABLE = Block({"font-size": (1, "medium"), "color": "body", "text-indent": 0}, {}, 0)

HINTED = "[bgcolor],[color],[size],[text],[background],[hidden],[popover],[dir=rtl i],bdo,dialog,svg *"
"""A selector for the elements that `hints` may have something to say about."""
_HAS_BACKGROUND = frozenset(("body", "table", "marquee", *_CELLS))
_SVG_ATTRIBUTES = ("display", "visibility", "opacity", "font-size")
_HINTING = ("bgcolor", "background", "color", "text", "size", "dir", "hidden", "popover", "open")
_MAX_HINT = 128

_IRRELEVANT = {
    **dict.fromkeys(APART_TAGS, concern.APART | concern.SPACED),
    **dict.fromkeys(("html", "body", *_CONTROLS), concern.APART | concern.SPACED | concern.JOINED),
    **dict.fromkeys(("img", "br", "hr"), ~concern.REMOVED),
}


def irrelevant_to(tag: str) -> int:
    """The concerns that cannot change how an element with this tag is read."""
    return _IRRELEVANT.get(tag, concern.JOINED)


def hints(element: Element) -> Block:
    if element.namespace is Namespace.SVG:
        return BLOCKS[True]["".join(f"{name}:{element.attr(name, '')};" for name in _SVG_ATTRIBUTES)]
    attr = element.attr
    return _hints(element.tag, *[(name, (attr(name) or "")[:_MAX_HINT]) for name in element.attrs if name in _HINTING])


@lru_cache(maxsize=1024)
def _hints(tag: str, *attributes: tuple[str, str]) -> Block:
    given, css = dict(attributes), ""
    if tag in _HAS_BACKGROUND:
        css += _color("background-color", given.get("bgcolor"))
        css += "background-image:url(x);" if given.get("background") else ""
    if tag in ("font", "body"):
        css += _color("color", given.get("color" if tag == "font" else "text"))
        css += "font-size:medium;" if tag == "font" and given.get("size") else ""  # the smallest is still legible
    if "dir" in given:
        css += "direction:rtl;" if given["dir"].lower() == "rtl" else "direction:ltr;"
    if tag == "bdo":
        css += "unicode-bidi:isolate-override;"
    if "hidden" in given or "popover" in given or (tag == "dialog" and "open" not in given):
        css += "display:none;"
    return BLOCKS[False][css]


def page_rules(document: Document) -> str:
    """What `<body link>` and `<meta name=color-scheme>` say, as rules that any other outranks."""
    body, rules = document.select_one("body"), ""
    if body and (color := _color("color", (body.attr("link") or "")[:_MAX_HINT])):
        rules += f":where(a[href]){{{color}}}"
    if document.select_one("meta[name=color-scheme i][content*=dark i]:not([content*=light i])"):
        rules += ":where(html){color-scheme:dark}"
    return rules


@lru_cache(maxsize=256)
def _color(name: str, text: str | None) -> str:
    try:
        return f"{name}:{attribute_color(text)};" if text else ""
    except ValueError:
        return ""
