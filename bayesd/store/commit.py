"""Entering records into the ledger, and keeping every index in step, within one write transaction.

A record may come twice, or before one that it speaks of. The result is the same.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile

import lmdb
import msgspec

from bayesd.errors import StoreError
from bayesd.store.environment import Tables
from bayesd.store.memory import MARKS_A_USER, make_mark
from bayesd.store.records import (
    AnyRecord,
    Erasure,
    Fold,
    Lesson,
    Teaching,
    Undo,
    make_stamp,
    stamp_node,
    stamp_ns,
    user_digest,
)
from bayesd.store.snapshot import LABEL_CODES, Change, Snapshot

CHANGES_KEPT = 4096
_LARGEST_CHANGE = 32  # a running model would stall on more, and waits for a checkpoint instead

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
        self._entered = self._disturbed = self._bulk = False

    def new_stamp(self) -> bytes:
        """Later than every record that we have, even if the clock has gone back or another node's is ahead."""
        return make_stamp(max(time.time_ns(), stamp_ns(self._latest) + 1), self._node)

    def enter(self, record: AnyRecord) -> None:
        if isinstance(record, Teaching):
            self._add_lesson(record.lesson, record.packed_extract)
        elif self.get(self.tables.notices, record.stamp) is None:
            self._add_notice(record)
        self.advance(record.stamp)

    def advance(self, stamp: bytes) -> None:
        """Note that we have had all records of this stamp's node, up to it."""
        node = stamp_node(stamp)
        self.head.seen[node] = max(stamp, self.head.seen.get(node, b""))
        self._latest = max(stamp, self._latest)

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
        if self._entered:
            self._log_change()
        if self._entered or self.head.seen != self._seen_before:
            self.txn.put(b"head", _encode(self.head), db=self.tables.meta)

    def _log_change(self) -> None:
        head, change = self.head, self._change
        head.position += 1
        too_large = self._bulk or len(change.withdrawn) + len(change.added) > _LARGEST_CHANGE
        if too_large or self._disturbed or change.withdrawn:
            head.disturbed = head.position
        self.txn.put(
            head.position.to_bytes(8), _encode(Change([], []) if too_large else change), db=self.tables.changes
        )
        if head.position > CHANGES_KEPT:
            self.txn.delete((head.position - CHANGES_KEPT).to_bytes(8), db=self.tables.changes)

    def _add_notice(self, notice: Undo | Erasure | Fold) -> None:
        doomed: Iterator[Lesson]
        if isinstance(notice, Undo):
            for stamp in notice.lessons:
                self.txn.put(stamp, notice.stamp, db=self.tables.barred)
            doomed = filter(None, map(self.lesson, notice.lessons))
        elif isinstance(notice, Erasure):
            key = b"u" + notice.user_digest
            self.txn.put(key, max(notice.stamp, self.get(self.tables.barred, key) or b""), db=self.tables.barred)
            doomed = (lesson for lesson in self.lessons() if self.is_barred(lesson))
        elif self._adopt_fold(notice):
            last = max(notice.through.values(), default=b"")
            oldest = takewhile(lambda lesson: lesson.stamp <= last, self.lessons())
            doomed = (lesson for lesson in oldest if notice.covers(lesson.stamp))
        else:
            return
        for lesson in list(doomed):
            self._remove_lesson(lesson)
        self.txn.put(notice.stamp, _encode(notice), db=self.tables.notices)
        self._entered = True

    def _adopt_fold(self, fold: Fold) -> bool:
        """Put a fold in force, unless the one in force already holds all that it does."""
        if earlier := self.fold():
            if all(map(earlier.covers, fold.through.values())):
                return False
            if not all(map(fold.covers, earlier.through.values())):
                raise StoreError("two stores that have each folded old lessons cannot be merged; start one empty")
            self.txn.delete(earlier.stamp, db=self.tables.notices)
            self.txn.put(earlier.stamp, fold.stamp, db=self.tables.barred)
        self.head.spam += fold.spam - (earlier.spam if earlier else 0)
        self.head.ham += fold.ham - (earlier.ham if earlier else 0)
        self.head.fold, self.head.folded = fold.stamp, fold.through
        self._bulk = True
        return True

    def _add_lesson(self, lesson: Lesson, packed_extract: bytes) -> None:
        if self.is_barred(lesson) or not self.txn.put(
            lesson.stamp, _encode(lesson), overwrite=False, db=self.tables.lessons
        ):
            return
        if lesson.label:
            self.txn.put(lesson.stamp, packed_extract, db=self.tables.extracts)
        with self._relabelling(lesson) as key:
            self.txn.put(key, LABEL_CODES[lesson.label], db=self.tables.labels)
        self._entered = True
        self._bulk |= lesson.batch != 0
        self._disturbed |= lesson.stamp < self._latest  # it belongs before lessons that the model has had

    def _remove_lesson(self, lesson: Lesson) -> None:
        with self._relabelling(lesson) as key:
            self.txn.delete(key, db=self.tables.labels)
        self.txn.delete(lesson.stamp, db=self.tables.lessons)
        self.txn.delete(lesson.stamp, db=self.tables.extracts)
        self._disturbed = True

    @contextmanager
    def _relabelling(self, lesson: Lesson) -> Iterator[bytes]:
        """Give a lesson's key in `labels`, and follow up what the caller's change to it did to the labels in force."""
        digest = user_digest(lesson.user)
        before = self.last_words(lesson.identity)
        yield lesson.identity + digest + lesson.stamp
        after = self.last_words(lesson.identity)
        for words, sign in ((before, -1), (after, 1)):
            codes = {code for _, code in words.values()}
            self.head.spam += sign * (LABEL_CODES["spam"] in codes)
            self.head.ham += sign * (LABEL_CODES["ham"] in codes)
        was, now = before.get(digest), after.get(digest)
        if was == now:
            return
        if was and was[1] != LABEL_CODES[None]:
            self._change.withdrawn.append(was[0])
            if self.txn.delete(digest + was[0], db=self.tables.marks):
                self._stale_memories.add(digest)
        if now and now[1] != LABEL_CODES[None]:
            self._change.added.append(now[0])
            if lesson.user and (latest := self.lesson(now[0]) or lesson).is_personal:
                self._add_mark(digest, latest)

    def _add_mark(self, digest: bytes, lesson: Lesson) -> None:
        """The newest lesson's mark goes at the memory's end. Any other's place is found by gathering them all."""
        mark = make_mark(lesson)
        self.txn.put(digest + lesson.stamp, mark, db=self.tables.marks)
        if lesson.stamp > self._latest:
            self._newest_marks.setdefault(digest, []).append(mark)
        else:
            self._stale_memories.add(digest)
