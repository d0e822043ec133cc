"""The listener for SpamAssassin's protocol, which Exim, spamc and Haraka speak: one request a connection."""

import asyncio
import logging
import socket

from bayesd import metrics
from bayesd.protocols.listener import Acceptor, Connection, Listener, Reason
from bayesd.protocols.spamd_codec import Refusal, Request, RequestReader, Status, TooBig
from bayesd.protocols.spamd_verbs import answer
from bayesd.service.service import Service

log = logging.getLogger(__name__)

_FAREWELLS: dict[Reason, Refusal] = {
    "network": Refusal(Status.EX_NOPERM, "your address is not in server.networks"),
    "connections": Refusal(Status.EX_TEMPFAIL, "too many connections"),
    "idle": Refusal(Status.EX_TEMPFAIL, "silent for too long"),
    "slow": Refusal(Status.EX_TEMPFAIL, "the request took too long"),
    "stopping": Refusal(Status.EX_TEMPFAIL, "the server is stopping"),
}


async def serve(sock: socket.socket, service: Service) -> Listener:
    return await Acceptor(service).start(sock, _SpamdConnection)


class _SpamdConnection(Connection):
    def __init__(self, acceptor: Acceptor) -> None:
        super().__init__(acceptor)
        self._reader: RequestReader | None = RequestReader(self.limits.message_size)
        self._answering: asyncio.Task[None] | None = None

    def farewell(self, reason: Reason) -> bytes:
        return _FAREWELLS[reason].reply

    def data_received(self, data: bytes) -> None:
        if self._reader is None:
            return
        if not self.busy:
            self.begin()
        try:
            request = self._reader.receive(data)
            if not self.reserve(self._reader.size - self._reserved):
                raise Refusal(Status.EX_TEMPFAIL, "too much mail is in progress")
        except Refusal as refusal:
            self._refuse_early(refusal)
            return
        if request:
            self._take(request)
        else:
            self.wait_for_client()

    def eof_received(self) -> bool:
        """Exim and spamc close their side and then wait for the reply."""
        if self._reader and self.busy:
            try:
                self._take(self._reader.end())
            except Refusal as refusal:
                self._refuse_early(refusal)
        return self._answering is not None

    def _take(self, request: Request) -> None:
        self._reader = None
        self.hold()
        self._answering = self.acceptor.loop.create_task(self._answer(request))

    async def _answer(self, request: Request) -> None:
        try:
            reply = await answer(request, self.service)
            if not self.transport.is_closing():
                self.transport.write(reply)
        except Refusal as refusal:
            self._refuse(refusal)
        finally:
            self.close()

    def _refuse(self, refusal: Refusal) -> None:
        log.warning("protocol=spamd error=%r", str(refusal))
        if not self.transport.is_closing():
            self.transport.write(refusal.reply)

    def _refuse_early(self, refusal: Refusal) -> None:
        """The rest of the request is read and thrown away: a close with bytes unread would destroy the reply."""
        if isinstance(refusal, TooBig):
            metrics.REFUSALS.labels("size").inc()
        self._refuse(refusal)
        self._reader = None
        self.end()
        self.wait_for_client()
        self.transport.write_eof()

    def dismiss(self, reason: Reason) -> None:
        if self._reader:
            super().dismiss(reason)
        else:  # it has had its reply
            self.close()
