"""The process that keeps this node's ledger and the others' alike. Nothing else in the daemon waits for it.

Each node puts its own records in one stream, which all read. Records carry their place in the order with them, and
entering one twice changes nothing, so Redis may lose, repeat or reorder anything:

- The outbox is the ledger past a mark that Redis keeps beside the stream. If Redis forgets, the mark goes back too.
- A node that finds in the heartbeats that it lacks something asks a member that has it, one parcel at a time.
"""

import logging
import random
import time
from collections.abc import Callable
from pathlib import Path

import redis

from bayesd.cluster.connection import PUBLISHED, STREAM, connect, inbox, post, read
from bayesd.cluster.folding import advice, whose_turn
from bayesd.cluster.letters import Parcel, WantReceipt, WantRecords, decode, encode, make_parcel
from bayesd.cluster.lineage import take_back
from bayesd.cluster.members import Roster, read_mark
from bayesd.config import Config
from bayesd.engine.engine import Engine
from bayesd.engine.fold import is_over_cap
from bayesd.errors import BayesdError
from bayesd.store.cluster_state import ClusterState, write_cluster_state
from bayesd.store.environment import FORMAT
from bayesd.store.records import Erasure, Teaching, stamp_ns, user_digest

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
        self._engine, self._ledger, self._client, self._runtime_folder = engine, engine.ledger, client, runtime_folder
        self._format = f"store {FORMAT}, {engine.replayer.signature}"
        self._inbox = inbox(self._ledger.node)
        self._roster = Roster(client, self._ledger, self._format)
        self._state = ClusterState()
        self._published = b""
        self._asked = self._next_beat = 0.0
        self._read_to: dict[str, bytes] = {}
        self._holds_erased = True

    def run(self) -> None:
        while True:
            try:
                self._read_to, self._holds_erased = {STREAM: b"0", self._inbox: b"0"}, True
                while True:
                    self._turn()
            except redis.RedisError as error:
                self._report(connected=False, error=f"Redis cannot be used: {error}")
            except BayesdError as error:
                self._report(connected=False, error=str(error))
                time.sleep(_ANSWER_SECONDS)  # it may come again with each connection, and so may its line in the log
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
        if self._holds_erased:
            self._purge()

    def _has_outbox(self) -> bool:
        return self._ledger.head().seen.get(self._ledger.node, b"") > self._published

    def _publish(self) -> bool:
        """Put some of the outbox in the stream, and say whether there was any."""
        node = self._ledger.node
        mark = read_mark(self._client, node)
        if mark < self._published:
            log.warning("Redis has lost some of our records; sending them again from the ledger")
        self._published = mark
        parcel = self._pack(node, mark, _ENTRY_SIZE)
        if parcel is None:
            return False
        with self._client.pipeline() as pipeline:
            pipeline.xadd(STREAM, {"letter": encode(parcel)}, maxlen=STREAM_ENTRIES, approximate=False)
            pipeline.hset(PUBLISHED, node.hex(), parcel.through)
            pipeline.execute()
        self._published = parcel.through
        self._holds_erased |= any(isinstance(record, Erasure) for record in parcel.records)
        return True

    def _pack(self, origin: bytes, after: bytes, size: int) -> Parcel | None:
        with self._ledger.read() as snapshot:
            parcel = make_parcel(snapshot, self._format, origin, after, size)
        if parcel and origin == self._ledger.node:
            self._roster.lineage.share(parcel.through)
        return parcel

    def _receive(self, seconds: float) -> None:
        parcels, was_answered = [], False
        for stream, entry_id, data in read(self._client, self._read_to, _ENTRIES_A_TURN, seconds):
            if stream == STREAM:
                self._read_to[STREAM] = entry_id
            else:
                self._client.xdel(stream, entry_id)
            match decode(data, self._format):
                case Parcel() as parcel:
                    parcels.append(parcel)
                    was_answered |= stream != STREAM
                case WantRecords(_, asker, origin, after):
                    if answer := self._pack(origin, after, _CATCH_UP_SIZE):
                        post(self._client, inbox(asker), encode(answer))
                case WantReceipt(reply_to, receipt_id):
                    post(self._client, reply_to, encode(self._engine.receipts.get(receipt_id)))
        seen = self._ledger.head().seen
        if news := [parcel for parcel in parcels if parcel.through > seen.get(parcel.origin, b"")]:
            self._enter(news)
        if was_answered:
            self._roster.beat()
            self._ask()

    def _enter(self, parcels: list[Parcel]) -> None:
        with self._ledger.write() as commit:
            for parcel in parcels:
                have = commit.head.seen.get(parcel.origin, b"")
                if parcel.after > have:
                    continue  # we would have a gap; the heartbeats will show it, and we will ask
                if parcel.origin == self._ledger.node and parcel.through > have:
                    take_back(commit, parcel.through)
                for record in parcel.records:
                    if record.stamp > have:
                        if isinstance(record, Erasure):
                            self._erase_receipts(record)
                        commit.enter(record)
                commit.advance(parcel.through)

    def _ask(self) -> None:
        own = self._roster.own
        offers = [(peer, origin) for peer in self._roster.peers for origin in own.lacks(peer)]
        # Our own records come last: one may be gone by another's undo, and we would take ourselves for a copy.
        offers = [offer for offer in offers if offer[1] != self._ledger.node] or offers
        self._asked = time.monotonic() if offers else 0.0
        if offers:
            peer, origin = random.choice(offers)
            letter = WantRecords(self._format, self._ledger.node, origin, own.has(origin))
            post(self._client, inbox(bytes.fromhex(peer.node)), encode(letter))

    def _erase_receipts(self, erasure: Erasure) -> None:
        self._holds_erased = True
        for user in self._engine.receipts.users():
            if user_digest(user) == erasure.user_digest:
                self._engine.receipts.erase(user, before_ns=stamp_ns(erasure.stamp))

    def _purge(self) -> None:
        """Delete the stream's entries that hold a removed lesson. Whoever has not read them will ask for the rest."""
        after = {STREAM: b"0"}
        while entries := read(self._client, after, 100, 0.001):
            with self._ledger.read() as snapshot:
                for _, after[STREAM], data in entries:
                    parcel = decode(data, self._format)
                    records = parcel.records if isinstance(parcel, Parcel) else []
                    if any(isinstance(record, Teaching) and snapshot.is_barred(record.lesson) for record in records):
                        self._client.xdel(STREAM, after[STREAM])
            if len(entries) < 100:
                break
        self._holds_erased = False

    def _report(self, *, connected: bool, error: str | None) -> None:
        roster, leads = self._roster, False
        awaited: tuple[str, ...] = ()
        if connected and not error and is_over_cap(self._engine):
            leads, awaited = whose_turn(roster, self._ledger.head())
            error = advice(awaited) if awaited else None
        if error and error != self._state.error:
            log.error("cluster: %s", error)
        if connected and not self._state.connected:
            log.info("cluster: connected as node %s", self._roster.own.node)
        with self._ledger.read() as snapshot:
            outbox = sum(1 for _ in snapshot.stamps(self._ledger.node, self._published)) if self._has_outbox() else 0
        members = roster.members() if connected else ()
        self._state = ClusterState(connected, roster.own.lag, outbox, members, error, leads, awaited)
        write_cluster_state(self._runtime_folder, self._state)
