"""What one part of a message shows, whatever its format."""

import re

from bayesd.mail.text import as_read

MAX_TEXT = 3000
"""Bytes."""
MAX_TARGETS = 16
MAX_IMAGES = 4
_MAX_ADDRESS = 2000
_MAX_DATA_ADDRESS = 30
_LINK_WINDOW = 16 * 1024
_ADDRESS = re.compile(r"""://[^\s"'<>]++""")
_SCHEME = re.compile(r"(?i)(?:https?|ftp)$")


class Content:
    __slots__ = ("disguises", "hidden", "images", "link_count", "style_pieces", "targets", "text")

    def __init__(self) -> None:
        self.text = b""
        self.targets: list[bytes] = []
        """The first distinct addresses that its links lead to."""
        self.link_count = 0
        self.images: list[bytes] = []
        self.hidden = 0
        """How many characters of text a style hides."""
        self.style_pieces = 0
        """What its styles used of the message's allowance."""
        self.disguises: set[str] = set()
        """Any of `reversed`, `invisible` (characters inside words), `marks` and `lookalike` (letters)."""

    @property
    def is_full(self) -> bool:
        return len(self.text) > MAX_TEXT - 8  # the cut falls between characters, and not after a space

    def set_text(self, text: str, *, keeps_lines: bool) -> None:
        self.text = as_read(text, MAX_TEXT, self.disguises, keeps_lines=keeps_lines)

    def add_link(self, target: str) -> None:
        self.link_count += 1
        if len(self.targets) < MAX_TARGETS and (address := _address(target)) not in self.targets:
            self.targets.append(address)

    def add_links_in(self, text: str) -> None:
        """The addresses that are written out near the start of a text."""
        for found in _ADDRESS.finditer(text, 0, _LINK_WINDOW):
            scheme = _SCHEME.search(text, max(found.start() - 5, 0), found.start())
            self.add_link((scheme[0] if scheme else "http") + found[0])

    def add_image(self, source: str) -> None:
        if source and len(self.images) < MAX_IMAGES:
            self.images.append(_address(source))


def read_plain(text: str) -> Content:
    content = Content()
    content.set_text(text, keeps_lines=True)
    content.add_links_in(text)
    return content


def _address(text: str) -> bytes:
    """Browsers ignore the white space around an address, and tabs and line ends within it."""
    address = text[:_MAX_ADDRESS].encode(errors="replace").strip().translate(None, b"\t\r\n")
    return address[:_MAX_DATA_ADDRESS].decode(errors="ignore").encode() if address.startswith(b"data:") else address
