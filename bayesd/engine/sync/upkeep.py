"""When the slow work on the ledger is done. The daemon's keeper and the commands keep to this one policy.

    If                                   Then
    the ledger is over its cap           its oldest lessons expire
    the checkpoint is STALE or damaged   the ledger is replayed at once
    the checkpoint is CLOSE              the ledger is replayed when the allowance has room
    many changes follow the checkpoint   it is saved again with them, so that a starting process has few to apply

The allowance bounds the work that corrections cause, however many come. Each replay for their sake books some time
ahead, several times as much as it takes, and no more is done while over five minutes are booked.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from bayesd.config import Store
from bayesd.engine.sync.follower import Follower, State, state_of
from bayesd.engine.sync.replay import Replayer, Trained
from bayesd.errors import TemporaryError
from bayesd.store.checkpoints import Header
from bayesd.store.files import locked
from bayesd.store.ledger import Ledger

log = logging.getLogger(__name__)

LONG_TAIL = 200
"""A new checkpoint is due when this many changes follow the last, and that is a minute old or ten times as many do."""
_CHECKPOINT_SECONDS = 60
_KEPT_SHARE = 0.9  # of the cap, so that an expiry is rare
_MOST_BOOKED_SECONDS = 300
_LEAST_BOOKING_SECONDS = 30
_BOOKING_SECONDS_A_LESSON = 0.0025


class Upkeep:
    def __init__(self, ledger: Ledger, replayer: Replayer, settings: Store) -> None:
        self._ledger, self._replayer, self._cap = ledger, replayer, settings.max_lessons
        self._has_lock = False

    def state(self) -> State:
        """That of a model which is loaded from the checkpoint now."""
        return state_of(self.header(), self._ledger.head())  # the head is read last, so the header is not ahead of it

    @contextmanager
    def exclusive(self, *, wait: bool = True) -> Iterator[None]:
        """Keep other processes from upkeep. Without `wait`, raises BlockingIOError if one is at it."""
        with ExitStack() as stack:
            if not self._has_lock:
                try:
                    stack.enter_context(locked(self._ledger.folder / "checkpoint.lock", wait=wait))
                except BlockingIOError:
                    raise
                except OSError as error:
                    raise TemporaryError(f"cannot lock the store in {self._ledger.folder}: {error}") from error
                self._has_lock = True
                stack.callback(setattr, self, "_has_lock", False)
            yield

    def do_what_is_due(self, *, is_lull: bool) -> None:
        """Raises BlockingIOError if another process is seeing to it. Corrections are replayed only in a lull."""
        if not (self._is_over_cap() or self._is_replay_due(is_lull) or self._has_long_tail()):
            return
        with self.exclusive(wait=False):
            if self._is_over_cap():
                log.info("the oldest %d lessons have expired", self._ledger.expire(int(_KEPT_SHARE * self._cap)))
            if self._is_replay_due(is_lull):
                self.replay()
            elif self._has_long_tail():
                self._save(None, self._booked_until())

    def replay(self) -> None:
        """Every process takes up the result before its next score."""
        with self.exclusive():
            booked_until, started = self._booked_until(), time.monotonic()
            if self.state() is State.CLOSE:
                booked_until += self._booking()
            trained = self._replayer.replay()
            learned = trained.header.lessons - (trained.origin.lessons if trained.origin else 0)
            self._save(trained, booked_until)
        log.info("replayed %d lessons in %.1f s", learned, time.monotonic() - started)

    def _save(self, trained: Trained | None, booked_until: float) -> None:
        """With the changes that have come meanwhile, so that mail does not wait while each worker applies them."""
        follower = Follower(self._ledger, self._replayer, trained)
        follower.catch_up()
        follower.trained.header.booked_until = booked_until
        self._replayer.save(follower.trained)

    def header(self) -> Header:
        """The checkpoint's. With none, that of an empty model. One that cannot be used is STALE at any position."""
        checkpoint, signature = self._replayer.checkpoint, self._replayer.signature
        if not checkpoint.written_ns():
            return Header(signature)
        header = checkpoint.header()
        return header if header and header.signature == signature else Header(signature, replayed=-1)

    def _is_over_cap(self) -> bool:
        return self._ledger.lesson_count() > self._cap

    def _is_replay_due(self, is_lull: bool) -> bool:
        state = self.state()
        if state is State.STALE or self._replayer.checkpoint.is_damaged():
            return True
        return state is State.CLOSE and is_lull and self._booked_until() <= time.time() + _MOST_BOOKED_SECONDS

    def _has_long_tail(self) -> bool:
        is_recent = abs(time.time() - self._replayer.checkpoint.written_ns() / 1e9) < _CHECKPOINT_SECONDS
        return self._ledger.head().position - self.header().position > (10 if is_recent else 1) * LONG_TAIL

    def _booking(self) -> float:
        return max(_LEAST_BOOKING_SECONDS, _BOOKING_SECONDS_A_LESSON * self._ledger.lesson_count())

    def _booked_until(self) -> float:
        """Now at the earliest. A booking from further ahead than any can be was made while the clock was wrong."""
        now, booked_until = time.time(), self.header().booked_until
        return booked_until if now < booked_until <= now + _MOST_BOOKED_SECONDS + 2 * self._booking() else now
