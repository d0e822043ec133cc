"""The personal layer through the engine and the store."""

from contextlib import closing

import pytest

from bayesd.engine.samples import read_sample
from bayesd.mail.extract import extract
from tests.support.mail import message, open_engine, samples, train

DESK, SALES, NEW = "desk@example.com", "sales@example.com", "new@example.com"


@pytest.fixture
def engine(tmp_path):
    with closing(open_engine(tmp_path)) as engine:
        yield engine


def verdicts(engine, raw, *users):
    return [score.verdict for score in engine.scores(extract(raw), users)]


def test_a_report_overrules_a_confident_site_for_that_user_until_it_is_withdrawn(tmp_path):
    train(tmp_path)
    raw = samples("ham", 1, seed=9)[0]
    copy = raw.replace(b"Message-ID: <", b"Message-ID: <2.")
    with closing(open_engine(tmp_path)) as engine:
        engine.learn([(read_sample(raw), "spam")], DESK, "imap")
        assert verdicts(engine, copy, DESK)[0] == "spam" != verdicts(engine, copy, NEW)[0]
        engine.learn([(read_sample(raw), None)], DESK, "imap")
        engine.settle()
        assert verdicts(engine, copy, DESK, NEW) == ["ham", "ham"]


def test_two_users_disagree_about_a_newsletter(engine):
    first, later = (
        message(subject, body, "news@garden.example", "List-Id: <weekly.garden.example>\n")
        for subject, body in (("Tomatoes", "Plant them out this week."), ("Bulbs", "Tulips like it deep and dry."))
    )
    engine.learn([(read_sample(first), "spam")], DESK, "imap")
    engine.learn([(read_sample(first), "ham")], SALES, "imap")
    assert verdicts(engine, later, DESK, SALES, NEW) == ["spam", "ham", "unsure"]


def test_a_user_who_reports_only_spam_on_an_empty_site_junks_no_ham(engine):
    for raw in samples("spam", 200):
        engine.learn([(read_sample(raw), "spam")], DESK, "imap")
    assert {verdicts(engine, raw, DESK)[0] for raw in samples("ham", 200)} == {"unsure"}
    assert sum(verdicts(engine, raw, DESK) == ["spam"] for raw in samples("spam", 100, seed=1)) > 50
