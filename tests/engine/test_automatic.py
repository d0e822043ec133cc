"""Automatic lessons as ledger records."""

import time

import numpy as np
import pytest

from bayesd.engine.automatic import LESSONS_A_CALL, SECOND
from bayesd.engine.history import Selection
from bayesd.engine.samples import Scanned, make_receipt
from bayesd.mail.reading import read_mail
from bayesd.store.receipts import new_id
from tests.engine.test_follower import are_alike, replayed_from_nothing
from tests.support.daemon import run_bayesd
from tests.support.lessons import log_odds, teach, teach_both
from tests.support.mail import samples

DESK, SALES = "desk@example.com", "sales@example.com"
DAY = 86400 * SECOND
TRAFFIC = [raw for pair in zip(samples("spam", 20, 5), samples("ham", 20, 5), strict=True) for raw in pair]


@pytest.fixture
def taught(new_engine):
    def make(*name, **settings):
        teach_both(engine := new_engine(*name, **settings), 20)
        return engine

    return make


def scan(engine, messages, users=(DESK,), login="", at=None):
    first = at or time.time_ns() - 5 * SECOND
    for now, (extract, identity) in enumerate(map(read_mail, messages), first):
        scanned = Scanned(now, new_id(now, engine.node), "lmtp", users, engine.score(extract), extract, identity)
        scanned.login = login
        engine.receipts.add([make_receipt(scanned)], {})


def take_all(engine, now=None):
    while engine.automatic.take(now or time.time_ns()):
        pass
    return automatic(engine)


def automatic(engine):
    return [*engine.history(Selection(route="auto"))]


def test_a_few_wait_for_more_but_not_for_long(taught):
    engine, patience = taught(), 45 * SECOND
    scan(engine, TRAFFIC[: LESSONS_A_CALL + 3])
    assert [engine.automatic.take(time.time_ns(), patience) for _ in range(2)] == [LESSONS_A_CALL, 0]
    assert engine.automatic.take(time.time_ns() + patience, patience) == 3


def test_they_teach_without_a_replay_and_count_as_nobodys_lessons(taught):
    engine = taught()
    before = log_odds(engine)
    scan(engine, TRAFFIC)
    assert engine.automatic.take(time.time_ns()) == LESSONS_A_CALL
    assert [lesson.label for lesson in take_all(engine)] == ["ham", "spam"] * 20
    teach(engine, TRAFFIC[:1], "ham", DESK)
    assert log_odds(engine) != before
    assert engine.is_settled()
    assert are_alike(engine.current_model(), replayed_from_nothing(engine))
    assert (engine.counts(), engine.lesson_count(), len([*engine.history(Selection())])) == ((20, 21), 41, 41)
    assert engine.ledger_faults() == []


def test_none_is_made_of_labelled_or_outgoing_mail_or_before_the_model_can_judge(taught, new_engine):
    engine, untaught = taught(), new_engine("untaught")
    scan(engine, TRAFFIC[:2])
    scan(engine, TRAFFIC[2:4], login=DESK)
    teach(engine, TRAFFIC[:2], "spam", DESK)
    scan(untaught, TRAFFIC)
    assert take_all(engine) == take_all(untaught) == []


def test_a_persons_word_takes_back_the_guess(taught):
    guessing, waiting = taught("guessing"), taught("waiting")
    totals = waiting.current_model().arrays["row_totals"]
    scan(guessing, TRAFFIC[:1])
    take_all(guessing)
    assert guessing.current_model().arrays["row_totals"][0] > totals[0] + 0.005
    teach(guessing, TRAFFIC[:1], "ham", DESK)
    assert guessing.current_model().arrays["row_totals"][0] == pytest.approx(totals[0], abs=0.004)
    assert guessing.score(read_mail(TRAFFIC[0])[0], DESK).verdict == "ham"


@pytest.mark.parametrize("selection", [("--route", "auto"), ("--since", "1h", "--until", "30m")])
def test_undo_leaves_the_model_as_it_was_and_they_are_not_made_again(taught, selection):
    engine, then = taught(scoring__table_bits=20), time.time_ns() - 2000 * SECOND
    before = log_odds(engine)
    scan(engine, TRAFFIC, at=then)
    take_all(engine, then + 2 * SECOND)
    assert (
        run_bayesd("history", "--route", "auto", "--data", engine.config.data_dir).stdout.count(b"(the filter)") == 40
    )
    run_bayesd("undo", *selection, "--yes", "--data", engine.config.data_dir)
    assert (take_all(engine, then + 3 * SECOND), log_odds(engine)) == ([], before)


def test_erasing_a_recipient_removes_them_even_if_the_keeper_is_just_reading_the_receipts(taught):
    engine = taught()
    scan(engine, TRAFFIC[:3], [DESK, SALES])
    scan(engine, TRAFFIC[3:5], [SALES])
    take_all(engine)
    scan(engine, TRAFFIC[5:8], [DESK])
    unread = engine.receipts.incoming(0, time.time_ns(), 100)[5:]
    assert engine.erase(DESK)[0] == 3
    engine.receipts.add([(receipt, sample.packed_extract) for receipt, sample in unread], {})
    assert [lesson.owners for lesson in take_all(engine)] == [(SALES,)] * 2


def test_they_are_bounded_in_number_and_age_and_push_out_no_persons_lesson(taught):
    engine = taught(store__auto_lessons=30, store__max_lessons=100, store__receipt_days=2)
    teach_both(engine, 25, seed=1)
    scan(engine, TRAFFIC)
    newest = take_all(engine)[:27]
    engine.tidy()
    engine.maintain()
    assert (automatic(engine), engine.lesson_count(), engine.is_settled()) == (newest, 90, True)
    assert engine.automatic.expire(time.time_ns() + DAY) == 0
    assert engine.automatic.expire(time.time_ns() + 2 * DAY) == 27
    assert engine.lesson_count() == 90


@pytest.mark.parametrize("setting", ["store__receipt_days", "store__receipt_mb", "store__auto_lessons"])
def test_none_is_kept_where_receipts_or_they_are_off(taught, new_engine, setting):
    engine = taught()
    scan(engine, TRAFFIC[:4])
    assert take_all(engine)
    scan(engine, TRAFFIC[4:])
    engine.close()
    engine = new_engine(**{setting: 0})
    engine.tidy()
    assert take_all(engine) == []


def test_a_busy_site_is_sampled(taught, monkeypatch):
    monkeypatch.setattr("bayesd.engine.automatic._DAY", 300 * SECOND)
    engine, now = taught(), time.time_ns()
    scan(engine, TRAFFIC, at=now - 5 * SECOND)
    assert [len(take_all(engine, now + seconds * SECOND)) for seconds in (0, 29, 60)] == [10, 10, 12]


def test_a_backup_keeps_them_and_their_expiry(taught, new_engine, tmp_path):
    engine = taught(store__auto_lessons=30)
    scan(engine, TRAFFIC)
    take_all(engine)
    engine.tidy()
    engine.settle()
    run_bayesd("backup", tmp_path / "backup", "--data", engine.config.data_dir)
    run_bayesd("restore", tmp_path / "backup", "--data", tmp_path / "restored")
    restored = new_engine("restored")
    assert (automatic(restored), restored.lesson_count()) == (automatic(engine), 40)
    assert np.array_equal(log_odds(restored), log_odds(engine))
