"""Keeping the ledger under its cap: the oldest lessons give way to the model that they add up to."""

from collections.abc import Callable
from itertools import islice, takewhile

from bayesd.engine.engine import Engine
from bayesd.engine.order import learning_order
from bayesd.store.checkpoints import as_bytes
from bayesd.store.records import Fold, Lesson, stamp_node, zstd
from bayesd.store.snapshot import Snapshot

_KEPT = 0.9  # of the cap, so that a fold is rare


def is_over_cap(engine: Engine) -> bool:
    with engine.ledger.read() as snapshot:
        return snapshot.lesson_count() > engine.config.store.max_lessons


def fold_oldest(engine: Engine, is_still_allowed: Callable[[], bool] = lambda: True) -> int:
    """Fold, and say how many lessons went. None do if one changes meanwhile, or leave is withdrawn: try again later."""
    with engine.ledger.read() as snapshot:
        surplus = snapshot.lesson_count() - int(_KEPT * engine.config.store.max_lessons)
        stamps = [lesson.stamp for lesson in islice(snapshot.lessons(), max(surplus, 0))]
        if not stamps:
            return 0
        lessons, earlier = _in_force_through(snapshot, stamps[-1]), snapshot.fold()
        model = engine.replayer.base(snapshot)
        engine.replayer.teach(model, snapshot, learning_order(lessons))
    through = (earlier.through if earlier else {}) | {stamp_node(stamp): stamp for stamp in stamps}
    labels = [label for _, label in {(lesson.identity, lesson.label) for lesson in lessons}]
    spam = labels.count("spam") + (earlier.spam if earlier else 0)
    ham = labels.count("ham") + (earlier.ham if earlier else 0)
    arrays = {name: zstd.compress(as_bytes(array).data) for name, array in model.arrays.items()}
    with engine.ledger.write() as commit:
        if commit.head.fold != snapshot.head.fold or _in_force_through(commit, stamps[-1]) != lessons:
            return 0
        if not is_still_allowed():
            return 0
        commit.enter(Fold(commit.new_stamp(), through, spam, ham, model.signature, arrays))
    return len(stamps)


def _in_force_through(snapshot: Snapshot, last: bytes) -> list[Lesson]:
    return list(takewhile(lambda lesson: lesson.stamp <= last, snapshot.in_force()))
