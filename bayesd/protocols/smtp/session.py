"""The mail transaction of SMTP (RFC 5321) and LMTP (RFC 2033), with its limits.

MAIL, RCPT and DATA commands that arrive together form a round, which is judged in one call so that it can cross
to the next hop in one write. A client gets the same replies however its commands fall into rounds.
"""

import logging
import ssl
from collections.abc import Sequence
from functools import cache

from aiosmtpd.smtp import syntax

from bayesd import metrics
from bayesd.errors import TemporaryError
from bayesd.protocols.listener import Acceptor
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.base import Dialogue
from bayesd.protocols.smtp.commands import DATA, XFORWARD_NAMES, Command, parse_command, parse_xforward
from bayesd.protocols.smtp.data import DataReader
from bayesd.protocols.smtp.replies import Reply, is_positive, is_temporary

log = logging.getLogger(__name__)


class MailSession(Dialogue):
    """A listener's session overrides `judge`, `take` and perhaps `reset`."""

    def __init__(self, acceptor: Acceptor, lmtp: bool = False, tls_context: ssl.SSLContext | None = None) -> None:
        super().__init__(acceptor, tls_context)
        self.lmtp = lmtp
        self.sender: Command | None = None
        self.recipients: list[Command] = []
        self.xforward: dict[bytes, bytes] = {}
        self._deferred = self._data_is_due = False
        self._refusal: Reply | None = None

    async def judge(self, commands: list[Command]) -> list[Reply]:
        """A reply for each command of a round. Those that follow a refused MAIL are not used."""
        raise NotImplementedError

    async def take(self, sender: Command, message: bytes, may_have_dots: bool) -> Sequence[Reply]:
        """One reply in SMTP, and one for each recipient in LMTP."""
        raise NotImplementedError

    def greeting(self) -> Reply:
        return f"220 {self.hostname} {'LMTP' if self.lmtp else 'ESMTP'} bayesd\r\n".encode()

    def reset(self) -> None:
        self.sender, self.recipients, self.xforward = None, [], {}
        self._deferred = self._data_is_due = False
        self.end()

    @syntax("HELO hostname")
    async def smtp_HELO(self, hostname: str) -> None:
        if self._speaks(lmtp=False):
            await super().smtp_HELO(hostname)

    @syntax("EHLO hostname")
    async def smtp_EHLO(self, hostname: str) -> None:
        if self._speaks(lmtp=False):
            self.reply(self._hello(hostname))

    @syntax("LHLO hostname", when="lmtp")
    async def smtp_LHLO(self, hostname: str) -> None:
        if self._speaks(lmtp=True):
            self.reply(self._hello(hostname))

    @syntax("STARTTLS", when="tls_context")
    async def smtp_STARTTLS(self, arg: str) -> None:
        if not self.tls_context:
            self.reply(replies.NO_TLS)
        elif arg:
            self.reply(replies.BAD_SYNTAX)
        else:
            self.reset()
            await self.start_tls(self.tls_context)

    @syntax("XFORWARD name=value ...")
    async def smtp_XFORWARD(self, arg: str) -> None:
        if self.sender:
            self.reply(replies.IN_TRANSACTION)
        elif attributes := parse_xforward(arg):
            self.xforward.update(attributes)
            self.reply(replies.OK)
        else:
            self.reply(replies.BAD_SYNTAX)

    @syntax("MAIL FROM:<address>", extended=" [parameters]")
    async def smtp_MAIL(self, arg: str | None) -> None:
        if await self.check_helo_needed("LHLO" if self.lmtp else "EHLO"):
            return
        command = parse_command("MAIL", arg or "")
        if self.sender:
            self.reply(replies.IN_TRANSACTION)
        elif not command:
            self.reply(replies.BAD_SYNTAX)
        elif command.declared_size > self.limits.message_size:
            self.reset()
            self.reply(self._refuse_size())
        else:
            self.begin()
            self._deferred = False
            self.round.append(command)

    @syntax("RCPT TO:<address>", extended=" [parameters]")
    async def smtp_RCPT(self, arg: str | None) -> None:
        command = parse_command("RCPT", arg or "")
        if len(self.recipients) + len(self.round) >= self.limits.recipients:
            await self.settle()
        if not command:
            await self.push(replies.BAD_SYNTAX)
        elif not (self.sender or self.round):
            self.reply(self._out_of_order())
        elif len(self.recipients) >= self.limits.recipients:
            metrics.REFUSALS.labels("recipients").inc()
            self.reply(replies.TOO_MANY_RECIPIENTS)
        else:
            self.round.append(command)

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        if arg:
            await self.push(replies.BAD_SYNTAX)
        elif self.recipients or self.round:
            self.round.append(DATA)
            await self.settle()
            if self._data_is_due and self.sender:
                await self._receive(self.sender)
        else:
            self.reply(self._out_of_order())

    @syntax("VRFY address")
    async def smtp_VRFY(self, arg: str) -> None:
        self.reply(replies.CANNOT_VERIFY)

    @syntax("QUIT")
    async def smtp_QUIT(self, arg: str) -> None:
        self.close_with(replies.BYE)

    async def settle(self) -> None:
        if not self.round:
            return
        commands, self.round = self.round, []
        self.hold()
        for command, reply in zip(commands, await self.judge(commands), strict=True):
            self.reply(self._apply(command, reply))

    def _apply(self, command: Command, reply: Reply) -> Reply:
        if command.verb != "MAIL" and not (self.recipients if command is DATA else self.sender):
            return self._out_of_order()
        if not is_positive(reply):
            if command.verb == "MAIL":
                self.reset()
            self._deferred |= is_temporary(reply)
        elif command.verb == "MAIL":
            self.sender = command
        elif command.verb == "RCPT":
            self.recipients.append(command)
        else:
            self._data_is_due = True
        return reply

    def _out_of_order(self) -> Reply:
        """What follows a deferred command must not look like a refusal for good."""
        if self._deferred:
            return replies.STILL_DEFERRED
        return replies.NEED_RECIPIENT if self.sender else replies.NEED_MAIL

    def _speaks(self, *, lmtp: bool) -> bool:
        """RFC 2033, 4.1 recommends 500 for the other protocol's greeting, but Postfix then bounces the message."""
        if lmtp != self.lmtp:
            theirs, ours = ("LMTP", "SMTP") if lmtp else ("SMTP", "LMTP")
            log.error("a client speaks %s to a listener for %s; see proxy.protocol and its port", theirs, ours)
            self.close_with(replies.WRONG_PROTOCOL)
        return lmtp == self.lmtp

    def _hello(self, hostname: str) -> Reply:
        if not hostname:
            return replies.BAD_SYNTAX
        self.reset()
        self.session.host_name, self.session.extended_smtp = hostname, True
        return _extensions(self.hostname, self.limits.message_size, self.tls_context is not None)

    async def _receive(self, sender: Command) -> None:
        reader, self._refusal = DataReader(), None
        await self.read_into(lambda chunk: self._buffer(reader, chunk))
        self.hold()
        count = len(self.recipients) if self.lmtp else 1
        if self._refusal:
            log.warning("size=%d from=%r result=%r", reader.size, sender.address, self._refusal.decode().strip())
            self.reply(self._refusal * count)
        else:
            try:
                self.reply(b"".join(await self.take(sender, reader.message(), reader.may_have_dots)))
            except Exception as error:
                log.error(
                    "from=%r is deferred: %r", sender.address, error, exc_info=not isinstance(error, TemporaryError)
                )
                self.reply(replies.OUR_FAULT * count)
        self.is_parting = self.acceptor.stopping
        self.reset()

    def _buffer(self, reader: DataReader, chunk: bytes) -> bytes | None:
        """A message past a limit is read to its end but not kept, since SMTP has no reply before then."""
        before = reader.size
        rest = reader.feed(chunk)
        if before <= self.limits.message_size < reader.size:
            self._give_up(reader, self._refuse_size())
        elif not (self._refusal or self.reserve(reader.size - before)):
            self._give_up(reader, replies.NO_MEMORY)
        return rest

    def _give_up(self, reader: DataReader, refusal: Reply) -> None:
        self._refusal = refusal
        reader.discard()
        self.release()

    def _refuse_size(self) -> Reply:
        metrics.REFUSALS.labels("size").inc()
        return replies.too_large(self.limits.message_size)


@cache
def _extensions(hostname: str, size: int, starttls: bool) -> Reply:
    keywords = ["PIPELINING", f"SIZE {size}", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES"]
    keywords.append(f"XFORWARD {' '.join(XFORWARD_NAMES)}")
    return replies.compose(250, [hostname, *keywords, *(["STARTTLS"] if starttls else [])])
