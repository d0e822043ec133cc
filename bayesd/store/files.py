"""The small files of the data folder. It holds private mail, so everything in it is its owner's alone."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesd.errors import StoreError

SPOOL_FOLDER = "spool"
TEACH_TOKEN = "teach-token"


def create_private(path: Path, *, in_store: bool = True) -> None:
    """Make an empty file unless there is one."""
    with suppress(FileExistsError):
        # O_EXCL matters: to open and close a file that exists would drop this process's locks on it.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        if in_store:
            hand_over(path, path.parent)


def hand_over(path: Path, folder: Path) -> None:
    """What root writes in a store must stay open to the store's owner."""
    if os.geteuid() == 0:
        owner = folder.stat()
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def draft_of(path: Path) -> Path:
    return path.with_name(path.name + ".draft")


@contextmanager
def replacing(path: Path, *, in_store: bool = True) -> Iterator[Path]:
    """Give a draft to fill, which then takes the file's place durably, whole or not at all."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    create_private(draft, in_store=in_store)
    try:
        yield draft
        move_durably(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def move_durably(source: Path, target: Path) -> None:
    sync_path(source)
    source.replace(target)
    sync_path(target.parent)


def sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold a lock that children do not inherit and that dies with the process. Raises BlockingIOError if busy."""
    create_private(path)
    with path.open("r+b") as file:
        fcntl.lockf(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


@contextmanager
def alone_in(folder: Path, *, wait: bool = True) -> Iterator[None]:
    """Keep other threads and processes that ask the same waiting. It needs no file, and so no free space."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def is_on_read_only_disk(path: Path) -> bool:
    """Not for a file that this process has locked: closing it would drop the locks."""
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        return error.errno == errno.EROFS
    return False


def make_token(folder: Path, name: str = "token") -> None:
    if not (folder / name).exists():
        with replacing(folder / name) as draft:
            draft.write_text(os.urandom(24).hex() + "\n")


def read_token(folder: Path, name: str = "token") -> str:
    path = folder / name
    try:
        token = path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        raise StoreError(f"cannot read the token in {path}: {error}") from None
    if not token:
        raise StoreError(f"{path} is empty; delete it, and the daemon makes a new token when it starts")
    return token
