"""Entering records into the ledger, and keeping every index in step, within one write transaction.

A record may come twice, or before one that it speaks of. The result is the same.
"""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, takewhile

import lmdb
import msgspec

from bayesd.store.environment import Tables
from bayesd.store.memory import MARKS_A_USER, make_mark
from bayesd.store.records import (
    AnyRecord,
    Erasure,
    Expiry,
    Lesson,
    Notice,
    Rule,
    Sent,
    Teaching,
    Undo,
    make_stamp,
    stamp_node,
    stamp_ns,
    user_digest,
)
from bayesd.store.rules import all_rules, rule_key
from bayesd.store.snapshot import LABEL_CODES, SAMPLING, SHARED, Change, Sampling, Snapshot
from bayesd.verdict import Label

CHANGES_KEPT = 20_000
_LARGEST_CHANGE = 32  # lessons; mail would wait while a running model learned more, so they come by a replay instead

_encode = msgspec.msgpack.encode


class Commit(Snapshot):
    def __init__(self, txn: lmdb.Transaction, tables: Tables, node: bytes) -> None:
        super().__init__(txn, tables)
        self._node = node
        self._latest = max(self.head.seen.values(), default=b"")
        self._seen_before = dict(self.head.seen)
        self._change = Change([], [])
        self._stale_memories: set[bytes] = set()
        self._newest_marks: dict[bytes, list[bytes]] = {}
        self._automatic = 0
        self._has_entered = self._corrects = self._rewrites = False

    def new_stamp(self) -> bytes:
        """Later than every record that we have, even if the clock has gone back or another node's is ahead."""
        return make_stamp(max(time.time_ns(), stamp_ns(self._latest) + 1), self._node)

    def enter(self, record: AnyRecord) -> None:
        if isinstance(record, Teaching):
            self._add_lesson(record.lesson, record.packed_extract)
        elif isinstance(record, Rule | Sent):
            self._add_unless_barred(record)
        elif self.txn.put(record.stamp, _encode(record), overwrite=False, db=self.tables.notices):
            self._obey(record)
        self.advance(record.stamp)

    def advance(self, stamp: bytes) -> None:
        """Note that we have had all records of this stamp's node, up to it."""
        node = stamp_node(stamp)
        self.head.seen[node] = max(stamp, self.head.seen.get(node, b""))
        self._latest = max(stamp, self._latest)

    def note_shared(self, stamp: bytes) -> None:
        self.txn.put(SHARED, max(stamp, self.shared()), db=self.tables.meta)

    def note_sampling(self, sampling: Sampling) -> None:
        self.txn.put(SAMPLING, _encode(sampling), db=self.tables.meta)

    def index(self, lesson: Lesson) -> None:
        """Put a stored lesson in the indexes."""
        if lesson.is_automatic:
            self._change.added.append(lesson.stamp)
            self._automatic += 1
        else:
            with self._relabelling(lesson) as key:
                self.txn.put(key, LABEL_CODES[lesson.label], db=self.tables.labels)
        self._has_entered = True
        self._rewrites |= lesson.batch != 0
        self._corrects |= lesson.stamp < self._latest  # it belongs before lessons that models have already learned

    def remove(self, record: Rule | Sent) -> None:
        if isinstance(record, Rule):
            self.txn.delete(record.stamp, db=self.tables.notices)
            self.txn.delete(rule_key(record), db=self.tables.rules)
            return
        self.txn.delete(record.stamp, db=self.tables.sent)
        for pair in record.pairs:
            if self.get(self.tables.correspondents, pair) == record.stamp:
                self.txn.delete(pair, db=self.tables.correspondents)

    def finish(self) -> None:
        for digest in self._newest_marks.keys() - self._stale_memories:
            newest = self._newest_marks[digest]
            memory = b"".join([self.get(self.tables.memories, digest) or b"", *newest])
            self.txn.put(digest, memory[-MARKS_A_USER * len(newest[0]) :], db=self.tables.memories)
        for digest in self._stale_memories:
            if marks := self.latest_marks(digest):
                self.txn.put(digest, marks, db=self.tables.memories)
            else:
                self.txn.delete(digest, db=self.tables.memories)
        if self._has_entered:
            self._log_change()
        if self._has_entered or self.head.seen != self._seen_before:
            self.txn.put(b"head", _encode(self.head), db=self.tables.meta)

    def _log_change(self) -> None:
        head, change = self.head, self._change
        head.position += 1
        if self._rewrites or len(change.withdrawn) + len(change.added) - self._automatic > _LARGEST_CHANGE:
            head.rewritten, change = head.position, Change([], [])
        elif self._automatic > _LARGEST_CHANGE:  # a node is catching up; these can wait for the next replay
            head.corrected = head.position
            change.added = [stamp for stamp in change.added if self.get(self.tables.lessons, stamp)]
        elif self._corrects or change.withdrawn:
            head.corrected = head.position
        self.txn.put(head.position.to_bytes(8), _encode(change), db=self.tables.changes)
        if head.position > CHANGES_KEPT:
            self.txn.delete((head.position - CHANGES_KEPT).to_bytes(8), db=self.tables.changes)

    def _add_unless_barred(self, record: Rule | Sent) -> None:
        if self.is_barred(record):
            return
        if isinstance(record, Rule):
            self.txn.put(record.stamp, _encode(record), db=self.tables.notices)
            self.txn.put(rule_key(record), _encode(record), db=self.tables.rules)
            return
        self.txn.put(record.stamp, _encode(record), db=self.tables.sent)
        for pair in record.pairs:
            latest = max(record.stamp, self.get(self.tables.correspondents, pair) or b"")
            self.txn.put(pair, latest, db=self.tables.correspondents)

    def _obey(self, notice: Notice) -> None:
        """Bar the records that a notice speaks of, and remove those that we have."""
        candidates: Iterator[Lesson]
        others: Iterable[Rule | Sent] = ()
        match notice:
            case Undo():
                for stamp in notice.stamps:
                    self.txn.put(stamp, notice.stamp, db=self.tables.barred)
                candidates = filter(None, map(self.lesson, dict.fromkeys(notice.stamps)))
                others = (rule for rule in map(self.record, notice.stamps) if isinstance(rule, Rule))
            case Erasure():
                key = b"u" + notice.user_digest
                self.txn.put(key, max(notice.stamp, self.get(self.tables.barred, key) or b""), db=self.tables.barred)
                candidates = chain(self.lessons(), self.automatic_lessons())
                others = chain(all_rules(self), self.all_sent())
            case Expiry():
                expired = self.head.expiries(automatic=notice.automatic)
                for stamp in notice.through:
                    expired[stamp_node(stamp)] = max(stamp, expired.get(stamp_node(stamp), b""))
                last = max(notice.through, default=b"")
                oldest = self.automatic_lessons() if notice.automatic else self.lessons()
                candidates = takewhile(lambda lesson: lesson.stamp <= last, oldest)
        for record in list(filter(self.is_barred, others)):
            self.remove(record)
        withdrawn_before = len(self._change.withdrawn)
        for lesson in list(filter(self.is_barred, candidates)):
            self._remove_lesson(lesson)
            self._corrects = True
            self._rewrites |= not isinstance(notice, Expiry)  # it does no harm if old lessons count a little longer
        del self._change.withdrawn[withdrawn_before:]  # no model can withdraw a lesson whose extract is gone
        self._has_entered = True

    def _add_lesson(self, lesson: Lesson, packed_extract: bytes) -> None:
        tables = self.tables
        table = tables.automatic if lesson.is_automatic else tables.lessons
        if not self.is_barred(lesson) and self.txn.put(lesson.stamp, _encode(lesson), overwrite=False, db=table):
            if lesson.label:
                self.txn.put(lesson.stamp, packed_extract, db=tables.extracts)
            self.index(lesson)

    def _remove_lesson(self, lesson: Lesson) -> None:
        if not self.txn.delete(lesson.stamp, db=self.tables.automatic):
            with self._relabelling(lesson) as key:
                self.txn.delete(key, db=self.tables.labels)
            self.txn.delete(lesson.stamp, db=self.tables.lessons)
        self.txn.delete(lesson.stamp, db=self.tables.extracts)

    @contextmanager
    def _relabelling(self, lesson: Lesson) -> Iterator[bytes]:
        """Give a lesson's key in `labels`. If the caller's change puts another lesson in force, follow that."""
        identity, digest = lesson.identity, user_digest(lesson.user)
        old_stamp, old_label = self.last_word(identity, digest)
        yield identity + digest + lesson.stamp
        new_stamp, new_label = self.last_word(identity, digest)
        if old_stamp == new_stamp:
            return
        if old_label:
            self.txn.delete(identity + LABEL_CODES[old_label] + digest, db=self.tables.in_force)
            self._count(identity, old_label, -1)
            self._change.withdrawn.append(old_stamp)
            if self.txn.delete(digest + old_stamp, db=self.tables.marks):
                self._stale_memories.add(digest)
        if new_label:
            self._count(identity, new_label, 1)
            self.txn.put(identity + LABEL_CODES[new_label] + digest, new_stamp, db=self.tables.in_force)
            self._change.added.append(new_stamp)
            if lesson.user and (latest := self.lesson(new_stamp) or lesson).is_personal:
                self._add_mark(digest, latest)

    def _count(self, identity: bytes, label: Label, amount: int) -> None:
        """A message counts once for a label, however many users gave it."""
        if not any(self.scan(self.tables.in_force, identity + LABEL_CODES[label])):
            setattr(self.head, label, getattr(self.head, label) + amount)

    def _add_mark(self, digest: bytes, lesson: Lesson) -> None:
        """The newest lesson's mark goes at the memory's end. For any other, the memory is built again."""
        mark = make_mark(lesson)
        self.txn.put(digest + lesson.stamp, mark, db=self.tables.marks)
        if lesson.stamp > self._latest:
            self._newest_marks.setdefault(digest, []).append(mark)
        else:
            self._stale_memories.add(digest)
