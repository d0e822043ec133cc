"""The order in which lessons are learned, which depends on nothing but the lessons in force.

It is the order of their stamps. But the weights come out badly if a mailbox of spam is followed by a mailbox of ham,
so where a batch adds much to a class, everything up to its end is shuffled. Automatic lessons keep their order, and
come after the shuffled ones.
"""

import heapq
from collections import Counter
from collections.abc import Iterable

from bayesd.store.records import STAMP_SIZE, Lesson

_MUCH = 0.1  # as a share of the class so far; it bounds the relearning that one batch can cause


def learning_order(lessons: Iterable[Lesson], automatic: Iterable[bytes] = ()) -> list[bytes]:
    """The stamps of people's lessons and of automatic ones. Both are given oldest first."""
    keys: list[bytes] = []
    in_class: Counter[str | None] = Counter()
    in_batch: Counter[tuple[int, str | None]] = Counter()
    shuffled = 0
    for lesson in lessons:
        keys.append(lesson.identity + lesson.stamp)
        in_class[lesson.label] += 1
        if lesson.batch:
            in_batch[lesson.batch, lesson.label] += 1
            if in_batch[lesson.batch, lesson.label] >= _MUCH * in_class[lesson.label]:
                shuffled = len(keys)
    first = sorted(keys[:shuffled])  # identities are hashes, so this is a shuffle that every node agrees on
    rest = heapq.merge((key[-STAMP_SIZE:] for key in keys[shuffled:]), automatic)
    return [*(key[-STAMP_SIZE:] for key in first), *rest]
