"""A bound on the elements that the parser copies.

A formatting element that is left open, such as `<b>`, is opened again in each later paragraph, with all its attributes.
So a small page can stand for a huge tree.
"""

from turbohtml import Document

_FORMATTING = ("a", "b", "big", "code", "em", "font", "i", "nobr", "s", "small", "strike", "strong", "tt", "u")
_ELEMENT_SIZE = 200
"""Reading an element takes about as long as reading so many characters of attributes."""
_ALLOWANCE = 4_000_000
_HARMLESS = 300_000_000
"""Characters that could be copied, up to which a page is not looked at. Nearly all mail is far below it."""
_COPIES_A_TAG = 50_000  # what the elements that one tag can open again cost, in characters, without their attributes


def limit_copies(document: Document, size: int, tags: int) -> None:
    """Past an allowance, formatting elements lose their attributes. `size` and `tags` are those of the source."""
    if tags * (size + _COPIES_A_TAG) <= _HARMLESS:
        return
    left = _ALLOWANCE
    for element in document.iter_elements(_FORMATTING):
        attributes = element.attrs
        if left <= 0:
            attributes.clear()
        elif attributes:
            left -= _ELEMENT_SIZE + sum(len(name) + len(element.attr(name) or "") for name in attributes)
