"""One process's copy of the model, kept in step with the ledger.

It learns each lesson as it appears. A withdrawal, a batch or a lesson out of order leaves it close but not exact,
until whoever replays the ledger has written a checkpoint, which it then takes up.
"""

import logging
from contextlib import suppress

import lmdb

from bayesd.engine.replay import LONG_TAIL, Replayer, unpack_features
from bayesd.errors import TemporaryError
from bayesd.model.model import Model
from bayesd.store.checkpoints import Header
from bayesd.store.commit import CHANGES_KEPT
from bayesd.store.ledger import Ledger
from bayesd.store.snapshot import Snapshot

log = logging.getLogger(__name__)


class Follower:
    def __init__(self, ledger: Ledger, replayer: Replayer) -> None:
        self._ledger, self._replayer = ledger, replayer
        self._model = replayer.new_model()
        self._start = self._position = self._disturbed = self._checkpoint_ns = 0
        self._exact = -1
        """The last position at which the model was what the ledger added up to."""
        self._version = -1
        self._leftover_ns = replayer.draft.written_ns()
        """A draft that was here before us may be of a ledger that has since been rolled back."""
        self._take_checkpoint()
        head = ledger.head()
        unusable = not self._start and (head.disturbed or replayer.checkpoint.written_ns())
        if unusable or not 0 <= head.position - self._start <= CHANGES_KEPT:
            self._rebuild()

    def current(self) -> Model:
        if self._ledger.version() != self._version:
            self._follow()
        if self._disturbed > self._start and self._replayer.checkpoint.written_ns() != self._checkpoint_ns:
            self._take_checkpoint()
            self._follow()
        return self._model

    def wanted_draft(self) -> Header | None:
        """The header of a checkpoint that is about to come in force, and that `current` would then have to load."""
        draft = self._replayer.draft
        header = draft.header() if self._disturbed > self._start and draft.written_ns() != self._leftover_ns else None
        return header if header and self._is_wanted(header) else None

    def take(self, model: Model, header: Header) -> None:
        if self._is_wanted(header):
            self._model, self._version = model, -1
            self._start = self._position = header.position

    def _is_wanted(self, header: Header) -> bool:
        """Not one from long ago: mail would wait while we learned the rest again, and the next is soon due."""
        return header.position > max(self._exact, self._start) and header.position >= self._position - LONG_TAIL

    def _take_checkpoint(self) -> None:
        checkpoint = self._replayer.checkpoint
        self._checkpoint_ns = checkpoint.written_ns()
        header = checkpoint.header()
        if (
            header
            and self._is_wanted(header)
            and (loaded := checkpoint.load(self._model.signature, self._model.arrays))
        ):
            self._start = self._position = loaded.position

    def _rebuild(self) -> None:
        """Replay the ledger ourselves. Mail waits neither for the disk nor for a command that holds the lock."""
        with self._ledger.read() as snapshot:
            self._model, header, start = self._replayer.replay(snapshot)
        self._start = self._position = header.position
        try:
            with suppress(BlockingIOError), self._replayer.exclusive(wait=False):
                if self._replayer.checkpoint.written_ns() == self._checkpoint_ns:  # or it may be ahead of ours
                    self._replayer.save(self._model, header, start)
        except TemporaryError as error:
            log.warning("%s", error)

    def _follow(self) -> None:
        try:
            with self._ledger.read() as snapshot:
                self._disturbed = snapshot.head.disturbed
                if snapshot.head.position - self._position <= CHANGES_KEPT:
                    self._learn_changes(snapshot)
                    self._version = snapshot.version
                    if self._disturbed <= self._start:
                        self._exact = self._position
                    return
        except lmdb.PanicError:  # see Ledger.must_reopen; until then, the model that we have will do
            return
        self._rebuild()

    def _learn_changes(self, snapshot: Snapshot) -> None:
        for change in snapshot.changes(after=self._position):
            self._position += 1
            for stamps, apply in ((change.withdrawn, self._model.withdraw), (change.added, self._model.learn)):
                for stamp in stamps:
                    lesson, packed = snapshot.lesson(stamp), snapshot.packed_extract(stamp)
                    if lesson and lesson.label and packed:  # an undone lesson is gone, and only a replay takes it out
                        (features,) = unpack_features([packed])
                        apply(features, lesson.label, lesson.user)
