"""The ledger: every lesson, durably, in LMDB. Any number of processes and threads may use one at once."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import lmdb

from bayesd.errors import TemporaryError
from bayesd.store.commit import Commit
from bayesd.store.environment import LEDGER_FILE, open_environment
from bayesd.store.files import is_on_read_only_disk
from bayesd.store.memory import Memory, read_memory
from bayesd.store.records import Erasure, Lesson, Outcome, Route, Sample, Teaching, Undo, user_digest
from bayesd.store.snapshot import LABEL_CODES, Head, Snapshot
from bayesd.verdict import Label


class Ledger:
    def __init__(self, folder: Path, *, create: bool = False, durable: bool = True, watched: bool = False) -> None:
        """A ledger is `watched` if its user acts on `must_reopen`. Only such a one opens on a read-only disk."""
        self.folder = folder
        self.is_new = not os.access(folder / LEDGER_FILE, os.F_OK)
        self.is_read_only = watched and is_on_read_only_disk(folder / LEDGER_FILE)
        self._environment, self._tables, self.node = open_environment(
            folder, create=create, durable=durable, read_only=self.is_read_only
        )

    def must_reopen(self) -> bool:
        """Whether only a new process could write: the disk is writable again, or a commit failed at its last page.

        After that, LMDB refuses this process even to read.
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

    def memories(self) -> Callable[[str], Memory | None]:
        """Gives a user's memory as of now. It holds a read transaction, so it must not be kept."""
        try:
            txn = self._environment.begin(self._tables.memories)
        except lmdb.PanicError:  # until the ledger is reopened, the site's score is better than none
            return lambda _: None
        return lambda user: read_memory(marks) if (marks := txn.get(user_digest(user))) else None

    def packed_extract(self, stamp: bytes) -> bytes | None:
        with self.read() as snapshot:
            return snapshot.packed_extract(stamp)

    def labels(self, identity: bytes) -> list[Lesson]:
        """The lessons in force on a message."""
        with self.read() as snapshot:
            lessons = (snapshot.lesson(stamp) for stamp, _ in snapshot.last_words(identity).values())
            return [lesson for lesson in lessons if lesson and lesson.label]

    def teach(
        self, labelled: Sequence[tuple[Sample, Label | None]], user: str, route: Route, batch: int
    ) -> list[Outcome]:
        digest, unlabelled = user_digest(user), LABEL_CODES[None]
        outcomes: list[Outcome] = []
        with self.write() as commit:
            for sample, label in labelled:
                _, earlier = commit.last_words(sample.identity).get(digest, (b"", unlabelled))
                if earlier == LABEL_CODES[label]:
                    outcomes.append("unchanged")
                    continue
                lesson = Lesson(commit.new_stamp(), user, route, label, sample.identity, sample.sketch, batch)
                commit.enter(Teaching(lesson.stamp, lesson, sample.packed_extract))
                outcomes.append("forgotten" if label is None else "learned" if earlier == unlabelled else "moved")
        return outcomes

    def undo(self, stamps: Iterable[bytes]) -> None:
        """Remove lessons. A label that one of them had replaced comes back in force."""
        if lessons := list(stamps):
            with self.write() as commit:
                commit.enter(Undo(commit.new_stamp(), lessons))

    def erase(self, user: str) -> int:
        """Remove all of a user's lessons, and say how many there were."""
        with self.write() as commit:
            before = commit.lesson_count()
            commit.enter(Erasure(commit.new_stamp(), user_digest(user)))
            return before - commit.lesson_count()

    def clear_stale_readers(self) -> None:
        """A reader that was killed would keep LMDB from reusing pages for ever."""
        self._environment.reader_check()

    def close(self) -> None:
        self._environment.close()
