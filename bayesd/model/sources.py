"""Who gets each source's mail and who has complained of it, so that one account cannot junk it for the others.

A source is a mailing list, or else a From address together with the relay that its mail comes through.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from bayesd.model.boilerplate import Boilerplate
from bayesd.model.likeness import near_copies
from bayesd.model.sketch import SKETCH_SIZE, source_of
from bayesd.verdict import OPERATOR

READER_SLOTS, COMPLAINT_SLOTS = 1 << 16, 1 << 13
"""A newer source takes the slot of an older one."""
SHARED_FROM = 3
"""How many messages must have been delivered before a source counts as one that people get without complaint."""
ALONE_FROM = 10
"""How many must have been delivered, all to one user, before the site counts as having no other."""

_SEVERAL = -1
_SOURCE, _ACCOUNT, _COUNT = range(3)


class Sources:
    """An account is kept as a digest of its name; or as `_SEVERAL`, once there has been a second."""

    def __init__(self, boilerplate: Boilerplate) -> None:
        self._boilerplate = boilerplate
        self._accounts = np.zeros(2, np.int32)
        """Of the whole site: its account, and how many messages have been delivered to anybody."""
        self._readers = np.zeros((READER_SLOTS, 3), np.int32)
        self._complaints = np.zeros((COMPLAINT_SLOTS, 2), np.int32)
        self._reported = np.zeros((COMPLAINT_SLOTS, SKETCH_SIZE), np.uint8)
        """The sketch of the message that was last complained of."""
        self.arrays: dict[str, NDArray[Any]] = {
            "accounts": self._accounts,
            "readers": self._readers,
            "complaints": self._complaints,
            "reported_sketches": self._reported,
        }

    def note_accounts(self, users: Sequence[str]) -> None:
        self._accounts[0] = reduce(_joined, filter(None, users), self._accounts.item(0))

    def note_delivery(self, sketch: bytes, users: Sequence[str]) -> None:
        self._accounts[1] = min(self._accounts.item(1) + bool(users), ALONE_FROM)
        if source := source_of(sketch):
            record = self._readers[source % READER_SLOTS]
            _, account, count = record.tolist() if record[_SOURCE] == source else (source, 0, 0)
            record[:] = source, reduce(_joined, users, account), min(count + 1, SHARED_FROM)

    def is_only_user(self, user: str) -> bool:
        """Whether the traffic shows that the site has no other."""
        return bool(self._accounts.tolist() == [_digest(user), ALONE_FROM])

    def is_shared(self, sketch: bytes, user: str) -> bool:
        """Whether others get this source's mail, and nobody but this user has complained of it."""
        source = source_of(sketch)
        known, account, count = self._readers[source % READER_SLOTS].tolist()
        is_read = known == source and count >= SHARED_FROM and account not in (0, _digest(user))
        return is_read and user != OPERATOR and self._complainer(source) in (0, _digest(user))

    def note_complaint(self, sketch: bytes, user: str, *, may_be_wanted: bool) -> None:
        """The first complaint of a source that may be wanted puts it in dispute. A second account's settles it."""
        source = source_of(sketch)
        if source and ((earlier := self._complainer(source)) or may_be_wanted):
            slot = source % COMPLAINT_SLOTS
            self._complaints[slot] = source, _SEVERAL if user == OPERATOR else _joined(earlier, user)
            self._reported[slot] = np.frombuffer(sketch, np.uint8)

    def is_disputed(self, sketch: bytes) -> bool:
        return self._complainer(source_of(sketch)) > 0

    def is_spared(self, sketch: bytes, user: str) -> bool:
        """Whether this is other mail of a source of which one account has complained, and not this user."""
        source = source_of(sketch)
        complainer, slot = self._complainer(source), source % COMPLAINT_SLOTS
        asker = self._accounts.item(0) if user == OPERATOR else _digest(user)
        if complainer in (0, _SEVERAL, asker):
            return False
        return not near_copies(sketch, self._reported[slot : slot + 1], self._boilerplate)[0]

    def _complainer(self, source: int) -> int:
        slot = source % COMPLAINT_SLOTS
        return int(self._complaints.item(slot, _ACCOUNT)) if self._complaints.item(slot, _SOURCE) == source else 0


def _digest(user: str) -> int:
    return crc32(user.encode(errors="replace")) >> 1 or 1


def _joined(account: int, user: str) -> int:
    digest = _digest(user)
    return digest if account in (0, digest) else _SEVERAL
