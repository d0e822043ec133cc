"""The ledger as it stood at one moment."""

import heapq
from collections.abc import Iterator
from itertools import islice
from typing import Any

import lmdb
import msgspec

from bayesd.store.environment import Tables
from bayesd.store.memory import MARKS_A_USER
from bayesd.store.records import STAMP_SIZE, AnyRecord, Erasure, Fold, Lesson, Teaching, Undo, stamp_node, user_digest
from bayesd.verdict import Label

SHARED = b"shared"
LABEL_CODES: dict[Label | None, bytes] = {"spam": b"s", "ham": b"h", None: b"-"}


class Head(msgspec.Struct, array_like=True):
    position: int = 0
    """How many commits have changed this node's ledger."""
    disturbed: int = 0
    """The last position that a running model cannot follow exactly: it needs a checkpoint from there or later."""
    spam: int = 0
    ham: int = 0
    seen: dict[bytes, bytes] = {}
    """For each node, the stamp up to which we have had all of its records."""
    fold: bytes = b""
    """The stamp of the fold in force."""
    folded: dict[bytes, bytes] = {}
    """That fold's `through`."""


class Change(msgspec.Struct, array_like=True):
    """Stamps of the lessons that one commit took out of force, and put in force."""

    withdrawn: list[bytes]
    added: list[bytes]


_decode_head = msgspec.msgpack.Decoder(Head).decode
_decode_lesson = msgspec.msgpack.Decoder(Lesson).decode
_decode_change = msgspec.msgpack.Decoder(Change).decode
_decode_notice = msgspec.msgpack.Decoder(Undo | Erasure | Fold).decode


class Snapshot:
    def __init__(self, txn: lmdb.Transaction, tables: Tables) -> None:
        self.txn: Any = txn  # its stubs allow for memoryviews, which we never ask for
        self.tables = tables
        stored = self.get(tables.meta, b"head")
        self.head = _decode_head(stored) if stored else Head()

    @property
    def version(self) -> int:
        """It changes with every commit by any process."""
        return int(self.txn.id())

    def get(self, table: Any, key: bytes) -> bytes | None:
        value: bytes | None = self.txn.get(key, None, table)
        return value

    def count(self, table: Any) -> int:
        return int(self.txn.stat(table)["entries"])

    def scan(self, table: Any, prefix: bytes = b"", start: bytes = b"") -> Iterator[tuple[bytes, bytes]]:
        cursor = self.txn.cursor(table)
        if cursor.set_range(prefix + start):
            for key, value in cursor:
                if not key.startswith(prefix):
                    break
                yield key, value

    def scan_back(self, table: Any, prefix: bytes = b"", before: bytes | None = None) -> Iterator[tuple[bytes, bytes]]:
        cursor = self.txn.cursor(table)
        found = cursor.prev() if cursor.set_range(prefix + (before or b"\xff" * STAMP_SIZE)) else cursor.last()
        if found:
            for key, value in cursor.iterprev():
                if not key.startswith(prefix):
                    break
                yield key, value

    def lesson(self, stamp: bytes) -> Lesson | None:
        stored = self.get(self.tables.lessons, stamp)
        return _decode_lesson(stored) if stored else None

    def packed_extract(self, stamp: bytes) -> bytes | None:
        return self.get(self.tables.extracts, stamp)

    def lessons(self) -> Iterator[Lesson]:
        """Every lesson, in force or not, oldest first."""
        return (_decode_lesson(stored) for _, stored in self.scan(self.tables.lessons))

    def latest_lessons(self, before: bytes | None = None) -> Iterator[Lesson]:
        return (_decode_lesson(stored) for _, stored in self.scan_back(self.tables.lessons, before=before))

    def lesson_count(self) -> int:
        return self.count(self.tables.lessons)

    def latest_marks(self, digest: bytes) -> bytes:
        """What a user's memory should hold."""
        marks = [mark for _, mark in islice(self.scan_back(self.tables.marks, digest), MARKS_A_USER)]
        return b"".join(reversed(marks))

    def last_words(self, identity: bytes) -> dict[bytes, tuple[bytes, bytes]]:
        """For each user's digest, the stamp and label code of their latest lesson on a message."""
        entries = self.scan(self.tables.labels, identity)
        return {key[len(identity) : -STAMP_SIZE]: (key[-STAMP_SIZE:], code) for key, code in entries}

    def in_force(self) -> Iterator[Lesson]:
        """The lessons that the model is made of: each user's last word on each message, unless it is "forget"."""
        replaced, last = set(), b""
        for key in self.txn.cursor(self.tables.labels).iternext(values=False):
            if key[:-STAMP_SIZE] == last[:-STAMP_SIZE]:
                replaced.add(last[-STAMP_SIZE:])
            last = key
        return (lesson for lesson in self.lessons() if lesson.label and lesson.stamp not in replaced)

    def is_barred(self, lesson: Lesson) -> bool:
        """Whether a notice has removed this lesson, which may reach us after it."""
        stamp, barred = lesson.stamp, self.tables.barred
        return (
            stamp <= self.head.folded.get(stamp_node(stamp), b"")
            or self.get(barred, stamp) is not None
            or stamp < (self.get(barred, b"u" + user_digest(lesson.user)) or b"")
        )

    def shared(self) -> bytes | None:
        """How far this store's own records have been made known to a cluster. None if it was never in one."""
        return self.get(self.tables.meta, SHARED)

    def has_had(self, stamp: bytes) -> bool:
        """Whether we have this record, or know of its removal by its stamp. An erased lesson leaves no such trace."""
        tables = self.tables
        return any(self.get(table, stamp) is not None for table in (tables.lessons, tables.notices, tables.barred))

    def has_missed(self, stamp: bytes) -> bool:
        """Whether we have gone past this record of a node without ever having it. In doubt, we have not."""
        tables, node = self.tables, stamp_node(stamp)
        return (
            self.head.folded.get(node, b"") < stamp < self.head.seen.get(node, b"")
            and not self.has_had(stamp)
            and stamp > self.head.fold  # a fold removes the one before it
            and all(stamp > erasure for _, erasure in self.scan(tables.barred, b"u"))
        )

    def changes(self, after: int) -> Iterator[Change]:
        return (_decode_change(stored) for _, stored in self.scan(self.tables.changes, start=(after + 1).to_bytes(8)))

    def fold(self) -> Fold | None:
        stored = self.get(self.tables.notices, self.head.fold) if self.head.fold else None
        return _decode_notice(stored) if stored else None

    def stamps(self, node: bytes | None = None, after: bytes = b"") -> Iterator[bytes]:
        """The stamps of all records, or of one node's, oldest first."""
        tables = self.tables.lessons, self.tables.notices
        cursors = (self.txn.cursor(table) for table in tables)
        keys = heapq.merge(*(cursor.iternext(values=False) for cursor in cursors if cursor.set_range(after + b"\0")))
        return (stamp for stamp in keys if node in (None, stamp_node(stamp)))

    def records(self, node: bytes | None = None, after: bytes = b"") -> Iterator[AnyRecord]:
        for stamp in self.stamps(node, after):
            if lesson := self.lesson(stamp):
                yield Teaching(stamp, lesson, self.packed_extract(stamp) or b"")
            else:
                yield _decode_notice(self.get(self.tables.notices, stamp) or b"")
