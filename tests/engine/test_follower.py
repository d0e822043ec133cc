"""Moments that chance would seldom find: a process follows the ledger while others are in the midst of something."""

from bayesd.engine.check import checkpoint_fault
from bayesd.store.checkpoints import Checkpoint, Header
from bayesd.store.snapshot import Snapshot
from tests.support.lessons import log_odds, probes, teach, teach_both
from tests.support.mail import samples


def test_a_lesson_that_was_looked_for_while_it_was_being_synced_is_still_learned(new_engine, monkeypatch):
    engine = new_engine()
    teach_both(engine, 10)
    before, coming = log_odds(engine), engine.ledger.version() + 1
    with monkeypatch.context() as patch:
        patch.setattr(engine.ledger, "version", lambda: coming)
        assert log_odds(engine) == before
    teach(engine, probes()[:1], "ham")
    assert engine.ledger.version() == coming
    assert log_odds(engine) != before


def test_a_checkpoint_after_new_lessons_reads_only_those_and_is_exact(new_engine, monkeypatch):
    engine = new_engine()
    teach_both(engine, 40, batch=1)
    engine.replayer.settle()
    teach_both(engine, 40, seed=1)
    with monkeypatch.context() as patch:
        patch.delattr(Snapshot, "in_force")
        engine.replayer.settle()
    assert checkpoint_fault(engine) is None
    carried_on = engine.replayer.checkpoint.header()
    for checkpoint in engine.ledger.folder.glob("checkpoint*.mdb"):
        checkpoint.unlink()
    engine.replayer.settle()
    assert engine.replayer.checkpoint.header() == carried_on


def test_a_correction_makes_mail_wait_for_no_checkpoint_but_the_one_that_has_it(new_engine, monkeypatch):
    engine, loads = new_engine(), []
    teach_both(engine, 10)
    log_odds(engine)
    engine.replayer.settle()
    teach(engine, samples("spam", 1), None)
    with monkeypatch.context() as patch:
        patch.setattr(engine.replayer.checkpoint, "load", lambda *given: loads.append(given))
        close = log_odds(engine)
    assert not loads
    engine.replayer.settle()
    exact = log_odds(engine)
    del engine.follower
    assert close != exact == log_odds(engine)


def test_a_checkpoint_that_was_loaded_as_a_draft_makes_no_mail_wait(new_engine, monkeypatch):
    engine = new_engine()
    follower, replayer = engine.follower, engine.replayer
    teach_both(engine, 10, batch=1)
    untaught = log_odds(engine)
    assert not follower.wanted_draft()

    def load_ahead(_seconds):
        header = follower.wanted_draft()
        follower.take(replayer.model_in(replayer.draft, header), header)
        assert not follower.wanted_draft()

    with monkeypatch.context() as patch:
        patch.setattr("bayesd.store.checkpoints.time.sleep", load_ahead)
        replayer.settle(has_workers=True)
        patch.delattr(Checkpoint, "load")
        teach(engine, probes()[:1], "ham")
        followed = log_odds(engine)
    del engine.follower
    assert untaught != followed == log_odds(engine)


def test_a_leftover_draft_is_not_taken(new_engine):
    engine = new_engine()
    teach_both(engine, 10, batch=1)
    engine.replayer.settle()
    teach_both(engine, 10, seed=1, batch=2)
    engine.replayer.draft.save(Header(engine.replayer.signature, 99, 0, b""), engine.replayer.new_model().arrays)
    log_odds(engine)
    assert not engine.follower.wanted_draft()


def test_a_new_ledger_does_not_take_up_the_checkpoint_of_a_deleted_one(new_engine):
    old = new_engine()
    untaught = log_odds(old)
    teach(old, samples("spam", 10), "spam", batch=1)
    old.replayer.settle()
    old.close()
    (old.ledger.folder / "ledger.mdb").unlink()
    new = new_engine()
    teach(new, probes()[:1], "spam")
    assert log_odds(new) != untaught
    assert checkpoint_fault(new) is None
