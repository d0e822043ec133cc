"""The commands of SMTP (RFC 5321) and LMTP (RFC 2033), with their limits. transaction.py has the state."""

import logging
import ssl
from collections.abc import Sequence
from functools import cache

from aiosmtpd.smtp import syntax

from bayesd import metrics
from bayesd.errors import TemporaryError
from bayesd.mail.raw import Raw
from bayesd.protocols.listener import Acceptor
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.base import Dialogue
from bayesd.protocols.smtp.commands import DATA, XFORWARD_NAMES, Command, parse_command, parse_xforward
from bayesd.protocols.smtp.replies import Reply
from bayesd.protocols.smtp.transaction import Transaction

log = logging.getLogger(__name__)


class MailSession(Dialogue):
    """A listener's session overrides `judge`, `take` and perhaps `reset`."""

    def __init__(self, acceptor: Acceptor, lmtp: bool = False, tls_context: ssl.SSLContext | None = None) -> None:
        super().__init__(acceptor, tls_context)
        self.lmtp = lmtp
        self.transaction = Transaction()
        self._must_quit = False  # once a message has ended during a stop

    async def judge(self, commands: list[Command]) -> list[Reply]:
        """A reply for each pending command. Those that follow a refused MAIL are not used."""
        raise NotImplementedError

    async def take(self, sender: Command, message: Raw) -> Sequence[Reply]:
        """One reply in SMTP, and one for each recipient in LMTP. It also logs the outcome."""
        raise NotImplementedError

    def greeting(self) -> Reply:
        return f"220 {self.hostname} {'LMTP' if self.lmtp else 'ESMTP'} bayesd\r\n".encode()

    def reset(self) -> None:
        self.transaction = Transaction()
        self.end()

    def held(self) -> int:
        return super().held() + self.transaction.size + sum(map(len, self.transaction.xforward.values()))

    async def may_obey(self, verb: str) -> bool:
        if self._must_quit and verb != "QUIT":  # Postfix probes with RSET, and so connects anew without delay
            self.close_with(self.farewell("stopping"))
            return False
        if self.transaction.pending and verb not in ("RCPT", "DATA"):
            await self.answer_pending()
        return True

    async def answer_pending(self) -> None:
        transaction = self.transaction
        if not transaction.pending:
            return
        commands, transaction.pending = transaction.pending, []
        self.stop_clock()
        for command, reply in zip(commands, await self.judge(commands), strict=True):
            self.reply(transaction.record(command, reply), f"{command.verb} {command.address}".rstrip())
        if not transaction.sender:
            self.reset()
            self.transaction.was_deferred = transaction.was_deferred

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
        if self.transaction.sender:
            self.reply(replies.IN_TRANSACTION)
        elif attributes := parse_xforward(arg):
            self.transaction.xforward.update(attributes)
            self.reply(replies.OK)
        else:
            self.reply(replies.BAD_SYNTAX)

    @syntax("MAIL FROM:<address>", extended=" [parameters]")
    async def smtp_MAIL(self, arg: str | None) -> None:
        if await self.check_helo_needed("LHLO" if self.lmtp else "EHLO"):
            return
        command = parse_command("MAIL", arg or "")
        if self.transaction.sender:
            self.reply(replies.IN_TRANSACTION)
        elif not command:
            self.reply(replies.BAD_SYNTAX)
        elif command.declared_size > self.limits.message_size:
            metrics.REFUSALS.labels("size").inc()
            self.reset()
            self.reply(replies.too_large(self.limits.message_size))
        else:
            self.begin()
            self.transaction.was_deferred = False
            self.transaction.add(command)

    @syntax("RCPT TO:<address>", extended=" [parameters]")
    async def smtp_RCPT(self, arg: str | None) -> None:
        if len(self.transaction.recipients) + len(self.transaction.pending) >= self.limits.recipients:
            await self.answer_pending()
        command, transaction = parse_command("RCPT", arg or ""), self.transaction
        if not command:
            await self.push(replies.BAD_SYNTAX)
        elif not (transaction.sender or transaction.pending):
            self.reply(transaction.out_of_order())
        elif len(transaction.recipients) >= self.limits.recipients:
            metrics.REFUSALS.labels("recipients").inc()
            self.reply(replies.TOO_MANY_RECIPIENTS)
        else:
            transaction.add(command)

    @syntax("DATA")
    async def smtp_DATA(self, arg: str) -> None:
        transaction = self.transaction
        if arg:
            await self.push(replies.BAD_SYNTAX)
        elif transaction.recipients or transaction.pending:
            transaction.add(DATA)
            await self.answer_pending()
            if transaction.data_is_due and transaction.sender:
                await self._receive(transaction.sender)
        else:
            self.reply(transaction.out_of_order())

    @syntax("VRFY address")
    async def smtp_VRFY(self, arg: str) -> None:
        self.reply(replies.CANNOT_VERIFY)

    @syntax("QUIT")
    async def smtp_QUIT(self, arg: str) -> None:
        self.close_with(replies.BYE)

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
        await self.read_message()
        self.stop_clock()
        count = len(self.transaction.recipients) if self.lmtp else 1
        if overflow := self.buffer.overflow:
            refusal = replies.too_large(self.limits.message_size) if overflow == "size" else replies.NO_ROOM
            log.warning("size=%d from=%r result=%r", self.buffer.size, sender.address, replies.text(refusal))
            self.output.append(refusal * count)
        else:
            try:
                self.output += await self.take(sender, self.buffer.take())
            except Exception as error:
                is_bug = not isinstance(error, TemporaryError)
                log.error("from=%r is deferred: %r", sender.address, error, exc_info=is_bug)
                self.output.append(replies.OUR_FAULT * count)
        self._must_quit = self.acceptor.stopping
        self.reset()


@cache
def _extensions(hostname: str, size: int, starttls: bool) -> Reply:
    keywords = ["PIPELINING", f"SIZE {size}", "8BITMIME", "SMTPUTF8", "DSN", "ENHANCEDSTATUSCODES"]
    keywords.append(f"XFORWARD {' '.join(XFORWARD_NAMES)}")
    return replies.compose(250, [hostname, *keywords, *(["STARTTLS"] if starttls else [])])
