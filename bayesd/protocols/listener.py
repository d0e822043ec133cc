"""What all mail listeners share: admission, deadlines for idle and slow clients, and a graceful stop."""

import asyncio
import math
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Literal, Protocol, cast

import uvloop

from bayesd import metrics
from bayesd.address import BACKLOG
from bayesd.protocols.deadlines import Watched
from bayesd.service.service import Service

_STOP_POLL_SECONDS = 0.02
_GRACE_SECONDS = 1.0  # at a stop, a client that has only just connected gets this long to begin its transaction

Reason = Literal["network", "connections", "idle", "slow", "stopping"]


class Listener(Protocol):
    async def stop(self) -> None:
        """Stop accepting, close idle connections, and return when every transaction in progress has finished."""


class Connection(asyncio.Protocol):
    """One client. A protocol overrides `opened`, `data_received`, `closed` and `farewell`.

    It calls `begin` and `end` around each transaction, `wait_for_client` whenever it is the client's turn, and
    `hold` when it is ours. After `end` it should `dismiss("stopping")` if `acceptor.stopping`.
    """

    transport: asyncio.Transport

    def __init__(self, acceptor: "Acceptor") -> None:
        self.acceptor = acceptor
        self.service = acceptor.service
        self.limits = acceptor.service.config.limits
        self.deadline = math.inf
        self.transaction_deadline = math.inf
        self._reserved = 0

    def opened(self) -> None:
        """The client has been admitted."""

    def closed(self) -> None:
        """An admitted client has gone."""

    def farewell(self, reason: Reason) -> bytes:
        """The protocol's last words to a client that is turned away."""
        return b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if not self.service.capacity.allows(transport.get_extra_info("peername")):
            self.dismiss("network")
        elif not self.service.capacity.connect():
            self.dismiss("connections")
        else:
            self.acceptor.connections.add(self)
            self.wait_for_client()
            self.opened()

    def connection_lost(self, exc: Exception | None) -> None:
        if self in self.acceptor.connections:
            self.acceptor.connections.remove(self)
            self.service.capacity.disconnect()
            self.release()
            self.closed()

    @property
    def busy(self) -> bool:
        return self.transaction_deadline != math.inf

    def begin(self) -> None:
        """A transaction starts: a stop waits for it, and the client has `message_seconds` for its part."""
        self.transaction_deadline = monotonic() + self.limits.message_seconds

    def end(self) -> None:
        self.transaction_deadline = math.inf
        self.release()

    def wait_for_client(self) -> None:
        self.deadline = min(monotonic() + self.limits.idle_seconds, self.transaction_deadline)

    def hold(self) -> None:
        """The client is waiting for us, so its time does not run out."""
        self.deadline = math.inf

    def reserve(self, size: int) -> bool:
        """Ask to buffer more bytes. They are given back at `release`, at `end`, or when the client goes."""
        granted = self.service.capacity.reserve(size)
        if granted:
            self._reserved += size
        return granted

    def release(self) -> None:
        self.service.capacity.release(self._reserved)
        self._reserved = 0

    def dismiss(self, reason: Reason) -> None:
        if not self.transport.is_closing():
            self.transport.write(self.farewell(reason))
            self.close()

    def close(self) -> None:
        """Close once all is written. A client that does not read it is cut off by a later sweep."""
        self.deadline = monotonic() + (_GRACE_SECONDS if self.acceptor.stopping else self.limits.idle_seconds)
        self.transport.close()

    def expire(self) -> None:
        if self.transport.is_closing():
            self.transport.abort()
            return
        reason: Reason = "slow" if self.deadline == self.transaction_deadline else "idle"
        metrics.REFUSALS.labels(reason).inc()
        self.dismiss(reason)
        self.deadline = min(self.deadline, monotonic() + _GRACE_SECONDS)


class Acceptor:
    """The Listener of a mail protocol: `await Acceptor(service).start(sock, ConnectionClass)`."""

    def __init__(self, service: Service) -> None:
        self.service = service
        self.connections = Watched[Connection](self._accept_backlog)
        self._adopting: asyncio.Future[Any] | None = None
        self.stopping = False
        self.hostname = service.config.hostname
        self.loop = asyncio.get_running_loop()

    async def start(self, sock: socket.socket, connect: Callable[["Acceptor"], Connection]) -> "Acceptor":
        sock.setblocking(False)
        self._socket, self._factory = sock, partial(connect, self)
        if sock.family == socket.AF_UNIX and isinstance(self.loop, uvloop.Loop):
            # The socket's file must outlive this worker, since others listen on it.
            opening = self.loop.create_unix_server(self._factory, sock=sock, backlog=BACKLOG, cleanup_socket=False)  # type: ignore[call-arg]
        else:
            opening = self.loop.create_server(self._factory, sock=sock, backlog=BACKLOG)
        self._server = await opening
        return self

    async def stop(self) -> None:
        self.stopping = True
        self._server.close()
        grace_ends = monotonic() + _GRACE_SECONDS
        await asyncio.sleep(_STOP_POLL_SECONDS)  # a connection that was just accepted is not yet in the set
        while self.connections:
            if monotonic() > grace_ends:
                for connection in [each for each in self.connections if not each.busy]:
                    connection.dismiss("stopping")
            await asyncio.sleep(_STOP_POLL_SECONDS)

    def _accept_backlog(self) -> None:
        """libuv accepts one client a turn, so under load the others would wait ever longer, unseen by our limit."""
        if self._adopting and not self._adopting.done():
            return
        clients: list[socket.socket] = []
        with suppress(OSError):
            while not self.stopping and len(clients) < BACKLOG:
                clients.append(self._socket.accept()[0])
        if clients:
            adopted = [self.loop.connect_accepted_socket(self._factory, client) for client in clients]
            self._adopting = asyncio.gather(*adopted, return_exceptions=True)
