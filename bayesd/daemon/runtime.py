"""What the daemon needs from the system around it: a scratch folder, descriptors and systemd's ear."""

import os
import resource
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_slot = 0


def allow_many_connections() -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@contextmanager
def runtime_folder(store_name: str) -> Iterator[Path]:
    """A private folder in memory: metrics are mapped files, and on a full disk touching one would be SIGBUS."""
    in_memory = "/dev/shm" if os.access("/dev/shm", os.W_OK) else tempfile.gettempdir()
    parent, prefix = Path(os.environ.get("RUNTIME_DIRECTORY") or in_memory), f"bayesd-run-{store_name}-"
    for leftover in parent.glob(f"{prefix}*"):  # of a daemon that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from prometheus_client import values  # it reads that variable as it is imported

        values.ValueClass = values.MultiProcessValue(lambda: _slot)  # type: ignore[no-untyped-call]
        yield Path(folder)


def take_slot(slot: int) -> None:
    """Count in the metrics files of this number. By process id, each restart would leave more files to scrape."""
    global _slot
    _slot = slot


def notify_systemd(state: str) -> None:
    """See sd_notify(3)."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sock:
            sock.sendto(state.encode(), "\0" + address[1:] if address.startswith("@") else address)
