"""What the ledger is made of. These shapes are stored and replicated: changing one changes the store's format.

A record's stamp is a time in nanoseconds and then its node's id. Stamps are unique and give the records' order. They
never go back, so after a clock has been ahead they are later than the true time.
The ledger's state depends only on which records it has, never on the order in which they came.
"""

import hashlib
import threading
from functools import lru_cache
from typing import Literal

import msgspec
import zstandard

from bayesd import verdict
from bayesd.mail.extract import Extract
from bayesd.verdict import Label

STAMP_SIZE = verdict.STAMP_SIZE
NODE_SIZE = STAMP_SIZE - 8
USER_DIGEST_SIZE = 12
PAIR_DIGEST_SIZE = 12

Route = Literal["cli", "mail", "imap", "api", "dashboard", "spamd", "milter", "trap", "implied", "auto"]
Action = Literal["allow", "block", "strict", "normal", "lenient", "off"]
Outcome = Literal["learned", "moved", "forgotten", "unchanged"]


class Sample(msgspec.Struct, array_like=True, frozen=True):
    """What is kept of a message in order to learn from it."""

    identity: bytes
    sketch: bytes
    packed_extract: bytes


class Lesson(msgspec.Struct, array_like=True, frozen=True):
    """One user's word on one message. With no label, it withdraws their earlier word."""

    stamp: bytes
    user: str
    route: Route
    label: Label | None
    identity: bytes
    sketch: bytes
    batch: int
    """Lessons given by one bulk command share a number. It is 0 for a lesson given alone."""
    time_ns: int = 0
    """When it was given, by the clock. Lessons from format 1 have only their stamp."""
    owners: tuple[str, ...] = ()
    """The users whose mail this is, if somebody else gave the lesson. Erasing any of them removes it."""

    @property
    def people(self) -> tuple[str, ...]:
        return self.user, *self.owners

    @property
    def is_automatic(self) -> bool:
        """Whether the filter took it from the traffic. Its time is then that of the scan: see engine/automatic.py."""
        return self.route == "auto"

    @property
    def is_personal(self) -> bool:
        """Whether it has a place in a user's memory. A sketch of zeros means that it is for the site alone."""
        return bool(self.user) and any(self.sketch)

    @property
    def time(self) -> float:
        return (self.time_ns or stamp_ns(self.stamp)) / 1e9


class Record(msgspec.Struct, array_like=True, frozen=True, tag=True):
    stamp: bytes


class Teaching(Record, frozen=True):
    lesson: Lesson
    packed_extract: bytes


class Rule(Record, frozen=True):
    """The operator's word on a sender or, with no sender, on a level. It replaces their last for that scope."""

    action: Action | None
    """None removes the rule."""
    sender: str
    user: str
    domain: str
    """Of the recipients. With neither a user nor a domain, the rule is the site's."""
    unverified: bool
    route: Route = "cli"
    time_ns: int = 0

    @property
    def time(self) -> float:
        return self.time_ns / 1e9

    @property
    def people(self) -> tuple[str, ...]:
        return (self.user,)

    @property
    def scope(self) -> str:
        return f"@{self.domain}" if self.domain else self.user

    @property
    def scope_name(self) -> str:
        return f"the domain {self.domain}" if self.domain else self.user or "the site"

    @property
    def subject(self) -> str:
        return f"rule for {self.sender}" if self.sender else "level"

    @property
    def effect(self) -> str:
        if not self.action:
            return f"remove the {self.subject}"
        return (
            f"{self.action} {self.sender}{' unverified' * self.unverified}" if self.sender else f"level {self.action}"
        )

    @property
    def name(self) -> str:
        """It does not say which user or domain: a message's other recipients may read it."""
        return f"{'domain' if self.domain else 'user' if self.user else 'site'} rule: {self.effect}"

    def describe(self) -> dict[str, object]:
        """As the commands and the API give it in JSON."""
        names = {name: getattr(self, name) or None for name in ("action", "sender", "user", "domain")}
        return {
            "stamp": self.stamp.hex(),
            "time": self.time,
            "route": self.route,
            **names,
            "unverified": self.unverified,
        }


class Sent(Record, frozen=True):
    """A user sent a message. Each node drops these records by itself when they are old."""

    user_digest: bytes
    pairs: list[bytes]
    """Digests of the user with each recipient."""


class Undo(Record, frozen=True):
    stamps: list[bytes]
    """Of lessons and rules."""


class Erasure(Record, frozen=True):
    """Removes a user's earlier lessons, those that hold their mail, their rules and what they sent. It names nobody."""

    user_digest: bytes


class Expiry(Record, frozen=True):
    """Removes the oldest lessons. Any node may write one at any time: of several, the one that goes furthest holds."""

    through: list[bytes]
    """For each node, the stamp of its last lesson to go."""
    automatic: bool = False
    """It removes either people's lessons or automatic ones."""


Notice = Undo | Erasure | Expiry
AnyRecord = Teaching | Rule | Sent | Notice


def make_stamp(time_ns: int, node: bytes) -> bytes:
    return time_ns.to_bytes(8) + node


def stamp_ns(stamp: bytes) -> int:
    return int.from_bytes(stamp[:8])


def stamp_node(stamp: bytes) -> bytes:
    return stamp[8:]


@lru_cache(maxsize=1024)
def user_digest(user: str) -> bytes:
    return hashlib.sha256(user.encode()).digest()[:USER_DIGEST_SIZE]


class _Zstd(threading.local):
    """Contexts are costly to make, and must not be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


zstd = _Zstd()
_decode_extract = msgspec.msgpack.Decoder(Extract).decode


def pack_extract(extract: Extract) -> bytes:
    return zstd.compress(msgspec.msgpack.encode(extract))


def unpack_extract(packed: bytes) -> Extract:
    return _decode_extract(zstd.decompress(packed))
