"""Opening the ledger's LMDB file, and the tables in it."""

import mmap
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import lmdb

from bayesd.errors import ConfigError, StoreError, TemporaryError
from bayesd.store.files import alone_in, create_private, replacing
from bayesd.store.presence import claim
from bayesd.store.records import NODE_SIZE

FORMAT = 2
LEDGER_FILE = "ledger.mdb"

_READERS = 1000
_LOCK_FILE_SIZE = 64 * 1024


class Tables(NamedTuple):
    """All but the first six can be worked out from those, and `bayesd check` does so."""

    meta: Any  # format, node, head, shared
    lessons: Any  # stamp -> Lesson, also those that a later lesson has replaced
    automatic: Any  # stamp -> Lesson on the route "auto", which is in no index
    extracts: Any  # stamp -> packed extract
    notices: Any  # stamp -> Undo, Erasure, Expiry or Rule
    sent: Any  # stamp -> Sent
    rules: Any  # sender + scope's digest + stamp -> Rule
    correspondents: Any  # digest of a user and a recipient -> the stamp of the last Sent that has it
    labels: Any  # identity + user digest + stamp -> label
    in_force: Any  # identity + label + user digest -> the stamp of that user's last word on the message
    barred: Any  # the stamp of an undone record, or "u" + an erased user's digest -> the notice's stamp
    marks: Any  # user digest + stamp -> an entry of that user's memory, for each lesson in force
    memories: Any  # user digest -> their latest marks in one piece, as scoring reads them
    changes: Any  # position -> what a running model must learn and withdraw

    @property
    def of_records(self) -> tuple[Any, ...]:
        return self.lessons, self.automatic, self.notices, self.sent


Migrate = Callable[[lmdb.Transaction, Tables, bytes, Path], None]
"""Brings a store of an earlier format up to date, given this node's id and the data folder."""


def open_environment(
    folder: Path, migrate: Migrate, *, create: bool, durable: bool, read_only: bool
) -> tuple[lmdb.Environment, Tables, bytes]:
    """The environment, its tables and this node's id. `read_only` does without locks, so nobody may be writing."""
    path = folder / LEDGER_FILE
    try:
        if not _is_there(path):
            if not create:
                raise StoreError(
                    f"there is no store in {folder}; `bayesd learn` or `bayesd serve` makes one, or use --data"
                )
            _create(path)
        if not path.stat().st_size:  # LMDB would begin it afresh
            raise _empty(path)
        if not read_only:
            _allocate_lock_file(folder / f"{LEDGER_FILE}-lock")
        environment = lmdb.Environment(
            str(path),
            _map_size(),
            subdir=False,
            readonly=read_only,
            lock=not read_only,
            sync=durable,
            max_readers=_READERS,
            max_dbs=len(Tables._fields),
        )
        try:
            return environment, *_open_tables(environment, path, migrate)
        except BaseException:
            environment.close()
            raise
    except (OSError, lmdb.Error) as error:
        raise StoreError(f"cannot open the store in {folder}: {error}") from None


def remove_checkpoints(folder: Path) -> None:
    """Before another ledger comes: their positions would be taken for positions in it."""
    for checkpoint in folder.glob("checkpoint*.mdb*"):
        checkpoint.unlink(missing_ok=True)


def _is_there(path: Path) -> bool:
    """A link counts even if it leads to a disk that is not mounted. Raises PermissionError if the folder is closed."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def _create(path: Path) -> None:
    """The file appears whole, so an empty one is always a loss, and never a store that somebody is making."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with alone_in(path.parent):
        if path.exists():
            return
        remove_checkpoints(path.parent)
        with (
            replacing(path) as draft,
            lmdb.Environment(str(draft), subdir=False, lock=False, sync=False, max_dbs=len(Tables._fields)) as new,
            new.begin(write=True) as txn,
        ):
            meta, *_ = (new.open_db(name.encode(), txn) for name in Tables._fields)
            txn.put(b"format", b"%d" % FORMAT, db=meta)
            txn.put(b"node", os.urandom(NODE_SIZE), db=meta)


def _empty(path: Path) -> StoreError:
    return StoreError(f"{path} is empty; restore it from a backup, or delete it to begin a new store")


def _map_size() -> int:
    """A quarter of the free address space, which is small on some machines, up to 1 TiB. It costs no memory or disk."""
    for bits in range(42, 26, -1):
        with suppress(OSError, OverflowError), mmap.mmap(-1, 1 << bits, mmap.MAP_PRIVATE, prot=0):
            break
    return 1 << (bits - 2)


def _allocate_lock_file(path: Path) -> None:
    """LMDB leaves this mapped file sparse, and on a full disk a new reader's first touch would be SIGBUS."""
    create_private(path)
    if path.stat().st_size == 0:
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, _LOCK_FILE_SIZE)


def _open_tables(environment: lmdb.Environment, path: Path, migrate: Migrate) -> tuple[Tables, bytes]:
    if _is_cut_short(environment, path):
        raise StoreError(f"{path} is cut short; restore it from a backup")
    if not environment.stat()["entries"]:
        raise _empty(path)
    meta, folder = environment.open_db(b"meta", create=False), path.parent
    with environment.begin(meta) as txn:
        found, node = int(txn.get(b"format") or 0), bytes(txn.get(b"node") or b"")
    if found > FORMAT:
        raise StoreError(
            f"the store in {folder} has format {found}, from a newer release; "
            f"this one reads format {FORMAT}, so upgrade bayesd"
        )
    if found < FORMAT:
        with alone_in(folder), environment.begin(meta, write=True) as txn:
            if txn.get(b"format") == b"%d" % found:  # unless another process has just migrated it
                try:
                    with claim(folder):
                        tables = Tables(*(environment.open_db(name.encode(), txn) for name in Tables._fields))
                        migrate(txn, tables, node, folder)
                except ConfigError:
                    raise TemporaryError(
                        f"the daemon on {folder} is of an earlier release; restart it, and it migrates the store"
                    ) from None
    return Tables(*(environment.open_db(name.encode(), create=False) for name in Tables._fields)), node


def _is_cut_short(environment: lmdb.Environment, path: Path) -> bool:
    """Whether a page in use lies past the end of the file, so that reading it would kill us with SIGBUS.

    A sound file may be short too, since LMDB does not write last pages that are free. To tell the two apart, a child
    process reads every page in use. If it survives, the file is given its full length, so that this is done once.
    """
    page_size = environment.stat()["psize"]
    needed = (environment.info()["last_pgno"] + 1) * page_size
    if (size := path.stat().st_size) >= needed:
        return False
    if size % page_size or not _survives_reading(path, lock=environment.flags()["lock"]):
        return True
    with suppress(OSError), path.open("r+b") as file:
        os.posix_fallocate(file.fileno(), needed - page_size, page_size)
    return False


def _survives_reading(path: Path, *, lock: bool) -> bool:
    import subprocess

    options = f"map_size={_map_size()}, subdir=False, readonly=True, lock={lock}"
    copy = f"import lmdb, sys; lmdb.Environment(sys.argv[1], {options}).copyfd(1, compact=True)"
    with subprocess.Popen(
        [sys.executable, "-Pc", copy, path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as child:
        while child.stdout and child.stdout.read(1 << 20):  # writing to /dev/null would not touch the pages
            pass
    return child.returncode == 0
