"""How a model follows the ledger. Every process has its own model, and a checkpoint is one that was saved.

Learning depends on order, so only a replay of the lessons can take one out exactly. Between replays a model applies
each commit's change as well as it can. Its state depends only on what the ledger has had since its last replay:

    State   Since the replay                                  The model                 The next replay
    EXACT   Only lessons given alone, in order                is what a replay gives    is not needed
    CLOSE   A correction, an expiry or a lesson out of order  acts on these, roughly    can wait: see upkeep.py
    STALE   An undo, an erasure or a batch                    lacks these               is due at once

A follower keeps one rule. Before each score it applies the new changes, and unless it is then EXACT, it takes any
checkpoint that comes from a later replay than its own, however many changes it must then apply again. So once a replay
is saved, no process scores without it.
"""

from enum import Enum, auto

import lmdb

from bayesd.engine.derived import unpack_features
from bayesd.engine.sync.replay import Replayer, Trained
from bayesd.model.model import Model
from bayesd.store.checkpoints import Header
from bayesd.store.commit import CHANGES_KEPT
from bayesd.store.ledger import Ledger
from bayesd.store.snapshot import Head, Snapshot


class State(Enum):
    EXACT = auto()
    CLOSE = auto()
    STALE = auto()


def state_of(header: Header, head: Head) -> State:
    """That of a model with this header, once it has applied the changes up to the head."""
    if header.replayed < head.rewritten or not can_follow(header, head):
        return State.STALE
    return State.CLOSE if header.replayed < head.corrected else State.EXACT


def can_follow(header: Header, head: Head) -> bool:
    """Not if the changes are no longer kept, or if the ledger has been replaced by an older copy."""
    return 0 <= head.position - header.position <= CHANGES_KEPT


class Follower:
    def __init__(self, ledger: Ledger, replayer: Replayer, trained: Trained | None = None) -> None:
        """Unless given a model, it begins from the checkpoint. With none that it can load, it replays the ledger."""
        self._ledger, self._replayer = ledger, replayer
        self.trained = trained or replayer.load(replayer.checkpoint) or replayer.replay()
        self._state = State.EXACT
        self._seen_version: int | None = None
        self._seen_checkpoint_ns: int | None = None

    def catch_up(self) -> Model:
        """The model, with every change that any process has acknowledged."""
        if self._ledger.version() != self._seen_version:
            self._follow()
        if self._state is not State.EXACT:
            self._take_later_replay()
        return self.trained.model

    def _take_later_replay(self) -> None:
        checkpoint = self._replayer.checkpoint
        if (written_ns := checkpoint.written_ns()) == self._seen_checkpoint_ns:
            return
        header = checkpoint.header()
        if header and header.replayed > self.trained.header.replayed and (loaded := self._replayer.load(checkpoint)):
            self.trained = loaded
            self._follow()
        self._seen_checkpoint_ns = written_ns

    def _follow(self) -> None:
        try:
            while not self._apply_changes():
                self.trained = self._replayer.replay()
        except lmdb.PanicError:  # see Ledger.must_reopen; until then, the model that we have will do
            pass

    def _apply_changes(self) -> bool:
        header = self.trained.header
        with self._ledger.read() as snapshot:
            if not can_follow(header, snapshot.head):
                return False
            for change in snapshot.changes(after=header.position):
                header.position += 1
                self._apply(snapshot, change.withdrawn, change.added)
            self._state, self._seen_version = state_of(header, snapshot.head), snapshot.version
        if self._state is not State.EXACT:
            header.digest = None
        return True

    def _apply(self, snapshot: Snapshot, withdrawn: list[bytes], added: list[bytes]) -> None:
        for stamps, apply in ((withdrawn, self.trained.withdraw), (added, self.trained.learn)):
            if found := [*filter(None, map(snapshot.teaching, stamps))]:  # one may have been removed since
                for teaching, features in zip(found, unpack_features([t.packed_extract for t in found]), strict=True):
                    apply(teaching.lesson, features)
