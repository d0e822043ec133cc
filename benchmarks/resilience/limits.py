"""Going past each limit on every listener of one worker, whose memory is capped."""

import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bayesd.config import MB, Limits
from benchmarks.resilience.listeners import Listener, finish, listeners
from benchmarks.resilience.site import Figures, Site, cap_memory, open_site, own_memory, require
from tests.support.daemon import wait_for
from tests.support.mail import message
from tests.support.next_hop import NextHop

_OWN_MEMORY = 512 * MB  # of address space: the model, the libraries, and each thread's stack and heap
_UNSENT = 100  # bytes at a request's end
_IMPATIENT = "[limits]\nidle_seconds = 1\nmessage_seconds = 2"


def past_the_limits(folder: Path, protocol: str, limits: Limits) -> Figures:
    settings = "\n".join(["[limits]", *(f"{name} = {getattr(limits, name)}" for name in limits.__struct_fields__)])
    with (
        NextHop(protocol=protocol) as hop,
        open_site(folder, hop.url, "--protocol", protocol, settings=settings) as site,
    ):
        cap, ways = _OWN_MEMORY + limits.buffered_mb * MB, listeners(site, protocol)
        worker = cap_memory(site, cap)
        for limit, attempt in (("Size", _size), ("Buffered bytes", _buffered), ("Connections", _connections)):
            yield f"{limit}: the slowest refusal", f"{max(attempt(site, ways, limits)):.2f} s"
            _check_mail_flows(ways)
        yield "A command of 10 MB: the slowest refusal", f"{max(map(_endless_command, ways)):.2f} s"
        _check_mail_flows(ways)
        require(site.children("worker") == [worker] and "MemoryError" not in site.log, "the worker ran out of memory")
        peak = own_memory(worker.pid, "VmHWM")
        yield "The worker's most resident memory", f"{peak / MB:,.0f} MB, under a cap of {cap // MB:,} MB"


def idle_and_slow(folder: Path) -> Figures:
    with NextHop() as hop, open_site(folder, hop.url, settings=_IMPATIENT) as site:
        ways, started = listeners(site, "smtp"), time.monotonic()
        silent = [listener.connect() for listener in ways]
        slow = {listener.connect(): listener.request(_of_size(60_000)) for listener in ways}
        for link, request in slow.items():
            link.sendall(request[:1000])
        for sent in range(1000, 1300):
            if site.metric("bayesd_refusals_total") >= 2 * len(ways):
                break
            for link, request in slow.items():
                _trickle(link, request[sent : sent + 1])
            time.sleep(0.1)
        for link in [*silent, *slow]:
            link.settimeout(5)
            finish(link, b"")
        require(not hop.received, "part of a message was passed on")
        yield (
            "Silent and trickling clients, with limits of 1 s and 2 s",
            f"cut off in {time.monotonic() - started:.1f} s",
        )


def _trickle(link: socket.socket, data: bytes) -> None:
    with suppress(ConnectionError):
        link.sendall(data)


def _size(_: Site, ways: list[Listener], limits: Limits) -> Iterator[float]:
    fits, too_large = _of_size(limits.message_size - 1000), _of_size(limits.message_size + 1000)
    for listener in ways:
        _expect(listener, listener.request(fits), listener.taken)
        yield _expect(listener, listener.request(too_large), listener.too_large)


def _buffered(site: Site, ways: list[Listener], limits: Limits) -> Iterator[float]:
    """Unfinished messages on all of the listeners together use up the one allowance."""
    size, count = limits.message_size // 2, 2 * limits.buffered_mb // limits.message_mb
    held, further = _of_size(size - 1000), _of_size(limits.message_size - 1000)
    with _holding([ways[number % len(ways)] for number in range(count)], held):
        site.metric("bayesd_refusals_total")  # a turn of the worker's loop, to read what the sockets hold
        for listener in ways:
            yield _expect(listener, listener.request(further), listener.no_memory)


def _connections(_: Site, ways: list[Listener], limits: Limits) -> Iterator[float]:
    with ExitStack() as stack:
        for _ in range(limits.connections):
            stack.enter_context(ways[0].connect()).recv(1)
        for listener in ways:
            yield _expect(listener, b"", listener.crowded)


def _endless_command(listener: Listener) -> float:
    answers = {"milter": b"451 4.5.0", "spamd": b"76 EX_PROTOCOL", "http": b" 400 Bad Request"}
    return _expect(
        listener, b"GET /" + b"x" * 10 * MB + b"\r\nQUIT\r\n", answers.get(listener.name, b"500 5.5.2 Command line")
    )


@contextmanager
def _holding(ways: list[Listener], held: bytes) -> Iterator[None]:
    with ExitStack() as stack:
        for listener in ways:
            stack.enter_context(listener.connect()).sendall(listener.request(held)[:-_UNSENT])
        yield


def _check_mail_flows(ways: list[Listener]) -> None:
    for listener in ways:
        wait_for(lambda listener=listener: listener.taken in listener.send(message()))


def _expect(listener: Listener, request: bytes, answer: bytes) -> float:
    """The seconds that the whole exchange took. An empty answer is a close without a word."""
    started = time.perf_counter()
    said = finish(listener.connect(), request)
    require(answer in said if answer else not said, f"{listener.name} said {said[-300:]!r}, not {answer!r}")
    return time.perf_counter() - started


def _of_size(size: int) -> bytes:
    line = b"word " * 15 + b"\r\n"
    return message() + line * (size // len(line) - 1)
