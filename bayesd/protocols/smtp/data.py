"""A message's form on the wire (RFC 5321, 4.5.2), read and written in blocks rather than lines.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF, and a dot after it is stuffed on the way out, so that
no next hop, however lenient, can find an end where we found none.
"""

from collections.abc import Iterable, Iterator
from io import BytesIO

from bayesd.mail.stamp import Piece
from bayesd.mail.strings import contains, find, replace, translate

_BLOCK = 64 * 1024  # what is made from a block of this size stays in the cache, and the allocator reuses its memory
_WRITE = 256 * 1024
_END = b"\r\n.\r\n"
_PARTIAL_ENDS = (b"\r\n.\r", b"\r\n.", b"\r\n", b"\r")
_CR, _LF, _DOT = b"\r\n."
_ONLY_CR, _ONLY_LF = (bytes(byte == wanted for byte in range(256)) for wanted in (_CR, _LF))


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
        end = find(data, _END)
        cut = end + 2 if end >= 0 else _decided_length(data)
        block = data[:cut]
        if contains(block, b"\r\n."):
            block, self.may_have_dots = replace(block, b"\r\n.", b"\r\n"), True
        if block and not _is_paired(block):
            block, self.may_have_dots = _with_crlf(block), True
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


def _is_paired(block: bytes) -> bool:
    """Whether CR and LF only come as a pair."""
    if block[0] == _LF or block[-1] == _CR:
        return False
    return translate(block, _ONLY_CR).startswith(memoryview(translate(block, _ONLY_LF))[1:])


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
            write.append(replace(bytes(block), b"\n.", b"\n..") if may_have_dots else block)
            if len(block) == _WRITE:
                yield write
                write = []
    yield [*write, b".\r\n"]
