"""How commands find the daemon that runs on a store."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from bayesd.config import Scoring, Users
from bayesd.errors import ConfigError
from bayesd.store.files import locked, replacing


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


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Keep a daemon from running on this store, other than the caller."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(folder / "daemon.lock", wait=False))
        except BlockingIOError:
            raise ConfigError(f"a daemon is already running on {folder}; stop it first") from None
        yield


def announce(folder: Path, presence: Presence) -> None:
    with replacing(folder / "daemon.json") as draft:
        draft.write_bytes(msgspec.json.encode(presence))


def last_announced(folder: Path) -> Presence | None:
    try:
        return msgspec.json.decode((folder / "daemon.json").read_bytes(), type=Presence)
    except (OSError, msgspec.DecodeError):
        return None


def running(folder: Path) -> Presence | None:
    """The daemon's own account of itself, if it is alive. Not for the process that holds the claim."""
    try:
        with (folder / "daemon.lock").open("rb") as file:
            os.lockf(file.fileno(), os.F_TEST, 0)
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is held
        return last_announced(folder)
    except OSError:
        pass
    return None
