"""Processes follow the ledger while others are in the midst of changing it."""

import copy
import random

import numpy as np
import pytest

from bayesd.engine.history import Selection
from bayesd.engine.sync.follower import Follower
from bayesd.engine.sync.upkeep import LONG_TAIL
from bayesd.store.snapshot import Snapshot
from tests.support.lessons import log_odds, probes, restarted, teach, teach_both
from tests.support.mail import message, samples


def are_alike(one, other):
    return all(np.array_equal(array, other.arrays[name]) for name, array in one.arrays.items())


def replayed_from_nothing(engine):
    return engine._replayer.learn_in_order(*engine._replayer.plan()).model


@pytest.mark.parametrize("seed", range(10))
def test_followers_agree_with_a_replay_whatever_happens_in_whatever_order(new_engine, monkeypatch, seed):
    monkeypatch.setattr("bayesd.engine.sync.upkeep.LONG_TAIL", 1)
    chance, engine = random.Random(seed), new_engine(scoring__table_bits=12, store__max_lessons=100)
    mail, users = [*samples("spam", 40), *samples("ham", 40)], ["", "a", "b", "c"]
    followers = [restarted(copy.copy(engine)) for _ in range(3)]
    removed = set()

    def lesson():
        teach(engine, [message(f"Note {chance.random()}")], chance.choice(["spam", "ham"]), chance.choice(users))

    def correction():
        teach(engine, [chance.choice(mail[::8])], chance.choice(["spam", "ham", None]), chance.choice(users))

    def batch():
        teach(engine, chance.sample(mail, 12), chance.choice(["spam", "ham"]), chance.choice(users), batch=1)

    def undo():
        stamps = [each.stamp for each in engine.history(Selection())]
        removed.update(doomed := chance.sample(stamps, min(3, len(stamps))))
        engine.undo(doomed)

    def erasure():
        removed.update(each.stamp for each in engine.history(Selection("c")))
        engine.erase("c")

    def upkeep_while_busy():
        plan = engine._replayer.plan

        def plan_and_fall_behind():
            planned = plan()
            patch.undo()
            for action in chance.choices([lesson, correction, undo, look], [8, 1, 0.5, 3], k=chance.randrange(5)):
                action()
            return planned

        with monkeypatch.context() as patch:
            patch.setattr(engine._replayer, "plan", plan_and_fall_behind)
            engine.maintain(is_lull=chance.random() < 0.5)

    def restart():
        restarted(chance.choice(followers))

    def look():
        chance.choice(followers).current_model()

    actions = {lesson: 12, correction: 3, batch: 1, undo: 1, erasure: 0.5, upkeep_while_busy: 6, restart: 1, look: 5}
    comparisons = 0
    for action in chance.choices([*actions], [*actions.values()], k=150):
        action()
        if engine.is_settled() and chance.random() < 0.3:
            comparisons += 1
            assert are_alike(chance.choice(followers).current_model(), replayed_from_nothing(engine))
    engine.settle()
    exact = replayed_from_nothing(engine)
    assert comparisons and all(are_alike(follower.current_model(), exact) for follower in followers)
    assert not removed & {each.stamp for each in engine.history(Selection())}
    assert (engine.ledger_faults(), engine.mend_checkpoint()) == ([], None)


def test_a_worker_takes_up_an_undo_however_many_lessons_came_during_its_replay(new_engine, monkeypatch):
    command = new_engine()
    worker, save = restarted(copy.copy(command)), command._replayer.checkpoint.save
    teach_both(command, 20)
    teach(command, probes()[5:], "spam", "mallory")
    poisoned = log_odds(worker)

    def save_late(*checkpoint):
        teach(command, [message(f"Note {number}") for number in range(2 * LONG_TAIL)], "ham")
        log_odds(worker)
        save(*checkpoint)

    monkeypatch.setattr(command._replayer.checkpoint, "save", save_late)
    with command.rewriting():
        command.undo([lesson.stamp for lesson in command.history(Selection("mallory"))])
    assert log_odds(worker) != poisoned
    assert are_alike(worker.current_model(), replayed_from_nothing(command))


def test_a_lesson_that_was_looked_for_while_it_was_being_synced_is_still_learned(new_engine, monkeypatch):
    engine = new_engine()
    teach_both(engine, 10)
    before, coming = log_odds(engine), engine._ledger.version() + 1
    with monkeypatch.context() as patch:
        patch.setattr(engine._ledger, "version", lambda: coming)
        assert log_odds(engine) == before
    teach(engine, probes()[:1], "ham")
    assert engine._ledger.version() == coming
    assert log_odds(engine) != before


def test_a_checkpoint_after_new_lessons_reads_only_those_and_is_exact(new_engine, monkeypatch):
    engine = new_engine()
    teach_both(engine, 40, batch=1)
    engine.settle()
    teach_both(engine, 40, seed=1)
    with monkeypatch.context() as patch:
        patch.setattr("bayesd.engine.sync.upkeep.LONG_TAIL", 1)
        patch.delattr(Snapshot, "in_force")
        engine.maintain()
    assert engine._replayer.checkpoint.header().lessons == 160
    assert engine._replayer.replay().origin == engine._replayer.checkpoint.header()
    assert engine.mend_checkpoint() is None


def test_a_correction_acts_at_once_and_is_exact_after_the_replay(new_engine):
    engine = new_engine()
    teach_both(engine, 10)
    before = log_odds(engine)
    teach(engine, samples("spam", 1), None)
    close = log_odds(engine)
    assert not engine.is_settled()
    engine.settle()
    assert before != close != log_odds(engine) == log_odds(restarted(engine))


def test_a_follower_that_slept_through_more_changes_than_are_kept_catches_up(new_engine, monkeypatch):
    for module in ("store.commit", "engine.sync.follower"):
        monkeypatch.setattr(f"bayesd.{module}.CHANGES_KEPT", 10)
    engine = new_engine()
    follower = Follower(engine._ledger, engine._replayer)
    teach_both(engine, 10)
    assert are_alike(follower.catch_up(), replayed_from_nothing(engine))


def test_a_new_ledger_does_not_take_up_the_checkpoint_of_a_deleted_one(new_engine):
    old = new_engine()
    untaught = log_odds(old)
    teach(old, samples("spam", 10), "spam", batch=1)
    old.settle()
    old.close()
    (old.config.data_dir / "ledger.mdb").unlink()
    new = new_engine()
    teach(new, probes()[:1], "spam")
    assert log_odds(new) != untaught
    assert new.mend_checkpoint() is None
