"""What the daemon needs from the system around it: a log, a scratch folder, descriptors and systemd's ear."""

import logging
import os
import resource
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesd.store.presence import last_announced

_PREFIX = "bayesd-run-"


def start_log() -> None:
    # Every message is logged, so records skip what our format does not show.
    logging.logThreads = logging.logProcesses = logging.logMultiprocessing = False
    logging._srcfile = None
    logging.raiseExceptions = False  # a log on a full disk must not disturb mail
    has_own_clock = "JOURNAL_STREAM" in os.environ
    layout = "%(message)s" if has_own_clock else "%(asctime)s %(message)s"
    logging.basicConfig(format=layout, datefmt="%Y-%m-%dT%H:%M:%S%z", level=logging.WARNING, force=True)
    logging.getLogger("bayesd").setLevel(logging.INFO)


def allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@contextmanager
def runtime_folder(data: Path) -> Iterator[Path]:
    """A private folder in memory: metrics are mapped files, and on a full disk touching one would be SIGBUS."""
    if (last := last_announced(data)) and Path(last.runtime_folder).name.startswith(_PREFIX):
        shutil.rmtree(last.runtime_folder, ignore_errors=True)  # it was killed before it could
    parent = os.environ.get("RUNTIME_DIRECTORY") or ("/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield Path(folder)


def notify_systemd(state: str) -> None:
    """See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
