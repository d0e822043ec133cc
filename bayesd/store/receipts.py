"""Receipts of scanned mail, and counts of traffic by the minute.

They are searched by text and by score, and may be lost without harm to the model, so they live in SQLite,
apart from the ledger. SQLite works without holding Python's lock, so a search in a thread does not delay mail.
"""

import os
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Mapping, Sequence, Set
from contextlib import AbstractContextManager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from bayesd.config import MB, Store
from bayesd.model.sketch import sketch
from bayesd.store.expendable import ExpendableDatabase
from bayesd.store.receipt import SENT_SPAM, Receipt, join_users, series_of
from bayesd.store.receipts_schema import set_up
from bayesd.store.records import NODE_SIZE, Sample, unpack_extract

__all__ = ["Receipt", "Receipts", "Undelivered", "join_users", "may_be_unwritten", "new_id", "parse_id"]

_ID = re.compile(r"[0-7][0-9a-f]{47}")
_ROWS_A_STATEMENT = 256
_TRAFFIC_DAYS = 32
_FORGET_IN_STREAKS = """
    UPDATE streaks SET streak = json_set(streak, '$.words', replace(json_extract(streak, '$.words'), :user, '…'))"""

Traffic = Mapping[tuple[int, str], int]
"""What to add to the counts, by minute and series."""


class Undelivered(NamedTuple):
    """One recipient's copy of a scanned message was deferred or refused."""

    identity: bytes
    time_ns: int
    """The receipt's."""
    user: str
    reply: str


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
        self._database = ExpendableDatabase(self.path, set_up)

    def connection(self) -> AbstractContextManager[sqlite3.Connection]:
        """This thread's connection, in a transaction. Any fault is a TemporaryError."""
        return self._database.transaction()

    def add(
        self,
        entries: Sequence[tuple[Receipt, bytes]],
        traffic: Traffic,
        undelivered: Sequence[Undelivered] = (),
    ) -> None:
        """Keep receipts with their packed extracts, add to the counts, and note who did not get a message."""
        with self.connection() as db:
            _insert(db, "INSERT OR IGNORE INTO receipts VALUES {}", [receipt for receipt, _ in entries])
            _insert(db, "INSERT OR IGNORE INTO extracts VALUES {}", [(r.time_ns, packed) for r, packed in entries])
            _insert(db, "INSERT OR IGNORE INTO undelivered VALUES {}", undelivered)
            _count(db, traffic)
            if times := [receipt.time_ns for receipt, _ in entries] + [each.time_ns for each in undelivered]:
                _replace_retried(db, min(times))

    def undelivered(self, receipts: Sequence[Receipt]) -> list[dict[str, str]]:
        """For each of a few receipts, the reply for each recipient whose copy was deferred or refused."""
        replies: dict[int, dict[str, str]] = {receipt.time_ns: {} for receipt in receipts}
        query = f"SELECT time_ns, user, reply FROM undelivered WHERE identity IN ({','.join('?' * len(receipts))})"
        with self.connection() as db:
            for time_ns, user, reply in db.execute(query, [receipt.identity for receipt in receipts]):
                replies.get(time_ns, {})[user] = reply
        return [replies[receipt.time_ns] for receipt in receipts]

    def get(self, receipt_id: str) -> tuple[Receipt, Sample] | None:
        parsed = parse_id(receipt_id)
        if parsed is None:
            return None
        with self.connection() as db:
            row = db.execute(
                "SELECT receipts.*, packed FROM receipts JOIN extracts USING (time_ns) WHERE time_ns = ? AND id = ?",
                (parsed[0], receipt_id),
            ).fetchone()
        return _with_sample(row) if row else None

    def incoming(self, after_ns: int, through_ns: int, limit: int) -> list[tuple[Receipt, Sample]]:
        """The first receipts of a period, but for those of mail that a login sent."""
        query = """
            SELECT receipts.*, packed FROM receipts JOIN extracts USING (time_ns)
            WHERE time_ns > ? AND time_ns <= ? AND login = '' ORDER BY time_ns LIMIT ?"""
        with self.connection() as db:
            rows = db.execute(query, (after_ns, through_ns, limit)).fetchall()
        return [*map(_with_sample, rows)]

    def sent_spam(self, since: float) -> Counter[str]:
        """How many spams each user's login has sent."""
        query = "SELECT series, sum(count) FROM traffic WHERE series GLOB ? AND minute >= ? GROUP BY series"
        with self.connection() as db:
            rows = db.execute(query, (SENT_SPAM + "*", since // 60))
            return Counter({series.removeprefix(SENT_SPAM): count for series, count in rows})

    def users(self) -> set[str]:
        with self.connection() as db:
            rows = db.execute("SELECT DISTINCT recipients FROM receipts")
            return {user for (recipients,) in rows for user in recipients.split("\n") if user}

    def people(self) -> set[str]:
        """Every name that `erase` would find: those who got mail, and those who sent it."""
        with self.connection() as db:
            senders = db.execute("SELECT login FROM receipts UNION SELECT envelope_sender FROM receipts").fetchall()
        return self.users() | {name for (name,) in senders if name} | set(self.sent_spam(since=0))

    def erase(self, user: str, before_ns: int = 2**63 - 1) -> int:
        """Remove those of the mail that a user sent or got. One that they got with others loses only their name."""
        with self.connection() as db:
            query = (
                "SELECT * FROM receipts WHERE (instr(recipients, ?) OR ? IN (login, envelope_sender)) AND time_ns < ?"
            )
            theirs = [Receipt(*row) for row in db.execute(query, (join_users([user]), user, before_ns))]
            for receipt in theirs:
                is_sender = user in (receipt.login, receipt.envelope_sender)
                _remove_users(db, receipt, set(receipt.users) if is_sender else {user})
            db.execute(_FORGET_IN_STREAKS, {"user": user})
            db.execute("DELETE FROM traffic WHERE series = ?", [SENT_SPAM + user])
            db.commit()
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._database.damaged.unlink(missing_ok=True)  # nobody can tell whose mail it holds
        return len(theirs)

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
            db.execute("DELETE FROM mistakes WHERE stamp < ?", [int((now - _TRAFFIC_DAYS * 86400) * 1e9).to_bytes(8)])
            db.execute("DELETE FROM undelivered WHERE time_ns NOT IN (SELECT time_ns FROM receipts)")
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


def _with_sample(row: Sequence[Any]) -> tuple[Receipt, Sample]:
    receipt, packed = Receipt(*row[:-1]), row[-1]
    return receipt, Sample(receipt.identity, receipt.sketch or sketch(unpack_extract(packed)), packed)


def _count(db: sqlite3.Connection, traffic: Traffic) -> None:
    _insert(
        db,
        "INSERT INTO traffic VALUES {} ON CONFLICT (minute, series) DO UPDATE SET count = count + excluded.count",
        [(minute, series, count) for (minute, series), count in traffic.items()],
    )


def _replace_retried(db: sqlite3.Connection, since_ns: int) -> None:
    """A deferred message that has come again keeps only its last attempt, in the receipts and in the counts."""
    query = """
        SELECT DISTINCT deferred.time_ns, user FROM receipts CROSS JOIN undelivered AS deferred USING (identity)
        WHERE EXISTS (SELECT * FROM undelivered) AND receipts.time_ns >= ? AND deferred.time_ns < receipts.time_ns
        AND reply LIKE '4%' AND instr(recipients, char(10) || user || char(10))"""
    retried: dict[int, set[str]] = {}
    for time_ns, user in db.execute(query, [since_ns]):
        retried.setdefault(time_ns, set()).add(user)
    for time_ns, users in retried.items():
        for row in db.execute("SELECT * FROM receipts WHERE time_ns = ?", [time_ns]).fetchall():
            receipt = Receipt(*row)
            counted = series_of(time_ns, {*map(receipt.verdict_for, users)}, receipt.probability)
            _count(db, {key: -counted.count(key) for key in counted})
            _remove_users(db, receipt, users)


def _remove_users(db: sqlite3.Connection, receipt: Receipt, users: Set[str]) -> None:
    """Take recipients off a receipt. It goes with the last of them."""
    rest = receipt.without(users)
    db.executemany(
        "DELETE FROM undelivered WHERE identity = ? AND time_ns = ? AND user = ?",
        [(receipt.identity, receipt.time_ns, user) for user in users],
    )
    if rest.users:
        db.execute(
            "UPDATE receipts SET recipients = ?, judgements = ? WHERE time_ns = ?",
            (rest.recipients, rest.judgements, receipt.time_ns),
        )
    else:
        db.execute("DELETE FROM extracts WHERE time_ns = ?", [receipt.time_ns])
        db.execute("DELETE FROM receipts WHERE time_ns = ?", [receipt.time_ns])


def _insert(db: sqlite3.Connection, statement: str, rows: Sequence[tuple[object, ...]]) -> None:
    """Many rows a statement: `executemany` would trade Python's lock with the mail thread for every row.

    Their number is a power of two, so that the few statements stay prepared.
    """
    while rows:
        count = min(1 << len(rows).bit_length() - 1, _ROWS_A_STATEMENT)
        chunk, rows = rows[:count], rows[count:]
        row = f"({','.join('?' * len(chunk[0]))})"
        db.execute(statement.format(",".join([row] * count)), list(chain.from_iterable(chunk)))
