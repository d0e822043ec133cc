import random
from collections import Counter
from itertools import product
from statistics import mean

import pytest

from bayesd.config import Config
from bayesd.engine.samples import read_sample
from bayesd.errors import InputError
from bayesd.evaluation.corpus import Entry
from bayesd.evaluation.feedback import Feedback, feedback
from bayesd.evaluation.replay import Plan, replay
from bayesd.mail.extract import extract
from bayesd.verdict import OPERATOR
from tests.support.mail import open_engine, samples

MAIL = [
    pair
    for both in zip(samples("ham", 60), samples("spam", 60), strict=True)
    for pair in zip(("ham", "spam"), both, strict=True)
]


def replayed(plan, mail=MAIL):
    return list(replay([Entry(label, lambda raw=raw: raw) for label, raw in mail], plan, Config()))


@pytest.mark.parametrize(
    ("regime", "untaught"),
    [
        ("full", set()),
        ("mistakes", {("ham", "ham"), ("spam", "spam")}),
        ("reports", {("ham", "ham"), ("ham", "unsure"), ("spam", "spam")}),
    ],
)
def test_which_labels_each_regime_teaches(regime, untaught):
    for label, verdict in product(("ham", "spam"), ("ham", "unsure", "spam")):
        assert feedback(regime, label, verdict, random.Random(1)) == (
            None if (label, verdict) in untaught else Feedback(label)
        )


@pytest.mark.parametrize("regime", ["full", "noisy"])
def test_a_replay_is_scoring_then_learning_on_a_real_engine(tmp_path, regime):
    engine, noise, expected = open_engine(tmp_path), random.Random(1), []
    for label, raw in MAIL:
        score = engine.score(extract(raw))
        expected.append((label, score.verdict, score.log_odds))
        is_wrong = regime == "noisy" and noise.random() < 0.03
        engine.learn(
            [(read_sample(raw), {"ham": "spam", "spam": "ham"}[label] if is_wrong else label)], OPERATOR, "cli"
        )
    engine.close()
    assert replayed(Plan(regime)) == expected


def test_the_start_is_taught_and_not_scored():
    results = replayed(Plan("reports", start=50))
    assert [result.label for result in results] == [label for label, _ in MAIL[100:]]
    assert sum((result.log_odds > 0) == (result.label == "spam") for result in results) >= 18


def test_reports_alone_junk_no_ham():
    assert "spam" not in {result.verdict for result in replayed(Plan("reports")) if result.label == "ham"}


def test_users_get_mail_in_turn_and_remember_their_own():
    ham, spam = MAIL[:2]
    assert [result.verdict for result in replayed(Plan(users=2), [spam, spam, spam, ham])] == [
        *("unsure", "unsure", "spam", "unsure")
    ]


@pytest.mark.parametrize(
    ("mail", "start", "cause"), [(MAIL[:1], 0, "no spam"), ([], 0, "no ham"), (MAIL, 60, "only 60")]
)
def test_both_classes_must_be_left_to_score(mail, start, cause):
    with pytest.raises(InputError, match=cause):
        replayed(Plan(start=start), mail)


def test_a_site_labels_a_little_late_and_sometimes_wrongly_with_two_draws_a_message():
    cases = product(("ham", "spam"), ("ham", "unsure", "spam"))
    chances = {case: random.Random(1) for case in cases}
    given = {
        case: [*filter(None, (feedback("site", *case, chance) for _ in range(20_000)))]
        for case, chance in chances.items()
    }
    shares = {
        (*case, *lesson): count / 20_000
        for case, lessons in given.items()
        for lesson, count in Counter(each[:2] for each in lessons).items()
    }
    delivered = ("ham", "unsure")
    assert shares == pytest.approx(
        {
            ("ham", "spam", "ham", "imap"): 0.3,
            **{("ham", verdict, "ham", "implied"): 0.1 for verdict in delivered},
            **{("ham", verdict, "spam", "imap"): 0.002 for verdict in delivered},
            **{("spam", verdict, "spam", "imap"): 0.2 for verdict in delivered},
        },
        rel=0.25,
    )
    assert mean(each.delay for each in given["ham", "spam"]) == pytest.approx(200, rel=0.05)
    assert len({chance.random() for chance in chances.values()}) == 1
