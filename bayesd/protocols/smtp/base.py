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
from bayesd.protocols.listener import UNCOUNTED, Acceptor, Connection, Reason
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.data import DataReader
from bayesd.protocols.smtp.replies import Reply

log = logging.getLogger(__name__)

MAX_LINE = 4096
"""Twice what Postfix takes, and four times what RFC 5321 with all of our extensions allows."""
_MOST_ERRORS = 20
_REPLIES_A_TURN = 100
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
        self.loop, self.hostname, self.tls_context = acceptor.loop, acceptor.hostname, tls_context
        self.session, self._handle_hooks, self._auth_required = Session(self.loop), {}, False
        self.output: list[Reply] = []
        self._input = bytearray()
        self._input_has_ended = False
        self._data: DataReader | None = None  # where input goes instead, between DATA and the final dot
        self._verb = ""  # of the command that is being obeyed; empty for an unknown one, which could be any text
        self._errors = 0

    def greeting(self) -> Reply:
        raise NotImplementedError

    def reset(self) -> None:
        """Give up the transaction, if there is one."""

    async def answer_pending(self) -> None:
        """Answer the commands whose replies were put off."""

    async def may_obey(self, verb: str) -> bool:
        """Called before each known command."""
        return True

    def reply(self, reply: Reply, command: str | None = None) -> None:
        """Answer the present command, or the one that is named."""
        self.output.append(reply)
        if not replies.is_positive(reply):
            log.warning(
                "client=%s command=%.400r result=%.300r", self.client, command or self._verb, replies.text(reply)
            )

    async def push(self, status: str | bytes) -> None:
        """Reply after all earlier commands are answered. aiosmtpd's replies come here, as text."""
        await self.answer_pending()
        self.reply(status if isinstance(status, bytes) else replies.from_aiosmtpd(status, self._verb))

    def close_with(self, reply: Reply) -> None:
        self.reply(reply)
        self._flush()
        self.close()

    async def read_message(self) -> None:
        """Write what follows DATA to the buffer."""
        self._data, unread, self._input = DataReader(self.buffer.write), bytes(self._input), bytearray()
        if unread:
            self.received(unread)
        while self._data:
            await self._more_input()

    async def start_tls(self, context: ssl.SSLContext) -> None:
        """RFC 3207, 4.2: all that the client said in the clear is forgotten, pipelined commands too."""
        self.reply(replies.START_TLS)
        self._flush()
        self._input, self.tls_context, self.session = bytearray(), None, Session(self.loop)
        self.resume("unread")
        seconds = min(_HANDSHAKE_SECONDS, self.limits.idle_seconds)
        try:
            secure = await self.loop.start_tls(
                self.transport, self, context, server_side=True, ssl_handshake_timeout=seconds
            )
        except OSError as error:
            log.warning("client=%s failed the TLS handshake: %r", self.client, error)
            self.connection_lost(None)  # the loop closes the socket, but does not tell us
            raise EOFError from None
        self.transport = cast(asyncio.Transport, secure)

    def farewell(self, reason: Reason) -> bytes:
        return replies.FAREWELLS[reason]

    def opened(self) -> None:
        self.reply(self.greeting())
        self.start_task(self._converse())

    def received(self, data: bytes) -> None:
        if self._data:
            rest = self._data.feed(data)
            if rest is None:
                self.wait_for_client()
                return
            self._data, data = None, rest
        self._input += data
        if len(self._input) > UNCOUNTED:
            self.pause("unread")
        self.wake()

    def held(self) -> int:
        return len(self._input)

    def eof_received(self) -> bool:
        """A client that has said all still gets its replies, but TLS has no half-close."""
        self.closed()
        self.wake()
        return self.transport.can_write_eof()

    def closed(self) -> None:
        self._input_has_ended = True

    @property
    def _smtp_methods(self) -> dict[str, Any]:  # type: ignore[override]
        return self._commands

    def _set_rset_state(self) -> None:
        self.reset()

    async def _converse(self) -> None:
        try:
            while not self.transport.is_closing():
                if len(self.output) >= _REPLIES_A_TURN:
                    self._flush()
                    await self.drain()
                elif (end := self._input.find(b"\n")) >= 0:
                    line = self._input[:end]
                    del self._input[: end + 1]
                    await self._obey(line)
                else:
                    await self.answer_pending()
                    if b"\n" not in self._input:
                        del self._input[MAX_LINE + 1 :]  # enough is left to show that the line is too long
                        await self._more_input()
        except EOFError:
            self.close()
        except Exception:
            log.exception("a session failed")
            self.close_with(replies.CLOSING_ON_FAULT)
        finally:
            self.reset()

    async def _obey(self, line: bytearray) -> None:
        line = line.removesuffix(b"\r") if len(line) <= MAX_LINE else line
        verb, _, argument = line.decode("utf-8", "surrogateescape").partition(" ")
        verb = verb.upper()
        self._verb = verb if verb in self._commands else ""
        if len(line) > MAX_LINE:
            metrics.REFUSALS.labels("command").inc()
            await self._complain(replies.LINE_TOO_LONG)
        elif _CONTROL.search(line):
            await self._complain(replies.CONTROL_CHARACTER)
        elif not self._verb:
            await self._complain(replies.UNKNOWN_COMMAND)
        elif await self.may_obey(verb):
            await self._commands[verb](self, argument.strip(" \t"))

    async def _complain(self, reply: Reply) -> None:
        await self.push(reply)
        self._errors += 1
        if self._errors >= _MOST_ERRORS:
            self.close_with(replies.TOO_MANY_ERRORS)

    def _more_input(self) -> asyncio.Future[None]:
        if self.output:
            self._flush()
        self.count_held()
        if self._input_has_ended or self.transport.is_closing():
            raise EOFError
        self.resume("unread")
        return self.wait()

    def _flush(self) -> None:
        self.write(b"".join(self.output))
        self.output.clear()
        self.wait_for_client()  # only an answered command buys time, not each byte of an endless one
