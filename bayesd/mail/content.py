"""What one part of a message shows, whatever its format."""

import re

from bayesd.mail.text import as_read

MAX_TEXT = 3000
"""Bytes. Reading stops when there is this much to see."""
MAX_ANCHORS = 40
MAX_IMAGES = 20
MAX_ANCHOR_TEXT = 80
_MAX_ADDRESS = 2000
_MAX_DATA_ADDRESS = 30
_LINK_WINDOW = 16 * 1024
_ADDRESS = re.compile(r"""://[^\s"'<>]++""")
_SCHEME = re.compile(r"(?i)(?:https?|ftp)$")


class Content:
    """A reader adds the text to `pieces` while there is `room`, and then calls `finished`."""

    __slots__ = ("_keeps_lines", "anchors", "disguises", "hidden", "images", "link_count", "pieces", "text")

    def __init__(self, *, keeps_lines: bool) -> None:
        self._keeps_lines = keeps_lines
        self.pieces: list[str] = []
        self.text = b""
        self.anchors: list[tuple[bytes, bytes]] = []
        """The target and the text of the first links. An address that is merely written out has no text."""
        self.link_count = 0
        self.images: list[bytes] = []
        self.hidden = 0
        """How many characters of text a style hides."""
        self.disguises: set[str] = set()
        """Any of `reversed`, `invisible` (characters inside words), `marks` and `lookalike` (letters)."""

    def room(self) -> int:
        """How many more characters to add before asking again, or 0 if the text is full."""
        self.finished()
        return 0 if self.is_full else max(MAX_TEXT * 3 // 2, sum(map(len, self.pieces)))

    @property
    def is_full(self) -> bool:
        return len(self.text) > MAX_TEXT - 8  # the cut falls between characters, and not after a space

    def finished(self) -> "Content":
        if not self.is_full:
            self.text = as_read("".join(self.pieces), MAX_TEXT, self.disguises, keeps_lines=self._keeps_lines)
        return self

    def add_link(self, target: str, text: str = "") -> None:
        self.link_count += 1
        if len(self.anchors) < MAX_ANCHORS:
            self.anchors.append((_address(target), as_read(text[:500], MAX_ANCHOR_TEXT, set()) if text else b""))

    def add_links_in(self, text: str) -> None:
        """The addresses that are written out near the start of a text."""
        for found in _ADDRESS.finditer(text, 0, _LINK_WINDOW):
            scheme = _SCHEME.search(text, max(found.start() - 5, 0), found.start())
            self.add_link((scheme[0] if scheme else "http") + found[0])

    def add_image(self, source: str) -> None:
        if len(self.images) < MAX_IMAGES:
            self.images.append(_address(source))


def read_plain(text: str) -> Content:
    content = Content(keeps_lines=True)
    content.pieces.append(text)
    content.add_links_in(text)
    return content.finished()


def _address(text: str) -> bytes:
    """Browsers ignore the white space around an address, and tabs and line ends within it."""
    address = text[:_MAX_ADDRESS].encode(errors="replace").strip().translate(None, b"\t\r\n")
    return address[:_MAX_DATA_ADDRESS].decode(errors="ignore").encode() if address.startswith(b"data:") else address
