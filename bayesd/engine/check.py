"""Working everything out again from the lessons alone, to see whether the store agrees."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
import numpy as np
import zstandard

from bayesd.engine.engine import Engine
from bayesd.engine.order import learning_order
from bayesd.store.memory import MARKS_A_USER, make_mark
from bayesd.store.records import Lesson, unpack_extract, user_digest
from bayesd.store.snapshot import LABEL_CODES, Snapshot


def ledger_faults(snapshot: Snapshot) -> Iterator[str]:
    """What is wrong with the lessons or their indexes. Only a backup can mend these."""
    last_words: dict[bytes, Lesson] = {}
    unreadable = unlisted = 0
    for lesson in snapshot.lessons():
        key = lesson.identity + user_digest(lesson.user)
        last_words.pop(key, None)  # so that the order stays that of the stamps
        last_words[key] = lesson
        unlisted += snapshot.get(snapshot.tables.labels, key + lesson.stamp) != LABEL_CODES[lesson.label]
        try:
            if lesson.label:
                unpack_extract(snapshot.packed_extract(lesson.stamp) or b"")
        except (zstandard.ZstdError, msgspec.DecodeError):
            unreadable += 1
    if unreadable:
        yield f"{unreadable:,} of the lessons have no readable extract"
    if unlisted or snapshot.txn.stat(snapshot.tables.labels)["entries"] != snapshot.lesson_count():
        yield "the index of labels does not match the lessons"
    fold = snapshot.fold()
    for label in ("spam", "ham"):
        expected = len({lesson.identity for lesson in last_words.values() if lesson.label == label})
        expected += getattr(fold, label) if fold else 0
        if (stored := getattr(snapshot.head, label)) != expected:
            yield f"the store counts {stored:,} {label}, but the lessons add up to {expected:,}"
    marks = defaultdict(list)
    for lesson in last_words.values():
        if lesson.label and lesson.user:
            marks[user_digest(lesson.user)].append(make_mark(lesson))
    if dict(snapshot.scan(snapshot.tables.memories)) != {
        user: b"".join(own[-MARKS_A_USER:]) for user, own in marks.items()
    }:
        yield "the users' memories do not match their lessons"


def checkpoint_fault(engine: Engine) -> str | None:
    """What is wrong with the checkpoint. It is replaced by a sound one before this returns."""
    replayer = engine.replayer
    with replayer.exclusive(), engine.ledger.read() as snapshot:
        is_damaged = replayer.checkpoint.written_ns() and not replayer.checkpoint.is_intact()
        resumed, header, _ = replayer.replay(snapshot)
        exact = replayer.base(snapshot)
        replayer.teach(exact, snapshot, learning_order(snapshot.in_force()))
        agrees = all(np.array_equal(exact.arrays[name], array) for name, array in resumed.arrays.items())
        if agrees and not is_damaged:
            return None
        replayer.save(exact, header, None)
    return "the checkpoint was damaged" if is_damaged else "the checkpoint's counts did not agree with the ledger"
