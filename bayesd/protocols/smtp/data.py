"""A message's form on the wire (RFC 5321, 4.5.2), read and written in blocks rather than lines.

Only CRLF.CRLF ends a message. A bare CR or LF becomes CRLF, and a dot after it is stuffed on the way out, so that
no next hop, however lenient, can find an end where we found none.
"""

from collections.abc import Callable, Iterable, Iterator

from bayesd.mail.strings import find, replace, translate

_END = b"\r\n.\r\n"
_PARTIAL_ENDS = (b"\r\n.\r", b"\r\n.", b"\r\n", b"\r")
_CR, _LF = b"\r\n"
_ONLY_CR, _ONLY_LF = (bytes(byte == wanted for byte in range(256)) for wanted in (_CR, _LF))


class DataReader:
    """Reads one message, however it is cut into chunks, and passes its bytes to `write`."""

    def __init__(self, write: Callable[[bytes], object]) -> None:
        self._write = write
        self._undecided = b"\r\n"  # the DATA command's own line end, so that the first line is like any other
        self._skip = len(self._undecided)

    def feed(self, chunk: bytes) -> bytes | None:
        """Once the message has ended, return what follows it."""
        data = self._undecided + chunk
        end = find(data, _END)
        cut = end + 2 if end >= 0 else _decided_length(data)
        if block := replace(data[:cut], b"\r\n.", b"\r\n"):
            self._write((block if _is_paired(block) else _with_crlf(block))[self._skip :])
            self._skip = 0
        if end >= 0:
            return data[end + len(_END) :]
        self._undecided = data[cut:]
        return None


def _decided_length(data: bytes) -> int:
    """All but a tail that may turn out to be the start of the end."""
    return len(data) - next((len(tail) for tail in _PARTIAL_ENDS if data.endswith(tail)), 0)


def _is_paired(block: bytes) -> bool:
    """Whether CR and LF only come as a pair."""
    if block[0] == _LF or block[-1] == _CR:
        return False
    return translate(block, _ONLY_CR).startswith(memoryview(translate(block, _ONLY_LF))[1:])


def _with_crlf(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


def wire_writes(blocks: Iterable[bytes]) -> Iterator[list[bytes]]:
    """What follows DATA, a write for each block. The last write holds the final dot too. Lines must end in CRLF."""
    write: list[bytes] = []
    at_line_start = True
    for block in blocks:
        if write:
            yield write
        write = [b"." if at_line_start and block.startswith(b".") else b"", replace(block, b"\n.", b"\n..")]
        at_line_start = block.endswith(b"\n") if block else at_line_start
    yield [*write, b".\r\n"]
