"""The process that keeps this node's ledger and the others' alike. Nothing else in the daemon waits for it.

Each node puts its own records in one stream, which all read. Records carry their place in the order with them, and
entering one twice changes nothing, so Redis may lose, repeat or reorder anything:

- The outbox is the ledger past a mark that Redis keeps beside the stream. If Redis forgets, the mark goes back too.
- A node that finds in the heartbeats that it lacks something asks a member that has it, one segment at a time.
"""

import logging
import random
import time
from collections.abc import Callable
from pathlib import Path

import redis

from bayesd.cluster.connection import PUBLISHED, STREAM, connect, inbox, post, read
from bayesd.cluster.members import Roster, read_mark
from bayesd.cluster.packets import Records, WantReceipt, WantRecords, decode, encode
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.errors import BayesdError
from bayesd.store.cluster_state import ClusterState, write_cluster_state

log = logging.getLogger(__name__)

STREAM_ENTRIES = 1000
_ENTRY_SIZE = 32 * 1024
_CATCH_UP_SIZE = 1024 * 1024
_ENTRIES_A_TURN = 20
_TURN_SECONDS = 0.05
_BEAT_SECONDS = 0.25
_ANSWER_SECONDS = 3


def run_link(config: Config, runtime_folder: Path, ready: Callable[[], None]) -> None:
    link = Link(Engine(config, watched=True), connect(config.cluster.url), runtime_folder)
    ready()
    link.run()


class Link:
    def __init__(self, engine: Engine, client: redis.Redis, runtime_folder: Path) -> None:
        self._receipts, self._client, self._runtime_folder = engine.receipts, client, runtime_folder
        self._replica = replica = engine.replica()
        self._node, self._format, self._inbox = replica.node, replica.format, inbox(replica.node)
        self._roster = Roster(client, replica)
        self._state = ClusterState()
        self._published = b""
        self._asked = self._next_beat = 0.0
        self._read_to: dict[str, bytes] = {}
        self._must_purge = True

    def run(self) -> None:
        while True:
            try:
                self._read_to, self._must_purge = {STREAM: b"0", self._inbox: b"0"}, True
                while True:
                    self._turn()
            except redis.RedisError as error:
                self._client.connection_pool.disconnect()  # after a failover, the same address leads to the new master
                self._report(connected=False, error=f"Redis cannot be used: {error}")
            except BayesdError as error:
                self._report(connected=False, error=str(error))
                time.sleep(_ANSWER_SECONDS)  # it is likely to come again, and would flood the log
            time.sleep(2 * _BEAT_SECONDS)

    def _turn(self) -> None:
        if time.monotonic() >= self._next_beat:
            self._roster.beat()
            self._next_beat = time.monotonic() + _BEAT_SECONDS
            is_behind = self._roster.own.lag > _BEAT_SECONDS  # for longer than the stream would have taken
            if is_behind and time.monotonic() - self._asked > _ANSWER_SECONDS:
                self._ask()
            self._publish()
            self._report(connected=True, error=self._roster.refusal())
        has_more = self._has_outbox() and self._publish()
        self._receive(0.001 if has_more else _TURN_SECONDS)
        if self._must_purge:
            self._purge()

    def _has_outbox(self) -> bool:
        return self._replica.seen().get(self._node, b"") > self._published

    def _publish(self) -> bool:
        """Put some of the outbox in the stream, and say whether there was any."""
        mark = read_mark(self._client, self._node)
        if mark < self._published:
            log.warning("Redis has lost some of our records; sending them again from the ledger")
        self._published = mark
        segment = self._replica.segment(self._node, mark, _ENTRY_SIZE)
        if segment is None:
            return False
        with self._client.pipeline() as pipeline:
            packet = encode(Records(self._format, segment))
            pipeline.xadd(STREAM, {"packet": packet}, maxlen=STREAM_ENTRIES, approximate=False)
            pipeline.hset(PUBLISHED, self._node.hex(), segment.through)
            pipeline.execute()
        self._published = segment.through
        self._must_purge |= segment.has_erasure
        return True

    def _receive(self, seconds: float) -> None:
        segments, was_answered = [], False
        for stream, entry_id, data in read(self._client, self._read_to, _ENTRIES_A_TURN, seconds):
            if stream == STREAM:
                self._read_to[STREAM] = entry_id
            else:
                self._client.xdel(stream, entry_id)
            match decode(data, self._format):
                case Records(_, segment):
                    segments.append(segment)
                    was_answered |= stream != STREAM
                    self._must_purge |= segment.has_erasure
                case WantRecords(_, asker, origin, after):
                    if answer := self._replica.segment(origin, after, _CATCH_UP_SIZE):
                        post(self._client, inbox(asker), encode(Records(self._format, answer)))
                case WantReceipt(reply_to, receipt_id):
                    post(self._client, reply_to, encode(self._receipts.get(receipt_id)))
        self._replica.enter(segments)
        if was_answered:
            self._roster.beat()
            self._ask()

    def _ask(self) -> None:
        own = self._roster.own
        offers = [(peer, origin) for peer in self._roster.peers for origin in own.lacks(peer)]
        # Our own records come last. If another node has undone one, its absence would make us look like a copy.
        offers = [offer for offer in offers if offer[1] != self._node] or offers
        self._asked = time.monotonic() if offers else 0.0
        if offers:
            peer, origin = random.choice(offers)
            request = WantRecords(self._format, self._node, origin, own.has(origin))
            post(self._client, inbox(bytes.fromhex(peer.node)), encode(request))

    def _purge(self) -> None:
        """Delete the stream's entries that hold a removed lesson. Whoever has not read them will ask for the rest.

        Entries of another format go too: an erasure could not find its user's lessons in them.
        """
        after = {STREAM: b"0"}
        while entries := read(self._client, after, 100, 0.001):
            for _, after[STREAM], data in entries:
                packet = decode(data, self._format)
                if not isinstance(packet, Records) or self._replica.has_removed_any_of(packet.segment):
                    self._client.xdel(STREAM, after[STREAM])
            if len(entries) < 100:
                break
        self._must_purge = False

    def _report(self, *, connected: bool, error: str | None) -> None:
        roster = self._roster
        if error and error != self._state.error:
            log.error("cluster: %s", error)
        if connected and not self._state.connected:
            log.info("cluster: connected as node %s", roster.own.node)
        outbox, members = self._replica.count_own(after=self._published), roster.members() if connected else ()
        self._state = ClusterState(connected, roster.own.lag, outbox, members, error)
        write_cluster_state(self._runtime_folder, self._state)
