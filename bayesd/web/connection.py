"""aiohttp's side of a connection, under the limits and the graceful stop that all listeners share."""

import asyncio
import math
from collections.abc import Iterable
from http import HTTPStatus

import msgspec
from aiohttp import web

from bayesd import metrics
from bayesd.errors import TemporaryError
from bayesd.mail.raw import Raw
from bayesd.protocols.listener import UNCOUNTED, Acceptor, Connection, Reason
from bayesd.web.replies import Refusal

_NO_ROOM = "too much mail is being received; try again later"
_COUNT_AFTER_SECONDS = 0.02  # by then a handler has moved a body to the buffer, where it is counted instead


class HttpConnection(Connection):
    """A transaction is one request, from its first byte to our answer."""

    def __init__(self, acceptor: Acceptor, server: web.Server) -> None:
        super().__init__(acceptor)
        self._http = server()
        self._in_aiohttp = 0  # bytes that it was given, less bodies that we have read and requests that are answered
        self._is_last_request = False

    @staticmethod
    def of(request: web.Request) -> "HttpConnection":
        connection = request.transport and request.transport.get_protocol()
        if not isinstance(connection, HttpConnection):
            raise ConnectionResetError
        return connection

    def is_allowed(self) -> bool:
        """The token guards this listener, so Prometheus and browsers need not be on the mail servers' networks."""
        return True

    def opened(self) -> None:
        self._http.connection_made(self.transport)

    def closed(self) -> None:
        self._http.connection_lost(None)

    def data_received(self, data: bytes) -> None:
        """aiohttp pauses and resumes reading by itself."""
        if self.deadline != math.inf:
            if not self.busy:
                self.begin()
            self.wait_for_client()
        self._in_aiohttp += len(data)
        self._http.data_received(data)
        if self.held() > UNCOUNTED:
            self.acceptor.loop.call_later(_COUNT_AFTER_SECONDS, self.count_or_dismiss)

    def held(self) -> int:
        """aiohttp keeps a header both as bytes and as text. It throws away what follows the last request."""
        return 0 if self._is_last_request else 2 * self._in_aiohttp

    def pause_writing(self) -> None:
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._http.resume_writing()

    def farewell(self, reason: Reason) -> bytes:
        if reason == "connections":
            return _last_reply(HTTPStatus.SERVICE_UNAVAILABLE, "too many connections; try again later")
        if reason == "buffered":
            return _last_reply(HTTPStatus.SERVICE_UNAVAILABLE, _NO_ROOM)
        return _last_reply(HTTPStatus.REQUEST_TIMEOUT, "the request came too slowly") if self.busy else b""

    def start_answer(self) -> None:
        if not self.busy:  # a pipelined request
            self.begin()
        self.task = asyncio.current_task(self.acceptor.loop)
        self.stop_clock()

    def finish_answer(self, request: web.Request, response: web.StreamResponse) -> None:
        if self.acceptor.stopping or not request.content.is_eof():
            response.force_close()
            self._is_last_request = True
        if self.held() > UNCOUNTED:
            self._in_aiohttp -= len(request.raw_path) + sum(map(len, map(b": \r\n".join, request.raw_headers)))
        else:
            self._in_aiohttp = 0
        self.task = None
        self.end()
        self.count_held()
        self.wait_for_client()

    async def read_body(self, request: web.Request) -> Raw:
        """The body's bytes count as buffered until the request is answered."""
        if (request.content_length or 0) > self.limits.message_size:
            metrics.REFUSALS.labels("size").inc()
            raise self._too_large()
        while chunk := request.content.read_nowait() or await self._next_chunk(request):
            self._in_aiohttp -= len(chunk)
            self._keep(chunk)
        return self.buffer.take()

    async def replace_body(self, blocks: Iterable[bytes]) -> Raw:
        """Keep and count what was decoded from the body, in its place."""
        self.buffer.clear()
        for block in blocks:
            self._keep(block)
            await asyncio.sleep(0)
        return self.buffer.take()

    async def _next_chunk(self, request: web.Request) -> bytes:
        if request.content.at_eof():
            return b""
        self.wait_for_client()
        chunk = await request.content.readany()
        self.stop_clock()
        return chunk

    def _keep(self, chunk: bytes) -> None:
        self.buffer.write(chunk)
        if overflow := self.buffer.overflow:
            raise self._too_large() if overflow == "size" else TemporaryError(_NO_ROOM)

    def _too_large(self) -> Refusal:
        return Refusal(413, f"the body is over the limit of {self.limits.message_mb} MB (limits.message_mb)")


def _last_reply(status: HTTPStatus, text: str) -> bytes:
    body = msgspec.json.encode({"error": text})
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\nConnection: close\r\n\r\n".encode() + body
