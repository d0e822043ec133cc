"""The ledger as one copy of a cluster's: giving its records to other nodes, and entering theirs.

A store that was copied or rolled back has the id of another history, and each would take the other's records for ones
that it has. To notice that, a store notes how far its own records go before it tells anybody of them. The note is in
the ledger, so it is copied and rolled back too, and a later stamp under the store's id comes from the other history.
"""

import msgspec

from bayesd.errors import ConfigError
from bayesd.store.environment import FORMAT
from bayesd.store.ledger import Ledger
from bayesd.store.receipts import Receipts
from bayesd.store.records import AnyRecord, Erasure, Notice, Teaching, stamp_node, stamp_ns, user_digest
from bayesd.store.snapshot import Snapshot


class Segment(msgspec.Struct, array_like=True):
    """All that is left of one node's records with stamps above `after`, up to and including `through`."""

    after: bytes
    through: bytes
    records: list[AnyRecord]

    @property
    def origin(self) -> bytes:
        return stamp_node(self.through)

    @property
    def has_erasure(self) -> bool:
        return any(isinstance(record, Erasure) for record in self.records)


class Replica:
    def __init__(self, ledger: Ledger, receipts: Receipts, signature: str) -> None:
        self._ledger, self._receipts = ledger, receipts
        self.node, self.folder = ledger.node, ledger.folder
        self.format = f"store {FORMAT}, {signature}"
        """Nodes exchange records only if this is the same."""
        self._furthest_known = b""  # kept here, so that a refusal holds even if Redis is emptied

    def seen(self) -> dict[bytes, bytes]:
        """For each node, the stamp up to which we have all of its records."""
        return self._ledger.head().seen

    def count_own(self, after: bytes) -> int:
        with self._ledger.read() as snapshot:
            return sum(1 for _ in snapshot.stamps({self.node: after}))

    def segment(self, origin: bytes, after: bytes, size: int) -> Segment | None:
        """About `size` bytes of a node's next records, to be sent. None if we have no more of them."""
        with self._ledger.read() as snapshot:
            segment = Segment(after, snapshot.head.seen.get(origin, b""), [])
            for record in snapshot.records({origin: after}):
                segment.records.append(record)
                if (size := size - len(msgspec.msgpack.encode(record))) <= 0:
                    segment.through = record.stamp
                    break
        if segment.through <= after:
            return None
        if origin == self.node:
            self.note_shared(segment.through)
        return segment

    def enter(self, segments: list[Segment]) -> None:
        """One that would leave a gap is passed over: the heartbeats will show what we lack, and we will ask for it."""
        seen = self.seen()
        if not any(segment.through > seen.get(segment.origin, b"") for segment in segments):
            return
        with self._ledger.write() as commit:
            for segment in segments:
                have = commit.head.seen.get(segment.origin, b"")
                if not segment.after <= have < segment.through:
                    continue
                if segment.origin == self.node:  # we were rolled back, and may catch up if we have made no record since
                    _refuse_other_history(commit, segment.through)
                    commit.note_shared(segment.through)
                for record in segment.records:
                    if record.stamp > have:
                        if isinstance(record, Erasure):
                            self._erase_receipts(record)
                        commit.enter(record)
                commit.advance(segment.through)

    def has_removed_any_of(self, segment: Segment) -> bool:
        with self._ledger.read() as snapshot:
            records = (each.lesson if isinstance(each, Teaching) else each for each in segment.records)
            return any(not isinstance(each, Notice) and snapshot.is_barred(each) for each in records)

    def check_history(self, *known: bytes) -> None:
        """Raises ConfigError unless these stamps, which the cluster has under our id, fit our own history."""
        self._furthest_known = max((self._furthest_known, *known))
        with self._ledger.read() as snapshot:
            for stamp in {self._furthest_known, *known}:
                _refuse_other_history(snapshot, stamp)

    def note_shared(self, stamp: bytes) -> None:
        """Call before telling anybody of our records up to this stamp."""
        with self._ledger.read() as snapshot:
            is_further = stamp > snapshot.shared()
        if is_further:
            self.check_history()
            with self._ledger.write() as commit:
                commit.note_shared(stamp)

    def _erase_receipts(self, erasure: Erasure) -> None:
        for user in self._receipts.people():
            if user_digest(user) == erasure.user_digest:
                self._receipts.erase(user, before_ns=stamp_ns(erasure.stamp))


def _refuse_other_history(snapshot: Snapshot, stamp: bytes) -> None:
    own = snapshot.head.seen.get(stamp_node(stamp), b"")
    have_both_gone_on = min(own, stamp) > snapshot.shared() and not snapshot.has_had(stamp)
    if have_both_gone_on or snapshot.has_missed(stamp):
        raise ConfigError(
            "this store is a copy, or was rolled back: it lacks records that the cluster has under its id; "
            "start from an empty one"
        )
