"""The model is a function of the ledger, however it was reached."""

import pytest

from bayesd.engine.check import checkpoint_fault
from bayesd.engine.fold import fold_oldest, is_over_cap
from bayesd.engine.follower import Follower
from bayesd.engine.history import Selection, history
from bayesd.evaluation.measures import Results
from bayesd.model import features, linear
from tests.support.corpora import corpus
from tests.support.lessons import counts, log_odds, teach, teach_both
from tests.support.mail import samples


def reopened(engine):
    engine.follower = Follower(engine.ledger, engine.replayer)
    return engine


def test_learning_one_at_a_time_equals_a_replay(new_engine):
    engine = new_engine()
    untaught = log_odds(engine)
    teach_both(engine, 20, user="a")
    followed = log_odds(engine)
    engine.replayer.settle()
    assert untaught != followed == log_odds(reopened(engine))


@pytest.mark.parametrize("batch", [0, 1])
def test_undo_leaves_the_model_as_if_the_lessons_had_never_been_given(new_engine, batch):
    honest, poisoned = new_engine("honest"), new_engine("poisoned")
    for engine in (honest, poisoned):
        teach_both(engine, 15)
        if engine is poisoned:
            teach(engine, samples("ham", 20, 5), "spam", "mallory", batch=batch)
        engine.replayer.settle()
        teach_both(engine, 5, seed=1, user="a")
    assert log_odds(poisoned) != log_odds(honest)
    poisoned.ledger.undo(lesson.stamp for lesson in history(poisoned, Selection("mallory")))
    assert not poisoned.replayer.is_settled()
    poisoned.replayer.settle()
    for user in ("", "a", "mallory"):
        assert log_odds(poisoned, user) == log_odds(honest, user)


def test_forgetting_is_exact_once_settled(new_engine):
    engine, extra = new_engine(), samples("spam", 1, 7)
    teach_both(engine, 10)
    before = log_odds(engine)
    teach(engine, extra, "ham")
    assert log_odds(engine) != before
    teach(engine, extra, None)
    engine.replayer.settle()
    assert log_odds(engine) == before


def test_a_correction_of_a_recent_lesson_does_not_replay_the_whole_ledger(new_engine):
    engine, extra = new_engine(), samples("spam", 1, 7)
    teach_both(engine, 10)
    engine.replayer.settle()
    teach(engine, extra, "ham")
    engine.replayer.settle()
    teach(engine, extra, "spam")
    replayed, source = [], engine.replayer.feature_source
    engine.replayer.feature_source = lambda chunks, total: replayed.append(total) or source(chunks, total)
    engine.replayer.settle()
    assert replayed == [1]
    assert checkpoint_fault(engine) is None


def test_mailboxes_taught_in_turn_are_as_good_as_interleaved(new_engine):
    mail = corpus("spamassassin")
    taught, held_out = mail[:2000], mail[2000:4000]
    in_turn, interleaved = (new_engine(name, scoring__table_bits=20) for name in ("in turn", "interleaved"))
    for batch, label in enumerate(("spam", "ham"), 1):
        teach(in_turn, [raw for truth, raw in taught if truth == label], label, batch=batch)
        in_turn.replayer.settle()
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
            engine.replayer.settle()
        results.append(log_odds(engine))
    assert results[0] == results[1]
    assert min(results[0][:5]) > max(results[0][5:])


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "a page zeroed": lambda data: bytes(4096) + data[4096:],
    "a bit flipped": lambda data: data[:50_000] + bytes([data[50_000] ^ 1]) + data[50_001:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_rebuilt_from_the_ledger(new_engine, damage):
    engine = new_engine()
    teach_both(engine, 10)
    engine.replayer.settle()
    before, path = log_odds(engine), engine.replayer.checkpoint.path
    path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert log_odds(reopened(engine)) == before
    assert engine.replayer.checkpoint.is_intact()


def test_check_finds_and_mends_counts_that_disagree_with_the_ledger(new_engine):
    engine = new_engine()
    teach_both(engine, 10)
    with engine.ledger.read() as snapshot:
        model, header, _ = engine.replayer.replay(snapshot)
    next(iter(model.arrays.values())).flat[0] += 1
    engine.replayer.save(model, header, None)
    teach(engine, samples("spam", 1, 7), "spam", "latecomer")
    engine.replayer.settle()
    assert "did not agree" in checkpoint_fault(engine)
    engine.ledger.erase("latecomer")
    assert checkpoint_fault(engine) is None


def test_a_changed_tokenizer_relearns_by_itself(new_engine, monkeypatch):
    old = new_engine()
    teach(old, samples("spam", 20), "spam", batch=1)
    teach(old, samples("ham", 20), "ham", batch=2)
    old.replayer.settle()
    before, signature = log_odds(old), old.replayer.signature
    old.close()
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    new = new_engine()
    assert log_odds(new) == before
    assert signature != new.replayer.checkpoint.header().signature == new.replayer.signature


def test_folded_lessons_still_count(new_engine):
    capped, unbounded = new_engine("capped", store__max_lessons=100), new_engine("unbounded")
    for seed in range(3):
        for engine in (capped, unbounded):
            teach_both(engine, 55, seed)
        assert is_over_cap(capped)
        fold_oldest(capped)
        capped.replayer.settle()
        assert len(list(history(capped, Selection()))) == 90
    assert counts(capped) == counts(unbounded) == (165, 165)
    assert log_odds(capped) == log_odds(reopened(capped)) == log_odds(unbounded)


@pytest.mark.parametrize(("bits", "learner"), [(15, linear.VERSION), (18, linear.VERSION), (16, 8)])
def test_folded_lessons_survive_another_table_size_or_learner(new_engine, monkeypatch, bits, learner):
    with monkeypatch.context() as earlier:
        earlier.setattr(linear, "VERSION", learner)
        old = new_engine(store__max_lessons=100)
        teach_both(old, 150)
        fold_oldest(old)
        old.ledger.undo(lesson.stamp for lesson in history(old, Selection()))
        old.replayer.settle()
        before = log_odds(old)
        old.close()
    new = new_engine(store__max_lessons=100, scoring__table_bits=bits)
    assert log_odds(new) == pytest.approx(before, abs=1.5 if bits < 16 else 0)
    assert min(before[:5]) > 3 > -3 > max(before[5:])
    teach_both(new, 55, seed=1)
    fold_oldest(new)
    new.replayer.settle()
    assert sum(new.model.arrays["lessons"]) == 210 + 110
    assert checkpoint_fault(new) is None
