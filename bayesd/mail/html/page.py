"""What a reader sees of an HTML document: its text, links and images.

turbohtml builds the tree as the HTML standard says, in linear time even for unclosed or deeply nested tags. A visit to
every element from Python would cost several times as much as that, so only the few that a style may hide are looked
at, and the library gathers the text.
"""

from contextlib import suppress

import turbohtml
from turbohtml import Element, NodeFilter, NodeIterator

from bayesd.mail.content import Content
from bayesd.mail.html.cascade import Cascade
from bayesd.mail.html.copies import limit_copies
from bayesd.mail.html.defaults import APART_TAGS, NEVER_SHOWN
from bayesd.mail.html.screen import Screen
from bayesd.mail.html.sheet import TooCostlyError
from bayesd.mail.text import PARAGRAPH

MAX_STYLE_PIECES = 20_000
"""For all the pages of a message together. Ordinary mail has up to about a thousand."""
_TARGETS = {"a": "href", "area": "href", "form": "action"}
_OF_INTEREST = (*_TARGETS, "img", "details", *NEVER_SHOWN)
_INLINE = f"a,span,font,b,strong,:not({','.join(APART_TAGS)})"  # the commonest are named, to be matched sooner


def read_page(source: str, *, runs_scripts: bool = False, most_pieces: int = MAX_STYLE_PIECES) -> Content:
    """Scripts run in an attachment, which is opened in a browser. Then the addresses in them count as links."""
    document, content = turbohtml.parse(source, positions=False), Content()
    tags = source.count("<") + 3  # the parser adds html, head and body
    limit_copies(document, len(source), tags)
    scripts = document.select("script,meta[http-equiv],[onload]") if runs_scripts else []
    code = " ".join([f"{each.attr('content')} {each.attr('onload')} {each.text}" for each in scripts])
    content.style_pieces = most_pieces  # unless they can be read
    with suppress(TooCostlyError):  # then no style counts: to apply only some might miss the one that shows the text
        cascade = Cascade(document, len(source), tags, most_pieces)
        content.hidden = Screen(cascade).apply()
        content.style_pieces = cascade.pieces
    if body := document.select_one("body"):
        _take_links(body, content)
        for comment in NodeIterator(body, NodeFilter.SHOW_COMMENT | NodeFilter.SHOW_PROCESSING_INSTRUCTION):
            comment.extract()
        body.strip_tags(_INLINE)
        body.normalize()
        content.set_text(PARAGRAPH.join(body.stripped_strings), keeps_lines=False)
    content.add_links_in(code)
    return content


def _take_links(body: Element, content: Content) -> None:
    """Notes the links and images, and removes the elements whose content is never shown."""
    removed: set[Element] = set()
    for element in list(body.iter_elements(_OF_INTEREST)):  # the iterator ends if its next element is removed
        if element in removed:
            continue
        tag = element.tag
        if tag == "img":
            content.add_image(element.attr("src") or "")
        elif tag in _TARGETS:
            target = element.attr(_TARGETS[tag]) or element.attr("xlink:href")
            if target and (tag != "a" or element.select_one("*") or element.text.strip()):
                content.add_link(target)
        elif tag != "details" or element.attr("open") is None:
            children = element.children if tag == "details" else ()
            kept = [child for child in children if isinstance(child, Element) and child.tag == "summary"][:1]
            for summary in kept:
                summary.extract()
            removed.update(element.iter_elements(_OF_INTEREST))
            element.clear()
            element.extend(kept)
