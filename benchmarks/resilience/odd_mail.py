"""Mail that is within the limits but strangely made. It must be scored and passed on like any other."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bayesd.config import MB
from benchmarks.resilience.doors import Door, doors
from benchmarks.resilience.site import Figures, cap_memory, open_site, require
from benchmarks.support.measure import Processes
from tests.support.mail import message
from tests.support.next_hop import NextHop
from tests.support.smtp import unstamped

MOST_CPU_SECONDS = 0.3
_MEMORY_CAP = 768 * MB
_SMALL = message()
_HTML = "Content-Type: text/html\n"


def _multipart(boundary: object) -> str:
    return f"Content-Type: multipart/mixed; boundary=b{boundary}\n"


ODD: dict[str, Callable[[], tuple[str, str]]] = {
    "3,000 nested multiparts": lambda: (
        _multipart(0),
        "".join(f"--b{level}\n{_multipart(level + 1)}\n" for level in range(3000)) + "--b3000\n\nAt last.",
    ),
    "3,000 nested messages": lambda: ("Content-Type: message/rfc822\n", "Content-Type: message/rfc822\n\n" * 3000),
    "100,000 parts": lambda: (_multipart(0), "--b0\nContent-Type: text/html\n\n<b>Part</b>\n" * 100_000 + "--b0--"),
    "100,000 headers": lambda: ("".join(f"X-{number}: =?utf-8?q?a?=\n" for number in range(100_000)), "Words."),
    "80 KB of parameters": lambda: ("Content-Type: text/plain" + ';\n a*0*="b;\\"c"' * 5500 + "\n", "Words."),
    "Unclosed tags": lambda: (_HTML, '<div style="display:none"><a href="\n<!-- <style <<<\n' * 20_000),
    "A 10 MB line": lambda: ("", "word " * (2 * MB)),
    "A 10 MB line of HTML": lambda: (_HTML, "<b>&amp;a " * MB),
    "NULs": lambda: ("X-Empty: \0\0\n", "\0 a\0\n" * 100_000),
    "Unknown charsets": lambda: ("Content-Type: text/plain; charset=x-none\nCc: =?x-none?b?/w==?=\n", "Grüße"),
    "Broken base64": lambda: ("Content-Transfer-Encoding: base64\n", "V29y=ZHM!*=\n=Q\n" * 50_000),
}
"""Each message's further headers, and its body."""


def odd_mail(folder: Path, protocol: str, most_cpu_seconds: float) -> Figures:
    with NextHop(protocol=protocol) as hop, open_site(folder, hop.url, "--protocol", protocol) as site:
        worker, ways = Processes(cap_memory(site, _MEMORY_CAP).pid), doors(site, protocol)
        for name, make in ODD.items():
            headers, body = make()
            odd, costs, waits = message(name, body, headers=headers), {}, []
            for door in ways:
                request, before = door.request(odd), worker.cpu_seconds()
                sending = door._replace(request=lambda _, request=request: request)
                _hand_over(sending, odd)
                costs[door.name] = worker.cpu_seconds() - before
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


def _hand_over(door: Door, sent: bytes) -> None:
    said = door.send(sent)
    require(door.taken in said, f"{door.name} answered {sent[:80]!r} with {said[-300:]!r}")


def _longest_wait(door: Door, during: Callable[[], None]) -> float:
    waits = []
    with ThreadPoolExecutor(1) as thread:
        other = thread.submit(during)
        while not (waits and other.done()):
            started = time.perf_counter()
            _hand_over(door, _SMALL)
            waits.append(time.perf_counter() - started)
        other.result()
    return max(waits)
