"""Exchanging records, and telling a copy of a store from the store."""

import pytest

from bayesd.engine.replica import Segment
from bayesd.errors import ConfigError
from bayesd.store.records import make_stamp, stamp_ns
from tests.support.lessons import log_odds, teach_both


def latest(replica):
    return replica.seen()[replica.node]


def just_after(stamp, replica):
    return make_stamp(stamp_ns(stamp) + 1, replica.node)


def send_all(sender, receiver):
    source, target = sender.replica(), receiver.replica()
    for origin in source.seen():
        while segment := source.segment(origin, target.seen().get(origin, b""), 10_000):
            target.enter([segment])


def test_stores_that_passed_the_cap_apart_merge(new_engine):
    engines = a, b = [new_engine(name, store__max_lessons=100) for name in "ab"]
    for seed in range(3):
        for engine in engines:
            teach_both(engine, 55, seed=2 * seed + engines.index(engine))
            engine.maintain()
        send_all(a, b)
        send_all(b, a)
    for engine in engines:
        engine.maintain()
        engine.settle()
    assert (a.lesson_count(), a.counts(), log_odds(a)) == (90, b.counts(), log_odds(b))


def test_a_store_may_erase_what_it_has_shared(new_engine):
    engine = new_engine()
    teach_both(engine, 1, user="a")
    replica = engine.replica()
    replica.note_shared(shared := latest(replica))
    engine.erase("a")
    replica.check_history(shared)
    with pytest.raises(ConfigError, match="is a copy"):
        replica.check_history(just_after(shared, replica))


def test_a_store_that_is_taught_while_it_catches_up_neither_sends_nor_takes(new_engine):
    engine = new_engine()
    replica = engine.replica()
    teach_both(engine, 1)
    replica.note_shared(latest(replica))
    replica.check_history(just_after(latest(replica), replica))
    engine.erase("a")
    with pytest.raises(ConfigError, match="rolled back"):
        replica.note_shared(latest(replica))
    with pytest.raises(ConfigError, match="rolled back"):
        replica.check_history(b"")  # as after Redis was emptied
    with pytest.raises(ConfigError, match="rolled back"):
        replica.enter([Segment(b"", just_after(latest(replica), replica), [])])
