"""The listener for SpamAssassin's protocol, which Exim, spamc and Haraka speak: one request a connection."""

import asyncio
import logging
import socket

from bayesd import metrics
from bayesd.mail.raw import Raw
from bayesd.protocols.listener import Acceptor, Connection, Listener, Reason
from bayesd.protocols.spamd_codec import Refusal, Request, RequestReader, Status, TooBig, inflated
from bayesd.protocols.spamd_verbs import answer
from bayesd.service.service import Service

log = logging.getLogger(__name__)

_NO_ROOM = "too much mail is in progress"
_FAREWELLS: dict[Reason, Refusal] = {
    "network": Refusal(Status.EX_NOPERM, "your address is not in server.networks"),
    "connections": Refusal(Status.EX_TEMPFAIL, "too many connections"),
    "buffered": Refusal(Status.EX_TEMPFAIL, _NO_ROOM),
    "idle": Refusal(Status.EX_TEMPFAIL, "silent for too long"),
    "slow": Refusal(Status.EX_TEMPFAIL, "the request took too long"),
    "stopping": Refusal(Status.EX_TEMPFAIL, "the server is stopping"),
}


async def serve(sock: socket.socket, service: Service) -> Listener:
    return await Acceptor(service).start(sock, _SpamdConnection)


class _SpamdConnection(Connection):
    def __init__(self, acceptor: Acceptor) -> None:
        super().__init__(acceptor)
        self._reader: RequestReader | None = RequestReader(self.limits.message_size, self.buffer.write)
        """None once the request is whole or refused. Any further input is thrown away."""

    def farewell(self, reason: Reason) -> bytes:
        return _FAREWELLS[reason].reply if self._reader else b""

    def received(self, data: bytes) -> None:
        if self._reader is None:
            return
        if not self.busy:
            self.begin()
        try:
            request = self._reader.receive(data)
            self._check_buffer()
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
        return self.task is not None

    def _check_buffer(self) -> None:
        if overflow := self.buffer.overflow:
            raise TooBig(self.limits.message_size) if overflow == "size" else Refusal(Status.EX_TEMPFAIL, _NO_ROOM)

    def _take(self, request: Request) -> None:
        self._reader = None
        self.stop_clock()
        self.start_task(self._answer(request))

    async def _answer(self, request: Request) -> None:
        try:
            message = await self._inflate(self.buffer.take()) if request.is_compressed else self.buffer.take()
            for number, block in enumerate(await answer(request, message, self.service, self.transport)):
                if number:
                    await self.drain()
                self.write(block)
        except Refusal as refusal:
            self._refuse(refusal)
        finally:
            self.close()

    async def _inflate(self, data: Raw) -> Raw:
        self.buffer.clear()
        for block in inflated(data):
            self.buffer.write(block)
            self._check_buffer()
            await asyncio.sleep(0)
        return self.buffer.take()

    def _refuse(self, refusal: Refusal) -> None:
        log.warning("protocol=spamd client=%s error=%r", self.client, str(refusal))
        self.write(refusal.reply)

    def _refuse_early(self, refusal: Refusal) -> None:
        """The rest of the request is read and thrown away: a close with bytes unread would destroy the reply."""
        if isinstance(refusal, TooBig) and not self.buffer.overflow:
            metrics.REFUSALS.labels("size").inc()
        self._refuse(refusal)
        self._reader = None
        self.end()
        self.wait_for_client()
        self.transport.write_eof()
