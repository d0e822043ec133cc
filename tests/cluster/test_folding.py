"""Whose turn it is to fold, with real ledgers and a real Redis but no daemons."""

import json

import pytest

from bayesd.cluster.connection import MEMBERS, RETIRED
from bayesd.cluster.folding import whose_turn
from bayesd.cluster.members import Roster
from bayesd.engine.fold import fold_oldest, is_over_cap
from tests.support.lessons import teach_both
from tests.support.redis_server import RedisServer


@pytest.fixture
def client(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server.client


def test_a_fold_waits_for_a_member_that_left_with_records(new_engine, client):
    engine, other = new_engine("a"), new_engine("b")
    roster, other_id = Roster(client, engine.ledger, "same"), other.ledger.node.hex()
    teach_both(engine, 1)
    teach_both(other, 1)

    def turn():
        roster.beat()
        return whose_turn(roster, engine.ledger.head())

    assert turn() == (True, ())
    Roster(client, other.ledger, "same").beat()
    assert turn() == (False, ())
    heartbeat = json.loads(client.hget(MEMBERS, other_id))
    client.hset(MEMBERS, other_id, json.dumps(heartbeat | {"time": heartbeat["time"] - 60}))
    assert turn() == (False, (other_id,))
    client.sadd(RETIRED, other_id)
    assert turn() == (True, ())


def test_a_fold_is_dropped_if_the_turn_passes_while_it_is_made(new_engine):
    engine = new_engine(store__max_lessons=100)
    teach_both(engine, 51)
    assert (fold_oldest(engine, lambda: False), is_over_cap(engine)) == (0, True)
