"""Automatic lessons: a sample of the traffic, taken from the receipts, that nobody has labelled.

They are ledger records on the route `auto`, kept apart from people's lessons so that they push none out. Each is
written within a minute of the scan, because the model must see a new banner or relay as soon as it appears. The model
decides what one is worth, and takes it back when a person labels the message: see `Model.learn_unreported`.
"""

import logging

from bayesd.config import Store
from bayesd.model.calibration import MIN_LESSONS
from bayesd.store.commit import Commit
from bayesd.store.ledger import Ledger
from bayesd.store.receipts import Receipt, Receipts
from bayesd.store.records import Lesson, Sample, Teaching
from bayesd.store.snapshot import Sampling
from bayesd.verdict import OPERATOR, Label

log = logging.getLogger(__name__)

LESSONS_A_CALL = 16
SECOND = 10**9
_DAY = 86400 * SECOND
_PACE = 30 * SECOND
"""Each lesson books this much time ahead, and none is taken while a day is booked. So a large site is sampled."""
_YOUNGEST, _OLDEST = SECOND, 600 * SECOND
"""The ages of the receipts that are taken. Another worker may yet write one that is older than a younger one."""
_MOST_RECIPIENTS = 100
_KEPT_SHARE = 0.9  # of the number and of the age, so that an expiry is rare


class Automatic:
    def __init__(self, ledger: Ledger, receipts: Receipts, settings: Store) -> None:
        self._ledger, self._receipts = ledger, receipts
        self._cap = settings.auto_lessons if receipts.enabled else 0
        self._lifetime = settings.receipt_days * _DAY

    def take(self, now: int, patience: int = 0) -> int:
        """Make lessons of the next few receipts, and say how many receipts that was. Times are in nanoseconds.

        Too few to fill a commit are left to wait for more, until the first is as old as `patience`.
        """
        with self._ledger.read() as snapshot:
            head, sampling = snapshot.head, snapshot.sampling()
        if not self._cap or min(head.spam, head.ham) < MIN_LESSONS:
            return 0
        if sampling.through > now + _OLDEST:  # the clock has been put back
            sampling = Sampling()
        booked = max(sampling.booked_until, now)
        room = min((now + _DAY - booked) // _PACE, LESSONS_A_CALL)
        found = self._receipts.incoming(max(sampling.through, now - _OLDEST), now - _YOUNGEST, room) if room > 0 else []
        if len(found) < room and all(receipt.time_ns > now - patience for receipt, _ in found):
            return 0
        if found:
            with self._ledger.write() as commit:
                taken = sum(_enter(commit, receipt, sample) for receipt, sample in found)
                commit.note_sampling(Sampling(found[-1][0].time_ns, booked + taken * _PACE))
        return len(found)

    def expire(self, now: int) -> int:
        """Remove the oldest if there are too many or any is too old, and say how many went."""
        with self._ledger.read() as snapshot:
            count, oldest = snapshot.automatic_count(), next(snapshot.automatic_lessons(), None)
        if oldest is None or (count <= self._cap and now - self._lifetime <= oldest.time_ns <= now + _DAY):
            return 0
        keep = int(_KEPT_SHARE * self._cap) if count > self._cap else count
        fresh = range(int(now - _KEPT_SHARE * self._lifetime), now + _DAY)
        # A node that keeps none leaves the lessons of other nodes alone, or it would answer each with an expiry.
        if expired := self._ledger.expire_automatic(keep, fresh, only_own=not self._cap):
            log.info("%d automatic lessons have expired", expired)
        return expired


def _enter(commit: Commit, receipt: Receipt, sample: Sample) -> bool:
    if commit.is_labelled(sample.identity) or len(receipt.users) > _MOST_RECIPIENTS:
        return False
    stamp, owners = commit.new_stamp(), tuple(receipt.users)
    label: Label = "spam" if receipt.probability > 0.5 else "ham"
    lesson = Lesson(stamp, OPERATOR, "auto", label, sample.identity, sample.sketch, 0, receipt.time_ns, owners)
    commit.enter(Teaching(stamp, lesson, sample.packed_extract))
    return True
