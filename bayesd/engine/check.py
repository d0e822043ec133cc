"""Working everything out again from the lessons alone, to see whether the store agrees."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby
from typing import get_args

import lmdb
import msgspec
import numpy as np
import zstandard

from bayesd.engine.sync.replay import Replayer
from bayesd.store.ledger import Ledger
from bayesd.store.memory import make_mark
from bayesd.store.records import USER_DIGEST_SIZE, unpack_extract, user_digest
from bayesd.store.rules import all_rules
from bayesd.store.snapshot import LABEL_CODES, Snapshot
from bayesd.verdict import Label


def ledger_faults(ledger: Ledger) -> list[str]:
    try:
        with ledger.read() as snapshot:
            return [*_faults(snapshot)]
    except (lmdb.Error, msgspec.DecodeError) as error:
        return [f"the ledger cannot be read ({error})"]


def _faults(snapshot: Snapshot) -> Iterator[str]:
    """Each index is verified before the next is worked out from it, so that the lessons need not be held in memory."""
    unreadable = unlisted = 0
    for lesson in chain(snapshot.lessons(), snapshot.automatic_lessons()):
        key = lesson.identity + user_digest(lesson.user) + lesson.stamp
        unlisted += not lesson.is_automatic and snapshot.get(snapshot.tables.labels, key) != LABEL_CODES[lesson.label]
        try:
            if lesson.label:
                unpack_extract(snapshot.packed_extract(lesson.stamp) or b"")
        except (zstandard.ZstdError, msgspec.DecodeError):
            unreadable += 1
    if unreadable:
        yield f"{unreadable:,} of the lessons have no readable extract"
    if unlisted or snapshot.count(snapshot.tables.labels) != snapshot.lesson_count() or not _in_force_agrees(snapshot):
        yield "the index of labels does not match the lessons"
    labelled = _count_labels(snapshot)
    for label in get_args(Label):
        if (stored := getattr(snapshot.head, label)) != (expected := labelled[LABEL_CODES[label]]):
            yield f"the store counts {stored:,} {label}, but the lessons add up to {expected:,}"
    if any(snapshot.record(rule.stamp) != rule for rule in all_rules(snapshot)):
        yield "the index of rules does not match the rules"
    if not _memories_agree(snapshot):
        yield "the users' memories do not match their lessons"


def _in_force_agrees(snapshot: Snapshot) -> bool:
    table, count = snapshot.tables.in_force, 0
    for lesson in snapshot.in_force():
        count += 1
        if snapshot.get(table, lesson.identity + LABEL_CODES[lesson.label] + user_digest(lesson.user)) != lesson.stamp:
            return False
    return count == snapshot.count(table)


def _count_labels(snapshot: Snapshot) -> Counter[bytes]:
    """How many messages carry each label's code as somebody's last word."""
    keys = (key[:-USER_DIGEST_SIZE] for key, stamp in snapshot.scan(snapshot.tables.in_force) if snapshot.lesson(stamp))
    return Counter(identity_and_code[-1:] for identity_and_code, _ in groupby(keys))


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


def checkpoint_fault(replayer: Replayer) -> str | None:
    """What is wrong with the checkpoint. It is replaced by a sound one before this returns."""
    is_damaged, plan = replayer.checkpoint.is_damaged(), replayer.plan()
    resumed = replayer.learn_in_order(*plan, starts=(replayer.checkpoint, replayer.earlier))
    exact = replayer.learn_in_order(*plan) if resumed.origin else resumed
    agrees = resumed.header.digest != exact.header.digest or all(  # the digests differ if a lesson went meanwhile
        np.array_equal(exact.model.arrays[name], array) for name, array in resumed.model.arrays.items()
    )
    if agrees and not is_damaged:
        return None
    replayer.earlier.path.unlink(missing_ok=True)  # it may share the fault
    replayer.save(exact)
    return "the checkpoint was damaged" if is_damaged else "the checkpoint's counts did not agree with the ledger"
