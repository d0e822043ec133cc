"""Working everything out again from the lessons alone, to see whether the store agrees."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import get_args

import msgspec
import numpy as np
import zstandard

from bayesd.engine.engine import Engine
from bayesd.engine.order import learning_order
from bayesd.store.memory import make_mark
from bayesd.store.records import STAMP_SIZE, USER_DIGEST_SIZE, unpack_extract, user_digest
from bayesd.store.snapshot import LABEL_CODES, Snapshot
from bayesd.verdict import Label


def ledger_faults(snapshot: Snapshot) -> Iterator[str]:
    """What is wrong with the lessons or their indexes. Only a backup can mend these.

    Each index is verified before the next is worked out from it, so that the lessons need not be held in memory.
    """
    unreadable = unlisted = 0
    for lesson in snapshot.lessons():
        key = lesson.identity + user_digest(lesson.user) + lesson.stamp
        unlisted += snapshot.get(snapshot.tables.labels, key) != LABEL_CODES[lesson.label]
        try:
            if lesson.label:
                unpack_extract(snapshot.packed_extract(lesson.stamp) or b"")
        except (zstandard.ZstdError, msgspec.DecodeError):
            unreadable += 1
    if unreadable:
        yield f"{unreadable:,} of the lessons have no readable extract"
    if unlisted or snapshot.count(snapshot.tables.labels) != snapshot.lesson_count():
        yield "the index of labels does not match the lessons"
    fold, labelled = snapshot.fold(), _count_labels(snapshot)
    for label in get_args(Label):
        expected = labelled[LABEL_CODES[label]] + (getattr(fold, label) if fold else 0)
        if (stored := getattr(snapshot.head, label)) != expected:
            yield f"the store counts {stored:,} {label}, but the lessons add up to {expected:,}"
    if not _memories_agree(snapshot):
        yield "the users' memories do not match their lessons"


def _count_labels(snapshot: Snapshot) -> Counter[bytes]:
    """How many messages carry each label's code as somebody's last word."""
    counts: Counter[bytes] = Counter()
    identity_end = -USER_DIGEST_SIZE - STAMP_SIZE
    for _, entries in groupby(snapshot.scan(snapshot.tables.labels), lambda entry: entry[0][:identity_end]):
        last_words = {key[:-STAMP_SIZE]: code for key, code in entries if snapshot.lesson(key[-STAMP_SIZE:])}
        counts.update(set(last_words.values()))
    return counts


def _memories_agree(snapshot: Snapshot) -> bool:
    tables, marks = snapshot.tables, Counter[bytes]()
    for lesson in snapshot.in_force():
        if lesson.is_personal:
            digest = user_digest(lesson.user)
            marks[digest] += 1
            if snapshot.get(tables.marks, digest + lesson.stamp) != make_mark(lesson):
                return False
    if (snapshot.count(tables.marks), snapshot.count(tables.memories)) != (marks.total(), len(marks)):
        return False
    return all(snapshot.get(tables.memories, digest) == snapshot.latest_marks(digest) for digest in marks)


def checkpoint_fault(engine: Engine) -> str | None:
    """What is wrong with the checkpoint. It is replaced by a sound one before this returns."""
    replayer = engine.replayer
    with replayer.exclusive(), engine.ledger.read() as snapshot:
        is_damaged = replayer.checkpoint.is_damaged()
        resumed, header, _ = replayer.replay(snapshot)
        exact = replayer.base(snapshot)
        replayer.teach(exact, snapshot, learning_order(snapshot.in_force()))
        agrees = all(np.array_equal(exact.arrays[name], array) for name, array in resumed.arrays.items())
        if agrees and not is_damaged:
            return None
        replayer.start_afresh(exact, header)
    return "the checkpoint was damaged" if is_damaged else "the checkpoint's counts did not agree with the ledger"
