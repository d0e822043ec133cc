"""A message's form on the wire (RFC 5321, 4.5.2), read and written in blocks rather than lines.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF, and a dot after it is stuffed on the way out, so that
no next hop, however lenient, can find an end where we found none.
"""

import re
from collections.abc import Iterable, Iterator
from io import BytesIO

import numpy as np

from bayesd.mail.stamp import Piece

_BLOCK = 64 * 1024  # what is made from a block of this size stays in the cache, and the allocator reuses its memory
_WRITE = 256 * 1024
_END = b"\r\n.\r\n"
_PARTIAL_ENDS = (b"\r\n.\r", b"\r\n.", b"\r\n", b"\r")
_CR, _LF, _DOT = b"\r\n."
_CRS, _LFS = (np.array(byte, np.uint8) for byte in (_CR, _LF))  # numpy would convert an int each time
# For so short a text, a pattern searches two or three times as fast as the methods of `bytes`.
_ANY_END, _STUFFING, _LEADING_DOT = (re.compile(re.escape(text)) for text in (_END, b"\r\n.", b"\n."))


class DataReader:
    """Reads one message, however it is cut into chunks."""

    def __init__(self) -> None:
        self.size = 0
        self.may_have_dots = False
        """False if no line of the message starts with a dot."""
        self._message: BytesIO | None = BytesIO()
        self._held = b"\r\n"  # the DATA command's own line end, so that the first line is like any other
        self._skip = len(self._held)

    def feed(self, chunk: bytes) -> bytes | None:
        """Once the message has ended, return what follows it."""
        for start in range(0, len(chunk), _BLOCK):
            rest = self._read_block(self._held + memoryview(chunk)[start : start + _BLOCK])
            if rest is not None:
                return rest + chunk[start + _BLOCK :]
        return None

    def discard(self) -> None:
        """Keep nothing, but go on looking for the end."""
        self._message = None

    def message(self) -> bytes:
        return self._message.getvalue() if self._message else b""

    def _read_block(self, data: bytes) -> bytes | None:
        end = len(data) - len(_END) if data.endswith(_END) else -1
        cut = end + 2 if end >= 0 else _decided_length(data)
        block: Piece = memoryview(data)[:cut]
        if _DOT in data and (first_dot := _STUFFING.search(block)):  # base64 has no dot, and `in` is quick
            if found := _ANY_END.search(data, first_dot.start()):
                end = found.start()
                cut = end + 2
            block, self.may_have_dots = _STUFFING.sub(b"\r\n", data[:cut]), True
        if block and not _is_paired(block):
            block, self.may_have_dots = _with_crlf(bytes(block)), True
        if block:
            self.size += len(block) - self._skip
            if self._message:
                self._message.write(block[self._skip :])
            self._skip = 0
        self._held = data[cut:]
        return data[end + len(_END) :] if end >= 0 else None


def _decided_length(data: bytes) -> int:
    """All but a tail that may turn out to be the start of the end."""
    return len(data) - next((len(tail) for tail in _PARTIAL_ENDS if data.endswith(tail)), 0)


def _is_paired(block: Piece) -> bool:
    """Whether CR and LF only come as a pair. Searches of `bytes` take five times as long."""
    if block[0] == _LF or block[-1] == _CR:
        return False
    codes = np.frombuffer(block, np.uint8)
    return bool((codes[:-1] == _CRS).tobytes() == (codes[1:] == _LFS).tobytes())


def _with_crlf(text: bytes) -> bytes:
    # The x keeps an unfinished last line apart from a finished one.
    return b"\r\n".join((text + b"x").splitlines())[:-1]


def wire_writes(pieces: Iterable[Piece], may_have_dots: bool) -> Iterator[list[Piece]]:
    """What follows DATA, a system call's worth at a time. Each piece must begin a line, and lines end in CRLF."""
    write: list[Piece] = []
    for piece in pieces:
        for start in range(0, len(piece), _WRITE):
            block = piece[start : start + _WRITE]
            if block[0] == _DOT and (start == 0 or piece[start - 1] == _LF):
                write.append(b".")
            write.append(_stuffed(bytes(block)) if may_have_dots else block)
            if len(block) == _WRITE:
                yield write
                write = []
    yield [*write, b".\r\n"]


def _stuffed(block: bytes) -> bytes:
    return _LEADING_DOT.sub(b"\n..", block) if _DOT in block else block
