"""The server's side of the spamd protocol, version 1.5, without I/O.

A connection carries one request: a line such as `CHECK SPAMC/1.5`, headers, an empty line and the message, which ends
after Content-length bytes or else with the connection. However the bytes are split, the request is the same.
"""

import re
import zlib
from collections.abc import Callable, Iterator
from enum import IntEnum

import msgspec

from bayesd.mail.mime import BLANK_LINE
from bayesd.mail.raw import BLOCK, Raw, blocks

MAX_HEAD = 8192
VERBS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS", "TELL", "PING", "SKIP")
PONG = b"SPAMD/1.5 0 PONG\r\n"

_REQUEST_LINE = re.compile(rb"(\w{1,20}) SPAMC/(\d)\.(\d{1,2}) *\r?\n")


class Status(IntEnum):
    """The codes are those of sysexits.h."""

    EX_DATAERR = 65
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77


class Refusal(Exception):
    """Its text goes on the status line, so it must never quote the client."""

    def __init__(self, status: Status, problem: str) -> None:
        super().__init__(problem)
        self.status = status
        self.reply = f"SPAMD/1.0 {status.value} {status.name}: {problem}\r\n".encode()


class TooBig(Refusal):
    def __init__(self, limit: int) -> None:
        super().__init__(Status.EX_DATAERR, f"the message is over the limit of {limit} bytes")


class Request(msgspec.Struct):
    verb: str
    version: tuple[int, int]
    headers: dict[str, str]
    """By lower-case name."""

    @property
    def is_compressed(self) -> bool:
        return bool(self.headers.get("compress"))

    def reply(self, fields: str, body_size: int | None = None) -> bytes:
        """A success, up to its body. Exim speaks 1.2 and defers its mail at Content-length, which spamc needs."""
        length = f"Content-length: {body_size}\r\n" if body_size is not None and self.version >= (1, 3) else ""
        return f"SPAMD/1.1 0 EX_OK\r\n{length}{fields}\r\n".encode()


class RequestReader:
    """Both `receive` and `end` raise Refusal. Nothing is to be given after that, or after the request."""

    def __init__(self, message_size: int, write: Callable[[bytes], object]) -> None:
        """The message goes to `write`, as it was sent. Its size is only checked here if the client states it."""
        self._message_size, self._write = message_size, write
        self._head = b""
        self._request: Request | None = None
        self._expected: int | None = None
        self._received = 0

    def receive(self, data: bytes) -> Request | None:
        if self._request is None:
            data = self._read_head(data)
            if self._request is None:
                return None
        if self._expected is not None:
            data = data[: self._expected - self._received]
        self._received += len(data)
        self._write(data)
        return self.end() if self._received == self._expected else None

    def end(self) -> Request:
        """The client will send no more."""
        if self._request is None:
            raise Refusal(Status.EX_PROTOCOL, "the request ended before the empty line after its headers")
        if self._expected not in (None, self._received):
            raise Refusal(Status.EX_PROTOCOL, f"the message ended after {self._received} of {self._expected} bytes")
        return self._request

    def _read_head(self, data: bytes) -> bytes:
        """Returns what follows the head."""
        head = self._head + data
        if head.find(b"\n", 0, MAX_HEAD) >= 0:
            line = _REQUEST_LINE.match(head, 0, MAX_HEAD)
            if not line or (verb := line[1].decode()) not in VERBS:
                raise Refusal(Status.EX_PROTOCOL, f"expected VERB SPAMC/1.5, with one of {' '.join(VERBS)}")
            version = int(line[2]), int(line[3])
            if verb in ("PING", "SKIP"):  # old clients send nothing more
                self._request, self._expected = Request(verb, version, {}), 0
                return b""
            if empty := BLANK_LINE.search(head, line.end() - 1, MAX_HEAD):
                self._start(Request(verb, version, _headers(head[line.end() : empty.start()])))
                return head[empty.end() :]
        if len(head) >= MAX_HEAD:
            raise Refusal(Status.EX_PROTOCOL, f"the request's headers are over the limit of {MAX_HEAD} bytes")
        self._head = head
        return b""

    def _start(self, request: Request) -> None:
        self._request = request
        if (length := request.headers.get("content-length")) is not None:
            if not (length.isascii() and length.isdigit() and len(length) < 20):
                raise Refusal(Status.EX_PROTOCOL, "Content-length must be a number")
            self._expected = int(length)
            if self._expected > self._message_size:
                raise TooBig(self._message_size)
        if request.is_compressed and request.headers["compress"].lower() != "zlib":
            raise Refusal(Status.EX_PROTOCOL, "Compress must be zlib")


def inflated(data: Raw) -> Iterator[bytes]:
    """A compressed message, a block at a time, however far it expands. Raises Refusal."""
    inflater = zlib.decompressobj()
    try:
        for block in blocks(data):
            while not inflater.eof:
                yield (text := inflater.decompress(block, BLOCK))
                block = inflater.unconsumed_tail
                if not (block or text):
                    break
    except zlib.error:
        raise Refusal(Status.EX_DATAERR, "the message is not zlib data") from None
    if not inflater.eof:
        raise Refusal(Status.EX_DATAERR, "the zlib data is cut short")


def _headers(block: bytes) -> dict[str, str]:
    headers = {}
    for line in block.splitlines():
        name, colon, value = line.decode(errors="replace").partition(":")
        if not colon:
            raise Refusal(Status.EX_PROTOCOL, "a header of the request has no colon")
        headers[name.lower()] = value.strip()
    return headers
