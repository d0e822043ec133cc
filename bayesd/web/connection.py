"""aiohttp's side of a connection, under the limits and the graceful stop that all listeners share."""

import asyncio
import math
from http import HTTPStatus
from typing import cast

import msgspec
from aiohttp import web

from bayesd import metrics
from bayesd.errors import TemporaryError
from bayesd.protocols.listener import Acceptor, Connection, Reason
from bayesd.web.replies import Refusal


class HttpConnection(Connection):
    """A transaction is one request, from its first byte to our answer."""

    def __init__(self, acceptor: Acceptor, server: web.Server) -> None:
        super().__init__(acceptor)
        self._http = server()

    @staticmethod
    def of(request: web.Request) -> "HttpConnection":
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, HttpConnection):
            raise ConnectionResetError
        return connection

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        """The token guards this listener, so Prometheus and browsers need not be on the mail servers' networks."""
        self.transport = cast(asyncio.Transport, transport)
        if self.service.capacity.connect():
            self.acceptor.connections.add(self)
            self.wait_for_client()
            self._http.connection_made(transport)
        else:
            self.dismiss("connections")

    def closed(self) -> None:
        self._http.connection_lost(None)

    def data_received(self, data: bytes) -> None:
        if self.deadline != math.inf:
            if not self.busy:
                self.begin()
            self.wait_for_client()
        self._http.data_received(data)

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def farewell(self, reason: Reason) -> bytes:
        if reason == "connections":
            return _last_reply(HTTPStatus.SERVICE_UNAVAILABLE, "too many connections; try again later")
        return _last_reply(HTTPStatus.REQUEST_TIMEOUT, "the request came too slowly") if self.busy else b""

    def start_answer(self) -> None:
        if not self.busy:  # a pipelined request
            self.begin()
        self.hold()

    def finish_answer(self, request: web.Request, response: web.StreamResponse) -> None:
        if self.acceptor.stopping or not request.content.is_eof():
            response.force_close()
        self.end()
        self.wait_for_client()

    async def read_body(self, request: web.Request) -> bytes:
        """The body's bytes count as buffered until the request is answered."""
        self._check_size(request.content_length or 0)
        chunks, size = [], 0
        while chunk := request.content.read_nowait() or await self._next_chunk(request):
            size += len(chunk)
            self._check_size(size)
            if not self.reserve(len(chunk)):
                raise TemporaryError("too much mail is being received; try again later")
            chunks.append(chunk)
        return b"".join(chunks)

    async def _next_chunk(self, request: web.Request) -> bytes:
        if request.content.at_eof():
            return b""
        self.wait_for_client()
        chunk = await request.content.readany()
        self.hold()
        return chunk

    def _check_size(self, size: int) -> None:
        if size > self.limits.message_size:
            metrics.REFUSALS.labels("size").inc()
            raise Refusal(413, f"the body is over the limit of {self.limits.message_mb} MB (limits.message_mb)")


def _last_reply(status: HTTPStatus, text: str) -> bytes:
    body = msgspec.json.encode({"error": text})
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\nConnection: close\r\n\r\n".encode() + body
