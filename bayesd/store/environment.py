"""Opening the ledger's LMDB file, and the tables in it."""

import os
import resource
from pathlib import Path
from typing import Any, NamedTuple

import lmdb

from bayesd.errors import StoreError
from bayesd.store.files import alone_in, create_private, replacing
from bayesd.store.records import NODE_SIZE

FORMAT = 1
LEDGER_FILE = "ledger.mdb"

_MAP_SIZE = 1 << 40  # address space only: the file grows as it fills
_READERS = 1000
_LOCK_FILE_SIZE = 64 * 1024


class Tables(NamedTuple):
    """All but the first four can be worked out from those, and `bayesd check` does so."""

    meta: Any  # format, node, head, shared
    lessons: Any  # stamp -> Lesson, also those that a later lesson has replaced
    extracts: Any  # stamp -> packed extract
    notices: Any  # stamp -> Undo, Erasure or Fold
    labels: Any  # identity + user digest + stamp -> label
    barred: Any  # the stamp of an undone lesson or old fold, or "u" + an erased user's digest -> the notice's stamp
    marks: Any  # user digest + stamp -> an entry of that user's memory, for each lesson in force
    memories: Any  # user digest -> their latest marks in one piece, as scoring reads them
    changes: Any  # position -> what a running model must learn and withdraw


def open_environment(
    folder: Path, *, create: bool, durable: bool, read_only: bool
) -> tuple[lmdb.Environment, Tables, bytes]:
    """The environment, its tables and this node's id. `read_only` does without locks, so nobody may be writing."""
    path = folder / LEDGER_FILE
    try:
        if not (path.exists() or path.is_symlink()):  # a link may lead to a disk that is not mounted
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
            return environment, *_open_tables(environment, path)
        except BaseException:
            environment.close()
            raise
    except (OSError, lmdb.Error) as error:
        raise StoreError(f"cannot open the store in {folder}: {error}") from None


def remove_checkpoints(folder: Path) -> None:
    """Before another ledger comes: their positions would be taken for positions in it."""
    for checkpoint in folder.glob("checkpoint*.mdb*"):
        checkpoint.unlink(missing_ok=True)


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
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _MAP_SIZE if limit == resource.RLIM_INFINITY else min(_MAP_SIZE, limit // 4 >> 20 << 20)


def _allocate_lock_file(path: Path) -> None:
    """LMDB leaves this mapped file sparse, and on a full disk a new reader's first touch would be SIGBUS."""
    create_private(path)
    if path.stat().st_size == 0:
        with path.open("r+b") as file:
            os.posix_fallocate(file.fileno(), 0, _LOCK_FILE_SIZE)


def _open_tables(environment: lmdb.Environment, path: Path) -> tuple[Tables, bytes]:
    if _is_cut_short(environment, path):
        raise StoreError(f"{path} is cut short; restore it from a backup")
    if not environment.stat()["entries"]:
        raise _empty(path)
    with environment.begin(environment.open_db(b"meta", create=False)) as txn:
        found, node = int(txn.get(b"format") or 0), bytes(txn.get(b"node") or b"")
    if found > FORMAT:
        raise StoreError(
            f"the store in {path.parent} has format {found}, from a newer release; "
            f"this one reads format {FORMAT}, so upgrade bayesd"
        )
    return Tables(*(environment.open_db(name.encode(), create=False) for name in Tables._fields)), node


def _is_cut_short(environment: lmdb.Environment, path: Path) -> bool:
    """Reading past the end of a mapped file is SIGBUS. LMDB may leave its last few pages unwritten, if free."""
    needed = (environment.info()["last_pgno"] + 1) * environment.stat()["psize"]
    return bool(path.stat().st_size < needed * 0.9)
