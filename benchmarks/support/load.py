"""The load generator and the next hop. Both only move prepared bytes, so that they take little from the filter."""

import asyncio
import itertools
from collections.abc import AsyncIterator, Awaitable, Iterable
from contextlib import asynccontextmanager, closing
from time import perf_counter
from typing import cast

from bayesd.address import BACKLOG
from benchmarks.support.scripts import Script, Step

CONNECTIONS_A_WORKER = 4
_PATIENCE_SECONDS = 120
_PACED_CONNECTIONS = 32


class Failure(Exception):
    """A filter did not do what was to be measured."""


class _Client(asyncio.Protocol):
    def __init__(self) -> None:
        self._reply = b""
        self._waiter: asyncio.Future[None] | None = None
        self._step = Step(b"", None)
        self._closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._reply += data
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed = True
        self._wake()

    def _wake(self) -> None:
        until = self._step.until
        if self._waiter and not self._waiter.done() and (self._closed or (until and until.search(self._reply))):
            self._waiter.set_result(None)

    async def play(self, steps: list[Step]) -> None:
        for self._step in steps:
            if not self._closed:
                self.transport.write(self._step.send)
            self._waiter = asyncio.get_running_loop().create_future()
            self._wake()
            await self._waiter
            if self._step.proof not in self._reply:
                raise Failure(f"expected {self._step.proof!r}, got {self._reply[:200]!r}")
            self._reply = b""


async def _connect(script: Script) -> _Client:
    _, client = await asyncio.get_running_loop().create_connection(_Client, *script.address)
    await client.play(script.opening)
    return client


async def _send(script: Script, jobs: Iterable[tuple[float, list[Step]]], latencies: list[float]) -> None:
    """Send each message when it is due. One that we come to late has waited for the filter, and that counts."""
    client = await _connect(script) if script.kept_open else None
    for due, steps in jobs:
        started = due or perf_counter()
        if (early := due - perf_counter()) > 0:
            await asyncio.sleep(early)
            started = perf_counter()
        async with asyncio.timeout(_PATIENCE_SECONDS):
            client = client or await _connect(script)
            await client.play(steps)
            latencies.append(perf_counter() - started)
            if not script.kept_open:
                await _close(script, client)
                client = None
    if client:
        await _close(script, client)


async def _close(script: Script, client: _Client) -> None:
    await client.play(script.closing)
    client.transport.close()


async def flat_out(script: Script, messages: list[list[Step]], connections: int) -> list[float]:
    """Each connection sends its next message as soon as it has a reply. Returns the seconds that each took."""
    latencies: list[float] = []
    jobs = ((0.0, steps) for steps in messages)
    await asyncio.gather(*(_send(script, jobs, latencies) for _ in range(connections)))
    return latencies


async def paced(script: Script, messages: list[list[Step]], rate: float, during: Awaitable[object]) -> list[float]:
    """Send `rate` messages a second, however the filter keeps up, until `during` is done."""
    latencies: list[float] = []
    other_work, start = asyncio.ensure_future(during), perf_counter() + 0.1
    schedule = zip(itertools.count(start, 1 / rate), itertools.cycle(messages))
    jobs = itertools.takewhile(lambda _: not (other_work.done() and latencies), schedule)
    await asyncio.gather(other_work, *(_send(script, jobs, latencies) for _ in range(_PACED_CONNECTIONS)))
    return latencies


@asynccontextmanager
async def sink(protocol: str = "smtp") -> AsyncIterator[str]:
    """Gives the `proxy.relay` of a next hop that takes all mail and keeps none."""
    server = await asyncio.get_running_loop().create_server(_Sink, "127.0.0.1", 0, backlog=BACKLOG)
    with closing(server):
        yield f"{protocol}://127.0.0.1:{server.sockets[0].getsockname()[1]}"


class _Sink(asyncio.Protocol):
    """It speaks SMTP, or LMTP with one recipient."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"220 sink\r\n")
        self._rest, self._in_data = b"", False

    def data_received(self, data: bytes) -> None:
        data, replies = self._rest + data, []
        while (end := data.find(b"\r\n.\r\n" if self._in_data else b"\r\n")) >= 0:
            if self._in_data:
                verb, data = b"", data[end + 5 :]
            else:
                verb, data = data[:4].upper(), data[end + 2 :]
            self._in_data = verb == b"DATA"
            replies.append(_REPLIES.get(verb, b"250 2.0.0 Ok\r\n"))
        self._rest = data[-4:] if self._in_data else data
        self._transport.write(b"".join(replies))


_EXTENSIONS = b"250-sink\r\n250-PIPELINING\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 DSN\r\n"
_REPLIES = {b"EHLO": _EXTENSIONS, b"LHLO": _EXTENSIONS, b"DATA": b"354 Go on\r\n", b"QUIT": b"221 2.0.0 Bye\r\n"}
