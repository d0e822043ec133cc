"""How commands find the daemon that runs on a store."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from bayesd.config import Scoring, Users
from bayesd.errors import ConfigError
from bayesd.store.files import is_on_read_only_disk, locked, replacing

_LOCK_FILE, _PRESENCE_FILE = "daemon.lock", "daemon.json"
_ANY_LOCK = struct.pack("h62x", fcntl.F_WRLCK)  # a struct flock for the whole file


class Presence(msgspec.Struct, frozen=True):
    pid: int
    listeners: dict[str, str]
    relay: str
    protocol: str
    scoring: Scoring
    users: Users
    clustered: bool
    runtime_folder: str
    """For what need not outlive the daemon, and must not depend on free disk space."""
    config_file: str = ""
    """As given with --config."""


@contextmanager
def claim(folder: Path) -> Iterator[str]:
    """Keep a daemon from running on this store, other than the caller. Gives a name that no other store has."""
    path = folder / _LOCK_FILE
    with ExitStack() as stack:
        try:
            if is_on_read_only_disk(path):  # where only a shared lock can be had
                fcntl.lockf(stack.enter_context(path.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
            else:
                stack.enter_context(locked(path, wait=False))
        except BlockingIOError:
            raise ConfigError(f"a daemon is already running on {folder}; stop it first") from None
        with suppress(OSError):
            (folder / _PRESENCE_FILE).unlink()  # it speaks of an earlier daemon
        status = path.stat()
        yield f"{status.st_dev:x}-{status.st_ino:x}"


def announce(folder: Path, presence: Presence) -> None:
    with replacing(folder / _PRESENCE_FILE) as draft:
        draft.write_bytes(msgspec.json.encode(presence))


def running(folder: Path) -> Presence | None:
    """The daemon's own account of itself, if it is alive. Not for the process that holds the claim."""
    with suppress(OSError, msgspec.DecodeError), (folder / _LOCK_FILE).open("rb") as file:
        (held,) = struct.unpack_from("h", fcntl.fcntl(file, fcntl.F_GETLK, _ANY_LOCK))
        if held != fcntl.F_UNLCK:
            return msgspec.json.decode((folder / _PRESENCE_FILE).read_bytes(), type=Presence)
    return None


def yield_to_mail(folder: Path) -> None:
    """Lower a long command's priority if it shares the machine with a daemon."""
    if running(folder):
        os.nice(10)
