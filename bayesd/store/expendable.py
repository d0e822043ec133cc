"""An SQLite file that many threads and processes share, and that is begun afresh if it is found damaged."""

import logging
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bayesd.errors import TemporaryError
from bayesd.store.files import alone_in, create_private

log = logging.getLogger(__name__)


class _Open(threading.local):
    db: sqlite3.Connection | None = None
    inode: int | None = None


class ExpendableDatabase:
    def __init__(self, path: Path, set_up: Callable[[sqlite3.Connection], None]) -> None:
        """`set_up` prepares each new connection, in one process at a time."""
        self.path, self.damaged = path, path.with_suffix(".damaged")
        self._set_up = set_up
        self._open = _Open()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection() as db:
                yield db
        except (sqlite3.Error, OSError) as error:
            primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if primary_code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):  # then the next use tries again
                    self._set_aside()
            raise TemporaryError(f"cannot use {self.path}: {error}") from error

    def _connection(self) -> sqlite3.Connection:
        """This thread's, to the file that now has the name."""
        own = self._open
        if own.db and own.inode == self._inode():
            return own.db
        with alone_in(self.path.parent):  # the database is three files, which another may be moving
            if own.db:
                own.db.close()
            create_private(self.path)
            own.db, own.inode = None, self._inode()
            db = sqlite3.connect(self.path, timeout=10, cached_statements=32)
            try:
                self._set_up(db)
            except sqlite3.Error:
                db.close()
                raise
            own.db = db
        return db

    def _set_aside(self) -> None:
        with alone_in(self.path.parent):
            if self._open.inode == self._inode():  # or another has done it
                for suffix in ("-wal", "-shm"):
                    Path(f"{self.path}{suffix}").unlink(missing_ok=True)
                self.path.replace(self.damaged)
                log.error("%s is damaged; it is now %s, and a new one is begun", self.path, self.damaged.name)

    def _inode(self) -> int | None:
        try:
            return self.path.stat().st_ino
        except FileNotFoundError:
            return None
