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

from bayesd.mail.extract import Extract
from bayesd.verdict import Label

NODE_SIZE = 4
STAMP_SIZE = 8 + NODE_SIZE
USER_DIGEST_SIZE = 12

Route = Literal["cli", "mail", "imap", "api", "dashboard", "spamd", "milter", "implied"]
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


class Undo(Record, frozen=True):
    lessons: list[bytes]


class Erasure(Record, frozen=True):
    """Removes every earlier lesson that a user gave or that holds their mail, without naming the user."""

    user_digest: bytes


class Expiry(Record, frozen=True):
    """Removes the oldest lessons. Any node may write one at any time: of several, the one that goes furthest holds."""

    through: list[bytes]
    """For each node, the stamp of its last lesson to go."""


Notice = Undo | Erasure | Expiry
AnyRecord = Teaching | Notice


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
