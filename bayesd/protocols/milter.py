"""The milter listener, for Postfix and Sendmail: one connection for each of their SMTP sessions."""

import logging
import socket
from time import monotonic

from bayesd.errors import InputError, TemporaryError
from bayesd.mail.origin import Envelope
from bayesd.mail.our_headers import header_fields, own_names
from bayesd.protocols.listener import Acceptor, Connection, Listener, Reason
from bayesd.protocols.milter_codec import DISCARD, Mail, Quit, Refused, Session, refusal
from bayesd.protocols.milter_outgoing import Outgoing, is_leaving, is_report
from bayesd.protocols.peers import is_mail_server
from bayesd.service.service import Service
from bayesd.service.traps import Traps

log = logging.getLogger(__name__)

_SPAM = "550 5.7.1 The message was judged to be spam"
_FAULT = "451 4.3.0 The spam filter could not judge the message; try again later"
# Postfix keeps MAIL and RCPT to itself until DATA, so at a stop a new connection may be further on than it seems.
_FIRST_MESSAGE_SECONDS = 5.0


async def serve(sock: socket.socket, service: Service) -> Listener:
    acceptor = _MilterAcceptor(service)
    return await acceptor.start(sock, lambda _: _MilterConnection(acceptor))


class _MilterAcceptor(Acceptor):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        self.outgoing, self.traps = Outgoing(service), Traps(service)

    async def stop(self) -> None:
        await super().stop()
        await self.outgoing.drain()


class _MilterConnection(Connection):
    def __init__(self, acceptor: _MilterAcceptor) -> None:
        super().__init__(acceptor)
        self._outgoing, self._traps = acceptor.outgoing, acceptor.traps
        # One recipient past the limit shows that the list was cut short.
        self._session = Session(self.buffer, self.limits.recipients + 1, own_names(self.service.config.headers))
        self._input_ended = False
        self._first_message_due = monotonic() + _FIRST_MESSAGE_SECONDS

    @property
    def busy(self) -> bool:
        return super().busy or (self._session.negotiated and monotonic() < self._first_message_due)

    def farewell(self, reason: Reason) -> bytes:
        """In any other place, the MTA would take a reply for the answer to its options or to its next message."""
        if super().busy or self._session.in_frame:
            return refusal(f"451 4.3.2 The spam filter closed the connection: {reason}")
        return b""

    def held(self) -> int:
        return self._session.held

    def received(self, data: bytes) -> None:
        self._session.receive(data)
        if self.task:
            self.pause("unread")
        else:
            self._advance()

    def eof_received(self) -> bool:
        self._input_ended = True
        if not self.task:
            self._advance()
        return True

    def _advance(self) -> None:
        """Act on all that has arrived, up to the next message that needs a verdict."""
        try:
            while not self.transport.is_closing():
                event = self._session.next_event()
                if event is None:
                    self._await_more()
                    return
                if isinstance(event, Quit):
                    self.close()
                elif isinstance(event, bytes):
                    self.transport.write(event)
                elif isinstance(event, Refused):
                    log.warning("protocol=milter from=%r result=%r", event.sender, event.reply)
                    self.transport.write(refusal(event.reply))
                else:
                    self.begin()
                    self.stop_clock()
                    self.start_task(self._judge(event))
                    return
        except InputError as error:
            self._fail(str(error))

    def _await_more(self) -> None:
        session = self._session
        if self._input_ended:
            if session.in_frame:
                raise InputError("the connection ended within a frame")
            self.close()
            return
        if not session.in_message:
            self.end()
        else:
            if not super().busy:
                self.begin()
            self._acknowledge()
        if session.in_frame or not session.negotiated:
            self.wait_for_client()
        else:  # the MTA is silent for as long as its own client idles and then sends
            patience = self.limits.idle_seconds + self.limits.message_seconds
            self.deadline = min(monotonic() + patience, self.transaction_deadline)

    def _acknowledge(self) -> None:
        """With no reply to carry it, TCP would put off its ACK for 40 ms, and the MTA's next write waits for that."""
        sock = self.transport.get_extra_info("socket")
        if sock.family != socket.AF_UNIX:
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    async def _judge(self, mail: Mail) -> None:
        answer = await self._answer(mail)
        if self.transport.is_closing():
            return
        self.transport.write(answer)
        self.task, self._first_message_due = None, 0.0
        self.end()
        if self.acceptor.stopping:
            self.close()
        else:
            self.resume("unread")
            self._advance()
            self.count_held()

    async def _answer(self, mail: Mail) -> bytes:
        service, config = self.service, self.service.config
        trapped = [] if mail.login else self._traps.among(mail.recipients)
        try:
            if trapped and len(trapped) == len(mail.recipients) <= self.limits.recipients:
                await self._traps.teach(mail.message)
                return DISCARD
            recipients = [each for each in mail.recipients[: self.limits.recipients] if each not in trapped]
            envelope = Envelope(mail.sender, mail.client)
            is_outgoing = bool(mail.login) and await is_mail_server(self.transport, config.server)
            is_reported = is_report(mail, self.limits.recipients)
            login = mail.login if is_outgoing and not is_reported else ""  # to report spam is not to send it
            scan = await service.scanner.scan(mail.message, recipients, "milter", envelope, login)
            if trapped:
                await self._traps.teach(mail.message, recipients)
        except TemporaryError:
            return refusal(_FAULT)
        if service.rejects(scan.score) and not is_reported:
            scan.log(mail.sender, _SPAM, mail.login)
            return refusal(_SPAM)
        scan.log(mail.sender, "accepted", mail.login)
        if is_outgoing:
            self._outgoing.offer(mail, scan.score)
        fields = [] if is_leaving(mail) else header_fields(scan.score, scan.id, config.headers)
        return self._session.acceptance(mail, fields, trapped)

    def _fail(self, problem: str) -> None:
        log.warning("protocol=milter error=%r", problem)
        self.transport.write(refusal(f"451 4.5.0 Milter protocol error: {problem}"))
        self.close()
