"""Receipts of scanned mail, and counts of traffic by the minute.

They are searched by text and by score, and may be lost without harm to the model, so they live in SQLite,
apart from the ledger. SQLite works without holding Python's lock, so a search in a thread does not delay mail.
"""

import os
import re
import sqlite3
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from bayesd.config import MB, Store
from bayesd.model.sketch import sketch
from bayesd.store.expendable import ExpendableDatabase
from bayesd.store.records import NODE_SIZE, Sample, unpack_extract
from bayesd.verdict import Verdict

_SCHEMA = """
PRAGMA page_size = 16384;
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 16777216;
PRAGMA wal_autocheckpoint = 256;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS receipts (
    time_ns INTEGER PRIMARY KEY, id TEXT, verdict TEXT, probability REAL, protocol TEXT,
    sender TEXT, subject TEXT, recipients TEXT, identity BLOB, sketch BLOB);
CREATE TABLE IF NOT EXISTS extracts (time_ns INTEGER PRIMARY KEY, packed BLOB);
CREATE TABLE IF NOT EXISTS traffic (
    minute INTEGER, series TEXT, count INTEGER, PRIMARY KEY (minute, series)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS doubtful ON receipts (min(probability, 1 - probability))
    WHERE verdict = 'unsure' OR probability BETWEEN 0.01 AND 0.99;
CREATE INDEX IF NOT EXISTS traffic_by_series ON traffic (series, minute, count);
"""
_ID = re.compile(r"[0-7][0-9a-f]{47}")
_ROWS_A_STATEMENT = 256
_TRAFFIC_DAYS = 32


class Receipt(NamedTuple):
    """A row of the receipts table."""

    time_ns: int
    id: str
    verdict: Verdict
    probability: float
    protocol: str
    sender: str
    subject: str
    recipients: str
    """User names, each between two line ends, so that one can be matched whole."""
    identity: bytes
    sketch: bytes
    """Empty for spam: only delivered mail is searched for copies."""

    @property
    def users(self) -> list[str]:
        return [user for user in self.recipients.split("\n") if user]


def join_users(users: Sequence[str]) -> str:
    return "\n" + "\n".join(users) + "\n"


def new_id(time_ns: int, node: bytes) -> str:
    """An id says when and where to look for its receipt, and has 96 random bits that nobody can guess."""
    return (time_ns.to_bytes(8) + node + os.urandom(12)).hex()


def parse_id(receipt_id: str) -> tuple[int, bytes] | None:
    """The time and the node in a well-formed id."""
    if not _ID.fullmatch(receipt_id):
        return None
    raw = bytes.fromhex(receipt_id)
    return int.from_bytes(raw[:8]), raw[8 : 8 + NODE_SIZE]


def may_be_unwritten(time_ns: int) -> bool:
    """Whether a receipt is so new that the worker which made it may not have written it yet."""
    return abs(time.time_ns() - time_ns) < 2e9


class Receipts:
    def __init__(self, folder: Path, settings: Store) -> None:
        self.path = folder / "receipts.sqlite"
        self.enabled = settings.receipt_mb > 0 and settings.receipt_days > 0
        self._settings = settings
        self._database = ExpendableDatabase(self.path, _SCHEMA)

    def connection(self) -> AbstractContextManager[sqlite3.Connection]:
        """This thread's connection, in a transaction. Any fault is a TemporaryError."""
        return self._database.transaction()

    def add(self, entries: Sequence[tuple[Receipt, bytes]], traffic: Mapping[str, int]) -> None:
        """Keep receipts with their packed extracts, and add to this minute's counts."""
        minute = int(time.time() // 60)
        with self.connection() as db:
            _insert(db, "INSERT OR IGNORE INTO receipts VALUES {}", [receipt for receipt, _ in entries])
            _insert(db, "INSERT OR IGNORE INTO extracts VALUES {}", [(r.time_ns, packed) for r, packed in entries])
            _insert(
                db,
                "INSERT INTO traffic VALUES {} "
                "ON CONFLICT (minute, series) DO UPDATE SET count = count + excluded.count",
                [(minute, series, count) for series, count in traffic.items()],
            )

    def get(self, receipt_id: str) -> tuple[Receipt, Sample] | None:
        parsed = parse_id(receipt_id)
        if parsed is None:
            return None
        with self.connection() as db:
            row = db.execute(
                "SELECT receipts.*, packed FROM receipts JOIN extracts USING (time_ns) WHERE time_ns = ? AND id = ?",
                (parsed[0], receipt_id),
            ).fetchone()
        if row is None:
            return None
        receipt, packed = Receipt(*row[:-1]), row[-1]
        return receipt, Sample(receipt.identity, receipt.sketch or sketch(unpack_extract(packed)), packed)

    def users(self) -> set[str]:
        with self.connection() as db:
            rows = db.execute("SELECT DISTINCT recipients FROM receipts")
            return {user for (recipients,) in rows for user in recipients.split("\n") if user}

    def erase(self, user: str, before_ns: int = 2**63 - 1) -> int:
        """Remove a user's receipts. One that they share with others loses only their name."""
        names = {"user": join_users([user]), "before": before_ns}
        theirs = "FROM receipts WHERE recipients = :user AND time_ns < :before"
        with self.connection() as db:
            db.execute(f"DELETE FROM extracts WHERE time_ns IN (SELECT time_ns {theirs})", names)
            own = db.execute(f"DELETE {theirs}", names).rowcount
            shared = db.execute(
                "UPDATE receipts SET recipients = replace(recipients, :user, char(10)) "
                "WHERE instr(recipients, :user) AND time_ns < :before",
                names,
            ).rowcount
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._database.damaged.unlink(missing_ok=True)  # nobody can tell whose mail it holds
        return own + shared

    def expire(self) -> None:
        """Remove what is too old, and then the oldest of what is over the size cap, in short transactions."""
        now = time.time()
        cutoff = int((now - self._settings.receipt_days * 86400) * 1e9)
        with suppress(OSError):
            if self._database.damaged.stat().st_mtime_ns < cutoff:
                self._database.damaged.unlink()
        while self._remove_oldest(before=time.time_ns() if self._size() > self._settings.receipt_mb * MB else cutoff):
            pass
        with self.connection() as db:
            db.execute("DELETE FROM traffic WHERE minute < ?", [now // 60 - _TRAFFIC_DAYS * 1440])
            db.executescript("PRAGMA incremental_vacuum(4096)")

    def _remove_oldest(self, before: int) -> bool:
        oldest = "SELECT time_ns FROM receipts WHERE time_ns < ? ORDER BY time_ns LIMIT 100"
        with self.connection() as db:
            db.execute(f"DELETE FROM extracts WHERE time_ns IN ({oldest})", [before])
            return db.execute(f"DELETE FROM receipts WHERE time_ns IN ({oldest})", [before]).rowcount > 0

    def _size(self) -> int:
        with self.connection() as db:
            pages, free, page_size = (
                db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("page_count", "freelist_count", "page_size")
            )
        return int((pages - free) * page_size)


def _insert(db: sqlite3.Connection, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Many rows a statement: `executemany` would trade Python's lock with the mail thread for every row.

    Their number is a power of two, so that the few statements stay prepared.
    """
    while rows:
        count = min(1 << len(rows).bit_length() - 1, _ROWS_A_STATEMENT)
        chunk, rows = rows[:count], rows[count:]
        row = f"({','.join('?' * len(chunk[0]))})"
        db.execute(statement.format(",".join([row] * count)), list(chain.from_iterable(chunk)))
