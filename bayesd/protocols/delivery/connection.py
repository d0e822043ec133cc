"""One connection to the next hop.

Anything but a well-formed reply to a command that we sent breaks the connection for good: once out of step, no later
250 could be trusted to be about the right message.
"""

import asyncio
import math
import re
from collections.abc import Callable, Iterable
from time import monotonic
from typing import cast

from bayesd.protocols.smtp.replies import Reply

_CONTINUED = rb"(?:[2-5]\d\d-[^\r\n]*+\r\n)*+"
_REPLY = re.compile(_CONTINUED + rb"[2-5]\d\d(?: [^\r\n]*+)?\r\n")
_UNFINISHED_REPLY = re.compile(_CONTINUED + rb"[^\n]*")
_MAX_REPLY = 64 * 1024
_FINAL_REPLY_FACTOR = 10
"""The reply to the final dot may take this many timeouts: by default ten minutes, as in RFC 5321, 4.5.3.2.6.

The next hop has the message by then, so to give up early would make a duplicate with every retry.
"""


class HopConnection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, timeout: float, on_lost: Callable[["HopConnection"], None]) -> None:
        self.extensions: dict[bytes, list[bytes]] = {}
        self.fault: str | None = None
        self.timed_out = self.in_data = False
        self.deadline = math.inf
        self._timeout = self._patience = timeout
        self._on_lost = on_lost
        self._loop = asyncio.get_running_loop()
        self._input = b""
        self._replies: list[Reply] = []
        self._due = 1  # the greeting
        self._waiter: asyncio.Future[None] | None = None
        self._is_full = False

    async def exchange(self, lines: list[bytes]) -> list[Reply]:
        """Send commands and return their replies, which stop short if the connection breaks."""
        if len(lines) > 1 and b"PIPELINING" not in self.extensions:
            return [reply for line in lines for reply in await self.exchange([line])]
        if self._write(lines):
            self._due = len(lines)
        return await self.replies()

    async def send_data(self, writes: Iterable[list[bytes]], reply_count: int) -> list[Reply]:
        """No reply is due before the end is written, so an early 250 is never taken for acceptance."""
        for number, write in enumerate(writes):
            if number:
                await asyncio.sleep(0)  # other clients' turn
            while self._is_full and not self.fault:
                await self._wait(self._timeout)
            if not self._write(write):
                return []
        self._due, self.in_data = reply_count, False
        return await self.replies(_FINAL_REPLY_FACTOR)

    async def replies(self, timeouts: int = 1) -> list[Reply]:
        while self._due and not self.fault:
            await self._wait(timeouts * self._timeout)
        replies, self._replies = self._replies, []
        return replies

    def fail(self, fault: str) -> None:
        if not self.fault:
            self.fault = fault
            self.transport.abort()
        self._wake()

    def expire(self) -> None:
        if self._waiter:
            self.timed_out = True
            self.fail(f"was silent for {self._patience:g} s")
        else:
            self.quit()

    def quit(self) -> None:
        """Within DATA, only hanging up tells the next hop to drop what it has."""
        if self.in_data:
            self.fail("was left")
        elif self._write([b"QUIT\r\n"]):
            self.fault, self.deadline = "was left", math.inf
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self.fail("hung up")
        self._on_lost(self)

    def eof_received(self) -> None:
        self.fail("hung up")

    def data_received(self, data: bytes) -> None:
        data, position = self._input + data, 0
        while self._due and (found := _REPLY.match(data, position, position + _MAX_REPLY)):
            reply, position = found[0], found.end()
            if reply.startswith(b"421"):
                return self.fail(f"is closing: {reply[:200]!r}")
            self._replies.append(reply)
            self._due -= 1
        self._input = rest = data[position:]
        if rest and not (self._due and len(rest) < _MAX_REPLY and _UNFINISHED_REPLY.fullmatch(rest)):
            self.fail(f"spoke out of turn: {rest[:200]!r}")
        elif position:
            self._wake()
        return None

    def pause_writing(self) -> None:
        self._is_full = True

    def resume_writing(self) -> None:
        self._is_full = False
        self._wake()

    def _write(self, pieces: Iterable[bytes]) -> bool:
        if self.transport.is_closing():
            self.fail("hung up")
            return False
        self.transport.writelines(pieces)
        return True

    def _wait(self, seconds: float) -> asyncio.Future[None]:
        """Each whole reply, and each write that the next hop reads, gives it more time."""
        self._patience, self.deadline = seconds, monotonic() + seconds
        self._waiter = self._loop.create_future()
        return self._waiter

    def _wake(self) -> None:
        if self._waiter:
            waiter, self._waiter, self.deadline = self._waiter, None, math.inf
            if not waiter.done():
                waiter.set_result(None)
