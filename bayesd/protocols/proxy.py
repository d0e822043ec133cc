"""The filtering listener: it scores each message, adds our headers and passes it on. It has no queue of its own."""

import socket
import ssl
from pathlib import Path
from time import perf_counter
from urllib.parse import unquote_to_bytes

from bayesd import metrics
from bayesd.config import Proxy as ProxySettings
from bayesd.errors import ConfigError
from bayesd.mail.origin import Client, Envelope
from bayesd.mail.our_headers import header_fields
from bayesd.mail.raw import Raw
from bayesd.protocols.delivery.destination import Copy, Delivery, Destination
from bayesd.protocols.delivery.maildir import Maildir
from bayesd.protocols.delivery.partial import Attempt, PartialResults
from bayesd.protocols.delivery.relay import Relay
from bayesd.protocols.delivery.watch import Watch
from bayesd.protocols.listener import Acceptor, Listener
from bayesd.protocols.smtp import replies
from bayesd.protocols.smtp.commands import DATA, Command
from bayesd.protocols.smtp.replies import Reply
from bayesd.protocols.smtp.session import MailSession
from bayesd.service.scanner import Scan
from bayesd.service.service import Service
from bayesd.service.traps import Traps
from bayesd.verdict import Score


async def serve(sock: socket.socket, service: Service) -> Listener:
    proxy = Proxy(service)
    return await proxy.start(sock, lambda _: ProxySession(proxy))


class Proxy(Acceptor):
    """What the listener's sessions share."""

    def __init__(self, service: Service) -> None:
        super().__init__(service)
        hop = service.config.next_hop
        self.tls_context = _server_context(service.config.proxy)
        self.destination: Destination = Maildir(hop) if isinstance(hop, Path) else Relay(hop, service.config)
        self.partial, self.traps = PartialResults(), Traps(service)
        self.watch = Watch(self.destination.name, service.journal)

    async def stop(self) -> None:
        await super().stop()
        self.destination.stop()


class ProxySession(MailSession):
    def __init__(self, proxy: Proxy) -> None:
        self._config = proxy.service.config
        super().__init__(proxy, self._config.proxy.protocol == "lmtp", proxy.tls_context)
        self._destination, self._partial, self._traps = proxy.destination, proxy.partial, proxy.traps
        self._watch = proxy.watch
        self._delivery: Delivery | None = None

    def reset(self) -> None:
        super().reset()
        if self._delivery:
            self._delivery.close()
            self._delivery = None

    async def judge(self, commands: list[Command]) -> list[Reply]:
        own = [self._own_reply(command, commands) for command in commands]
        passed = [command for command, reply in zip(commands, own, strict=True) if not reply]
        answers = iter(await self._ask(passed) if passed else ())
        return [reply or next(answers) for reply in own]

    async def take(self, sender: Command, message: Raw) -> list[Reply]:
        """Traps have no part in the verdict or, by SMTP, in the reply that the other recipients get."""
        everyone, is_trap = self.transaction.recipients, self._traps.is_trap
        others = [each for each in everyone if not is_trap(each.address)]
        attempt = Attempt(sender, others, message)
        results = await self._pass_on(attempt) if others else []
        if len(others) < len(everyone):
            await self._traps.teach(message, [each.address for each in others])
        if not self.lmtp:
            return [self._partial.merge(attempt, results) if others else replies.DELIVERED]
        in_order = iter(results)
        return [replies.DELIVERED if is_trap(each.address) else next(in_order) for each in everyone]

    async def _pass_on(self, attempt: Attempt) -> list[Reply]:
        """Gives each recipient's result."""
        sender, message, served = attempt.sender, attempt.message, self._partial.who_has(attempt)
        addresses = [each.address for each in attempt.recipients]
        if len(served) == len(addresses):
            return [replies.DELIVERED] * len(addresses)
        envelope = Envelope(sender.address, _forwarded_client(self.transaction.xforward))
        scan = await self.service.scanner.scan(message, addresses, self._config.proxy.protocol, envelope)
        started = perf_counter()
        results = await self._deliver(scan, attempt, served)
        metrics.RELAY_SECONDS.observe(perf_counter() - started)
        scan.log(sender.address, replies.text(b"".join(dict.fromkeys(results))))
        if failed := {place: replies.text(each) for place, each in enumerate(results) if not each.startswith(b"2")}:
            self.service.scanner.note_undelivered(scan, failed)
        return results

    async def _ask(self, commands: list[Command]) -> list[Reply]:
        way_out = self._way_out()
        self._watch.asked(way_out, commands, answers := await way_out.ask(commands))
        return answers

    async def _send(self, copy: Copy) -> list[Reply]:
        way_out = self._way_out()
        self._watch.sent(way_out, copy.recipients, results := await way_out.send(copy))
        return results

    def _way_out(self) -> Delivery:
        self._delivery = self._delivery or self._destination.begin(self.transaction.xforward)
        return self._delivery

    def _own_reply(self, command: Command, commands: list[Command]) -> Reply | None:
        """The reply to a command that the next hop is not to see yet."""
        if command is DATA:
            # DATA can only be taken back by hanging up, so it waits if the verdict may change who gets what.
            recipients = [each.address for each in (*self.transaction.recipients, *commands) if each.verb == "RCPT"]
            may_differ = (self.lmtp and len(recipients) > 1) or self._traps.among(recipients)
            return replies.START_DATA if may_differ or self._config.actions.reject_above else None
        if command.verb == "RCPT" and self._traps.is_trap(command.address):
            return replies.OK
        if command.verb == "RCPT" and self._partial.puts_off(self.transaction.sender or commands[0], command):
            return replies.SEND_SEPARATELY
        return None

    async def _deliver(self, scan: Scan, attempt: Attempt, served: set[int]) -> list[Reply]:
        """Send a copy for each distinct score, and return each recipient's result."""
        settings, results = self._config.headers, [replies.SPAM] * len(attempt.recipients)
        groups: dict[Score, list[int]] = {}
        for place, score in enumerate(scan.scores if self.lmtp else [scan.score] * len(results)):
            if place in served:
                results[place] = replies.DELIVERED
            else:
                groups.setdefault(score, []).append(place)
        for score, places in groups.items():
            if self.service.rejects(score):
                continue
            is_junk = self.service.acted_on(score).verdict == "spam"
            recipients = [attempt.recipients[place] for place in places]
            fields = header_fields(score, scan.id, settings)
            copy = Copy(attempt.sender, recipients, attempt.message, fields, settings, is_junk)
            for place, result in zip(places, await self._send(copy), strict=True):
                results[place] = result
        return results


def _forwarded_client(xforward: dict[bytes, bytes]) -> Client:
    """The values are xtext (RFC 3461, section 4), which is percent-encoding with `+` for `%`."""
    values = (xforward.get(name, b"").replace(b"[UNAVAILABLE]", b"") for name in (b"ADDR", b"NAME", b"HELO"))
    return Client(*[unquote_to_bytes(value.replace(b"%", b"%25").replace(b"+", b"%")) for value in values])


def _server_context(settings: ProxySettings) -> ssl.SSLContext | None:
    if not (settings.tls_certificate or settings.tls_key):
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # An empty password makes an encrypted key an error, rather than a prompt that nobody sees.
        context.load_cert_chain(settings.tls_certificate, settings.tls_key or None, password="")
    except OSError as error:
        files = f"{settings.tls_certificate!r} and {settings.tls_key!r}"
        raise ConfigError(f"proxy.tls_certificate, proxy.tls_key: cannot use {files}: {error.strerror}") from None
    return context
