"""Many connections, more mail than a worker can take, and a long run."""

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path

from bayesd.config import MB
from benchmarks.resilience.listeners import finish, listener_scripts, listeners
from benchmarks.resilience.site import Figures, Site, open_site, own_memory, require
from benchmarks.support.load import Failure, flat_out, sink
from benchmarks.support.measure import Processes, of_daemon
from benchmarks.support.scripts import USER, Script, Step
from tests.support.mail import message, samples
from tests.support.next_hop import NextHop

_SHARES = {"proxy": 85, "milter": 5, "spamd": 5, "http": 5}
_PORTIONS = 10
_RECEIPT_MB = 64


def many_connections(folder: Path, count: int) -> Figures:
    """All are in the midst of a message before any of them finishes."""
    with NextHop() as hop, open_site(folder, hop.url) as site:
        listener, waiting = listeners(site, "smtp")[0], []
        for number in range(count):
            link, request = listener.connect(), listener.request(message(f"Number {number}"))
            link.sendall(request[:-20])
            waiting.append((link, request[-20:]))
        for link, _ in waiting:
            said = b""
            while b"\n354 " not in said:
                require(more := link.recv(4096), f"a connection was closed after {said!r}")
                said += more
        memory = Processes(site.process.pid).memory()
        for link, rest in waiting:
            link.sendall(rest)
        taken = sum(listener.taken in finish(link, b"") for link, _ in waiting)
        require(taken == len({each.message for each in hop.received}) == count, f"only {taken} were delivered")
    yield f"{count:,} messages in progress at once", f"all delivered; the daemon took {memory / MB:.0f} MB"


def overload(folder: Path, connections: int, seconds: float) -> Figures:
    yield from asyncio.run(_overload(folder, connections, seconds))


def long_run(folder: Path, count: int) -> Figures:
    yield from asyncio.run(_long_run(folder, count))


@asynccontextmanager
async def _before_a_sink(folder: Path, settings: str) -> AsyncIterator[Site]:
    async with sink() as relay:
        with open_site(folder, relay, settings=settings) as site:
            yield site
            require(not site.metric("bayesd_messages_total", verdict="unscored"), "mail went unscored")


async def _overload(folder: Path, connections: int, seconds: float) -> list[tuple[str, str]]:
    """The message is dear to read, so that the worker gives out well before the load generator does."""
    async with _before_a_sink(folder, f"[limits]\nconnections = {connections}") as site:
        script = replace(listener_scripts(site, "smtp")["proxy"], kept_open=False)
        page = '<p style="display:none">Hidden</p><p>Shown &amp; <a href="https://example.net/">linked</a></p>\n' * 1000
        steps = script.message(message(body=page, headers="Content-Type: text/html\n"))
        worker = Processes(site.children("worker")[0].pid)
        await flat_out(script, [steps], 1)
        cost = await of_daemon(worker, script, [steps] * (connections // 4), 4)
        rate = 1 / cost.cpu  # what a core of its own would give, and so at least what it can do here

        flood, slowest, drained = await _offer(script, steps, 2 * rate, seconds)
        require(flood["deferred"] and flood["delivered"], f"twice the sustainable rate gave {flood}")
        calm, *_ = await _offer(script, steps, cost.rate / 2, seconds / 10)
        require(not calm["deferred"], f"it did not recover: {calm}")
        counted = site.metric("bayesd_refusals_total", limit="connections")
        require(counted == flood["deferred"], f"the metrics show {counted} refusals, and clients met {flood}")
    return [
        ("Sustainable rate of one worker on a core of its own, for 95 KB of dense HTML", f"{rate:.0f} a second"),
        (f"Twice that for {seconds:g} s", f"{flood['delivered']:,} delivered, {flood['deferred']:,} deferred by 421"),
        ("The longest wait for a 421", f"{slowest:.1f} s"),
        ("Afterwards", f"the backlog cleared in {drained:.1f} s; the next {calm['delivered']:,} were all delivered"),
    ]


async def _offer(script: Script, steps: list[Step], rate: float, seconds: float) -> tuple[Counter[str], float, float]:
    """A new client for each message, whether or not earlier ones are done.

    Gives their fates, the longest wait for a refusal, and how long the last ones took.
    """
    refusals = [0.0]

    async def client() -> str:
        started = time.monotonic()
        try:
            await flat_out(script, [steps], 1)
        except Failure as failure:
            if "got b'421 " not in str(failure):
                raise
            refusals.append(time.monotonic() - started)
            return "deferred"
        return "delivered"

    clients, start = [], time.monotonic()
    for number in range(max(1, int(rate * seconds))):
        if (early := start + number / rate - time.monotonic()) > 0:
            await asyncio.sleep(early)
        clients.append(asyncio.create_task(client()))
    ended = time.monotonic()
    return Counter(await asyncio.gather(*clients)), max(refusals), time.monotonic() - ended


async def _long_run(folder: Path, count: int) -> list[tuple[str, str]]:
    """Each message and each recipient is new, so that nothing which remembers them can stay small by luck."""
    async with _before_a_sink(folder, f"[store]\nreceipt_mb = {_RECEIPT_MB}") as site:
        ways, processes = listener_scripts(site, "smtp"), Processes(site.process.pid)
        mail, numbers, memory, on_disk = samples("spam", 200, 1) + samples("ham", 200, 1), itertools.count(), [], []

        def new_message(script: Script) -> list[Step]:
            number = next(numbers)
            user = f"{number:05x}@example.com"[-len(USER) :].encode()  # as long as USER, for milter's frames
            first, *others = script.message(b"Subject: %d\r\n" % number + mail[number % len(mail)])
            return [first._replace(send=first.send.replace(USER.encode(), user, 1)), *others]

        for _ in range(_PORTIONS):
            for name, share in _SHARES.items():
                portion = count * share // 100 // _PORTIONS
                await flat_out(ways[name], map(new_message, itertools.repeat(ways[name], portion)), 8)
            memory.append(sum(map(own_memory, (process.pid for process in processes))) / MB)
            on_disk.append(sum(file.stat().st_size for file in site.data.glob("receipts.*")) / MB)
            site.log_file.write_bytes(b"")
        scanned = site.metric("bayesd_messages_total")
    require(scanned == count * (100 - _SHARES["http"]) // 100, f"{scanned} messages were counted")
    return [
        (f"Memory after each tenth of {count:,} messages, in MB", ", ".join(f"{each:.0f}" for each in memory)),
        (f"Receipts on disk, with a cap of {_RECEIPT_MB} MB", f"at most {max(on_disk):.0f} MB"),
    ]
