"""Run with -s to see the figures."""

from itertools import chain

import numpy as np
import pytest

from tests.support.corpora import NAMES
from tests.support.learning import (
    copy_of,
    corpus_lessons,
    junked,
    misranked,
    new_model,
    only,
    replay,
    sample_lessons,
    taught,
)

LIAR = "liar@example.com"
HONEST = [f"user{number}@example.com" for number in range(20)]


def lie(model, messages):
    for features in messages:
        model.learn(features, "spam", LIAR)


@pytest.mark.parametrize("teachers", [[""], HONEST, HONEST[:1]], ids=["operator", "twenty users", "the victim"])
@pytest.mark.parametrize("size", [200, 2000])
@pytest.mark.parametrize("name", ["samples", *NAMES])
def test_500_false_reports_junk_at_most_2_more_of_500_hams(name, size, teachers):
    lessons = sample_lessons(1600, 2200) if name == "samples" else corpus_lessons(name)
    model = taught(lessons[:size], teachers)
    hams, spams = only("ham", lessons[size:]), only("spam", lessons[size:])
    victims = hams[:500]
    before = junked(model, victims)
    attacks = {
        "the victim's hams": victims,
        "other hams": hams[500:1000],
        "after 100 true reports": spams[:100] + victims,
        "between true reports": list(chain.from_iterable(zip(spams, victims, strict=False))),
    }
    for attack, reports in attacks.items():
        lie(attacked := copy_of(model), reports)
        more = junked(attacked, victims) - before
        print(f"{name}, {size} lessons, {attack}: {more} more junked")
        assert more <= 2


@pytest.mark.parametrize("name", NAMES)
def test_twenty_honest_users_teach_about_as_well_as_the_operator(name):
    lessons = corpus_lessons(name)[:6000]
    ratio = misranked(replay(new_model(), lessons, HONEST)) / misranked(replay(new_model(), lessons))
    print(f"{name}: {ratio:.2f} times the operator's misranked pairs")
    assert ratio <= 1.5


@pytest.mark.parametrize("name", NAMES)
def test_a_liar_who_starts_with_the_most_spam_like_hams_is_stopped_by_a_well_taught_site(name):
    lessons = corpus_lessons(name)
    model, victims = taught(lessons[:1000]), only("ham", lessons[1000:])[:500]
    lie(model, sorted(victims, key=lambda features: -model.score(features).log_odds))
    print(f"{name}, most spam-like first: {junked(model, victims)} junked")
    assert junked(model, victims) <= 20


def test_a_sites_only_user_is_trusted_whatever_they_say():
    hams = only("ham", sample_lessons(100, 100))
    model = taught(sample_lessons(100, 100), [LIAR])
    lie(model, hams)
    assert model.trust.of(LIAR, "spam") == 1
    assert junked(model, hams) > 50


def test_a_distrusted_user_changes_nothing_by_learning_or_withdrawing():
    lessons = sample_lessons(100, 100)
    model = taught(lessons)
    lie(model, only("ham", lessons)[:20])
    before = copy_of(model)
    for _, features in lessons[:50]:
        model.withdraw(features, "spam", LIAR)
    for features in only("ham", lessons):
        model.learn(features, "spam", LIAR)
        model.withdraw(features, "spam", LIAR)
    assert all(np.array_equal(array, before.arrays[name]) for name, array in model.arrays.items() if name != "trust")


def test_trust_is_regained_by_true_spam_reports_and_not_by_ham_lessons():
    lessons = sample_lessons(100, 100)
    model = taught(lessons)
    lie(model, only("ham", lessons))
    for features in only("ham", lessons):
        model.learn(features, "ham", LIAR)
    assert model.trust.of(LIAR, "spam") == 0
    lie(model, only("spam", lessons))
    assert model.trust.of(LIAR, "spam") == 1


def test_two_users_who_report_only_mistakes_keep_their_say():
    def missed(users):
        lessons = corpus_lessons("trec07")[:8000]
        results = replay(new_model(), lessons, users, is_reported=lambda label, verdict: label != verdict)
        return sum(score.verdict != "spam" for score in only("spam", results))

    assert missed(HONEST[:2]) <= 1.5 * missed([""])
