import random

import numpy as np
import pytest

from tests.support.corpora import NAMES
from tests.support.learning import corpus_lessons, junked_share, new_model, only, replay, taught

pytestmark = pytest.mark.parametrize("name", NAMES)


def is_users_report(label, verdict):
    return (label == "spam") != (verdict == "spam")


def test_verdicts_are_cautious_from_the_first_message_and_probabilities_mean_what_they_say(name):
    results = replay(new_model(), corpus_lessons(name))
    assert junked_share("ham", results) <= 0.001
    assert np.mean([score.verdict == "unsure" for _, score in results[1000:]]) < 0.05
    probabilities = np.array([score.probability for _, score in results])
    is_spam = np.array([label == "spam" for label, _ in results])
    bins = np.digitize(probabilities, [0.01, 0.1, 0.5, 0.9, 0.99])
    assert np.abs(np.bincount(bins, probabilities - is_spam)).sum() / len(results) < 0.01


def test_it_works_when_users_report_only_mistakes(name):
    lessons = corpus_lessons(name)
    first = {label: [at for at, (its, _) in enumerate(lessons) if its == label][:100] for label in ("spam", "ham")}
    start = random.Random(0).sample(first["spam"] + first["ham"], 200)
    model, known = taught([lessons[at] for at in start]), set(start)
    rest = [lesson for at, lesson in enumerate(lessons) if at not in known]
    results = replay(model, rest, is_reported=is_users_report)
    assert junked_share("ham", results) <= 0.002
    assert junked_share("spam", results) >= 0.9


def test_a_site_that_reports_only_spam_junks_no_ham(name):
    model = new_model()
    results = replay(model, corpus_lessons(name)[:2000], is_reported=is_users_report)
    assert {score.verdict for score in only("ham", results)} == {"unsure"}
    assert model.missing() == "ham"
