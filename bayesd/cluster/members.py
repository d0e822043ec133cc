"""Who is in the cluster, and how far each has come. Redis's clock is the only one used to tell who is alive."""

import os
from collections import deque
from pathlib import Path

import msgspec
import redis

from bayesd.cluster.connection import MEMBERS, PUBLISHED
from bayesd.engine.replica import Replica
from bayesd.errors import ConfigError
from bayesd.store.cluster_state import Member

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_ALIVE_SECONDS = 5
_REMEMBERED_SECONDS = 86400


class Heartbeat(msgspec.Struct, frozen=True):
    """Stored as JSON. Every release must have these fields, so that it can tell when it meets another."""

    node: str
    host: str
    store: str
    format: str
    time: float
    seen: dict[str, str]
    """In hexadecimal: for each node, the stamp up to which this member has all of its records."""
    lag: float
    place: str
    """The running kernel and the store's folder in it, which tell apart cloned machines of one name."""

    def has(self, origin: bytes) -> bytes:
        return bytes.fromhex(self.seen.get(origin.hex(), ""))

    def is_alive(self, now: float) -> bool:
        return now - self.time < _ALIVE_SECONDS

    def is_long_gone(self, now: float) -> bool:
        return now - self.time > _REMEMBERED_SECONDS

    def lacks(self, other: "Heartbeat") -> list[bytes]:
        """The nodes of which the other member has records that this one has not."""
        return [origin for origin in map(bytes.fromhex, other.seen) if other.has(origin) > self.has(origin)]


def read_members(client: redis.Redis) -> tuple[list[Heartbeat], float]:
    """Every member, and the time."""
    with client.pipeline() as pipeline:
        pipeline.hvals(MEMBERS)
        pipeline.time()
        stored, (seconds, microseconds) = pipeline.execute()
    members = [msgspec.json.decode(value, type=Heartbeat) for value in stored]
    return sorted(members, key=lambda member: member.node), seconds + microseconds / 1e6


def read_mark(client: redis.Redis, node: bytes) -> bytes:
    """The stamp up to which a node has put its records in the stream."""
    mark = client.hget(PUBLISHED, node.hex())
    return mark if isinstance(mark, bytes) else b""


class Roster:
    """This node's view of the cluster, as of its last heartbeat."""

    def __init__(self, client: redis.Redis, replica: Replica) -> None:
        self._client, self._replica, self._format = client, replica, replica.format
        self.others: list[Heartbeat] = []
        self._now = 0.0
        self._ahead: deque[Heartbeat] = deque(maxlen=10_000)  # heartbeats that showed records which we still lack
        folder, boot = replica.folder.stat(), _BOOT_ID.read_text().strip() if _BOOT_ID.exists() else ""
        self._place = f"{boot} {folder.st_dev} {folder.st_ino}"
        self.own = self._heartbeat()

    def beat(self) -> None:
        members, self._now = read_members(self._client)
        self.others = [member for member in members if member.node != self.own.node]
        self._refuse_copy(members)
        self.own = self._heartbeat()
        self._replica.note_shared(self.own.has(self._replica.node))
        self._ahead.extend(peer for peer in self.peers if self.own.lacks(peer))
        while self._ahead and not self.own.lacks(self._ahead[0]):
            self._ahead.popleft()
        self.own = msgspec.structs.replace(self.own, lag=self._now - self._ahead[0].time if self._ahead else 0.0)
        self._client.hset(MEMBERS, self.own.node, msgspec.json.encode(self.own))
        if gone := [member.node for member in self.others if member.is_long_gone(self._now)]:
            self._client.hdel(MEMBERS, *gone)

    def _refuse_copy(self, members: list[Heartbeat]) -> None:
        """Two histories under one id would each take the other's records for ones that it has."""
        own, node = self.own, self._replica.node
        for twin in members:
            is_elsewhere = (twin.host, twin.store, twin.place) != (own.host, own.store, own.place)
            if twin.node == own.node and is_elsewhere and twin.is_alive(self._now):
                raise ConfigError(f"this store is a copy of {twin.store} on {twin.host}; start from an empty one")
        self._replica.check_history(read_mark(self._client, node), *(member.has(node) for member in members))

    def _heartbeat(self) -> Heartbeat:
        seen = {node.hex(): stamp.hex() for node, stamp in self._replica.seen().items()}
        node, store = self._replica.node.hex(), str(self._replica.folder)
        return Heartbeat(node, os.uname().nodename, store, self._format, self._now, seen, 0, self._place)

    @property
    def peers(self) -> list[Heartbeat]:
        """The other members that are alive, and that we can exchange records with."""
        return [member for member in self.others if member.is_alive(self._now) and member.format == self._format]

    def refusal(self) -> str | None:
        for member in self.others:
            if member.is_alive(self._now) and member.format != self._format:
                return (
                    f"refusing node {member.node} on {member.host}: its format is incompatible ({member.format}; "
                    f"ours is {self._format}). Run one release and one scoring.table_bits on all nodes"
                )
        return None

    def members(self) -> tuple[Member, ...]:
        return tuple(Member(each.node, each.host, self._now - each.time, each.lag) for each in [self.own, *self.others])
