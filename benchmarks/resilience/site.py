"""What every scenario starts from: a trained daemon with all of its listeners, before a next hop."""

import os
import resource
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks.support.load import Failure
from tests.support.daemon import Daemon
from tests.support.mail import train

Figures = Iterator[tuple[str, object]]
"""What a scenario measured, by name. It raises Failure as soon as a promise is broken."""

_FLAGS = {
    "proxy": "--listen",
    "feedback": "--feedback-listen",
    "http": "--http",
    "milter": "--milter",
    "spamd": "--spamd",
}


def require(promise: object, otherwise: str) -> None:
    if not promise:
        raise Failure(otherwise)


class Site(Daemon):
    """A daemon whose ports stay its own while it is down, and can be found when it cannot write daemon.json."""

    def __init__(self, folder: Path, ports: dict[str, int], *flags: object, settings: str) -> None:
        listeners = [word for name, flag in _FLAGS.items() for word in (flag, f"127.0.0.1:{ports[name]}")]
        super().__init__(folder, *listeners, *flags, settings=settings)
        self._ports = ports

    def address(self, listener: str) -> tuple[str, int]:
        return "127.0.0.1", self._ports[listener]


def own_memory(pid: int, kind: str = "RssAnon") -> int:
    """By default without mapped files, whose pages the system takes back when it likes."""
    _, found, rest = Path(f"/proc/{pid}/status").read_text().partition(f"{kind}:")
    return int(rest.split()[0]) * 1024 if found else 0


@contextmanager
def open_site(folder: Path, relay: str, *flags: object, settings: str = "") -> Iterator[Site]:
    """A running site. Its store is `folder/data`, which may be a mount point."""
    with ExitStack() as stack:
        ports = {}
        for name in _FLAGS:
            # Bound but not listening: the daemon may share the port, and the system gives it to nobody else.
            holder = stack.enter_context(socket.socket())
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
            ports[name] = holder.getsockname()[1]
        site = Site(folder, ports, "--relay", relay, *flags, settings=settings)
        train(site.data)
        try:
            yield stack.enter_context(site)
        except (Failure, AssertionError, OSError) as error:
            events = [line for line in site.log.splitlines() if " id=" not in line and " feedback=" not in line]
            error.add_note(os.linesep.join(["The daemon's log ends:", *events[-30:]]))
            raise


def cap_memory(site: Site, size: int) -> psutil.Process:
    """Limit what the site's one worker may allocate, and return it."""
    (worker,) = site.children("worker")
    worker.rlimit(resource.RLIMIT_DATA, (size, size))
    return worker
