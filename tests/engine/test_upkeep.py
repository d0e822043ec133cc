"""Upkeep is bounded, whether the keeper or a command does it."""

import time

import pytest

from bayesd.engine.history import Selection
from bayesd.store.checkpoints import Checkpoint
from tests.support.api import Api
from tests.support.client import api
from tests.support.daemon import Daemon, wait_for
from tests.support.lessons import log_odds, probes, restarted, teach, teach_both
from tests.support.mail import message, samples


@pytest.fixture
def checkpoints(monkeypatch):
    """The paths of all that this process writes."""
    written, save = [], Checkpoint.save
    monkeypatch.setattr(Checkpoint, "save", lambda self, *given: written.append(self.path) or save(self, *given))
    return written


@pytest.fixture
def clock(monkeypatch):
    """Add seconds to its one item to move the clock."""
    offset, time_ns = [0], time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: time_ns() + int(offset[0] * 1e9))
    monkeypatch.setattr(time, "time", lambda: time.time_ns() / 1e9)
    return offset


def correct(engine, count, clock, seconds_apart):
    """Each must act at once, and upkeep has its chance after each."""
    for number in range(count):
        raw, label = samples("spam", 50)[number % 50], "spam" if number // 50 % 2 else "ham"
        assert teach(engine, [raw], label, "a") == ["moved"]
        assert (log_odds(engine, "a", [raw])[0] > 0) == (label == "spam")
        engine.maintain()
        clock[0] += seconds_apart


def test_a_hundred_corrections_in_a_minute_on_a_large_ledger_cost_two_replays(
    new_engine, monkeypatch, checkpoints, clock
):
    engine = new_engine()
    teach_both(engine, 50, user="a")
    monkeypatch.setattr(engine._ledger, "lesson_count", lambda: 200_000)
    correct(engine, 100, clock, 0.6)
    assert (len(checkpoints), engine.is_settled()) == (1, False)
    for _ in range(60):
        clock[0] += 60
        engine.maintain()
    assert (len(checkpoints), engine.is_settled()) == (2, True)


def test_endless_corrections_on_a_small_ledger_cost_a_bounded_number_of_checkpoints(new_engine, checkpoints, clock):
    engine = new_engine(scoring__table_bits=12)
    teach_both(engine, 50, user="a")
    correct(engine, 200, clock, 3)
    assert 20 <= len(checkpoints) <= 33  # ten minutes' allowance, and the five that may be booked ahead


def test_a_replay_under_a_clock_that_was_ahead_does_not_hold_up_the_next(new_engine, clock):
    engine = new_engine()
    teach_both(engine, 50, user="a")
    clock[0] = 365 * 86400
    correct(engine, 1, clock, 0)
    clock[0] = 0
    teach(engine, samples("ham", 1), None, "a")
    engine.maintain()
    assert engine.is_settled()


def test_lessons_keep_their_true_time_after_the_clock_was_ahead(new_engine, clock):
    engine = new_engine()
    clock[0] = 365 * 86400
    teach(engine, [message()], "spam")
    clock[0] = 0
    teach(engine, samples("ham", 50), "ham")
    assert len([*engine.history(Selection(since=time.time() - 60))]) == 50
    clock[0] = 60
    assert not [*engine.history(Selection(since=time.time() - 1))]


def test_a_long_tail_is_saved_without_a_replay_while_corrections_wait(new_engine, monkeypatch, checkpoints):
    monkeypatch.setattr("bayesd.engine.sync.upkeep.LONG_TAIL", 2)
    engine = new_engine()
    teach_both(engine, 20, batch=1)
    engine.settle()
    log_odds(engine)
    teach(engine, samples("spam", 1), "ham")
    teach_both(engine, 15, seed=1)
    monkeypatch.delattr(type(engine._replayer), "replay")
    engine.maintain(is_lull=False)
    assert (len(checkpoints), engine.is_settled()) == (2, False)
    assert log_odds(engine) == log_odds(restarted(engine))


def test_the_oldest_lessons_expire_and_the_model_is_that_of_the_rest(new_engine):
    capped, fresh = new_engine("capped", store__max_lessons=100), new_engine("fresh")
    teach_both(capped, 30, user="a")
    for engine in (capped, fresh):
        teach_both(engine, 45, seed=1)
    assert log_odds(capped) != log_odds(fresh)
    capped.maintain()
    assert (capped.lesson_count(), capped.counts(), capped.ledger_faults()) == (90, (45, 45), [])
    assert log_odds(capped, "a") == log_odds(fresh, "a")


def test_the_keeper_replays_once_for_a_burst_of_corrections_and_undo_waits_for_its_replay(tmp_path, data):
    with Daemon(tmp_path, "--workers", 2) as daemon:

        def scores():
            return [api(daemon, "score", raw)["log_odds"] for raw in probes()]

        before = scores()
        for raw in samples("spam", 100):
            assert api(daemon, "learn", raw, label="ham")["outcome"] == "moved"
        wait_for(lambda: api(daemon, "status")["settled"])
        assert 1 <= wait_for(lambda: daemon.log.count("replayed")) <= 2
        assert scores() != before
        stamps = [lesson["stamp"] for lesson in Api(daemon).listed("/api/lessons", route="api")]
        assert api(daemon, "undo", {"lessons": stamps}) == {"undone": 100}
        assert scores() == before
