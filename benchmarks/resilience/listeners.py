"""Each listener as a way to hand over one message: the bytes to send, and how its answers are known."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from benchmarks.resilience.site import Site
from benchmarks.support import scripts
from benchmarks.support.scripts import USER, Script

_BOUNDARY = b"=_report"


class Listener(NamedTuple):
    """The last four are found in what the listener says."""

    name: str
    address: tuple[str, int]
    request: Callable[[bytes], bytes]
    taken: bytes
    too_large: bytes
    no_memory: bytes
    crowded: bytes

    def connect(self) -> socket.socket:
        return socket.create_connection(self.address, timeout=120)

    def send(self, message: bytes) -> bytes:
        return finish(self.connect(), self.request(message))


def finish(link: socket.socket, data: bytes) -> bytes:
    """Send the last bytes, and return all that the listener says until it closes, as it may do early."""
    said = b""
    with link:
        with suppress(ConnectionError):
            link.sendall(data)
        with suppress(ConnectionError):
            while more := link.recv(65536):
                said += more
    return said


def listener_scripts(site: Site, protocol: str) -> dict[str, Script]:
    token = f"Authorization: Bearer {site.token}"
    return {
        "proxy": scripts.smtp(site.address("proxy"), hello="LHLO" if protocol == "lmtp" else "EHLO"),
        "milter": scripts.milter_session(site.address("milter")),
        "spamd": scripts.spamd(site.address("spamd")),
        "http": scripts.http(site.address("http"), f"/api/score?user={USER}", token),
    }


def listeners(site: Site, protocol: str) -> list[Listener]:
    """The proxy first. LMTP is a setting of the proxy alone, so it comes without the others."""
    requests = {name: _at_once(script) for name, script in listener_scripts(site, protocol).items()}
    smtp = requests["proxy"]
    requests["feedback"] = lambda message: smtp(_report(message)).replace(
        f"<{USER}>".encode(), b"<spam@example.com>", 1
    )
    refusals = b"552 5.3.4", b"452 4.3.1", b"421 4.3.2"
    answers = {
        "proxy": (b"250 2.0.0 queued", *refusals),
        "feedback": (b"250 2.0.0 spam: ", *refusals),
        "milter": (b"X-Bayesd\0", *refusals[:2], b""),
        "spamd": (b" 0 EX_OK", b"65 EX_DATAERR", b"75 EX_TEMPFAIL", b"75 EX_TEMPFAIL"),
        "http": (b'"verdict"', b"HTTP/1.1 413", b"HTTP/1.1 503", b"HTTP/1.1 503"),
    }
    found = [
        Listener(protocol if name == "proxy" else name, site.address(name), requests[name], *said)
        for name, said in answers.items()
    ]
    return found[:1] if protocol == "lmtp" else found


def _at_once(script: Script) -> Callable[[bytes], bytes]:
    return lambda message: b"".join(step.send for step in [*script.opening, *script.message(message), *script.closing])


def _report(message: bytes) -> bytes:
    head = b'Subject: Fwd\r\nContent-Type: multipart/mixed; boundary="%b"\r\n\r\n' % _BOUNDARY
    return head + b"--%b\r\nContent-Type: message/rfc822\r\n\r\n%b\r\n--%b--\r\n" % (_BOUNDARY, message, _BOUNDARY)
