"""What all listeners share: admission, limits on time and memory, flow control, and a graceful stop."""

import asyncio
import logging
import math
import socket
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import Any, Literal, Protocol, cast

import uvloop

from bayesd import metrics
from bayesd.address import BACKLOG
from bayesd.protocols.deadlines import Watched
from bayesd.service.buffer import MessageBuffer
from bayesd.service.service import Service

log = logging.getLogger(__name__)

UNCOUNTED = 16 * 1024
"""What a connection may hold beside a message and outside `limits.buffered_mb`, so that it can always be answered."""
_FULL_READ = 256_000  # after a read of this size, uvloop would read again without turning to other clients
_ROOM_SECONDS = 0.25
_STOP_POLL_SECONDS = 0.02
_GRACE_SECONDS = 1.0  # at a stop, a client that has only just connected gets this long to begin its transaction

Reason = Literal["network", "connections", "buffered", "idle", "slow", "stopping"]
Pause = Literal["turn", "unread", "unsent", "no room"]
"""Why reading waits: it is others' turn, earlier input is unread, the client is not reading, or memory is short."""


class Listener(Protocol):
    async def stop(self) -> None:
        """Stop accepting, close idle connections, and return when every transaction in progress has finished."""


class Connection(asyncio.Protocol):
    """One client. A protocol overrides `received`, and some of `opened`, `closed`, `held` and `farewell`.

    It calls `begin` and `end` around each transaction, and writes the message to `buffer`. It calls `wait_for_client`
    whenever it is the client's turn, and `stop_clock` when it is ours.
    """

    transport: asyncio.Transport

    def __init__(self, acceptor: "Acceptor") -> None:
        self.acceptor = acceptor
        self.service = service = acceptor.service
        self.limits = service.config.limits
        self.buffer = MessageBuffer(service.capacity, service.config)
        self.deadline = self.transaction_deadline = math.inf
        self.task: asyncio.Task[Any] | None = None
        """The work on this client's message. Until it ends, the client counts against the limits, even if gone."""
        self._counted = 0
        self._pauses: set[Pause] = set()
        self._waiter: asyncio.Future[None] | None = None

    def opened(self) -> None:
        """The client has been admitted."""

    def received(self, data: bytes) -> None:
        raise NotImplementedError

    def closed(self) -> None:
        """An admitted client has gone."""

    def held(self) -> int:
        """How many bytes of the client's are in memory, beside those in the buffer."""
        return 0

    def farewell(self, reason: Reason) -> bytes:
        """The protocol's last words to a client that is turned away."""
        return b""

    def is_allowed(self) -> bool:
        return self.service.capacity.allows(self.transport.get_extra_info("peername"))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if not self.is_allowed():
            self.dismiss("network")
        elif not self.service.capacity.connect():
            self.dismiss("connections")
        else:
            self.acceptor.connections.add(self)
            self.wait_for_client()
            self.opened()

    def data_received(self, data: bytes) -> None:
        self.received(data)
        self.count_held()
        if len(data) >= _FULL_READ:
            self.pause("turn")
            self.acceptor.loop.call_soon(self.resume, "turn")

    def pause_writing(self) -> None:
        self.pause("unsent")

    def resume_writing(self) -> None:
        self.resume("unsent")
        self.wake()

    def connection_lost(self, exc: Exception | None) -> None:
        if self in self.acceptor.connections:
            self.closed()
            self.wake()
            if self.task and not self.task.done():
                self.task.add_done_callback(lambda _: self._leave())
            else:
                self._leave()

    @property
    def client(self) -> str:
        """For the log."""
        peer = self.transport.get_extra_info("peername")
        return str(peer[0]) if isinstance(peer, tuple) else "local"

    @property
    def busy(self) -> bool:
        return self.transaction_deadline != math.inf

    def begin(self) -> None:
        """A transaction starts: a stop waits for it, and the client has `message_seconds` for its part."""
        self.transaction_deadline = monotonic() + self.limits.message_seconds

    def end(self) -> None:
        self.transaction_deadline = math.inf
        self.buffer.clear()

    def wait_for_client(self) -> None:
        if not self.transport.is_closing():
            self.deadline = min(monotonic() + self.limits.idle_seconds, self.transaction_deadline)

    def stop_clock(self) -> None:
        """The client is waiting for us, so its time does not run out."""
        if not self.transport.is_closing():
            self.deadline = math.inf

    def start_task(self, work: Coroutine[Any, Any, None]) -> None:
        self.task = self.acceptor.loop.create_task(work)

    def count_held(self) -> None:
        """Count `held` and our unsent replies against `limits.buffered_mb`.

        If they do not fit, reading stops for a moment, in which we may work them off. Otherwise the client must go.
        """
        if not self._held_fits() and "no room" not in self._pauses:
            self.pause("no room")
            self.acceptor.loop.call_later(_ROOM_SECONDS, self.count_or_dismiss)

    def count_or_dismiss(self) -> None:
        if self._held_fits():
            self.resume("no room")
        else:
            metrics.REFUSALS.labels("buffered").inc()
            self.dismiss("buffered")

    def _held_fits(self) -> bool:
        if self.transport.is_closing():
            return True
        capacity = self.service.capacity
        more = max(self.held() + self.transport.get_write_buffer_size() - UNCOUNTED, 0) - self._counted
        if more > capacity.room:
            return False
        capacity.buffered += more
        self._counted += more
        return True

    def pause(self, why: Pause) -> None:
        self._pauses.add(why)
        if not self.transport.is_closing():
            self.transport.pause_reading()

    def resume(self, why: Pause) -> None:
        if why in self._pauses:
            self._pauses.remove(why)
            if not (self._pauses or self.transport.is_closing()):
                self.transport.resume_reading()

    def wait(self) -> asyncio.Future[None]:
        """For the task to await, until `wake`."""
        self._waiter = self.acceptor.loop.create_future()
        return self._waiter

    def wake(self) -> None:
        waiter, self._waiter = self._waiter, None
        if waiter and not waiter.done():
            waiter.set_result(None)

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    async def drain(self) -> None:
        """Give other clients a turn, and wait until this one has read most of what we wrote."""
        await asyncio.sleep(0)
        self.wait_for_client()
        while "unsent" in self._pauses and not self.transport.is_closing():
            await self.wait()

    def dismiss(self, reason: Reason) -> None:
        if not self.transport.is_closing():
            if reason not in ("idle", "stopping"):
                log.warning("client=%s is turned away: limit=%s", self.client, reason)
            self.transport.write(self.farewell(reason))
            self.close()
            self.deadline = min(self.deadline, monotonic() + _GRACE_SECONDS)

    def close(self) -> None:
        """Close once all is written. A client that does not read it is cut off by `expire`."""
        if not self.transport.is_closing():
            self.deadline = monotonic() + (_GRACE_SECONDS if self.acceptor.stopping else self.limits.idle_seconds)
            self.transport.close()

    def expire(self) -> None:
        if self.transport.is_closing():
            self.transport.abort()
            return
        reason: Reason = "slow" if self.deadline == self.transaction_deadline else "idle"
        metrics.REFUSALS.labels(reason).inc()
        self.dismiss(reason)

    def _leave(self) -> None:
        if self in self.acceptor.connections:
            self.acceptor.connections.remove(self)
            self.service.capacity.disconnect()
            self.service.capacity.release(self._counted)
            self.buffer.clear()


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
