"""Mail that is within the limits but strangely made. It must be scored and passed on like any other."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bayesd.config import MB
from benchmarks.resilience.listeners import Listener, listeners
from benchmarks.resilience.site import Figures, cap_memory, open_site, require
from benchmarks.support.measure import Processes
from tests.support.mail import message
from tests.support.next_hop import NextHop
from tests.support.odd_mail import ODD_MESSAGES
from tests.support.smtp import unstamped

MOST_CPU_SECONDS = 0.3
_MEMORY_CAP = 768 * MB
_SMALL = message()

ODD = {
    name: ODD_MESSAGES[name]
    for name in (
        "3,000 levels",
        "3,000 attached messages",
        "100,000 parts",
        "100,000 headers",
        "80 KB of parameters",
        "unclosed tags",
        "tiny tags",
        "a 10 MB line",
        "NULs",
        "an unknown charset",
        "broken base64",
    )
}
"""Not the whole catalogue, some of which is over the limit of a message or of a milter frame."""


def odd_mail(folder: Path, protocol: str, most_cpu_seconds: float) -> Figures:
    with NextHop(protocol=protocol) as hop, open_site(folder, hop.url, "--protocol", protocol) as site:
        worker, ways = Processes(cap_memory(site, _MEMORY_CAP).pid), listeners(site, protocol)
        for name, make in ODD.items():
            odd, costs, waits = (make() + b"\n").replace(b"\n", b"\r\n"), {}, []
            for listener in ways:
                request, before = listener.request(odd), worker.cpu_seconds()
                sending = listener._replace(request=lambda _, request=request: request)
                _hand_over(sending, odd)
                costs[listener.name] = worker.cpu_seconds() - before
                waits.append(_longest_wait(ways[0], during=lambda sending=sending, odd=odd: _hand_over(sending, odd)))
            arrived = [unstamped(each.message) for each in hop.received]
            require([each for each in arrived if each != _SMALL] == [odd, odd], f"{name}: it was altered")
            hop.received.clear()
            dearest = max(costs, key=costs.get)
            figure = (
                f"{costs[dearest] * 1000:.0f} ms ({dearest}); a small message took at most {max(waits) * 1000:.0f} ms"
            )
            require(costs[dearest] < most_cpu_seconds, f"{name}: {figure}")
            yield name, figure
        require(not site.metric("bayesd_messages_total", verdict="unscored"), "a message went unscored")


def _hand_over(listener: Listener, sent: bytes) -> None:
    said = listener.send(sent)
    require(listener.taken in said, f"{listener.name} answered {sent[:80]!r} with {said[-300:]!r}")


def _longest_wait(listener: Listener, during: Callable[[], None]) -> float:
    waits = []
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(during)
        while not (waits and other.done()):
            started = time.perf_counter()
            _hand_over(listener, _SMALL)
            waits.append(time.perf_counter() - started)
        other.result()
    return max(waits)
