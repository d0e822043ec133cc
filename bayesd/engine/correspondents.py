"""Whom each user has written to. The ledger keeps only digests of a user, an address and perhaps a Message-ID."""

import hashlib
import re
import time
from collections.abc import Iterable

from bayesd.config import Senders
from bayesd.mail.extract import Extract
from bayesd.store.ledger import Ledger
from bayesd.store.records import PAIR_DIGEST_SIZE, Sent, stamp_ns, user_digest
from bayesd.store.snapshot import Snapshot

MOST_KEPT = 1_000_000
"""Sent messages."""
_ID = re.compile(rb"<([^<>\s]{1,90})")  # an extract keeps at least so much of the first in a field
_ANSWER_FIELD = re.compile(rb"\n(?:in-reply-to|references):(.*)")


class Correspondents:
    def __init__(self, ledger: Ledger, settings: Senders) -> None:
        self._ledger, self._kept_ns = ledger, int(settings.correspondent_days * 86400e9)

    def note(self, users: Iterable[str], recipients: Iterable[str], message_id_field: bytes) -> None:
        """Record, durably, that a message was sent. `users` are the names under which its sender gets mail."""
        addresses, ids = {address.lower() for address in recipients}, {b"", *_ID.findall(message_id_field)[:1]}
        if self._kept_ns and addresses:
            with self._ledger.write() as commit:
                for user in users:
                    pairs = sorted(_digest(user, address, each) for address in addresses for each in ids)
                    commit.enter(Sent(commit.new_stamp(), user_digest(user), pairs))

    def relation(self, snapshot: Snapshot, extract: Extract, user: str) -> str | None:
        """Why this user knows the sender. A reply needs no authentication: only a recipient knows the Message-ID."""
        if not (user and (address := extract.address)):
            return None
        if any(self._is_recent(snapshot, _digest(user, address, each)) for each in _answered_ids(extract)):
            return "reply"
        return "correspondent" if extract.authenticated and self._is_recent(snapshot, _digest(user, address)) else None

    def expire(self) -> None:
        self._ledger.drop_sent(before_ns=time.time_ns() - self._kept_ns, keep=MOST_KEPT)

    def _is_recent(self, snapshot: Snapshot, digest: bytes) -> bool:
        stamp = snapshot.get(snapshot.tables.correspondents, digest)
        return stamp is not None and stamp_ns(stamp) > time.time_ns() - self._kept_ns


def _answered_ids(extract: Extract) -> list[bytes]:
    return _ID.findall(b" ".join(_ANSWER_FIELD.findall(b"\n" + extract.headers)))


def _digest(user: str, address: str, message_id: bytes = b"") -> bytes:
    names = f"{user}\n{address}\n".encode(errors="replace")
    return hashlib.blake2b(names + message_id, digest_size=PAIR_DIGEST_SIZE).digest()
