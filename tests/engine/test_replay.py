"""The model is a function of the ledger, however it was reached."""

import pytest

from bayesd.engine.history import Selection
from bayesd.evaluation.measures import Results
from bayesd.model import features
from tests.support.corpora import corpus
from tests.support.lessons import log_odds, restarted, teach, teach_both
from tests.support.mail import samples


def test_learning_one_at_a_time_equals_a_replay(new_engine):
    engine = new_engine()
    untaught = log_odds(engine)
    teach_both(engine, 20, user="a")
    followed = log_odds(engine)
    assert untaught != followed == log_odds(restarted(engine))


@pytest.mark.parametrize("batch", [0, 1])
def test_undo_leaves_the_model_as_if_the_lessons_had_never_been_given(new_engine, batch):
    honest, poisoned = new_engine("honest"), new_engine("poisoned")
    for engine in (honest, poisoned):
        teach_both(engine, 15)
        if engine is poisoned:
            teach(engine, samples("ham", 20, 5), "spam", "mallory", batch=batch)
        engine.settle()
        teach_both(engine, 5, seed=1, user="a")
    assert log_odds(poisoned) != log_odds(honest)
    poisoned.undo(lesson.stamp for lesson in poisoned.history(Selection("mallory")))
    assert not poisoned.is_settled()
    poisoned.settle()
    for user in ("", "a", "mallory"):
        assert log_odds(poisoned, user) == log_odds(honest, user)


def test_forgetting_is_exact_once_settled(new_engine):
    engine, extra = new_engine(), samples("spam", 1, 7)
    teach_both(engine, 10)
    before = log_odds(engine)
    teach(engine, extra, "ham")
    assert log_odds(engine) != before
    teach(engine, extra, None)
    engine.settle()
    assert log_odds(engine) == before


def test_a_correction_of_a_recent_lesson_does_not_replay_the_whole_ledger(new_engine):
    engine, extra = new_engine(), samples("spam", 1, 7)
    teach_both(engine, 10)
    engine._upkeep.replay()
    teach(engine, extra, "ham")
    engine._upkeep.replay()
    teach(engine, extra, "spam")
    replayed, source = [], engine._replayer._featurize
    engine._replayer._featurize = lambda chunks, total: replayed.append(total) or source(chunks, total)
    engine.settle()
    assert replayed == [1]
    assert engine.mend_checkpoint() is None


def test_mailboxes_taught_in_turn_are_as_good_as_interleaved(new_engine):
    mail = corpus("spamassassin")
    taught, held_out = mail[:2000], mail[2000:4000]
    in_turn, interleaved = (new_engine(name, scoring__table_bits=20) for name in ("in turn", "interleaved"))
    for batch, label in enumerate(("spam", "ham"), 1):
        teach(in_turn, [raw for truth, raw in taught if truth == label], label, batch=batch)
        in_turn.settle()
    for label, raw in taught:
        teach(interleaved, [raw], label)
    labels, messages = zip(*held_out, strict=True)
    ours, theirs = (
        Results.of(zip(labels, labels, log_odds(engine, "", messages), strict=True)).roc_error()
        for engine in (in_turn, interleaved)
    )
    assert ours <= 1.5 * theirs + 0.01


def test_which_mailbox_comes_first_makes_no_difference(new_engine):
    results = []
    for labels in (("spam", "ham"), ("ham", "spam")):
        engine = new_engine(labels[0])
        for batch, label in enumerate(labels, 1):
            teach(engine, samples(label, 40), label, batch=batch)
            engine.settle()
        results.append(log_odds(engine))
    assert results[0] == results[1]
    assert min(results[0][:5]) > max(results[0][5:])


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "a page zeroed": lambda data: bytes(4096) + data[4096:],
    "a bit flipped": lambda data: data[:50_000] + bytes([data[50_000] ^ 1]) + data[50_001:],
    "two pages swapped": lambda data: data[:65536] + data[69632:73728] + data[65536:69632] + data[73728:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_rebuilt_from_the_ledger(new_engine, damage):
    engine = new_engine()
    teach_both(engine, 10, batch=1)
    engine.settle()
    before, path = log_odds(engine), engine._replayer.checkpoint.path
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert log_odds(restarted(engine)) == before
    engine.maintain()
    assert engine._replayer.load(engine._replayer.checkpoint)


def test_check_finds_and_mends_counts_that_disagree_with_the_ledger(new_engine):
    engine = new_engine()
    teach_both(engine, 10)
    trained = engine._replayer.replay()
    next(iter(trained.model.arrays.values())).flat[0] += 1
    engine._replayer.save(trained)
    teach(engine, samples("spam", 1, 7), "spam", "latecomer")
    engine._upkeep.replay()
    assert "did not agree" in engine.mend_checkpoint()
    engine._ledger.erase("latecomer")
    assert engine.mend_checkpoint() is None


def test_a_changed_tokenizer_relearns_by_itself(new_engine, monkeypatch):
    old = new_engine()
    teach(old, samples("spam", 20), "spam", batch=1)
    teach(old, samples("ham", 20), "ham", batch=2)
    old.settle()
    before, signature = log_odds(old), old._replayer.signature
    old.close()
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    new = new_engine()
    assert log_odds(new) == before
    new.maintain()
    assert signature != new._replayer.checkpoint.header().signature == new._replayer.signature


def test_another_table_size_relearns_by_itself(new_engine):
    old, fresh = new_engine(), new_engine("fresh", scoring__table_bits=14)
    for engine in (old, fresh):
        teach_both(engine, 20, batch=1)
        engine.settle()
    old.close()
    assert log_odds(new_engine(scoring__table_bits=14)) == log_odds(fresh)
