"""aiosmtpd's session, fitted to a proxy. This is the only module that knows its private names.

aiosmtpd keeps its commands that hold no mail: HELO, NOOP, RSET, HELP and EXPN. Its set-up and its loop are
replaced, because they inspect the class for every connection, start a timer and log for every command, write each
reply on its own, answer a fault with 500, and cancel a delivery when the client half-closes.
"""

import asyncio
import logging
import re
import ssl
from collections.abc import Callable
from typing import Any, ClassVar, cast

from aiosmtpd.smtp import SMTP, Session

from bayesd import metrics
from bayesd.protocols.listener import Acceptor, Connection, Reason
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.commands import Command
from bayesd.protocols.smtp.replies import Reply

log = logging.getLogger(__name__)

MAX_LINE = 4096
"""Twice what Postfix takes, and four times what RFC 5321 with all of our extensions allows."""
_MOST_UNREAD = 64 * 1024
_MOST_ERRORS = 20
_HANDSHAKE_SECONDS = 60
_CONTROL = re.compile(rb"[\x00-\x08\x0a-\x1f\x7f]")


class Dialogue(Connection, SMTP):  # type: ignore[misc]  # their `transport` may be None, and ours is not
    """Runs `smtp_VERB` for each command. Replies gather until the client has to be waited for (RFC 2920, 3.2)."""

    session: Session
    _commands: ClassVar[dict[str, Callable[..., Any]]]

    def __init_subclass__(cls) -> None:
        verbs = [name.removeprefix("smtp_") for name in dir(cls) if name.startswith("smtp_")]
        cls._commands = {verb: getattr(cls, f"smtp_{verb}") for verb in verbs if verb != "AUTH"}

    def __init__(self, acceptor: Acceptor, tls_context: ssl.SSLContext | None) -> None:
        Connection.__init__(self, acceptor)
        self.loop = acceptor.loop
        self.hostname = acceptor.hostname
        self.tls_context = tls_context
        self.session = Session(self.loop)
        self.round: list[Command] = []
        """Commands whose replies are put off, because a RCPT or DATA that has already arrived may join them."""
        self.is_parting = False
        """Whether the next command but QUIT gets 421. Postfix probes with RSET, and so connects anew without delay."""
        self._handle_hooks = {}
        self._auth_required = False
        self._input = b""
        self._position = 0
        self._output: list[Reply] = []
        self._sink: Callable[[bytes], bytes | None] | None = None
        self._waiter: asyncio.Future[None] | None = None
        self._client_is_done = self._client_is_behind = self._is_lost = self._overlong = False
        self._errors = 0
        self._task: asyncio.Task[None] | None = None

    def greeting(self) -> Reply:
        raise NotImplementedError

    def reset(self) -> None:
        """Give up the transaction, if there is one."""

    async def settle(self) -> None:
        """Answer the commands of the round."""

    def reply(self, reply: Reply) -> None:
        self._output.append(reply)

    async def push(self, status: str | bytes) -> None:
        await self.settle()
        self.reply(status if isinstance(status, bytes) else status.encode() + b"\r\n")

    def close_with(self, reply: Reply) -> None:
        self.reply(reply)
        self._flush()
        self.close()

    async def read_into(self, sink: Callable[[bytes], bytes | None]) -> None:
        """Give the client's bytes to `sink` as they come, until it returns those that it has no use for."""
        self._sink = sink
        unread, self._input, self._position = self._input[self._position :], b"", 0
        if unread:
            self.data_received(unread)
        while self._sink is not None:
            await self._more_input()

    async def start_tls(self, context: ssl.SSLContext) -> None:
        """RFC 3207, 4.2: all that the client said in the clear is forgotten, pipelined commands too."""
        self.reply(replies.START_TLS)
        self._flush()
        self._input, self._position, self.tls_context, self.session = b"", 0, None, Session(self.loop)
        seconds = min(_HANDSHAKE_SECONDS, self.limits.idle_seconds)
        try:
            secure = await self.loop.start_tls(
                self.transport, self, context, server_side=True, ssl_handshake_timeout=seconds
            )
        except OSError as error:
            log.warning("a client's TLS handshake failed: %r", error)
            self._is_lost = True  # the loop closes the socket, but does not tell us
            raise EOFError from None
        self.transport = cast(asyncio.Transport, secure)

    def farewell(self, reason: Reason) -> bytes:
        return replies.FAREWELLS[reason]

    def opened(self) -> None:
        self.reply(self.greeting())
        self._task = self.loop.create_task(self._converse())

    def data_received(self, data: bytes) -> None:
        if self._sink:
            rest = self._sink(data)
            if rest is None:
                if self._waiter:
                    self.wait_for_client()
                return
            self._sink, data = None, rest
        self._input, self._position = self._input[self._position :] + data, 0
        if len(self._input) > _MOST_UNREAD:
            self.transport.pause_reading()
        self._wake()

    def eof_received(self) -> bool:
        """A client that has said all still gets its replies, but TLS has no half-close."""
        self._client_is_done = True
        self._wake()
        return self.transport.can_write_eof()

    def connection_lost(self, exc: Exception | None) -> None:
        """A message on its way out keeps its memory and holds up a stop, so its task reports the loss instead."""
        self._client_is_done = self._is_lost = True
        self._wake()
        if not self._task:
            Connection.connection_lost(self, exc)

    def pause_writing(self) -> None:
        self._client_is_behind = True
        self.transport.pause_reading()

    def resume_writing(self) -> None:
        self._client_is_behind = False
        self._wake()

    @property
    def _smtp_methods(self) -> dict[str, Any]:  # type: ignore[override]
        return self._commands

    def _set_rset_state(self) -> None:
        self.reset()

    async def _converse(self) -> None:
        try:
            while not self.transport.is_closing():
                end = self._input.find(b"\n", self._position)
                if end >= 0:
                    line, self._position = self._input[self._position : end], end + 1
                    await self._obey(line)
                    continue
                if len(self._input) - self._position > MAX_LINE:
                    self._input, self._position, self._overlong = b"", 0, True
                await (self.settle() if self.round else self._more_input())
        except EOFError:
            self.close()
        except Exception:
            log.exception("a session failed")
            self.close_with(replies.CLOSING_ON_FAULT)
        finally:
            self._task = None
            self.reset()
            if self._is_lost:
                Connection.connection_lost(self, None)

    async def _obey(self, line: bytes) -> None:
        if self._overlong or len(line) > MAX_LINE:
            self._overlong = False
            metrics.REFUSALS.labels("command").inc()
            return await self._complain(replies.LINE_TOO_LONG)
        line = line.removesuffix(b"\r")
        if _CONTROL.search(line):
            return await self._complain(replies.CONTROL_CHARACTER)
        verb, _, argument = line.decode("utf-8", "surrogateescape").partition(" ")
        verb = verb.upper()
        if verb not in self._commands:
            return await self._complain(replies.UNKNOWN_COMMAND)
        if self.is_parting and verb != "QUIT":
            return self.close_with(self.farewell("stopping"))
        if self.round and verb not in ("RCPT", "DATA"):
            await self.settle()
        await self._commands[verb](self, argument.strip(" \t"))
        return None

    async def _complain(self, reply: Reply) -> None:
        await self.push(reply)
        self._errors += 1
        if self._errors >= _MOST_ERRORS:
            self.close_with(replies.TOO_MANY_ERRORS)

    def _more_input(self) -> asyncio.Future[None]:
        if self._output:
            self._flush()
            self.wait_for_client()  # only an answered command buys time, not each byte of an endless one
        if self._client_is_done or self.transport.is_closing():
            raise EOFError
        if not self._client_is_behind:
            self.transport.resume_reading()
        self._waiter = self.loop.create_future()
        return self._waiter

    def _flush(self) -> None:
        if not self.transport.is_closing():
            self.transport.write(b"".join(self._output))
        self._output.clear()

    def _wake(self) -> None:
        if self._waiter:
            waiter, self._waiter = self._waiter, None
            if not waiter.done():
                waiter.set_result(None)
