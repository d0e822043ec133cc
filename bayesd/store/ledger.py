"""The ledger: every lesson, durably, in LMDB. Any number of processes and threads may use one at once.

While a read transaction is open, LMDB cannot reuse pages, and each commit makes the file larger for good. So nothing
here keeps one open while its caller works: long listings are read a page at a time.
"""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path

import lmdb

from bayesd.chunks import chunked
from bayesd.errors import TemporaryError
from bayesd.store.commit import Commit
from bayesd.store.environment import LEDGER_FILE, open_environment
from bayesd.store.files import is_on_read_only_disk
from bayesd.store.migration import migrate
from bayesd.store.records import (
    AnyRecord,
    Erasure,
    Expiry,
    Lesson,
    Outcome,
    Route,
    Rule,
    Sample,
    Teaching,
    Undo,
    stamp_node,
    stamp_ns,
    user_digest,
)
from bayesd.store.snapshot import Head, Snapshot
from bayesd.verdict import OPERATOR, Label

_PAGE = 256
_EXPIRED_A_COMMIT = 5000  # so that feedback does not wait long for the write lock


class Ledger:
    def __init__(self, folder: Path, *, create: bool = False, durable: bool = True, watched: bool = False) -> None:
        """A ledger is `watched` if its user acts on `must_reopen`. Only such a one opens on a read-only disk."""
        self.folder = folder
        self.is_new = not os.access(folder / LEDGER_FILE, os.F_OK)
        self.is_read_only = watched and is_on_read_only_disk(folder / LEDGER_FILE)
        self._environment, self._tables, self.node = open_environment(
            folder, migrate, create=create, durable=durable, read_only=self.is_read_only
        )

    def must_reopen(self) -> bool:
        """Whether only a new process could write: the disk is writable again, or a commit failed at its last page.

        After such a failure, LMDB refuses this process even to read.
        """
        return self.version() < 0 or (self.is_read_only and not is_on_read_only_disk(self.folder / LEDGER_FILE))

    def version(self) -> int:
        """That of the next snapshot, or -1 if there can be none. It is cheap enough to ask for each message."""
        try:
            return self._environment.begin().id()
        except lmdb.PanicError:
            return -1

    @contextmanager
    def read(self) -> Iterator[Snapshot]:
        with self._environment.begin() as txn:
            yield Snapshot(txn, self._tables)

    @contextmanager
    def write(self) -> Iterator[Commit]:
        """All of it is on the disk when the block ends, or none of it."""
        try:
            with self._environment.begin(write=True) as txn:
                commit = Commit(txn, self._tables, self.node)
                yield commit
                commit.finish()
        except lmdb.Error as error:
            raise TemporaryError(f"cannot write to the store in {self.folder}: {error}") from error

    def head(self) -> Head:
        with self.read() as snapshot:
            return snapshot.head

    def lesson_count(self) -> int:
        with self.read() as snapshot:
            return snapshot.lesson_count()

    def labels(self, identity: bytes) -> list[Lesson]:
        """The lessons in force on a message."""
        with self.read() as snapshot:
            stamps = sorted(stamp for _, stamp in snapshot.scan(self._tables.in_force, identity))
            return [*filter(None, map(snapshot.lesson, stamps))]

    def teachings(self, stamps: Iterable[bytes]) -> Iterator[Teaching]:
        """The lessons with these stamps, and their extracts. Any that has been removed is left out."""
        for page in chunked(stamps, _PAGE):
            with self.read() as snapshot:
                found = [*filter(None, map(snapshot.teaching, page))]
            yield from found

    def latest_lessons(self, before: bytes | None = None, *, automatic: bool = False) -> Iterator[Lesson]:
        """Newest first, from just before a stamp if one is given."""
        while True:
            with self.read() as snapshot:
                page = [*islice(snapshot.latest_lessons(before, automatic=automatic), _PAGE)]
            yield from page
            if len(page) < _PAGE:
                return
            before = page[-1].stamp

    def records(self) -> Iterator[AnyRecord]:
        """Every record, also those that come meanwhile. Together they give the ledger as it is at the end."""
        had: dict[bytes, bytes] = {}
        while True:
            with self.read() as snapshot:
                page = [*islice(snapshot.records(dict.fromkeys(snapshot.head.seen, b"") | had), _PAGE)]
            yield from page
            if len(page) < _PAGE:
                return
            for node, seen in snapshot.head.seen.items():
                had[node] = max(had.get(node, b""), min(seen, page[-1].stamp))

    def teach(
        self,
        labelled: Sequence[tuple[Sample, Label | None]],
        user: str,
        route: Route,
        batch: int,
        owners: Sequence[str],
    ) -> list[Outcome]:
        digest, now = user_digest(user), time.time_ns()
        outcomes: list[Outcome] = []
        with self.write() as commit:
            for sample, label in labelled:
                last, earlier = commit.last_word(sample.identity, digest)
                if route == "implied" and (
                    earlier or commit.last_word(sample.identity, user_digest(OPERATOR))[1] == "spam"
                ):
                    earlier = label  # it gives way to any word that was really given
                elif earlier and label and not batch and _is_implied(commit.lesson(last)):
                    earlier = None  # so this is the user's first word, and no change of mind
                if earlier == label:
                    outcomes.append("unchanged")
                    continue
                stamp = commit.new_stamp()
                lesson = Lesson(stamp, user, route, label, sample.identity, sample.sketch, batch, now, tuple(owners))
                commit.enter(Teaching(stamp, lesson, sample.packed_extract))
                outcomes.append("forgotten" if label is None else "moved" if earlier else "learned")
        return outcomes

    def undo(self, stamps: Iterable[bytes]) -> int:
        """Remove lessons and rules, and say how many there were. What one of them had replaced comes back in force."""
        with self.write() as commit:
            if known := sorted({stamp for stamp in stamps if isinstance(commit.record(stamp), Teaching | Rule)}):
                commit.enter(Undo(commit.new_stamp(), known))
        return len(known)

    def erase(self, user: str) -> int:
        """Remove the lessons that a user gave, and those that hold their mail. Says how many there were."""
        with self.write() as commit:
            before = commit.lesson_count() + commit.automatic_count()
            commit.enter(Erasure(commit.new_stamp(), user_digest(user)))
            return before - commit.lesson_count() - commit.automatic_count()

    def expire(self, keep: int) -> int:
        """Remove the oldest lessons until so many are left, and say how many went."""
        total = 0
        while True:
            with self.write() as commit:
                surplus = min(commit.lesson_count() - keep, _EXPIRED_A_COMMIT)
                if surplus <= 0:
                    return total
                last = {stamp_node(lesson.stamp): lesson.stamp for lesson in islice(commit.lessons(), surplus)}
                commit.enter(Expiry(commit.new_stamp(), [*last.values()]))
            total += surplus

    def expire_automatic(self, keep: int, fresh: range, *, only_own: bool) -> int:
        """Remove the oldest automatic lessons, until at most so many are left and the oldest has a fresh time."""
        with self.write() as commit:
            surplus = commit.automatic_count() - keep
            oldest = takewhile(
                lambda each: each[0] < surplus or each[1].time_ns not in fresh, enumerate(commit.automatic_lessons())
            )
            stamps = [each.stamp for _, each in oldest if not only_own or stamp_node(each.stamp) == self.node]
            if last := {stamp_node(stamp): stamp for stamp in stamps}:
                commit.enter(Expiry(commit.new_stamp(), [*last.values()], automatic=True))
        return len(stamps)

    def drop_sent(self, before_ns: int, keep: int) -> None:
        """Remove some of the records of sent mail that are too old, or too many."""
        with self.read() as snapshot:
            surplus, oldest = snapshot.count(self._tables.sent) - keep, islice(snapshot.all_sent(), _EXPIRED_A_COMMIT)
            due = takewhile(lambda each: each[0] < surplus or stamp_ns(each[1].stamp) < before_ns, enumerate(oldest))
            records = [record for _, record in due]
        if records:
            with self.write() as commit:
                for record in records:
                    commit.remove(record)

    def clear_stale_readers(self) -> None:
        """A reader that was killed would keep LMDB from reusing pages for ever."""
        self._environment.reader_check()

    def close(self) -> None:
        self._environment.close()


def _is_implied(lesson: Lesson | None) -> bool:
    return lesson is not None and lesson.route == "implied"
