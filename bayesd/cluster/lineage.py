"""Keeping a copied or rolled-back store from mixing its records with others that were made under its id.

Before a store lets out word of its own records, it notes how far they go. So a later stamp under its id was made by
another copy. The note is in the ledger, in order to be copied and rolled back with it.
"""

from bayesd.errors import ConfigError
from bayesd.store.commit import Commit
from bayesd.store.ledger import Ledger
from bayesd.store.records import stamp_node
from bayesd.store.snapshot import SHARED, Snapshot


class Lineage:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._furthest = b""  # kept, so that a refusal outlasts Redis's memory

    def check(self, *known: bytes) -> None:
        """Refuse to go on unless these stamps, which the cluster has under our id, fit our own history."""
        self._furthest = max((self._furthest, *known))
        with self._ledger.read() as snapshot:
            for stamp in {self._furthest, *known}:
                _refuse_fork(snapshot, stamp)

    def share(self, stamp: bytes) -> None:
        """Call before telling anybody of our records up to this stamp."""
        with self._ledger.read() as snapshot:
            shared = snapshot.shared()
        if shared is None or stamp > shared:
            self.check()
            with self._ledger.write() as commit:
                _note_shared(commit, stamp)


def take_back(commit: Commit, stamp: bytes) -> None:
    """Call before entering records up to this stamp that were made under our id, and that we lack."""
    _refuse_fork(commit, stamp)
    _note_shared(commit, stamp)


def _refuse_fork(snapshot: Snapshot, stamp: bytes) -> None:
    if _is_on_another_branch(snapshot, stamp) or snapshot.has_missed(stamp):
        raise ConfigError(
            "this store is a copy, or was rolled back: it lacks records that the cluster has under its id; "
            "start from an empty one"
        )


def _is_on_another_branch(snapshot: Snapshot, stamp: bytes) -> bool:
    own, shared = snapshot.head.seen.get(stamp_node(stamp), b""), snapshot.shared()
    if shared is None:  # an earlier release took no note, and may have shared all that we have, or none of it
        return stamp > own > b""
    return min(own, stamp) > shared and not snapshot.has_had(stamp)


def _note_shared(commit: Commit, stamp: bytes) -> None:
    commit.txn.put(SHARED, max(stamp, commit.shared() or b""), db=commit.tables.meta)
