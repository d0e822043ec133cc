"""The ledger as it stood at one moment."""

import heapq
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any

import lmdb
import msgspec

from bayesd.model.personal import Memory
from bayesd.store.environment import Tables
from bayesd.store.memory import MARKS_A_USER, read_memory
from bayesd.store.records import (
    STAMP_SIZE,
    AnyRecord,
    Lesson,
    Notice,
    Rule,
    Sent,
    Teaching,
    make_stamp,
    stamp_node,
    user_digest,
)
from bayesd.verdict import Label

SHARED, SAMPLING = b"shared", b"sampling"
LABEL_CODES: dict[Label | None, bytes] = {"spam": b"s", "ham": b"h", None: b"-"}
_LABELS = {code: label for label, code in LABEL_CODES.items()}


class Head(msgspec.Struct):
    position: int = 0
    """How many commits have changed this node's ledger."""
    corrected: int = 0
    """The position of the last correction, expiry or lesson out of order. A running model follows these roughly."""
    rewritten: int = 0
    """The position of the last undo, erasure or batch. A running model cannot follow these at all."""
    spam: int = 0
    ham: int = 0
    seen: dict[bytes, bytes] = {}
    """For each node, the stamp up to which we have had all of its records."""
    expired: dict[bytes, bytes] = {}
    """For each node, the stamp up to which its lessons have expired."""
    expired_automatic: dict[bytes, bytes] = {}

    def expiries(self, *, automatic: bool) -> dict[bytes, bytes]:
        return self.expired_automatic if automatic else self.expired


class Sampling(msgspec.Struct):
    """How far this node has gone in making automatic lessons of its receipts. Both are times in nanoseconds."""

    through: int = 0
    booked_until: int = 0


class Change(msgspec.Struct, array_like=True):
    """Stamps of the lessons that one commit took out of force, and put in force."""

    withdrawn: list[bytes]
    added: list[bytes]


_decode_head = msgspec.msgpack.Decoder(Head).decode
_decode_lesson = msgspec.msgpack.Decoder(Lesson).decode
_decode_change = msgspec.msgpack.Decoder(Change).decode
_decode_record = msgspec.msgpack.Decoder(Notice | Rule | Sent).decode


class Snapshot:
    def __init__(self, txn: lmdb.Transaction, tables: Tables) -> None:
        self.txn: Any = txn  # its stubs allow for memoryviews, which we never ask for
        self.tables = tables

    @cached_property
    def head(self) -> Head:
        stored = self.get(self.tables.meta, b"head")
        return _decode_head(stored) if stored else Head()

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
        stored = self.get(self.tables.lessons, stamp) or self.get(self.tables.automatic, stamp)
        return _decode_lesson(stored) if stored else None

    def packed_extract(self, stamp: bytes) -> bytes | None:
        return self.get(self.tables.extracts, stamp)

    def earlier_extract(self, stamp: bytes) -> bytes | None:
        """That of any other lesson on the same message."""
        lesson = self.lesson(stamp)
        others = self.scan(self.tables.labels, lesson.identity) if lesson else ()
        return next(filter(None, (self.packed_extract(key[-STAMP_SIZE:]) for key, _ in others)), None)

    def teaching(self, stamp: bytes) -> Teaching | None:
        lesson = self.lesson(stamp)
        return Teaching(stamp, lesson, self.packed_extract(stamp) or b"") if lesson else None

    def record(self, stamp: bytes) -> AnyRecord | None:
        stored = self.get(self.tables.notices, stamp) or self.get(self.tables.sent, stamp)
        return _decode_record(stored) if stored else self.teaching(stamp)

    def all_sent(self) -> Iterator[Sent]:
        """Oldest first."""
        return (_decode_record(stored) for _, stored in self.scan(self.tables.sent))

    def memory(self, user: str) -> Memory | None:
        marks = self.get(self.tables.memories, user_digest(user))
        return read_memory(marks) if marks else None

    def lessons(self) -> Iterator[Lesson]:
        """Every lesson that a person gave, in force or not, oldest first."""
        return (_decode_lesson(stored) for _, stored in self.scan(self.tables.lessons))

    def automatic_lessons(self) -> Iterator[Lesson]:
        """Oldest first."""
        return (_decode_lesson(stored) for _, stored in self.scan(self.tables.automatic))

    def latest_lessons(self, before: bytes | None = None, *, automatic: bool = False) -> Iterator[Lesson]:
        table = self.tables.automatic if automatic else self.tables.lessons
        return (_decode_lesson(stored) for _, stored in self.scan_back(table, before=before))

    def automatic_count(self) -> int:
        return self.count(self.tables.automatic)

    def sampling(self) -> Sampling:
        stored = self.get(self.tables.meta, SAMPLING)
        return msgspec.msgpack.decode(stored, type=Sampling) if stored else Sampling()

    def is_labelled(self, identity: bytes) -> bool:
        return any(self.scan(self.tables.in_force, identity))

    def lesson_count(self) -> int:
        return self.count(self.tables.lessons)

    def latest_marks(self, digest: bytes) -> bytes:
        """What a user's memory should hold."""
        marks = [mark for _, mark in islice(self.scan_back(self.tables.marks, digest), MARKS_A_USER)]
        return b"".join(reversed(marks))

    def last_word(self, identity: bytes, digest: bytes) -> tuple[bytes, Label | None]:
        """The stamp and label of a user's latest lesson on a message. The stamp is empty if they gave none."""
        key, code = next(self.scan_back(self.tables.labels, identity + digest), (b"", LABEL_CODES[None]))
        return key[-STAMP_SIZE:], _LABELS[code]

    def in_force(self) -> Iterator[Lesson]:
        """People's lessons that count: each user's last word on each message, unless it is "forget"."""
        replaced, last = set(), b""
        for key in self.txn.cursor(self.tables.labels).iternext(values=False):
            if key[:-STAMP_SIZE] == last[:-STAMP_SIZE]:
                replaced.add(last[-STAMP_SIZE:])
            last = key
        return (lesson for lesson in self.lessons() if lesson.label and lesson.stamp not in replaced)

    def is_barred(self, record: Lesson | Rule | Sent) -> bool:
        """Whether a notice has removed this, which may reach us after the notice."""
        stamp, barred = record.stamp, self.tables.barred
        digests = [record.user_digest] if isinstance(record, Sent) else map(user_digest, record.people)
        is_automatic = isinstance(record, Lesson) and record.is_automatic
        expired = self.head.expiries(automatic=is_automatic) if isinstance(record, Lesson) else {}
        # An erasure that comes between a scan and its automatic lesson covers the lesson too.
        since = make_stamp(record.time_ns, b"") if isinstance(record, Lesson) and is_automatic else stamp
        return (
            stamp <= expired.get(stamp_node(stamp), b"")
            or self.get(barred, stamp) is not None
            or any(since < (self.get(barred, b"u" + digest) or b"") for digest in digests)
        )

    def shared(self) -> bytes:
        """The stamp up to which this store has told a cluster of its own records."""
        return self.get(self.tables.meta, SHARED) or b""

    def has_had(self, stamp: bytes) -> bool:
        """Whether we have this record, or know that it was undone. An erased or expired lesson leaves no such trace."""
        tables = self.tables
        return any(self.get(table, stamp) is not None for table in (*tables.of_records, tables.barred))

    def has_missed(self, stamp: bytes) -> bool:
        """Whether we have later records of this one's node, and are sure that we never had this one."""
        node = stamp_node(stamp)
        return (
            self.head.expired.get(node, b"") < stamp < self.head.seen.get(node, b"")
            and self.head.expired_automatic.get(node, b"") < stamp
            and not self.has_had(stamp)
            and all(stamp > erasure for _, erasure in self.scan(self.tables.barred, b"u"))
        )

    def changes(self, after: int) -> Iterator[Change]:
        return (_decode_change(stored) for _, stored in self.scan(self.tables.changes, start=(after + 1).to_bytes(8)))

    def stamps(self, after: Mapping[bytes, bytes]) -> Iterator[bytes]:
        """The stamps of these nodes' records, each from just after the stamp given for it, oldest first."""
        after = {node: stamp for node, stamp in after.items() if stamp < self.head.seen.get(node, b"")}
        cursors = [self.txn.cursor(table) for table in self.tables.of_records if after]
        keys = (cursor.iternext(values=False) for cursor in cursors if cursor.set_range(min(after.values()) + b"\0"))
        return (stamp for stamp in heapq.merge(*keys) if stamp > after.get(stamp_node(stamp), stamp))

    def records(self, after: Mapping[bytes, bytes]) -> Iterator[AnyRecord]:
        return filter(None, map(self.record, self.stamps(after)))
